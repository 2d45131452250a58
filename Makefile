export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/tollrun/tollrun/internal/version.Release=$(VERSION)
GO_BUILD := go build -trimpath -ldflags '$(LDFLAGS)'
# make lint vets the tests.
TEST_FLAGS := -trimpath -vet=off -count=1 -timeout 20m
GO_TEST := TOLLRUN_TEST_BIN=$(CURDIR)/bin go test $(TEST_FLAGS)
GO_VET := go vet -trimpath

GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT := .cache/tools/$(GOLANGCI_LINT_VERSION)/golangci-lint
CROSS := linux/arm64 darwin/arm64 freebsd/amd64 windows/amd64

.PHONY: build lint vet-cross clean

build:
	$(GO_BUILD) -o bin/ ./cmd/...

# The linter's cache names files by their full paths, so checkouts cannot share one.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint: $(GOLANGCI_LINT)
	@unformatted=$$(git ls-files '*.go' | xargs gofmt -l); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	$(GO_VET) -tags guest,harness ./...
	GOFLAGS="$$(go env GOFLAGS) -trimpath" $(GOLANGCI_LINT) run --disable govet

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# Nothing that this compiles is run, so it need not be optimised.
vet-cross:
	for target in $(CROSS); do GOOS=$${target%/*} GOARCH=$${target#*/} $(GO_VET) -gcflags='all=-N -l' ./... || exit 1; done

clean:
	rm -rf bin dist .cache

-include hack/make/*.mk
