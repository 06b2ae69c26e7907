#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "format/command/file_guard.h"
#include "format/support/source.h"
#include "tests/fuzz/fuzz.h"

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define FUZZING true
#else
#define FUZZING false
#endif

enum {
    MOST_WORDS = 16
};

/* fuzz.mk renames each command's main. */
typedef int main_function(int argc, char **argv);
main_function pkannotate_main, pkblocks_main, pkdiff_main, pkexport_main, pkfilter_main,
    pkflame_main, pkinfo_main, pklatency_main, pkmerge_main, pkread_main, pkreport_main,
    pkscript_main, pktrace_main;

static main_function *find_main(const char *name)
{
    static const struct {
        const char *name;
        main_function *main;
    } commands[] = {
        {"pkannotate", pkannotate_main}, {"pkblocks", pkblocks_main},   {"pkdiff", pkdiff_main},
        {"pkexport", pkexport_main},     {"pkfilter", pkfilter_main},   {"pkflame", pkflame_main},
        {"pkinfo", pkinfo_main},         {"pklatency", pklatency_main}, {"pkmerge", pkmerge_main},
        {"pkread", pkread_main},         {"pkreport", pkreport_main},   {"pkscript", pkscript_main},
        {"pktrace", pktrace_main},
    };
    for (size_t i = 0; i < PK_COUNT(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return commands[i].main;
    abort();
}

void fuzz_require(bool holds, const char *promise)
{
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

int fuzz_file(const void *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    fuzz_require(fd >= 0 && pk_write_all(fd, data, size) == 0, "a file in memory can be made");
    lseek(fd, 0, SEEK_SET);
    return fd;
}

size_t fuzz_read_image(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct fuzz_image *image = context;
    uint64_t offset = address - image->address;
    if (offset >= image->bytes.size)
        return 0;
    size = PK_MIN(size, image->bytes.size - offset);
    memcpy(buffer, image->bytes.data + offset, size);
    return size;
}

struct fuzz_path fuzz_path_of(int fd)
{
    struct fuzz_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int fuzz_command(const char *line, int input, int output)
{
    struct fuzz_path path = fuzz_path_of(input);
    PK_AUTO_FREE char *words = pk_strdup(line);
    char *argv[MOST_WORDS + 1] = {0};
    int argc = 0;
    for (char *rest = words, *word; argc < MOST_WORDS && (word = strsep(&rest, " "));)
        argv[argc++] = strcmp(word, "INPUT") == 0 ? path.text : word;

    PK_AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    lseek(input, 0, SEEK_SET);
    dup2(input, STDIN_FILENO);
    dup2(output < 0 ? nowhere : output, STDOUT_FILENO);
    fprintf(stderr, "$ %s\n", line);
    optind = 0;
    pk_guard_forget();
    return argc ? find_main(argv[0])(argc, argv) : PK_USAGE;
}

void fuzz_commands(const char *const *lines, size_t count, int input)
{
    size_t picked = (size_t)lseek(input, 0, SEEK_END) % count;
    for (size_t i = 0; i < count; i++)
        if (!FUZZING || i == picked)
            fuzz_command(lines[i], input, -1);
}

int fuzz_rewrite(const char *line, int input)
{
    int output = fuzz_file("", 0);
    int status = fuzz_command(line, input, output);
    if (status == PK_FAILED || status == PK_USAGE) {
        close(output);
        return -1;
    }
    fuzz_require(fuzz_command("pkinfo --check", output, -1) == status,
                 "a recording reads with the status that it was written with");
    return output;
}

void fuzz_convert(const uint8_t *data, size_t size, const char *const *lines, size_t count)
{
    PK_AUTO_CLOSE int input = fuzz_file(data, size);
    PK_AUTO_CLOSE int recording = fuzz_rewrite("pkread", input);
    if (recording >= 0)
        fuzz_commands(lines, count, recording);
}
