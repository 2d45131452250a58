# The eBPF objects are committed, so that building needs no clang. They depend
# on the compiler's version: CI uses Debian 12's clang-14, llvm-14 and libbpf-dev.
CLANG ?= clang-14
LLVM_STRIP ?= llvm-strip-14

# $(call bpf2go,DIR) compiles the tracer and the signal guard into DIR.
BPF2GO = go run github.com/cilium/ebpf/cmd/bpf2go \
	-cc $(CLANG) -strip $(LLVM_STRIP) -go-package bpf -target bpfel,bpfeb -tags linux
bpf2go = cd bpf && \
	$(BPF2GO) -output-dir $(1) -type header -type flag -type loss tracer tracer.c -- -Wall -Werror && \
	$(BPF2GO) -output-dir $(1) -type crossing signals signals.c -- -Wall -Werror

.PHONY: generate check-generated

generate: ## Compile the eBPF programs after a change to their C source
	$(call bpf2go,.)

check-generated: ## Fail if the committed eBPF objects are stale
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	$(call bpf2go,"$$fresh") && \
	for file in "$$fresh"/*; do \
		cmp "$$file" "$${file##*/}" || { echo "bpf/$${file##*/} is stale: run make generate" >&2; exit 1; }; \
	done
