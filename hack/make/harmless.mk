HARMLESS_DIR := .cache/harmless
WORKFLOWS ?= .

.PHONY: test-harmless

test-harmless: build $(HARMLESS_DIR)/installed ## Ordinary workflows with and without tollrun; needs npm, cargo, pytest, PostgreSQL, Chromium, tmux and curl
	$(GO_TEST) -timeout 1h -v -run '/$(WORKFLOWS)' ./test/harmless -node-modules $(abspath $(HARMLESS_DIR))/node_modules -rounds $(or $(ROUNDS),3)

$(HARMLESS_DIR)/installed: test/harmless/npm/package.json test/harmless/npm/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

BUILD_TOOLS := .cache/build-tools

.PHONY: test-shared

test-shared: build $(BUILD_TOOLS)/bin/gradle ## Real Gradle, Bazel and sccache as shared servers; needs micromamba
	$(GO_TEST) ./test/shared -build-tools $(abspath $(BUILD_TOOLS))

$(BUILD_TOOLS)/bin/gradle:
	micromamba create -q -y -p $(abspath $(BUILD_TOOLS)) -c conda-forge gradle=9.3.1 bazel=9.0.0 sccache=0.11.0
