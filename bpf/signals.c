//go:build ignore

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */

#include "marks.h"

#define EPERM 1
#define MAX_SESSION_DEPTH 8

/* What a tree has to do with the live sessions. A tree outside them has no entry. */
struct member {
	/* Its session's tree, and that of the session around that one, if any. */
	__u64 session, outer;
	/* The override holds for what branched off between these two times. While
	 * there is no end, it holds for the whole session. */
	__u64 allowed_from, allowed_until;
	__u32 harness;
	__u32 unused;
};

/* A signal from one session to another. */
struct crossing {
	__u64 from, to;
	__u64 target_start;
	__u32 sender, target;
	__u32 signal;
	__u32 allowed;
	unsigned char sender_name[16], target_name[16];
};

const struct crossing *unused_crossing __attribute__((unused));

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct member);
} members SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} crossings SEC(".maps");

/* How many crossings were put in the buffer. */
__u64 reported;
/* While this is set, the process's signal 0 to itself is refused. That shows the loader that the guard works. */
__u32 probing;

static __always_inline int lies_within(struct member *inner, __u64 session)
{
	for (int depth = 0; inner && depth < MAX_SESSION_DEPTH; depth++) {
		if (inner->session == session)
			return 1;
		__u64 outer = inner->outer;
		inner = bpf_map_lookup_elem(&members, &outer);
	}
	return inner != 0; /* too deep to tell */
}

static __always_inline int is_allowed(struct member *member, struct mark *mark)
{
	if (!member->allowed_from)
		return 0;
	return !member->allowed_until || (mark->branched >= member->allowed_from && mark->branched <= member->allowed_until);
}

/* Unlike a program of the BPF LSM, this one runs whichever security modules the kernel was booted with. */
SEC("fmod_ret/security_task_kill")
int on_kill(__u64 *arguments)
{
	int signal = arguments[2];
	/* With credentials, the signal is from a device and not from the current process. */
	if (arguments[3] || (!signal && !probing))
		return 0;

	/* Copied, so that the verifier takes it for a number, as visible_pid needs. */
	struct task_struct *target = 0;
	bpf_probe_read_kernel(&target, sizeof(target), arguments);
	struct task_struct *sender = (struct task_struct *)bpf_get_current_task();
	struct crossing crossing = { .sender = visible_pid((__u64)sender), .target = visible_pid((__u64)target), .signal = signal };
	if (!signal)
		return crossing.sender && crossing.sender == probing && crossing.target == probing ? -EPERM : 0;

	struct mark *sender_mark = bpf_map_lookup_elem(&marks, &crossing.sender);
	struct mark *target_mark = bpf_map_lookup_elem(&marks, &crossing.target);
	if (!sender_mark || !target_mark)
		return 0;
	struct member *from = bpf_map_lookup_elem(&members, &sender_mark->tree);
	struct member *to = bpf_map_lookup_elem(&members, &target_mark->tree);
	if (!from || !to || crossing.sender == from->harness || lies_within(to, from->session))
		return 0;

	crossing.from = from->session;
	crossing.to = to->session;
	crossing.allowed = is_allowed(from, sender_mark);
	crossing.target_start = BPF_CORE_READ(target, group_leader, start_boottime);
	BPF_CORE_READ_STR_INTO(&crossing.sender_name, sender, group_leader, comm);
	BPF_CORE_READ_STR_INTO(&crossing.target_name, target, group_leader, comm);
	if (!bpf_ringbuf_output(&crossings, &crossing, sizeof(crossing), 0))
		__sync_fetch_and_add(&reported, 1);
	return crossing.allowed ? 0 : -EPERM;
}
