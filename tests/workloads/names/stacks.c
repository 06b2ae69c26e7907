/* Reaches `spin` by the route that its argument names, and stays for 150 ms of CPU time, or for as
 * many as a second one says. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define FUNCTION static __attribute__((noinline))
/* After a call, this keeps it from becoming a jump. It also makes `pointer` count as read. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static int limit_ms = 150;

static int is_done(void)
{
    return clock() > CLOCKS_PER_SEC / 1000 * limit_ms;
}

FUNCTION void spin(void)
{
    while (!is_done())
        for (int turn = 0; turn < 400000; turn++)
            USE(0);
}

FUNCTION int compare(const void *left, const void *right)
{
    spin();
    return *(const int *)left - *(const int *)right;
}

FUNCTION void callback(void)
{
    int items[] = {2, 1};
    qsort(items, 2, sizeof *items, compare);
    USE(items);
}

FUNCTION void handler(int number)
{
    spin();
    USE(number);
}

FUNCTION void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    USE(0);
}

FUNCTION void *worker(void *argument)
{
    spin();
    USE(0);
    return argument;
}

FUNCTION void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}

FUNCTION void *idle(void *argument)
{
    return argument;
}

FUNCTION void many_threads(void)
{
    for (pthread_t thread; !is_done(); pthread_join(thread, NULL))
        pthread_create(&thread, NULL, idle, NULL);
    USE(0);
}

FUNCTION void large_array(void)
{
    char array[16 << 10];
    memset(array, 1, sizeof array);
    USE(array);
    spin();
    USE(array);
}

/* Both at once make the compiler describe the frame with expressions. */
FUNCTION void realigned(void)
{
    _Alignas(256) char aligned[256] = {0};
    volatile size_t size = 100;
    char *sized = alloca(size);
    USE(aligned);
    spin();
    USE(sized);
}

FUNCTION void recurse(int depth)
{
    char ballast[200] = {0};
    USE(ballast);
    if (depth)
        recurse(depth - 1);
    else
        spin();
    USE(ballast);
}

FUNCTION void recursive(void)
{
    recurse(20);
    USE(0);
}

FUNCTION void too_deep(void)
{
    recurse(1000);
    USE(0);
}

/* The kernel's copy ends at the first page that was never touched. */
FUNCTION void sparse_array(void)
{
    char array[16 << 10];
    USE(array);
    spin();
    USE(array);
}

FUNCTION void huge_array(void)
{
    char array[128 << 10];
    memset(array, 1, sizeof array);
    USE(array);
    spin();
    USE(array);
}

FUNCTION void on_other_stack(void)
{
    static char stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    USE(0);
}

#ifdef __GLIBC__
FUNCTION void fiber(void)
{
    spin();
    USE(0);
}
#endif

FUNCTION void switched(void)
{
#ifdef __GLIBC__
    static char stack[64 << 10];
    static ucontext_t first, second;
    getcontext(&second);
    second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    second.uc_link = &first;
    makecontext(&second, fiber, 0);
    swapcontext(&first, &second);
#endif
}

FUNCTION void in_vdso(void)
{
    struct timespec now;
    while (!is_done())
        for (int turn = 0; turn < 20000; turn++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } routes[] = {
        {"callback", callback},         {"interrupted", interrupted},
        {"threaded", threaded},         {"large_array", large_array},
        {"realigned", realigned},       {"recursive", recursive},
        {"too_deep", too_deep},         {"in_vdso", in_vdso},
        {"many_threads", many_threads}, {"sparse_array", sparse_array},
        {"huge_array", huge_array},     {"on_other_stack", on_other_stack},
        {"switched", switched},
    };
    if (argc > 2)
        limit_ms = (int)strtol(argv[2], NULL, 10);
    for (size_t i = 0; argc > 1 && i < sizeof routes / sizeof *routes; i++)
        if (strcmp(argv[1], routes[i].name) == 0)
            routes[i].run();
    return 0;
}
