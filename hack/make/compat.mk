# What is released must keep working: its exported Go names, and its files and clients.
RELEASED := d2bccb2
RELEASED_DIR := .cache/released/$(RELEASED)
API_PACKAGES := agent bpf cgroup classifier
API_SNAPSHOTS := $(CURDIR)/test/compat/testdata/api

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CURDIR)/.cache/tools/$(APIDIFF_VERSION)/apidiff
RUN_APIDIFF = GOOS=linux GOFLAGS="$$(go env GOFLAGS) -trimpath" $(APIDIFF)

.PHONY: check-api test-released record-released

# apidiff exits 0 whatever it finds.
check-api: $(APIDIFF) ## Fail if an exported name has changed in a way that breaks its users
	@for package in $(API_PACKAGES); do \
		broken=$$($(RUN_APIDIFF) -incompatible $(API_SNAPSHOTS)/$$package.export ./$$package) || exit 1; \
		[ -z "$$broken" ] || { printf '%s breaks its users:\n%s\n' $$package "$$broken" >&2; status=1; }; \
	done; exit $${status:-0}

test-released: build $(RELEASED_DIR)/bin/tollrun ## Run the released client against this daemon; needs the git history
	$(GO_TEST) ./test/compat -run ReleasedClient -released $(CURDIR)/$(RELEASED_DIR)/bin

record-released: $(APIDIFF) $(RELEASED_DIR)/bin/tollrun ## Renew test/compat/testdata after a release; needs root
	mkdir -p $(API_SNAPSHOTS)
	cd $(RELEASED_DIR) && for package in $(API_PACKAGES); do $(RUN_APIDIFF) -w $(API_SNAPSHOTS)/$$package.export ./$$package || exit 1; done
	cp test/compat/testdata/tap.go.txt $(RELEASED_DIR)/internal/protocol/tap.go
	sed -i 's/^func NewConn(.*{$$/& transport = tap(transport)/' $(RELEASED_DIR)/internal/protocol/conn.go
	go -C $(RELEASED_DIR) build -trimpath -buildvcs=false -o tapped/ ./cmd/...
	TOLLRUN_TEST_BIN=$(CURDIR)/$(RELEASED_DIR)/tapped go test $(TEST_FLAGS) ./test/compat -run Record -record
	rm -rf $(RELEASED_DIR)

$(RELEASED_DIR)/bin/tollrun:
	rm -rf $(RELEASED_DIR) && mkdir -p $(RELEASED_DIR)
	git archive --output $(RELEASED_DIR).tar $(RELEASED)
	tar -xf $(RELEASED_DIR).tar -C $(RELEASED_DIR)
	go -C $(RELEASED_DIR) build -trimpath -buildvcs=false -o bin/ ./cmd/tollrun

$(APIDIFF):
	GOBIN=$(@D) go install -trimpath golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
