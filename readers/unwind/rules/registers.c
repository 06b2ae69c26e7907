#include "readers/unwind/rules/registers.h"

#include <elf.h>

static const struct pk_architecture x86_64 = {
    .machine = EM_X86_64,
    .register_count = 17,
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .link = PK_NO_REGISTER,
    .saved_count = 7,
    .saved = {3, 6, 12, 13, 14, 15, 16},
    /* ax bx cx dx si di bp sp ip, the flags and six segments, r8 to r15 */
    .of_perf = {0, 3, 2, 1, 4, 5, 6, 7, 16, [16] = 8, 9, 10, 11, 12, 13, 14, 15},
    .perf_mask = 0xff01ff,
};

static const struct pk_architecture x86_32 = {
    .machine = EM_386,
    .register_count = 9,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .link = PK_NO_REGISTER,
    .saved_count = 5,
    .saved = {3, 5, 6, 7, 8},
    .of_perf = {0, 3, 1, 2, 6, 7, 5, 4, 8},
    .perf_mask = 0x1ff,
};

static const struct pk_architecture arm64 = {
    .machine = EM_AARCH64,
    .register_count = 32,
    .sp = 31,
    .fp = 29,
    .pc = 32,
    .link = 30,
    .saved_count = 12,
    .saved = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30},
    .of_perf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .perf_mask = (UINT64_C(1) << 33) - 1,
};

const struct pk_architecture *pk_architecture_of(uint16_t machine)
{
    return machine == EM_X86_64    ? &x86_64
           : machine == EM_AARCH64 ? &arm64
           : machine == EM_386     ? &x86_32
                                   : NULL;
}
