/* The names of system calls, as strace gives them. Each look-up searches, so keep its answer. */
#pragma once

#include "format/pkd.h"

enum pk_call_abi {
    PK_CALLS_UNKNOWN,
    PK_CALLS_X86_64,
    PK_CALLS_I386,
    PK_CALLS_ARM64,
    PK_CALL_ABIS,
};

#if defined(__x86_64__)
#define PK_NATIVE_CALL_ABI PK_CALLS_X86_64
#elif defined(__aarch64__)
#define PK_NATIVE_CALL_ABI PK_CALLS_ARM64
#else
#define PK_NATIVE_CALL_ABI PK_CALLS_UNKNOWN
#endif

/* `arch` is as uname -m. */
enum pk_call_abi pk_call_abi_of(const char *arch);

/* Empty when there is no such call. No NUL follows it. */
struct pk_bytes pk_system_call_name(enum pk_call_abi abi, int64_t number);

/* -1 when there is no such call. */
int64_t pk_system_call_number(enum pk_call_abi abi, const char *name);

/* The syscalls:* events are named after the kernel's handlers, as newstat for stat. */
const char *pk_system_call_of_handler(const char *handler);
