/* What the fuzz targets share: files in memory, and the commands run inside this process. */
#pragma once

#include "format/support/memory.h"

/* Each target defines it. It crashes on a fault, and otherwise returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Crashes with `promise` unless it holds. */
void fuzz_require(bool holds, const char *promise);

/* A file that holds these bytes, for the caller to close. */
int fuzz_file(const void *data, size_t size);

/* A process's memory, and the pk_memory_source that takes one as its context. */
struct fuzz_image {
    uint64_t address;
    struct pk_bytes bytes;
};
size_t fuzz_read_image(void *context, uint64_t address, void *buffer, size_t size);

/* A name for an open file. */
struct fuzz_path {
    char text[32];
};
struct fuzz_path fuzz_path_of(int fd);

/*
 * Runs a line such as "pkreport --tree" on all of the file `input`, and returns its exit status.
 * The word INPUT names that file too. With an `output` of -1 the output is dropped.
 */
int fuzz_command(const char *line, int input, int output);

/* Runs the lines on `input`. A fuzzer runs only one, picked by the input's size, to stay fast. */
void fuzz_commands(const char *const *lines, size_t count, int input);

/*
 * Runs a line that writes a recording, which must be well formed and say whether it is whole.
 * Returns that file, or -1 when the command failed.
 */
int fuzz_rewrite(const char *line, int input);

/* Converts foreign bytes with pkread, and gives the recording to fuzz_commands(). */
void fuzz_convert(const uint8_t *data, size_t size, const char *const *lines, size_t count);
