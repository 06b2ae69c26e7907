/*
 * Runs code that is not where its file was mapped.
 *
 *   moved_code program|segment    copies a page, or all, of its own code into anonymous memory
 *   moved_code linked             likewise with a library that it is linked with
 *   moved_code opened LIBRARY     likewise with one that it opens
 *   moved_code unloaded LIBRARY   puts other code where that library was
 *   moved_code archive FILE OFFSET ENTRY...   calls into libraries inside a file
 *
 * With WAIT set it says so when it is ready, and then runs until it is killed.
 * With -DLIBRARY it is the library.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FUNCTION __attribute__((noipa))
#define LOOP                               \
    do {                                   \
        volatile long sum = 0;             \
        for (long i = 0; i < 1000000; i++) \
            sum += i;                      \
    } while (0)

typedef void work(void);
typedef void replacer(char *start, size_t size, const void *code);

#ifdef LIBRARY

void LIBRARY(void)
{
    LOOP;
}

void replace(char *start, size_t size, const void *code)
{
    void *saved = memcpy(malloc(size), code, size);
    mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(start, saved, size);
    mprotect(start, size, PROT_READ | PROT_EXEC);
}

#else

enum {
    PAGE = 4096
};

work in_library;

FUNCTION __attribute__((section("hot"), aligned(PAGE))) void in_program(void)
{
    LOOP;
}

FUNCTION void drive(work *function)
{
    clock_t end = clock() + CLOCKS_PER_SEC / 4;
    if (getenv("WAIT"))
        dprintf(1, "0\n");
    while (getenv("WAIT") || clock() < end)
        function();
}

static char *page_of(work *function)
{
    return (char *)((size_t)function & -(size_t)PAGE);
}

int main(int count, char **words)
{
    /* Code cannot replace itself, so a library of its own does that. */
    replacer *replace = (replacer *)dlsym(dlopen("./libreplace.so", RTLD_NOW), "replace");
    void *library = count == 3 ? dlopen(words[2], RTLD_NOW) : NULL;
    work *function = library                       ? (work *)dlsym(library, "in_opened")
                     : !strcmp(words[1], "linked") ? in_library
                                                   : in_program;
    if (!strcmp(words[1], "archive")) {
        for (int i = 3; i + 1 < count; i += 2) {
            long entry = atol(words[i + 1]);
            char *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                              open(words[2], O_RDONLY), atol(words[i]) + (entry & -PAGE));
            drive((work *)(code + entry % PAGE));
        }
        return 0;
    }
    if (!strcmp(words[1], "segment")) {
        extern char _init[], etext[];
        char *start = page_of((work *)_init);
        replace(start, (size_t)(etext - start), start);
    } else if (library && !strcmp(words[1], "unloaded")) {
        static char other[PAGE];
        memset(other, 0x90, PAGE - 1); /* nop */
        other[PAGE - 1] = (char)0xc3;  /* ret */
        dlclose(library);
        replace(page_of(function), PAGE, other);
    } else {
        replace(page_of(function), PAGE, page_of(function));
    }
    drive(function);
    return 0;
}

#endif
