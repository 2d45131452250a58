# hack/bench/bound/rows.go has every bound.
BENCH ?= .
BENCH_BIN := .cache/bench
BENCH_FLAGS := -test.v -test.run '^$$' -test.benchtime 1x -test.timeout 1h
GO_BENCH := TOLLRUN_TEST_BIN=$(CURDIR)/$(BENCH_BIN) go test -trimpath -vet=off

SAFETY_NET_VERSION := 2.4.5
SAFETY_NET := .cache/peers/$(SAFETY_NET_VERSION)/node_modules/.bin/cc-safety-net
STORM_TOOLS := typescript@5.9.3 vitest@3.2.4 vite@6.3.5
STORM_PEERS := $(CURDIR)/.cache/peers/storm

.PHONY: bench bench-programs bench-host bench-tracer bench-guest bench-systemd bench-batch

bench: ## Every bound but the storms'; needs root, npm, task-spooler and the guest
	$(MAKE) -k -j1 bench-host bench-tracer bench-guest

# All are copied, as an install does: a file fresh from the linker starts more slowly.
bench-programs: build
	$(GO_BUILD) -o .cache/yardsticks/ ./hack/bench/empty ./hack/bench/parseonly ./hack/bench/load
	install -D -t $(BENCH_BIN) bin/tollrun bin/tollrund .cache/yardsticks/*
	head -c 16M /dev/urandom >$(BENCH_BIN)/editor

bench-host: bench-programs $(SAFETY_NET) ## The bounds on this machine; BENCH=Hook picks some, ROUNDS=30 is quick and rough
	$(GO_BENCH) ./hack/bench $(BENCH_FLAGS) -test.bench '$(BENCH)' -safety-net $(CURDIR)/$(SAFETY_NET) $(ROUNDS:%=-rounds %)

bench-tracer: ## What the eBPF tracer adds to each process
	go test -trimpath -vet=off ./bpf -v -run '^$$' -bench ExecCost -benchtime 1000x

bench-guest: bench-systemd bench-batch ## The bounds that need a guest

bench-systemd: build
	$(call in_guest,hack/bench,--kernel 6.12 --systemd) $(BENCH_FLAGS) -test.bench SystemdRun

bench-batch: build
	$(call in_guest,hack/bench,--kernel 6.12 --cpus 4 --mem 1024) $(BENCH_FLAGS) -test.bench MixedBatch

$(SAFETY_NET):
	npm install --ignore-scripts --no-audit --no-fund --prefix .cache/peers/$(SAFETY_NET_VERSION) cc-safety-net@$(SAFETY_NET_VERSION)

# One run of one contender: make bench-storm STORMS=memory GUESTS=1024 CASES=over CONTENDERS=unseen RUNS=1
STORMS ?= memory cpu simulated
CONTENDERS ?= none earlyoom slice fixed empty unseen seen
RUNS ?= 3
SLOTS ?= 0
LENGTH ?= 1
# Each guest is its memory and perhaps its swap, in MiB.
GUESTS ?= 1024 1024+2048 4096 4096+8192
CASES ?= over|tools|small|fits|runaway
STORM_GUEST = --kernel 6.12 --steady --systemd --with earlyoom --with systemd-oomd --mem $(subst +, --swap ,$*)
STORM_FLAGS = $(BENCH_FLAGS) -test.timeout 0 -contenders '$(CONTENDERS)' -runs $(RUNS) -slots $(SLOTS) -length $(LENGTH) -peers $(STORM_PEERS)

.PHONY: bench-storm storm-memory storm-cpu storm-simulated

bench-storm: ## Many checks at once, under tollrun and its alternatives; needs root, npm and the guest
	$(MAKE) -k -j1 $(STORMS:%=storm-%)

storm-memory: $(GUESTS:%=storm-memory-%)

storm-memory-%: bench-programs
	$(call in_guest,hack/bench/storm,$(STORM_GUEST),$(BENCH_BIN)) $(STORM_FLAGS) -test.bench 'MemoryStorm/$(CASES:%=(%))'

storm-cpu: bench-programs $(STORM_PEERS)/node_modules
	$(GO_BENCH) ./hack/bench/storm $(STORM_FLAGS) -test.bench CPUStorm

storm-simulated: ## The real scheduler on made-up machines; CURVES=FILE plays measured memory curves
	go test -trimpath -vet=off ./agent/internal/scheduler $(BENCH_FLAGS) -test.bench 'MemoryStorm|WorkingDay' $(SEEDS:%=-seeds %) $(if $(CURVES),-curves $(abspath $(CURVES)))

$(STORM_PEERS)/node_modules:
	npm install --ignore-scripts --no-audit --no-fund --prefix $(@D) $(STORM_TOOLS)
