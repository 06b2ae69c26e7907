/* Functions as compilers write them. They are never run. */
int elsewhere(const void *bytes);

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
