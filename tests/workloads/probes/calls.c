/* Calls that begin and end in every way that C has. The argument picks one; see main(). */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile long sink;

/* Every fiftieth request is slow. */
APART long handle(long id)
{
    if (id % 50 == 49)
        usleep(200000);
    sink += id;
    return id * 2;
}
long serve(long id) __attribute__((alias("handle")));

APART long descend(long depth)
{
    long below = depth > 1 ? descend(depth - 1) : 0;
    sink = below;
    return below + 1;
}

APART int narrow(double unused, int negative, unsigned char small)
{
    sink = (long)unused + small;
    return negative;
}

/* Its entry is its return. */
APART void nothing(void)
{
}

static jmp_buf way_out;

APART long leap(long id)
{
    if (id % 4 == 0)
        longjmp(way_out, 1);
    return id;
}

APART long sleeper(long id)
{
    usleep(2000);
    return id + 1000;
}

APART long forward(long id)
{
    return sleeper(id + 1);
}

APART long dispatch(long id, long (*next)(long))
{
    switch (id % 8) {
    case 0:
        return sink + 3;
    case 1:
        return sink * 5;
    case 2:
        return sink ^ 7;
    case 3:
        return sink >> 2;
    case 4:
        return -sink;
    case 5:
        return sink | 9;
    default:
        return next(id);
    }
}

__attribute__((cold, noipa)) static void complain(void)
{
    sink++;
}

APART long mostly_hot(long id)
{
    if (id % 10 == 0) {
        complain();
        complain();
        return -id;
    }
    return id;
}

static __attribute__((noinline)) long cloned(long id, long factor)
{
    return sink += id * factor;
}

static inline __attribute__((always_inline)) void dissolved(long id)
{
    sink += id;
}

__attribute__((always_inline)) inline void blended(long id)
{
    sink -= id;
}
extern void blended(long id);

#ifdef __x86_64__
/* What compilers do only now and then. */
long countdown(long turns), branch_away(long id), split(long id),
    split_part(long id) __asm__("split.part.0");
__asm__(
    ".macro begin name; .globl \\name; .type \\name, @function; \\name: .cfi_startproc; .endm\n"
    ".macro end name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
    ".text\n"
    "begin countdown; dec %rdi; jg countdown; mov $7, %eax; ret; end countdown\n"
    "begin branch_away; test $1, %dil; jne labs@PLT; xor %eax, %eax; ret; end branch_away\n"
    "begin split; test $1, %dil; jne split.part.0; call split.part.0; inc %rax; ret; end split\n"
    "begin split.part.0; mov %rdi, %rax; ret; end split.part.0\n");
#endif

static ucontext_t scheduler, fibers[3];

APART long pause_fiber(long id)
{
    swapcontext(&fibers[id], &scheduler);
    return id + 10;
}

static void run_fiber(int id)
{
    for (int turn = 0; turn < 5; turn++)
        pause_fiber(id);
}

static void run_fibers(void)
{
    static char stacks[3][1 << 16];
    for (int id = 0; id < 3; id++) {
        getcontext(&fibers[id]);
        fibers[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
        fibers[id].uc_link = &scheduler;
        makecontext(&fibers[id], (void (*)(void))run_fiber, 1, id);
    }
    for (int turn = 0; turn < 18; turn++)
        swapcontext(&scheduler, &fibers[turn % 3]);
}

static void *call_and_yield(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        descend(1);
        sched_yield();
    }
    return NULL;
}

/* Tasks of one CPU take turns and end at different times: 2 * (20 + 40 + 60 + 80) + 10 calls. */
static void run_family(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    for (long child = 1; child <= 4; child++) {
        if (fork())
            continue;
        pthread_t thread;
        call_and_yield((void *)(20 * child));
        pthread_create(&thread, NULL, call_and_yield, (void *)(20 * child));
        pthread_join(thread, NULL);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    call_and_yield((void *)10);
}

static void run_shapes(void)
{
    void (*volatile out_of_line)(long) = blended;
    for (volatile long id = 0; id < 40; id++) {
        if (!setjmp(way_out))
            leap(id);
        forward(id);
        sleeper(id);
        dispatch(id, labs);
        mostly_hot(id);
        nothing();
        narrow(1.5, -(int)id, 200);
        cloned(id, 3);
        dissolved(id);
        blended(id);
        out_of_line(id);
#ifdef __x86_64__
        countdown(5);
        branch_away(id);
        split(id);
        split_part(id);
#endif
    }
    descend(200);
    run_fibers();
}

int main(int argc, char **argv)
{
    if (argc > 2) /* waits for a line first */
        getchar();
    if (!strcmp(argv[1], "requests"))
        for (long id = 0; id < 300; id++)
            handle(id);
    else if (!strcmp(argv[1], "family"))
        run_family();
    else
        run_shapes();
    puts("done");
}
