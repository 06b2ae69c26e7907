/*
 * A freestanding arm64 program that writes its registers and stack to standard output, as perf
 * would copy them, from a signal handler: _start, outer, middle, the signal, handler, snapshot.
 */
#ifdef __aarch64__
#define FUNCTION __attribute__((noinline, used))

enum {
    WRITE = 64,
    EXIT = 93,
    KILL = 129,
    SIGACTION = 134,
    GETPID = 172,
    USER_SIGNAL = 10,
    HAS_RESTORER = 0x4000000,
};

char *stack_top;
void restore(void);

__asm__(".globl _start\n.type _start, %function\n_start:\n"
        ".cfi_startproc\n.cfi_undefined x30\n"
        "mov x0, sp\nbl outer\nbrk 0\n.cfi_endproc\n.size _start, . - _start\n"
        "nop\n.type restore, %function\nrestore:\nmov x8, 139\nsvc 0\n.size restore, 8\n");

static inline __attribute__((always_inline)) long call(long number, long a, long b, long c, long d)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}

FUNCTION void snapshot(void)
{
    static long registers[33];
    __asm__ volatile("stp x19, x20, [%0, 152]\nstp x29, x30, [%0, 232]\n"
                     "mov x9, sp\nadr x10, .\nstp x9, x10, [%0, 248]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
    call(WRITE, 1, (long)registers, sizeof registers, 0);
    call(WRITE, 1, registers[31], (long)stack_top - registers[31], 0);
}

FUNCTION void handler(void)
{
    snapshot();
    call(EXIT, 0, 0, 0, 0);
}

FUNCTION void middle(void)
{
    call(KILL, call(GETPID, 0, 0, 0, 0), USER_SIGNAL, 0, 0);
}

FUNCTION void outer(char *top)
{
    long action[4] = {(long)handler, HAS_RESTORER, (long)restore, 0};
    stack_top = top;
    call(SIGACTION, USER_SIGNAL, (long)action, 0, 8);
    middle();
    call(EXIT, 1, 0, 0, 0);
}
#endif
