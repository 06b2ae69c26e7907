#include "readers/symbols/kallsyms.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

#include "format/command/library.h"
#include "format/command/thread.h"
#include "format/support/arena.h"
#include "format/support/scanner.h"
#include "format/support/source.h"
#include "readers/elf/intervals.h"

enum {
    MAX_LINE_BYTES = 64 << 10,
    LAST_SYMBOL_BYTES = 4096, /* for a module's last symbol, which no other bounds */
    USUAL_MOST_SYMBOLS = 1 << 18,
    HIDDEN_LINES = 1000, /* this many addresses of 0 in a row: all of them are */
};

struct entry {
    const char *name, *module;
    bool is_code;
};

struct pk_kallsyms {
    struct pk_source source; /* its fd is -1 once all is read */
    pk_interval_vec spans;   /* values index `entries` */
    PK_VEC(struct entry) entries;
    struct pk_arena names;
    size_t hidden_count;
    bool only_modules;

    struct pk_worker reader; /* while it runs, all of the above is its own */
    atomic_bool expects_modules;
    atomic_bool reader_done; /* either thread may say so */
};

static const char *module_named(struct pk_kallsyms *kallsyms, struct pk_bytes field)
{
    if (field.size < 3 || field.data[0] != '[')
        return "";
    const char *name = field.data + 1;
    size_t size = field.size - 2;
    size_t count = kallsyms->entries.count;
    const char *last = count ? kallsyms->entries.items[count - 1].module : "";
    bool same = strlen(last) == size && memcmp(last, name, size) == 0;
    return same ? last : pk_arena_copy(&kallsyms->names, name, size);
}

/* ADDRESS TYPE NAME [MODULE] */
bool pk_kallsyms_parse_line(struct pk_bytes text, struct pk_kallsyms_line *line)
{
    if (!pk_text_take_hex(&text, &line->address))
        return false;
    struct pk_bytes type = pk_text_take_field(&text);
    line->name = pk_text_take_field(&text);
    line->rest = text;
    if (type.size != 1 || !line->name.size)
        return false;
    char letter = (char)(type.data[0] | ' ');
    line->is_code = letter == 't' || letter == 'w';
    return line->name.data[0] != '$' && letter != 'a';
}

static void add_line(struct pk_kallsyms *kallsyms, struct pk_bytes text)
{
    struct pk_kallsyms_line line;
    if (!pk_kallsyms_parse_line(text, &line))
        return;
    kallsyms->hidden_count += !line.address;
    if (!line.address || (kallsyms->only_modules && !memchr(line.rest.data, '[', line.rest.size)))
        return;
    struct entry entry = {pk_arena_copy(&kallsyms->names, line.name.data, line.name.size),
                          module_named(kallsyms, pk_text_take_field(&line.rest)), line.is_code};
    pk_vec_push(&kallsyms->spans, (struct pk_interval){line.address, PK_KALLSYMS_MAX_SYMBOL_BYTES,
                                                       (uint32_t)kallsyms->entries.count});
    pk_vec_push(&kallsyms->entries, entry);
}

static void stop_reading(struct pk_kallsyms *kallsyms)
{
    pk_close_at(&kallsyms->source.fd);
    pk_source_deinit(&kallsyms->source);
    kallsyms->source.fd = -1;
}

static struct pk_error *read_line(struct pk_kallsyms *kallsyms)
{
    struct pk_bytes line;
    struct pk_error *error = pk_source_line(&kallsyms->source, MAX_LINE_BYTES, &line);
    bool hidden = kallsyms->hidden_count > HIDDEN_LINES && !kallsyms->spans.count;
    if (error || !line.size || hidden) {
        stop_reading(kallsyms);
        pk_intervals_sort(&kallsyms->spans);
    } else {
        add_line(kallsyms, line);
    }
    return error;
}

static bool has_read_enough(const struct pk_kallsyms *kallsyms)
{
    size_t count = kallsyms->entries.count;
    return kallsyms->source.fd < 0 ||
           (count && !strcmp(kallsyms->entries.items[count - 1].name, "_etext") &&
            !kallsyms->expects_modules);
}

static struct pk_error *read_until_recalled(void *context)
{
    struct pk_kallsyms *kallsyms = context;
    while (!kallsyms->reader_done && !has_read_enough(kallsyms))
        pk_error_ignore(read_line(kallsyms));
    kallsyms->reader_done = true;
    return NULL;
}

bool pk_kallsyms_read_ahead(struct pk_kallsyms *kallsyms)
{
    if (kallsyms->reader.has_thread || kallsyms->reader_done)
        return kallsyms->reader.has_thread;
    /* Room that stays unused costs nothing, and growing would copy into fresh pages. */
    pk_vec_reserve(&kallsyms->spans, USUAL_MOST_SYMBOLS);
    pk_vec_reserve(&kallsyms->entries, USUAL_MOST_SYMBOLS);
    return !pk_worker_start(&kallsyms->reader, read_until_recalled, kallsyms);
}

void pk_kallsyms_expect_modules(struct pk_kallsyms *kallsyms)
{
    kallsyms->expects_modules = true;
}

bool pk_kallsyms_is_reading(const struct pk_kallsyms *kallsyms)
{
    return kallsyms->reader.has_thread && !kallsyms->reader_done;
}

static void recall_reader(struct pk_kallsyms *kallsyms)
{
    if (!kallsyms->reader.has_thread)
        return;
    kallsyms->reader_done = true;
    pk_worker_stop(&kallsyms->reader);
}

/*
 * The kernel formats the list anew for each reader, which takes tens of milliseconds. It lists
 * its own symbols first and in order, so the modules' unordered ones can often stay unread.
 */
static void read_past(struct pk_kallsyms *kallsyms, uint64_t address)
{
    const pk_interval_vec *spans = &kallsyms->spans;
    while (kallsyms->source.fd >= 0) {
        size_t count = spans->count;
        if (count && !*kallsyms->entries.items[count - 1].module &&
            spans->items[0].start <= address && address < spans->items[count - 1].start)
            return;
        pk_error_ignore(read_line(kallsyms));
    }
}

struct pk_error *pk_kallsyms_open(const char *path, struct pk_kallsyms **kallsyms)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pk_fail_errno(errno, "cannot open %s", path);
    PK_CLEANUP(pk_kallsyms_destroy_at) struct pk_kallsyms *opened = PK_NEW(struct pk_kallsyms);
    pk_source_init(&opened->source, fd);
    if (strcmp(path, PK_KALLSYMS_OF_THIS_KERNEL) != 0)
        while (opened->source.fd >= 0)
            PK_TRY(pk_error_wrap(read_line(opened), "%s", path));
    *kallsyms = PK_TAKE(opened);
    return NULL;
}

struct pk_kallsyms *pk_kallsyms_of_modules(const char *path)
{
    struct pk_kallsyms *kallsyms = PK_NEW(struct pk_kallsyms);
    kallsyms->only_modules = true;
    pk_source_init(&kallsyms->source, open(path, O_RDONLY | O_CLOEXEC));
    while (kallsyms->source.fd >= 0)
        pk_error_ignore(read_line(kallsyms));
    return kallsyms;
}

struct pk_kallsyms *pk_kallsyms_parse(struct pk_bytes text)
{
    struct pk_kallsyms *kallsyms = PK_NEW(struct pk_kallsyms);
    kallsyms->source.fd = -1;
    while (text.size)
        add_line(kallsyms, pk_text_take_until(&text, '\n'));
    pk_intervals_sort(&kallsyms->spans);
    return kallsyms;
}

void pk_kallsyms_destroy(struct pk_kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    recall_reader(kallsyms);
    stop_reading(kallsyms);
    pk_vec_free(&kallsyms->spans);
    pk_vec_free(&kallsyms->entries);
    pk_arena_deinit(&kallsyms->names);
    free(kallsyms);
}

bool pk_kallsyms_is_empty(struct pk_kallsyms *kallsyms)
{
    recall_reader(kallsyms);
    while (!kallsyms->spans.count && kallsyms->source.fd >= 0)
        pk_error_ignore(read_line(kallsyms));
    return !kallsyms->spans.count;
}

bool pk_kallsyms_find(struct pk_kallsyms *kallsyms, uint64_t address,
                      struct pk_kernel_symbol *symbol)
{
    recall_reader(kallsyms);
    read_past(kallsyms, address);
    size_t next = pk_intervals_rank(&kallsyms->spans, address);
    if (!next)
        return false;
    const struct pk_interval *spans = kallsyms->spans.items;
    const struct entry *entries = kallsyms->entries.items;
    const struct entry *last = &entries[spans[next - 1].value];
    uint64_t start = spans[next - 1].start;
    bool bounded = next < kallsyms->spans.count;
    bool ends_module = !bounded || strcmp(entries[spans[next].value].module, last->module) != 0;
    uint64_t size = ends_module ? LAST_SYMBOL_BYTES : PK_KALLSYMS_MAX_SYMBOL_BYTES;
    if (bounded)
        size = PK_MIN(size, spans[next].start - start);
    const struct entry *first =
        &entries[spans[pk_intervals_rank(&kallsyms->spans, start - 1)].value];
    *symbol = (struct pk_kernel_symbol){start,      (uint32_t)size, last->is_code || first->is_code,
                                        last->name, first->name,    last->module};
    return address - start < size;
}

void pk_kallsyms_names(const struct pk_kallsyms *kallsyms, uint64_t start,
                       pk_symbol_entry_vec *names)
{
    const struct pk_interval *spans = kallsyms->spans.items;
    for (size_t end = pk_intervals_rank(&kallsyms->spans, start);
         end && spans[end - 1].start == start;)
        pk_vec_push(names, {kallsyms->entries.items[spans[--end].value].name, .is_unsized = true});
}

uint64_t pk_kallsyms_address(struct pk_kallsyms *kallsyms, const char *name)
{
    recall_reader(kallsyms);
    for (size_t i = 0;; i++) {
        while (i == kallsyms->spans.count && kallsyms->source.fd >= 0)
            pk_error_ignore(read_line(kallsyms));
        if (i == kallsyms->spans.count)
            return 0;
        const struct entry *entry = &kallsyms->entries.items[kallsyms->spans.items[i].value];
        if (!*entry->module && strcmp(entry->name, name) == 0)
            return kallsyms->spans.items[i].start;
    }
}
