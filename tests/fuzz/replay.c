/* Stands in for libFuzzer: gives the target each file that is named. */
#include <fcntl.h>
#include <stdio.h>

#include "format/command/command.h"
#include "format/support/source.h"
#include "tests/fuzz/fuzz.h"

static struct pk_error *replay(const char *path)
{
    fprintf(stderr, "replaying %s\n", path);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, fd);
    struct pk_bytes bytes;
    PK_TRY(pk_source_peek(&source, source.size + 1, &bytes));
    /* An exact copy, so that a sanitizer sees a read past its end. */
    PK_AUTO_FREE uint8_t *copy = pk_alloc(PK_MAX(bytes.size, 1U), 1);
    LLVMFuzzerTestOneInput(memcpy(copy, bytes.data, bytes.size), bytes.size);
    return NULL;
}

int main(int argc, char **argv)
{
    struct pk_error *error = NULL;
    for (int i = 1; i < argc && !error; i++)
        error = replay(argv[i]);
    return pk_command_status(error);
}
