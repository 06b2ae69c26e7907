/* jitdumps and perf maps. The file grows while it is read, as a running program's does. */
#include <string.h>

#include "format/support/hash.h"
#include "format/support/source.h"
#include "readers/jit/jit_log.h"
#include "tests/fuzz/fuzz.h"

static void look_up(const struct pk_code_history *history, uint64_t address, uint64_t time_ns)
{
    struct pk_function function = pk_code_history_find(history, address, time_ns);
    fuzz_require(!function.size || (address - function.start < function.size &&
                                    strlen(function.name) <= PK_MAX_BYTES),
                 "a function that is found holds the address, and has a name");
    const struct pk_code_version *version = pk_code_history_version(history, address, time_ns);
    struct pk_code_table table = version ? version->table : (struct pk_code_table){0};
    fuzz_require(!table.entries.size ||
                     XXH3_64bits(table.entries.data, table.entries.size) == table.hash,
                 "an unwinding table is kept whole");
    const struct pk_source_link *source = pk_code_version_source(version, address);
    fuzz_require(!source || !source->file || strlen(source->file) <= PK_MAX_BYTES,
                 "a line's file is a string");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t half = size / 2;
    PK_AUTO_CLOSE int fd = fuzz_file(data, half);
    PK_CLEANUP(pk_code_history_deinit) struct pk_code_history history = {0};
    struct pk_jit_log map = {.fd = fd};
    struct pk_jit_log dump = {.fd = fd};
    pk_perf_map_read(&map, false, 1, &history);
    pk_jitdump_read(&dump, &history);

    lseek(fd, 0, SEEK_END);
    fuzz_require(pk_write_all(fd, data + half, size - half) == 0, "the file grows");
    pk_perf_map_read(&map, true, 2, &history);
    pk_jitdump_read(&dump, &history);

    /* A jitdump's own words are the addresses most likely to be in it. */
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint32_t)) {
        uint64_t word;
        memcpy(&word, data + at, sizeof word);
        look_up(&history, word, at);
        look_up(&history, at * 16, word);
    }
    return 0;
}
