/* Two functions with the same code, for a linker to fold, and one that has an alias. */
static volatile long sum;

__attribute__((noinline)) void never_called(long count)
{
    for (long i = 0; i < count; i++)
        sum += i;
}

__attribute__((noinline)) void called_in_its_place(long count)
{
    for (long i = 0; i < count; i++)
        sum += i;
}

__attribute__((noinline)) void alone(long count)
{
    for (long i = 0; i < count; i++)
        sum ^= i;
}

void other_name(long count) __attribute__((weak, alias("alone")));

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 9)
        never_called(3);
    called_in_its_place(100000000);
    other_name(100000000);
    return sum == 1;
}
