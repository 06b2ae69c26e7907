/*
 * A place in sampling events for a BPF program that is loaded later. A task takes its parent's
 * program when it inherits an event, and never again, so the place must be there from the start.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

struct pk_bpf_hook {
    int slot_fd;    /* an array of one program */
    int program_fd; /* for PERF_EVENT_IOC_SET_BPF: runs that one, if any, and keeps the sample */
};

/* NULL where this user may not load BPF, or the kernel's pids are not ours. */
struct pk_bpf_hook *pk_bpf_hook_create(void);
void pk_bpf_hook_destroy(struct pk_bpf_hook *hook);

/* The program must return 1. With -1, the place is empty again. */
bool pk_bpf_hook_set(const struct pk_bpf_hook *hook, int program_fd);

/*
 * Loads a program for perf events that is too short to be worth a compiler; returns it or -1. It
 * drops a sample by returning 0. Falling off its end, with its argument in r6, keeps the sample and
 * runs what is in `hook`, which may be NULL.
 */
int pk_bpf_load_filter(const struct bpf_insn *body, size_t count, const struct pk_bpf_hook *hook);

/* A map with keys of 4 bytes and one entry, or -1. */
int pk_bpf_create_slot(enum bpf_map_type type, unsigned value_size, unsigned flags);
