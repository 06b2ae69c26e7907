/*
 * With -DNAME, a library that spends time in a function of that name. Without, a program that loads
 * liba.so and then runs libb.so in its place, having made the recorder lose the records of that.
 */
#ifdef NAME

#ifndef ROUNDS
#define ROUNDS 300000000
#endif

__attribute__((noinline)) void NAME(void)
{
    for (volatile long i = 0; i < ROUNDS; i++)
        continue;
}

void entry(void)
{
    NAME();
    __asm__ volatile("");
}

#else

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    void *library = dlopen("./liba.so", RTLD_NOW);
    usleep(200000);
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 50000; i++)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    dlclose(library);
    library = dlopen("./libb.so", RTLD_NOW);
    kill(getppid(), SIGCONT);
    ((void (*)(void))dlsym(library, "entry"))();
    /* The recorder must find the process still there. */
    return (int)sleep(1);
}

#endif
