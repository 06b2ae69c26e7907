/*
 * A JIT compiler for x86-64 that puts `first` and later `second` at one address, and runs each for
 * 200 ms of CPU time. It lists them in a perf map ("map"), in one that it flushes only as it exits
 * ("buffered", `first` alone), or in a jitdump ("dump"). It prints its pid, and the time of the
 * change on CLOCK_MONOTONIC.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char countdown[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                          0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static FILE *open_list(int is_dump)
{
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    FILE *list = fopen(path, "w+");
    if (is_dump) {
        const uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
        fwrite(header, sizeof header, 1, list);
        fflush(list);
        (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(list), 0);
    }
    return list;
}

static void list_function(FILE *list, int is_dump, void *code, const char *name)
{
    if (!is_dump) {
        fprintf(list, "%lx %zx %s\n", (unsigned long)code, sizeof countdown, name);
        return;
    }
    /* All of it is from the line whose number is the length of its name. */
    const uint64_t lines[7] = {UINT64_C(56) << 32 | 2, now_ns(),     (uintptr_t)code, 1,
                               (uintptr_t)code,        strlen(name), 0x736a2e61 /* a.js */};
    fwrite(lines, sizeof lines, 1, list);
    uint64_t record[7] = {0, now_ns(), 0, (uintptr_t)code, (uintptr_t)code, sizeof countdown, 0};
    record[0] = (sizeof record + strlen(name) + 1 + sizeof countdown) << 32;
    fwrite(record, sizeof record, 1, list);
    fwrite(name, strlen(name) + 1, 1, list);
    fwrite(countdown, sizeof countdown, 1, list);
}

static __attribute__((noinline)) void interpret(void *code)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        ((void (*)(long))code)(500000);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "map";
    int is_dump = strcmp(mode, "dump") == 0;
    FILE *list = open_list(is_dump);
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, sizeof countdown);
    list_function(list, is_dump, code, "first /home/someone/a.js:1");
    if (strcmp(mode, "buffered") != 0)
        fflush(list);
    interpret(code);
    /* The pause keeps the two apart by more than a file's time stamp can err. */
    usleep(50000);
    printf("%d %lu\n", getpid(), (unsigned long)now_ns());
    if (strcmp(mode, "buffered") != 0) {
        list_function(list, is_dump, code, "second");
        fflush(list);
        usleep(50000);
    }
    interpret(code);
    return fclose(list);
}
