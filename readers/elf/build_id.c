#include "readers/elf/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include "format/support/cursor.h"
#include "format/support/scanner.h"

enum {
    PERF_SIZE = 20,
    MD5_SIZE = 16,
    FAST_HASH_SIZE = 8
};

static bool is_zero_from(const struct pk_build_id *id, size_t start)
{
    static const uint8_t zeros[PK_BUILD_ID_MAX];
    return memcmp(id->bytes + start, zeros, sizeof zeros - start) == 0;
}

struct pk_build_id pk_build_id_of(const void *bytes, size_t size)
{
    struct pk_build_id id = {.size = PK_MIN(size, (size_t)PK_BUILD_ID_MAX)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    if (is_zero_from(&id, 0))
        id.size = 0;
    else if (size == PERF_SIZE && is_zero_from(&id, MD5_SIZE))
        id.size = is_zero_from(&id, FAST_HASH_SIZE) ? FAST_HASH_SIZE : MD5_SIZE;
    return id;
}

struct pk_build_id pk_build_id_parse(const char *hex)
{
    uint8_t bytes[PK_BUILD_ID_MAX];
    size_t size = 0;
    for (; *hex; hex += 2) {
        uint64_t byte;
        if (size == sizeof bytes || !pk_text_hex((struct pk_bytes){hex, 2}, &byte))
            return (struct pk_build_id){0};
        bytes[size++] = (uint8_t)byte;
    }
    return pk_build_id_of(bytes, size);
}

static struct pk_build_id find_in_notes(const char *path)
{
    char notes[4096];
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof notes);
    struct pk_cursor cursor = pk_cursor_over(notes, (size_t)PK_MAX(size, 0), 0);
    while (pk_cursor_left(&cursor)) {
        uint64_t name_size = pk_cursor_u32(&cursor);
        uint64_t value_size = pk_cursor_u32(&cursor);
        uint32_t type = pk_cursor_u32(&cursor);
        const void *name = pk_cursor_take(&cursor, (name_size + 3) / 4 * 4);
        const void *value = pk_cursor_take(&cursor, (value_size + 3) / 4 * 4);
        if (name && value && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return pk_build_id_of(value, value_size);
    }
    return (struct pk_build_id){0};
}

struct pk_build_id pk_build_id_of_this_kernel(void)
{
    return find_in_notes("/sys/kernel/notes");
}

struct pk_build_id pk_build_id_of_loaded_module(const char *name)
{
    PK_AUTO_FREE char *path = pk_format("/sys/module/%s/notes/.note.gnu.build-id", name);
    return find_in_notes(path);
}

bool pk_build_id_equal(const struct pk_build_id *a, const struct pk_build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, PERF_SIZE) == 0;
}

struct pk_build_id_text pk_build_id_text(const struct pk_build_id *id)
{
    struct pk_build_id_text hex = {{0}};
    for (size_t i = 0; i < id->size; i++) {
        hex.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
    }
    return hex;
}

struct pk_build_id pk_build_id_padded(const struct pk_build_id *id)
{
    struct pk_build_id padded = *id;
    padded.size = PERF_SIZE;
    return padded;
}
