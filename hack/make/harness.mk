# The core is a few tests of Claude Code and Codex. HARNESSES=all runs every test, in seven harnesses.
HARNESSES ?= core
HARNESS_DIR ?= .cache/harness
HARNESS_SETS := core $(if $(filter all,$(HARNESSES)),more node)

.PHONY: test-harness

test-harness: build $(HARNESS_SETS:%=$(HARNESS_DIR)/%/installed) ## Drive the real harnesses against a mock model; needs root, npm, bubblewrap and socat
	$(GO_TEST) -tags harness -timeout 30m ./test/harness -programs $(abspath $(HARNESS_DIR)) -harnesses $(HARNESSES) $(HARNESS_FLAGS)

# No install script runs: the tests call the binaries in the platform packages.
# npm ci would refuse a lock file that leaves out the packages of other platforms.
$(HARNESS_DIR)/%/installed: test/harness/npm/%/package.json test/harness/npm/%/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

# Qwen Code and pi need Node.js 22. Where the one on PATH is older, conda-forge has one.
$(HARNESS_DIR)/node/installed:
	rm -rf $(@D)
	if node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then \
		mkdir -p $(@D)/bin && ln -s "$$(node -p process.execPath)" $(@D)/bin/node; \
	else \
		micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge nodejs=22; \
	fi
	touch $@
