/* Runs in the kernel as a sample is taken, and copies the frames of a Python thread to a ring. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "readers/runtimes/python/walk.h"

/* The kernel lends its readers of user memory only to a program that names such a licence. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* In the kernel's pt_regs. */
#ifdef PK_FOR_aarch64
enum {
    USER_SP = 31,
    USER_PC = 32,
};
#else
enum {
    USER_PC = 16,
    USER_SP = 19,
};
#endif

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 14);
    __uint(key_size, sizeof(int32_t));
    __uint(value_size, sizeof(struct pk_python_process));
} processes SEC(".maps");

/* pkrec gives it a size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} captures SEC(".maps");

#define ONE_VALUE(name, kind, value)        \
    struct {                                \
        __uint(type, kind);                 \
        __uint(max_entries, 1);             \
        __uint(key_size, sizeof(uint32_t)); \
        __uint(value_size, sizeof(value));  \
    } name SEC(".maps")

ONE_VALUE(knowledge, BPF_MAP_TYPE_ARRAY, struct known);
ONE_VALUE(progress, BPF_MAP_TYPE_PERCPU_ARRAY, struct progress);
ONE_VALUE(description, BPF_MAP_TYPE_PERCPU_ARRAY, struct pk_python_code);

WALK_INLINE bool read_target(struct walk *walk, void *buffer, uint32_t size, uint64_t address)
{
    (void)walk;
    return bpf_probe_read_user(buffer, size, (const void *)address) == 0;
}

/* pkrec empties this ring whenever it empties those of the samples. */
WALK_INLINE bool emit(struct walk *walk, struct pk_python_capture *capture, uint32_t size)
{
    (void)walk;
    return bpf_ringbuf_output(&captures, capture, size, BPF_RB_NO_WAKEUP) == 0;
}

WALK_INLINE void repeat(struct walk *walk, uint32_t most, step_fn *step)
{
    bpf_loop(most, step, walk, 0);
}

/* Returns 1, which keeps the sample. The kernel never runs one such program inside another. */
WALK_INLINE int capture(void)
{
    uint64_t ids = bpf_get_current_pid_tgid();
    int32_t pid = (int32_t)(ids >> 32);
    uint32_t first = 0;
    struct walk walk = {.process = bpf_map_lookup_elem(&processes, &pid)};
    if (!walk.process || !(walk.at = bpf_map_lookup_elem(&progress, &first)) ||
        !(walk.description = bpf_map_lookup_elem(&description, &first)) ||
        !(walk.known = bpf_map_lookup_elem(&knowledge, &first)))
        return 1;
    struct pk_python_stack *stack = &walk.at->stack;
    const uint64_t *registers = (const uint64_t *)bpf_task_pt_regs(bpf_get_current_task_btf());
    stack->head.time_ns = bpf_ktime_get_ns();
    stack->tid = (int32_t)ids;
    bpf_probe_read_kernel(&stack->sp, sizeof stack->sp, &registers[USER_SP]);
    bpf_probe_read_kernel(&stack->pc, sizeof stack->pc, &registers[USER_PC]);
    capture_stack(&walk);
    return 1;
}

SEC("perf_event") int on_sample(void *context)
{
    (void)context;
    return capture();
}

SEC("tracepoint") int on_tracepoint(void *context)
{
    (void)context;
    return capture();
}
