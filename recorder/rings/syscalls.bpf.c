/*
 * Runs in the kernel on every task's system calls, and writes the target's to its CPU's ring. The
 * kernel runs a tracepoint's program with preemption off, and never inside another. Each returns 1,
 * which leaves the event to the tracepoint's other users.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "recorder/rings/syscall_maps.h"

/* The kernel lends bpf_get_stack() only to a program that names such a licence. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* pkrec gives each its length. */
#define MAPPED_ARRAY(name, value)           \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_ARRAY);   \
        __uint(map_flags, BPF_F_MMAPABLE);  \
        __uint(key_size, sizeof(uint32_t)); \
        __uint(value_size, sizeof(value));  \
    } name SEC(".maps")

MAPPED_ARRAY(states, struct pk_syscall_state);
MAPPED_ARRAY(rings, struct pk_syscall_ring);
MAPPED_ARRAY(slots, struct pk_syscall_slot);

/* What is written here only wakes pkrec. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} bell SEC(".maps");

/* The payloads of raw_syscalls:* and task:task_newtask. */
struct call {
    uint64_t header;
    int64_t number;
    uint64_t values[PK_SYSCALL_ARGUMENTS];
};

struct birth {
    uint64_t header;
    uint32_t tid;
};

static __always_inline void *item(void *array, uint32_t index)
{
    return bpf_map_lookup_elem(array, &index);
}

static __always_inline uint64_t *word_of(struct pk_syscall_state *state, uint32_t tid)
{
    return &state->tids[tid / 64 % PK_TID_WORDS];
}

static __always_inline int is_target(struct pk_syscall_state *state, uint32_t tid)
{
    return state->takes_all || *word_of(state, tid) >> tid % 64 & 1;
}

static __always_inline int record(struct call *call, enum pk_syscall_side side)
{
    uint64_t ids = bpf_get_current_pid_tgid();
    struct pk_syscall_state *state = item(&states, 0);
    if (!state || !state->is_on || !is_target(state, (uint32_t)ids))
        return 1;
    uint32_t cpu = bpf_get_smp_processor_id(), length = state->slots_a_ring;
    struct pk_syscall_ring *ring = item(&rings, cpu);
    if (!ring)
        return 1;
    uint64_t head = ring->head;
    struct pk_syscall_slot *slot = item(&slots, cpu * length + (head & (length - 1)));
    if (!slot || ring->lost || head - ring->tail >= length) {
        if (!ring->lost)
            ring->lost_since_ns = bpf_ktime_get_ns();
        __sync_fetch_and_add(&ring->lost, 1);
        return 1;
    }
    if (!state->address[side])
        bpf_get_stack(call, &state->address[side], sizeof state->address[side], 0);
    slot->time_ns = bpf_ktime_get_ns();
    slot->pid = (int32_t)(ids >> 32);
    slot->tid = (int32_t)ids;
    slot->number = (int32_t)call->number;
    slot->side = side;
#pragma unroll
    for (int i = 0; i < (side == PK_SYSCALL_ENTRY ? PK_SYSCALL_ARGUMENTS : 1); i++)
        slot->values[i] = call->values[i];
    /* An exchange is a barrier, so the slot is seen first. */
    (void)__sync_lock_test_and_set(&ring->head, head + 1);
    if ((head + 1) % PK_SYSCALL_SLOTS_A_WAKE == 0)
        bpf_ringbuf_output(&bell, &ids, sizeof ids, BPF_RB_FORCE_WAKEUP);
    return 1;
}

SEC("tracepoint") int on_entry(struct call *call)
{
    return record(call, PK_SYSCALL_ENTRY);
}

SEC("tracepoint") int on_exit(struct call *call)
{
    return record(call, PK_SYSCALL_EXIT);
}

/* It runs in the parent, before the child does. The id may have been one of the target's. */
SEC("tracepoint") int on_birth(struct birth *birth)
{
    struct pk_syscall_state *state = item(&states, 0);
    if (!state)
        return 1;
    uint64_t bit = (uint64_t)1 << birth->tid % 64;
    if (state->inherits && is_target(state, (uint32_t)bpf_get_current_pid_tgid()))
        __sync_fetch_and_or(word_of(state, birth->tid), bit);
    else
        __sync_fetch_and_and(word_of(state, birth->tid), ~bit);
    return 1;
}
