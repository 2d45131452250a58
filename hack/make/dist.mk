PREFIX ?= /usr/local
DIST ?= dist
DIST_TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 freebsd/amd64 windows/amd64

NFPM_VERSION := v2.46.3
NFPM := .cache/tools/$(NFPM_VERSION)/nfpm
ACTIONLINT_VERSION := v1.7.12
ACTIONLINT := .cache/tools/$(ACTIONLINT_VERSION)/actionlint

SHARE := .cache/share
BUILT := .cache/built
SOURCES := go.mod go.sum $(shell find agent bpf cgroup classifier cmd internal hack/packaging/manuals ! -name '*_test.go' ! -path '*/testdata*')
# The commit's time dates the man pages and the packages, so that a build can be repeated.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

.DEFAULT_GOAL := all
.PHONY: all manuals install uninstall dist test-install lint-workflow

all: build manuals ## Build the programs, man pages and completions
	@touch $(BUILT)

manuals:
	rm -rf $(SHARE)
	SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) TZ=UTC GOOS= GOARCH= go run -trimpath ./hack/packaging/manuals $(SHARE)

# After a plain make, this lets sudo make install work where root has no Go.
$(BUILT): $(SOURCES) $(if $(wildcard bin/tollrund),,build)
	$(MAKE) all

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: $(BUILT) ## Install beneath DESTDIR and PREFIX
	hack/packaging/install add bin $(SHARE)

uninstall: $(BUILT) ## Remove what install put there
	hack/packaging/install remove bin $(SHARE)

dist: manuals $(NFPM) ## Build archives, .deb and .rpm for DIST_TARGETS
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' NFPM=$(NFPM) SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) \
		hack/packaging/dist $(DIST) $(SHARE) $(DIST_TARGETS)

test-install: ## Install the packages, the archive and a clone of HEAD in a guest, and use each
	$(MAKE) dist DIST=.cache/test-install/dist DIST_TARGETS=linux/amd64
	rm -rf .cache/test-install/root
	clone=$$(mktemp -d) && trap 'rm -rf "$$clone"' EXIT && git clone -q 'file://$(CURDIR)' "$$clone" && \
		$(MAKE) -C "$$clone" install PREFIX=/usr/local DESTDIR='$(CURDIR)/.cache/test-install/root'
	$(call in_guest,test/install,--kernel 6.12 --systemd) -test.v -test.run '^TestInstall' -built '$(CURDIR)/.cache/test-install'

lint-workflow: $(ACTIONLINT) ## Check the GitHub workflows and the shell scripts
	$(ACTIONLINT) .github/workflows/*.yml
	shellcheck $$(grep -ls '^#!' .ci/run hack/* hack/packaging/*)
	@for target in $$(sed -nE 's/^ *(- )?(run: make|targets:) ([a-z0-9. -]+)( [A-Z]+=[a-z0-9]+)*$$/\3/p' .github/workflows/*.yml); do \
		make -npq clean 2>/dev/null | grep -q "^$$target:" || { echo "a workflow calls make $$target, which does not exist" >&2; exit 1; }; \
	done

$(NFPM):
	GOBIN=$(CURDIR)/$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

$(ACTIONLINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
