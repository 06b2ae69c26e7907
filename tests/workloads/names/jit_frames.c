/*
 * Generates x86-64 functions that keep no frame pointer, and calls through them.
 *
 *   jit_frames table        one with a frame of 40 bytes, which a jitdump describes
 *   jit_frames trampoline   the two trampolines of CPython's -X perf, which a perf map lists
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define PUT(...) (void)!write(dump, &(__VA_ARGS__), sizeof(__VA_ARGS__))

typedef void generated(long, long, long, void (*callee)(void));

static const char FRAMED[] = "\x48\x83\xec\x28\xff\xd1\x48\x83\xc4\x28\xc3";
static const char PADDED[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
static const char LINKED[] = "\x55\x48\x89\xe5\xff\xd1\x5d\xc3";

static const uint8_t TABLE[] = {
    20,   0,    0,    0,    0,    0,    0,    0,    1,
    'z',  'R',  0,    1,    0x78, 16,   1,    0x1b, /* CIE, relative addresses */
    0x0c, 7,    8,    0x90, 1,    0,    0, /* CFA is rsp + 8, with the return address below */
    20,   0,    0,    0,    28,   0,    0,    0,    0xd0,
    0xff, 0xff, 0xff, 11,   0,    0,    0,    0, /* FDE: 11 bytes at -48 */
    0x44, 0x0e, 48,   0x46, 0x0e, 8,    0, /* from 4 the CFA is rsp + 48, and from 10 rsp + 8 */
    1,    0x1b, 0x03, 0x3b, 0xcc, 0xff, 0xff, 0xff, 0,
    0,    0,    0,    0,    0,    0,    0 /* an empty index */
};

static char *code;
static volatile long sum;

FUNCTION void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 4)
        for (long i = 0; i < 1000000; i++)
            sum += i;
}

FUNCTION void middle(void)
{
    ((generated *)(code + 16))(0, 0, 0, spin);
    sum++;
}

static void write_dump(void)
{
    char path[32];
    sprintf(path, "jit-%d.dump", getpid());
    int dump = open(path, O_RDWR | O_CREAT, 0644);
    PUT((uint32_t[]){0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, 0, 0});
    PUT((uint32_t[]){4, 40 + sizeof TABLE, 0, 0});
    PUT((uint64_t[]){sizeof TABLE, 16, 0});
    PUT(TABLE);
    PUT((uint32_t[]){0, 56 + sizeof "framed" + 11, 0, 0, 0, 0});
    PUT((uint64_t[]){(uint64_t)code, (uint64_t)code, 11, 0});
    PUT("framed");
    (void)!write(dump, code, 11);
    (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
}

int main(int count, char **words)
{
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d\n", getpid());
    if (count > 1 && !strcmp(words[1], "table")) {
        memcpy(code, FRAMED, sizeof FRAMED);
        write_dump();
        ((generated *)code)(0, 0, 0, spin);
        return 0;
    }
    char path[32];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    memcpy(code, PADDED, sizeof PADDED);
    memcpy(code + 16, LINKED, sizeof LINKED);
    dprintf(creat(path, 0644), "%p b py::outer:a.py\n%p 8 py::inner:a.py\n", code, code + 16);
    ((generated *)code)(0, 0, 0, middle);
    return 0;
}
