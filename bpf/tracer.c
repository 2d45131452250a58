//go:build ignore

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */

#include "marks.h"

#define MAX_PATH 4096
#define MAX_NAME 256
#define MAX_ARGV 16384
#define MAX_DIR_DEPTH 64
#define MAX_PROGRAM_NAME 48

/* These match Program in event.go. */
enum { OTHER, GIT, HOOK, MARKER, KILL };

enum flag { EXITED = 1, SCRIPT = 2, ARGV_CUT = 4, DIR_CUT = 8 };
enum loss { LOST_EVENTS, LOST_MARKS };

/* Set by the loader. */
volatile const __u8 host_wide;

/* An exec's header is followed by its path, directory and arguments. */
struct header {
	__u64 time;
	__u64 tree;
	__u64 branched;
	__u64 cgroup;
	__u64 start;
	__u64 parent_start;
	__u64 git_start;
	__u32 pid;
	__u32 parent_pid;
	__u32 git_pid;
	__u32 uid;
	__u16 path_size;
	__u16 dir_size;
	__u16 argv_size;
	__u8 program;
	__u8 flags;
};

/* The state of a walk up from a directory. */
struct walk {
	__u64 dentry, mount, root_dentry, root_mount;
};

struct record {
	struct header header;
	char text[2 * MAX_PATH + MAX_NAME + MAX_ARGV];
	/* Not sent. It is here because a global function can take no pointer
	 * before Linux 5.12. */
	struct walk walk;
};

/* bpf2go emits Go constants only for types that something refers to. */
const enum flag *unused_flag __attribute__((unused));
const enum loss *unused_loss __attribute__((unused));

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} losses SEC(".maps");

/* Only on_exec uses it, and the kernel never runs one program twice on a CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct record);
} scratch SEC(".maps");

static __always_inline void count_loss(__u32 loss)
{
	__u64 *count = bpf_map_lookup_elem(&losses, &loss);
	if (count)
		__sync_fetch_and_add(count, 1);
}

#define STARTS_WITH(text, literal, size)                 \
	({                                               \
		int same = 1;                            \
		_Pragma("unroll") for (int i = 0; i < (size); i++) \
			same &= (text)[i] == (literal)[i]; \
		same;                                    \
	})
#define HAS_PREFIX(text, literal) STARTS_WITH(text, literal, sizeof(literal) - 1)
#define EQUALS(text, literal) STARTS_WITH(text, literal, sizeof(literal))

/* Keep in step with programNamed in connector_marks_linux.go. */
__noinline int program_named(__u64 address)
{
	char name[16] = {};

	bpf_probe_read_kernel_str(name, sizeof(name), (void *)address);
	if (EQUALS(name, "git") || HAS_PREFIX(name, "git-"))
		return GIT;
	if (EQUALS(name, "tollrun"))
		return HOOK;
	if (EQUALS(name, "pkill") || EQUALS(name, "killall"))
		return KILL;
	return EQUALS(name, "tollrun-marker") ? MARKER : OTHER;
}

static __always_inline struct record *scratch_record(void)
{
	__u32 zero = 0;
	return bpf_map_lookup_elem(&scratch, &zero);
}

/* Stores the path given to exec and returns the offset of its last element. */
__noinline int read_path(__u64 address)
{
	struct record *record = scratch_record();
	if (!record)
		return 0;

	long size = bpf_probe_read_kernel_str(record->text, MAX_PATH, (void *)address);
	if (size < 1)
		size = 1;
	record->header.path_size = size - 1;

	for (int back = 1; back <= MAX_PROGRAM_NAME && back < size; back++)
		if (record->text[(size - 1 - back) & (MAX_PATH - 1)] == '/')
			return size - back;
	return 0;
}

enum step { CLIMBED, AT_ROOT, STUCK };

/* One step from a directory towards the process's own root. */
__noinline int climb(void)
{
	struct record *record = scratch_record();
	if (!record)
		return STUCK;
	struct walk *walk = &record->walk;
	if (walk->dentry == walk->root_dentry && walk->mount == walk->root_mount)
		return AT_ROOT;

	struct dentry *dentry = (struct dentry *)walk->dentry;
	__u64 offset = bpf_core_field_offset(struct mount, mnt);
	struct mount *mount = (struct mount *)(walk->mount - offset);
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
		if (parent == mount)
			return STUCK;
		walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (__u64)parent + offset;
		return CLIMBED;
	}

	__u64 used = record->header.dir_size;
	if (used >= MAX_PATH)
		return STUCK;
	char *end = record->text + (record->header.path_size & (MAX_PATH - 1)) + used;
	long size = bpf_probe_read_kernel_str(end, MAX_NAME, BPF_CORE_READ(dentry, d_name.name));
	if (size < 1)
		return STUCK;
	record->header.dir_size = used + size;
	walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return CLIMBED;
}

/* Stores the working directory as NUL-terminated elements, innermost first. */
static __always_inline int read_dir(struct record *record, struct task_struct *task)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	record->walk = (struct walk){
		.dentry = (__u64)BPF_CORE_READ(fs, pwd.dentry),
		.mount = (__u64)BPF_CORE_READ(fs, pwd.mnt),
		.root_dentry = (__u64)BPF_CORE_READ(fs, root.dentry),
		.root_mount = (__u64)BPF_CORE_READ(fs, root.mnt),
	};

#pragma nounroll
	for (int depth = 0; depth < MAX_DIR_DEPTH; depth++) {
		int step = climb();
		if (step != CLIMBED)
			return step == AT_ROOT ? 0 : DIR_CUT;
	}
	return DIR_CUT;
}

/* Whether the first argument is "hook". argv[0] is copied only to skip it. */
static __always_inline int runs_hook(struct record *record, const char *argv, __u64 size)
{
	char verb[6] = {};
	long skip = bpf_probe_read_user_str(record->text + MAX_PATH, MAX_PATH, argv);

	if (skip < 1 || skip + sizeof("hook") > size)
		return 0;
	bpf_probe_read_user_str(verb, sizeof(verb), argv + skip);
	return EQUALS(verb, "hook");
}

static __always_inline void describe(struct header *header, struct task_struct *task, __u32 pid, struct mark *mark)
{
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);

	header->time = bpf_ktime_get_boot_ns();
	header->tree = mark->tree;
	header->branched = mark->branched;
	header->cgroup = bpf_get_current_cgroup_id();
	header->uid = bpf_get_current_uid_gid();
	header->pid = pid;
	header->start = BPF_CORE_READ(task, group_leader, start_boottime);
	header->parent_pid = visible_pid((__u64)parent);
	header->parent_start = BPF_CORE_READ(parent, group_leader, start_boottime);
	header->git_pid = mark->git_pid;
	header->git_start = mark->git_start;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct linux_binprm *exec = (struct linux_binprm *)context->args[2];

	__u32 pid = visible_pid((__u64)task);
	struct mark mark = {}, *stored = bpf_map_lookup_elem(&marks, &pid);
	if (stored)
		mark = *stored;
	else if (!host_wide || !pid)
		return 0;

	/* The name that was asked for finds scripts and links called git. The
	 * name of the file finds links to git. Neither needs a device number,
	 * which overlayfs disguises. */
	const char *path = BPF_CORE_READ(exec, filename);
	int program = program_named((__u64)path + read_path((__u64)path));
	if (program == OTHER)
		program = program_named((__u64)BPF_CORE_READ(exec, file, f_path.dentry, d_name.name));
	struct record *record = scratch_record();
	if (program == OTHER || !record)
		return 0;

	/* The environment begins at arg_end. Nothing is read from there on. */
	const char *argv = (const char *)BPF_CORE_READ(task, mm, arg_start);
	__u64 argv_size = BPF_CORE_READ(task, mm, arg_end) - (__u64)argv;
	if (program == HOOK && !runs_hook(record, argv, argv_size))
		return 0;

	struct header *header = &record->header;
	describe(header, task, pid, &mark);
	header->program = program;
	header->dir_size = 0;
	header->flags = read_dir(record, task);
	if (BPF_CORE_READ(exec, interp) != path)
		header->flags |= SCRIPT;

	__u64 used = header->path_size + header->dir_size;
	barrier_var(used);
	if (used > 2 * MAX_PATH + MAX_NAME)
		used = 2 * MAX_PATH + MAX_NAME;
	if (argv_size > MAX_ARGV) {
		argv_size = MAX_ARGV;
		header->flags |= ARGV_CUT;
	}
	if (bpf_probe_read_user(record->text + used, argv_size, argv)) {
		argv_size = 0;
		header->flags |= ARGV_CUT;
	}
	header->argv_size = argv_size;

	mark.program = program;
	if (program == GIT) {
		mark.git_pid = pid;
		mark.git_start = header->start;
	}
	if (stored) {
		/* Field by field: the loader may be changing the tree. */
		stored->program = mark.program;
		stored->git_pid = mark.git_pid;
		stored->git_start = mark.git_start;
	} else if (bpf_map_update_elem(&marks, &pid, &mark, BPF_ANY)) {
		count_loss(LOST_MARKS);
	}

	if (bpf_ringbuf_output(&events, record, sizeof(*header) + used + argv_size, BPF_RB_FORCE_WAKEUP))
		count_loss(LOST_EVENTS);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (struct task_struct *)context->args[1];
	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;

	__u32 parent_pid = visible_pid(context->args[0]), pid = visible_pid((__u64)child);
	struct mark *inherited = bpf_map_lookup_elem(&marks, &parent_pid);
	if (!inherited) {
		/* A mark that was set just as its process died must not pass to
		 * the next holder of the pid. */
		if (bpf_map_lookup_elem(&marks, &pid))
			bpf_map_delete_elem(&marks, &pid);
		return 0;
	}

	struct mark mark = *inherited;
	mark.program = OTHER;
	if (!mark.branched)
		mark.branched = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&marks, &pid, &mark, BPF_ANY))
		count_loss(LOST_MARKS);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	if (BPF_CORE_READ(task, signal, live.counter))
		return 0;

	__u32 pid = visible_pid((__u64)task);
	struct mark *stored = bpf_map_lookup_elem(&marks, &pid);
	if (!stored)
		return 0;

	/* Two last threads can both get here. One of them deletes the mark. */
	struct mark mark = *stored;
	if (bpf_map_delete_elem(&marks, &pid) || mark.program == OTHER)
		return 0;

	struct header header = { .program = mark.program, .flags = EXITED };
	describe(&header, task, pid, &mark);

	/* Waking the reader is most of an event's cost, and an exit can wait. */
	int crowded = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 4;
	if (bpf_ringbuf_output(&events, &header, sizeof(header), crowded ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		count_loss(LOST_EVENTS);
	return 0;
}
