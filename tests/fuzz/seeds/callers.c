/* Functions with each sort of unwind rule. They are never run. */
int elsewhere(const char *bytes);

static inline __attribute__((always_inline)) int inlined(int count)
{
    return count > 3 ? elsewhere("many") : count;
}

int plain(int count)
{
    return inlined(count) + inlined(count * 3);
}

/* Its rules are expressions. */
int realigned(int size)
{
    char fixed[64] __attribute__((aligned(64))) = {0};
    return elsewhere(__builtin_alloca(size)) + elsewhere(fixed);
}

/* The frame's address is the stack pointer plus 16, by a detour through several operators. */
int interrupted(void)
{
    __asm__(".cfi_signal_frame; .cfi_escape 0x0f, 9, 0x77, 0, 0x12, 0x06, 0x13, 0x32, 0x33, 0x24, "
            "0x22; .skip 32, 0x90");
    return 0;
}

int outermost(void)
{
    __asm__(".cfi_undefined 16; .skip 32, 0x90");
    return 0;
}
