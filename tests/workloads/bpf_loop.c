/* Loads a BPF program that counts, under the name given, and runs it for 50 ms of CPU time. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const struct bpf_insn program[] = {
        {BPF_ALU64 | BPF_MOV | BPF_K, .imm = 0},
        {BPF_ALU64 | BPF_ADD, .imm = 1},
        {BPF_JMP | BPF_JLT | BPF_K, .off = -2, .imm = 2000},
        {BPF_JMP | BPF_EXIT},
    };
    static char packet[64];
    static union bpf_attr load, run;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = sizeof program / sizeof *program;
    load.insns = (uintptr_t)program;
    load.license = (uintptr_t) "";
    snprintf(load.prog_name, sizeof load.prog_name, "%s", argv[argc - 1]);
    run.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 1000;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) < 0) {
            perror("bpf");
            return 1;
        }
    }
    return 0;
}
