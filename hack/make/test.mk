# LONG=1 adds the tests that call testutil.Long.
export TOLLRUN_TEST_LONG := $(LONG)

# The tags keep net and os/user as they are shipped. No library can be left uninstrumented:
# the linker may take its copy of a generic lock for all, and races are then reported that are none.
RACE_FLAGS := -race -tags netgo,osusergo -gcflags='modernc.org/...=-d=checkptr=0'
RACE_BIN := .cache/race
# The packages whose own tests run goroutines against one another. The scheduler and its policies are pure, and slow when instrumented.
RACE_PACKAGES = $(filter-out %/queue %/memory %/scheduler,$(shell go list ./agent/... ./bpf ./cgroup ./internal/client))

GUEST_TESTS ?= ^Test(Kernel|Guest)
TEST_GUESTS := 6.12 systemd v2 hybrid swap

.PHONY: test test-all test-portable test-plain-user test-guest test-kernel test-upgrade build-race $(TEST_GUESTS:%=guest-%)

ifeq ($(RACE),1)
test: build-race
	@status=0; export TOLLRUN_TEST_BIN=$(CURDIR)/$(RACE_BIN); \
	go test $(TEST_FLAGS) $(filter-out $(RACE_PACKAGES),$(shell go list ./...)) || status=1; \
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test $(TEST_FLAGS) $(RACE_FLAGS) $(RACE_PACKAGES) || status=1; \
	exit $$status
else
test: build ## All that is safe on your machine. RACE=1 adds the race detector, and needs a C compiler
	$(GO_TEST) ./...
endif

# The client stays as it is shipped, since tests run it under tight limits. No guest gets
# this daemon: the sidecar calls AllThreadsSyscall, which does not work with cgo.
build-race: build
	CGO_ENABLED=1 $(GO_BUILD) $(RACE_FLAGS) -o $(RACE_BIN)/ ./cmd/tollrund
	install bin/tollrun $(RACE_BIN)/

# Two lanes. An emulated guest needs a core to itself, and beside the many processes of
# the other tests it gets a quarter of one. So the guests go first, and in each half the longest.
ALL_CHECKS := guest-6.12 guest-systemd guest-v2 guest-hybrid test-install soak-short guest-swap \
	test test-harness test-portable test-plain-user test-harmless vet-cross lint test-upgrade demo check-deploy check-generated lint-workflow

test-all: build-race ## The tests, guests, harnesses, packages, a short soak and lint; HARNESSES=all adds to it
	$(MAKE) --jobs 2 --keep-going --output-sync=recurse --no-print-directory RACE=1 LONG=1 TOLLRUN_NO_SIGNAL_GUARD=1 $(ALL_CHECKS:%=timed-%)

# Each check has a make of its own, because one make puts off a goal with prerequisites until
# all the others have started. None may build the programs again while another runs them.
timed-%:
	@start=$$(date +%s); $(MAKE) --old-file=build --old-file=build-race $*; status=$$?; \
	echo "=== make $*: exit status $$status after $$(($$(date +%s) - start))s"; exit $$status

test-portable: build ## The end-to-end tests with the back ends of macOS and the BSDs, forced on Linux
	TOLLRUN_TEST_LONG= TOLLRUN_PORTABLE=1 $(GO_TEST) ./test/...

test-plain-user: build ## What root's privilege could hide, run as nobody; needs root
	TOLLRUN_TEST_LONG= $(GO_TEST) -exec $(CURDIR)/hack/as-nobody ./agent/... ./bpf ./cgroup ./internal/... ./test/...

LAST_RELEASE := 201b590
LAST_BUILD := .cache/release-$(LAST_RELEASE)

$(LAST_BUILD)/bin:
	mkdir -p $(LAST_BUILD)
	git archive $(LAST_RELEASE) | tar -x -C $(LAST_BUILD)
	$(MAKE) -C $(LAST_BUILD) build VERSION=$(LAST_RELEASE)

test-upgrade: build $(LAST_BUILD)/bin ## Replace a running daemon of the last release, which is built from the git history
	TOLLRUN_TEST_EARLIER_BIN=$(CURDIR)/$(LAST_BUILD)/bin $(GO_TEST) ./test/stored

test-guest: ## Memory kills, crashes and the tracer, in one QEMU guest
	hack/test-kernel --only 6.12 --run '$(GUEST_TESTS)'

test-kernel: ## The same in five, with systemd, containers and swap
	hack/test-kernel

$(TEST_GUESTS:%=guest-%):
	hack/test-kernel --only $(@:guest-%=%)
