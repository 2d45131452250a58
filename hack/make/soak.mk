JOBS ?= 2000
GUEST ?= --kernel 6.12
# 0 takes a new one, which the log shows.
SEED ?= 0
# One guest for each, side by side, and they share the jobs. Without a tracer, sessions are found in another way.
TRACERS ?= ebpf none

# $(call in_guest,PACKAGE,OPTIONS[,BIN]) is a command that runs the package's test binary in a guest.
guest_binary = go test -c -vet=off -trimpath -tags guest -o .cache/$(notdir $(1)).test ./$(1)
guest_run = hack/vm-run $(2) --timeout 7200 --env TOLLRUN_TEST_GUEST=1 --env TOLLRUN_TEST_BIN=$(CURDIR)/$(or $(3),bin) -- .cache/$(notdir $(1)).test
in_guest = $(call guest_binary,$(1)) && $(call guest_run,$(1),$(2),$(3))

.PHONY: soak soak-short

soak: build ## Run JOBS unruly jobs and many sessions, while wrappers, harnesses and the daemon are killed
	$(call guest_binary,test/soak)
	printf '%s\n' $(TRACERS) | xargs -P 0 -I TRACER $(call guest_run,test/soak,$(GUEST)) \
		-test.v -jobs $$(($(JOBS) / $(words $(TRACERS)))) -seed $(SEED) -tracer TRACER

soak-short: JOBS = 100
soak-short: TRACERS = ebpf
soak-short: soak ## The same with 100 jobs, in one guest
