SEED ?= 1
JOBS ?= 2000
GUEST ?= --kernel 6.12

# $(call in_guest,PACKAGE,OPTIONS) is a command that runs the package's test binary in a guest.
in_guest = go test -c -vet=off -trimpath -tags guest -o .cache/$(notdir $(1)).test ./$(1) && \
	hack/vm-run $(2) --timeout 7200 --env TOLLRUN_TEST_GUEST=1 --env TOLLRUN_TEST_BIN=$(CURDIR)/bin -- .cache/$(notdir $(1)).test

.PHONY: soak soak-short

soak: build ## Run JOBS unruly jobs in a guest, while wrappers and the daemon are killed
	$(call in_guest,test/soak,$(GUEST)) -test.v -jobs $(JOBS) -seed $(SEED)

soak-short: JOBS = 100
soak-short: soak ## The same with 100 jobs
