/*
 * library_calls MS
 *
 * Spreads so many milliseconds of CPU time over many functions of its own, of libc and of the
 * kernel.
 */
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    WORD_COUNT = 400,
    WORD_BYTES = 32,
    MAPPED_BYTES = 1 << 18,
};

static int compare_words(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

__attribute__((noipa)) static double use_libc(const regex_t *pattern)
{
    char *words[WORD_COUNT];
    double sum = 0;
    for (int i = 0; i < WORD_COUNT; i++) {
        char word[WORD_BYTES];
        snprintf(word, sizeof word, "%g", i * 7919 % 1009 / 7.0);
        words[i] = strdup(word);
        sum += strtod(word, NULL) + regexec(pattern, word, 0, NULL, 0);
    }
    qsort(words, WORD_COUNT, sizeof *words, compare_words);
    for (int i = 0; i < WORD_COUNT; i++)
        free(words[i]);
    return sum;
}

__attribute__((noipa)) static void use_kernel(void)
{
    char *pages =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = open("/proc/self/maps", O_RDONLY);
    struct stat status;
    if (pages == MAP_FAILED || fd < 0 || fstat(fd, &status) < 0 ||
        read(fd, pages, MAPPED_BYTES) < 0)
        exit(1);
    memset(pages, 1, MAPPED_BYTES);
    close(fd);
    munmap(pages, MAPPED_BYTES);
}

int main(int argc, char **argv)
{
    regex_t pattern;
    if (argc != 2 || regcomp(&pattern, "[1-5]+\\.(1|28)", REG_EXTENDED))
        return 2;
    long ms = strtol(argv[1], NULL, 10);
    while (clock() / (CLOCKS_PER_SEC / 1000) < ms) {
        use_libc(&pattern);
        use_kernel();
    }
    regfree(&pattern);
    return 0;
}
