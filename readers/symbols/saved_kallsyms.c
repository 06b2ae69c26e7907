/* Searches perf's copy of the kernel's symbol list by bisecting its text. */
#include "readers/symbols/kallsyms.h"

#include <sys/mman.h>

#include "format/support/intern.h"
#include "format/support/map.h"
#include "format/support/scanner.h"
#include "readers/elf/elf_file.h"

enum {
    MOST_LINES_BEFORE_ANCHOR = 4096, /* per-CPU variables, on older kernels */
    PAGE_BYTES = 16 << 10,
    BLOCK_BYTES = 2 << 10,
};

struct found {
    struct pk_kernel_symbol symbol;
    struct found *next;
};

struct pk_saved_kallsyms {
    struct pk_bytes file;
    struct pk_bytes proper; /* its lines, which are in order of address */
    uint64_t first, last;   /* the addresses of the anchor and of the last line */
    uint64_t slide;         /* an address in the file minus the caller's */
    struct pk_strings names;
    struct pk_map pages; /* by number: the size of the lines up to its start, plus 1 */
    struct pk_map found; /* by the number of a block: the symbols found in it */
    struct pk_arena arena;
};

static const char *line_start(struct pk_bytes text, const char *inside)
{
    const char *newline = memrchr(text.data, '\n', (size_t)(inside - text.data));
    return newline ? newline + 1 : text.data;
}

static bool is_proper(struct pk_bytes line, uint64_t unused)
{
    (void)unused;
    return !memchr(line.data, '[', line.size);
}

static bool is_at_most(struct pk_bytes line, uint64_t address)
{
    uint64_t own;
    return pk_text_take_hex(&line, &own) && own <= address;
}

/* The leading lines that pass `test`, given that all the others fail it. */
static inline struct pk_bytes bisect(struct pk_bytes text, bool (*test)(struct pk_bytes, uint64_t),
                                     uint64_t address)
{
    const char *low = text.data, *high = text.data + text.size;
    while (low < high) {
        const char *start = line_start(text, low + (high - low) / 2);
        struct pk_bytes rest = pk_text_between(start, high);
        if (test(pk_text_take_until(&rest, '\n'), address))
            low = rest.data;
        else
            high = start;
    }
    return pk_text_between(text.data, low);
}

static bool take_first(struct pk_bytes *text, struct pk_kallsyms_line *symbol)
{
    while (text->size)
        if (pk_kallsyms_parse_line(pk_text_take_until(text, '\n'), symbol))
            return true;
    return false;
}

static bool take_last(struct pk_bytes *text, struct pk_kallsyms_line *symbol)
{
    while (text->size) {
        const char *newline = text->data + text->size - 1, *start = line_start(*text, newline);
        *text = pk_text_between(text->data, start);
        if (pk_kallsyms_parse_line(pk_text_between(start, newline), symbol))
            return true;
    }
    return false;
}

static uint64_t address_of(struct pk_bytes text, const char *name)
{
    struct pk_kallsyms_line line;
    for (int i = 0; i < MOST_LINES_BEFORE_ANCHOR && take_first(&text, &line); i++)
        if (pk_text_is(line.name, name))
            return line.address;
    return 0;
}

struct pk_saved_kallsyms *pk_saved_kallsyms_open(const char *path, const char *anchor,
                                                 uint64_t address)
{
    PK_AUTO_CLOSE int fd = pk_open_regular(path);
    struct stat status;
    const char *start = fd < 0 || fstat(fd, &status) < 0
                            ? MAP_FAILED
                            : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    struct pk_saved_kallsyms *saved = PK_NEW(struct pk_saved_kallsyms);
    saved->file = (struct pk_bytes){start, (size_t)status.st_size};
    struct pk_bytes whole_lines =
        pk_text_between(start, line_start(saved->file, start + status.st_size));
    struct pk_bytes rest = saved->proper = bisect(whole_lines, is_proper, 0);
    struct pk_kallsyms_line last;
    /* One that was made by an ordinary user has only zeros for addresses. */
    saved->first = address_of(saved->proper, anchor);
    if (!saved->first || !take_last(&rest, &last) || last.address <= saved->first) {
        pk_saved_kallsyms_destroy(saved);
        return NULL;
    }
    saved->last = last.address;
    saved->slide = saved->first - address;
    return saved;
}

void pk_saved_kallsyms_destroy(struct pk_saved_kallsyms *saved)
{
    if (!saved)
        return;
    munmap((char *)saved->file.data, saved->file.size);
    pk_strings_deinit(&saved->names);
    pk_map_deinit(&saved->pages);
    pk_map_deinit(&saved->found);
    pk_arena_deinit(&saved->arena);
    free(saved);
}

bool pk_saved_kallsyms_covers(const struct pk_saved_kallsyms *saved, uint64_t address)
{
    return saved && address + saved->slide - saved->first < saved->last - saved->first;
}

static const char *lasting(struct pk_saved_kallsyms *saved, struct pk_bytes name)
{
    return pk_strings_get(&saved->names, pk_strings_intern(&saved->names, name.data, name.size))
        .data;
}

static size_t size_before_page(struct pk_saved_kallsyms *saved, uint64_t page)
{
    if (!pk_map_get(&saved->pages, page))
        pk_map_put(&saved->pages, page,
                   bisect(saved->proper, is_at_most, page * PAGE_BYTES).size + 1);
    return pk_map_get(&saved->pages, page) - 1;
}

/* Samples fall on few pages, so the search within the whole file is made once for each. */
static struct pk_bytes lines_up_to(struct pk_saved_kallsyms *saved, uint64_t address)
{
    size_t start = size_before_page(saved, address / PAGE_BYTES);
    size_t end = PK_MAX(start, size_before_page(saved, address / PAGE_BYTES + 1));
    struct pk_bytes near = {saved->proper.data + start, end - start};
    return pk_text_before(saved->proper, start + bisect(near, is_at_most, address).size);
}

static bool search(struct pk_saved_kallsyms *saved, uint64_t address,
                   struct pk_kernel_symbol *symbol)
{
    address += saved->slide;
    struct pk_bytes before = lines_up_to(saved, address);
    struct pk_bytes after = pk_text_after(saved->proper, before.size);
    struct pk_kallsyms_line last, next, other;
    if (!take_last(&before, &last) || !take_first(&after, &next))
        return false;
    struct pk_kallsyms_line first = last;
    while (take_last(&before, &other) && other.address == last.address)
        first = other;
    uint64_t size = PK_MIN(next.address - last.address, (uint64_t)PK_KALLSYMS_MAX_SYMBOL_BYTES);
    *symbol = (struct pk_kernel_symbol){last.address - saved->slide,   (uint32_t)size,
                                        last.is_code || first.is_code, lasting(saved, last.name),
                                        lasting(saved, first.name),    ""};
    return address - last.address < size;
}

bool pk_saved_kallsyms_find(struct pk_saved_kallsyms *saved, uint64_t address,
                            struct pk_kernel_symbol *symbol)
{
    struct found *first = pk_map_get_pointer(&saved->found, address / BLOCK_BYTES);
    for (const struct found *known = first; known; known = known->next) {
        *symbol = known->symbol;
        if (address - symbol->start < symbol->size)
            return true;
    }
    if (!search(saved, address, symbol))
        return false;
    struct found *added = pk_arena_alloc(&saved->arena, sizeof *added);
    *added = (struct found){*symbol, first};
    pk_map_put_pointer(&saved->found, address / BLOCK_BYTES, added);
    return true;
}

void pk_saved_kallsyms_names(struct pk_saved_kallsyms *saved, uint64_t start,
                             pk_symbol_entry_vec *names)
{
    start += saved->slide;
    struct pk_bytes before = lines_up_to(saved, start);
    for (struct pk_kallsyms_line line; take_last(&before, &line) && line.address == start;)
        pk_vec_push(names, {lasting(saved, line.name), .is_unsized = true});
}
