#include "recorder/system/bpf_hook.h"

#include <sys/syscall.h>

#include "format/support/vec.h"
#include "recorder/system/system_files.h"

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

int pk_bpf_create_slot(enum bpf_map_type type, unsigned value_size, unsigned flags)
{
    union bpf_attr attr;
    pk_zero(&attr, sizeof attr);
    attr.map_type = type;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = value_size;
    attr.max_entries = 1;
    attr.map_flags = flags;
    return bpf(BPF_MAP_CREATE, &attr);
}

int pk_bpf_load_filter(const struct bpf_insn *body, size_t count, const struct pk_bpf_hook *hook)
{
    const struct bpf_insn begin = {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, .off = 0};
    /* tail_call(r6, the array, 0), which returns only if the place is empty */
    const struct bpf_insn call[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, .off = 0},
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = hook ? hook->slot_fd : 0},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
    };
    const struct bpf_insn keep[] = {{BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 1},
                                    {BPF_JMP | BPF_EXIT, .imm = 0}};
    PK_CLEANUP(pk_vec_free) PK_VEC(struct bpf_insn) program = {0};
    pk_vec_push(&program, begin);
    pk_vec_append(&program, body, count);
    pk_vec_append(&program, call, hook ? PK_COUNT(call) : 0);
    pk_vec_append(&program, keep, PK_COUNT(keep));

    union bpf_attr attr;
    pk_zero(&attr, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    attr.insns = (uintptr_t)program.items;
    attr.insn_cnt = (uint32_t)program.count;
    attr.license = (uintptr_t) "";
    return bpf(BPF_PROG_LOAD, &attr);
}

struct pk_bpf_hook *pk_bpf_hook_create(void)
{
    if (!pk_in_host_pid_namespace())
        return NULL;
    struct pk_bpf_hook *hook = PK_NEW(struct pk_bpf_hook);
    hook->slot_fd = pk_bpf_create_slot(BPF_MAP_TYPE_PROG_ARRAY, sizeof hook->program_fd, 0);
    hook->program_fd = hook->slot_fd < 0 ? -1 : pk_bpf_load_filter(NULL, 0, hook);
    if (hook->program_fd >= 0)
        return hook;
    pk_bpf_hook_destroy(hook);
    return NULL;
}

void pk_bpf_hook_destroy(struct pk_bpf_hook *hook)
{
    if (!hook)
        return;
    pk_close_at(&hook->program_fd);
    pk_close_at(&hook->slot_fd);
    free(hook);
}

bool pk_bpf_hook_set(const struct pk_bpf_hook *hook, int program_fd)
{
    const uint32_t key = 0;
    union bpf_attr attr;
    pk_zero(&attr, sizeof attr);
    attr.map_fd = (uint32_t)hook->slot_fd;
    attr.key = (uintptr_t)&key;
    attr.value = program_fd < 0 ? 0 : (uintptr_t)&program_fd;
    return bpf(program_fd < 0 ? BPF_MAP_DELETE_ELEM : BPF_MAP_UPDATE_ELEM, &attr) == 0;
}
