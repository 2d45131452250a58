/* SPDX-License-Identifier: MIT OR GPL-2.0-only */

/* What the tracer and the signal guard share: which tree each process is in. */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MAX_NAMESPACE_DEPTH 8

/* Set by the loader. Every pid here is a pid of this namespace. */
volatile const __u32 pid_namespace;

struct mark {
	__u64 tree;
	/* When this process, or the ancestor that it has the mark from, was forked
	 * by one that the loader marked. Zero in those that the loader marked. */
	__u64 branched;
	/* The nearest git process above, or this one once it runs git. */
	__u64 git_start;
	__u32 git_pid;
	/* What the process was reported as, so that its exit is too. */
	__u32 program;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, __u32);
	__type(value, struct mark);
} marks SEC(".maps");

/* The process id as the loader sees it, or 0 outside its namespace. A global
 * function, so that the verifier walks the loop once. */
__noinline __u32 visible_pid(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 depth = BPF_CORE_READ(pid, level);
	struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);

	for (__u32 level = 0; level < MAX_NAMESPACE_DEPTH && level <= depth; level++) {
		struct upid *number = (void *)numbers + level * bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}
