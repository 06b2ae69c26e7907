#include "recorder/system/pid_filter.h"

#include <stddef.h>
#include <sys/mman.h>

#include "format/support/memory.h"
#include "recorder/system/system_files.h"

enum {
    SLOTS = 1 << 15
};

/* The one value of an array map, which both sides address directly. */
struct table {
    uint32_t newest_pid;
    uint16_t members[SLOTS]; /* how many have these low bits */
};

struct pk_pid_filter {
    int map_fd;
    struct table *table;
};

struct pk_pid_filter *pk_pid_filter_create(void)
{
    if (!pk_in_host_pid_namespace())
        return NULL;
    /* BPF_F_MMAPABLE is since Linux 5.5. */
    int fd = pk_bpf_create_slot(BPF_MAP_TYPE_ARRAY, sizeof(struct table), BPF_F_MMAPABLE);
    void *table = mmap(NULL, sizeof(struct table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED) {
        pk_close_at(&fd);
        return NULL;
    }
    struct pk_pid_filter *filter = PK_NEW(struct pk_pid_filter);
    *filter = (struct pk_pid_filter){fd, table};
    return filter;
}

void pk_pid_filter_destroy(struct pk_pid_filter *filter)
{
    if (!filter)
        return;
    munmap(filter->table, sizeof *filter->table);
    close(filter->map_fd);
    free(filter);
}

void pk_pid_filter_add(struct pk_pid_filter *filter, int32_t pid)
{
    filter->table->members[pid % SLOTS]++;
    /* Not the greater of the two, since pids wrap. */
    __atomic_store_n(&filter->table->newest_pid, (uint32_t)pid, __ATOMIC_RELEASE);
}

void pk_pid_filter_remove(struct pk_pid_filter *filter, int32_t pid)
{
    filter->table->members[pid % SLOTS]--;
}

void pk_pid_filter_exclude_up_to(struct pk_pid_filter *filter, int32_t pid)
{
    if ((uint32_t)pid > filter->table->newest_pid)
        __atomic_store_n(&filter->table->newest_pid, (uint32_t)pid, __ATOMIC_RELEASE);
}

int pk_pid_filter_load(const struct pk_pid_filter *filter, const struct pk_bpf_hook *hook)
{
    enum {
        R0,
        R1,
        R2
    };
    const struct bpf_insn program[] = {
        /* r0 = the running process; r1 = the table */
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_pid_tgid},
        {BPF_ALU64 | BPF_RSH, R0, .imm = 32},
        {BPF_LD | BPF_DW, R1, BPF_PSEUDO_MAP_VALUE, .imm = filter->map_fd},
        {0},
        /* if (r0 > r1->newest_pid) pass */
        {BPF_LDX | BPF_MEM, R2, R1, .off = offsetof(struct table, newest_pid)},
        {BPF_JMP | BPF_JGT | BPF_X, R0, R2, .off = 6},
        /* if (!r1->members[r0 % SLOTS]) return 0 */
        {BPF_ALU64 | BPF_AND, R0, .imm = SLOTS - 1},
        {BPF_ALU64 | BPF_LSH, R0, .imm = 1},
        {BPF_ALU64 | BPF_X, R1, R0, .off = 0}, /* BPF_ADD is 0 */
        {BPF_LDX | BPF_MEM | BPF_H, R0, R1, .off = offsetof(struct table, members)},
        {BPF_JMP | BPF_JNE, R0, .off = 1, .imm = 0},
        {BPF_JMP | BPF_EXIT, .imm = 0},
    };
    return pk_bpf_load_filter(program, PK_COUNT(program), hook);
}
