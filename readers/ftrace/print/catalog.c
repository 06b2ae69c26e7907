#include "readers/ftrace/print/catalog.h"

#include <linux/perf_event.h>

#include "format/command/library.h"
#include "format/support/map.h"
#include "readers/ftrace/print/event_format.h"
#include "readers/symbols/kallsyms.h"

enum {
    MAX_EVENT_ID = UINT16_MAX,
    MAX_NAME_BYTES = 256,
};

struct entry {
    const char *system, *full_name;
    struct pk_bytes text;
    struct pk_event_format *format; /* parsed at first use */
    uint32_t generation;            /* of the segment that has it */
    uint32_t event;                 /* in the run, or PK_NO_EVENT */
};

struct pk_trace_catalog {
    struct pk_trace_abi abi;
    PK_VEC(struct entry *) entries; /* by id */
    struct pk_map strings;          /* by address */
    struct pk_kallsyms *symbols;
    char *kallsyms_path;      /* until it has been tried */
    pk_kernel_lookup *lookup; /* for want of `symbols`; or NULL */
    void *lookup_context;

    /* A view that attaches to `writer` whatever is asked of it. */
    struct pk_kernel_view attaching_view;
    struct pk_writer *writer;
    uint32_t generation;
    struct pk_map symbols_tried, strings_attached; /* by address, in that generation */

    struct pk_output scratch, waste;
    struct pk_arena arena;
};

static void open_kallsyms(struct pk_trace_catalog *catalog)
{
    PK_AUTO_FREE char *path = PK_TAKE(catalog->kallsyms_path);
    struct pk_error *error = pk_kallsyms_open(path, &catalog->symbols);
    if (error || pk_kallsyms_is_empty(catalog->symbols)) {
        PK_AUTO_FREE char *warning =
            pk_format("trace events show addresses for kernel functions: %s",
                      error ? error->message : "kallsyms has none (see kernel.kptr_restrict)");
        pk_writer_fact(catalog->writer, PK_FACT_WARNING, warning);
    }
    pk_error_ignore(error);
}

static bool find_symbol(struct pk_trace_catalog *catalog, uint64_t address,
                        struct pk_kernel_symbol *symbol)
{
    if (!catalog->symbols && catalog->kallsyms_path)
        open_kallsyms(catalog);
    if (catalog->symbols)
        return pk_kallsyms_find(catalog->symbols, address, symbol);
    return catalog->lookup && catalog->lookup(catalog->lookup_context, address, symbol);
}

static void attach(struct pk_writer *writer, enum pk_attachment_kind kind, uint64_t key,
                   const char *name, struct pk_bytes data)
{
    struct pk_attachment row = {.key = key, .kind = kind, .name = pk_writer_string(writer, name)};
    row.data = pk_writer_bytes(writer, data.data, data.size);
    pk_writer_attachment(writer, &row);
}

/* What is printed through this view is thrown away, so it need not give the symbol. */
static bool attach_symbol(void *context, uint64_t address, struct pk_traced_symbol *unused)
{
    (void)unused;
    struct pk_trace_catalog *catalog = context;
    if (!address || pk_map_get(&catalog->symbols_tried, address))
        return false;
    pk_map_put(&catalog->symbols_tried, address, true);
    struct pk_kernel_symbol symbol;
    if (find_symbol(catalog, address, &symbol)) {
        attach(catalog->writer, PK_ATTACH_KERNEL_NAME, symbol.start, symbol.first_name,
               pk_text_of(symbol.module));
        attach(catalog->writer, PK_ATTACH_KERNEL_NAME, symbol.start + symbol.size, NULL,
               pk_text_of(""));
    }
    return false;
}

static const char *attach_string(void *context, uint64_t address)
{
    struct pk_trace_catalog *catalog = context;
    const char *text = pk_map_get_pointer(&catalog->strings, address);
    if (text && !pk_map_get(&catalog->strings_attached, address)) {
        pk_map_put(&catalog->strings_attached, address, true);
        attach(catalog->writer, PK_ATTACH_PRINTK_FORMAT, address, NULL, pk_text_of(text));
    }
    return text;
}

struct pk_trace_catalog *pk_trace_catalog_create(void)
{
    struct pk_trace_catalog *catalog = PK_NEW(struct pk_trace_catalog);
    catalog->abi = PK_NATIVE_TRACE_ABI;
    catalog->attaching_view = (struct pk_kernel_view){attach_symbol, attach_string, catalog};
    catalog->scratch = catalog->waste = PK_OUTPUT_IN_MEMORY;
    return catalog;
}

void pk_trace_catalog_destroy(struct pk_trace_catalog *catalog)
{
    if (!catalog)
        return;
    pk_vec_each(entry, &catalog->entries)
        if (*entry)
            pk_event_format_destroy((*entry)->format);
    pk_vec_free(&catalog->entries);
    pk_map_deinit(&catalog->strings);
    pk_kallsyms_destroy(catalog->symbols);
    free(catalog->kallsyms_path);
    pk_map_deinit(&catalog->symbols_tried);
    pk_map_deinit(&catalog->strings_attached);
    pk_output_deinit(&catalog->scratch);
    pk_output_deinit(&catalog->waste);
    pk_arena_deinit(&catalog->arena);
    free(catalog);
}

void pk_trace_catalog_set_abi(struct pk_trace_catalog *catalog, struct pk_trace_abi abi)
{
    catalog->abi = abi;
}

static struct entry *find_entry(const struct pk_trace_catalog *catalog, uint64_t id)
{
    return id < catalog->entries.count ? catalog->entries.items[id] : NULL;
}

void pk_trace_catalog_add_format(struct pk_trace_catalog *catalog, const char *system,
                                 struct pk_bytes format)
{
    struct pk_bytes name;
    uint64_t id;
    if (!pk_event_format_identify(format, &name, &id) || id > MAX_EVENT_ID ||
        find_entry(catalog, id))
        return;
    struct pk_arena *arena = &catalog->arena;
    format.size = PK_MIN(format.size, PK_MAX_FORMAT_BYTES);
    system = pk_arena_copy(arena, system, strnlen(system, MAX_NAME_BYTES));
    PK_AUTO_FREE char *full_name =
        pk_format("%s:%.*s", system, (int)PK_MIN(name.size, MAX_NAME_BYTES), name.data);
    struct entry *entry = pk_arena_alloc(arena, sizeof *entry);
    *entry = (struct entry){.system = system,
                            .full_name = pk_arena_strdup(arena, full_name),
                            .text = {pk_arena_copy(arena, format.data, format.size), format.size},
                            .event = PK_NO_EVENT};
    pk_vec_extend(&catalog->entries, id + 1);
    catalog->entries.items[id] = entry;
}

/* Each line reads: 0xffffffff81000000 : "text\n" */
void pk_trace_catalog_add_strings(struct pk_trace_catalog *catalog, struct pk_bytes printk_formats)
{
    for (struct pk_scanner lines = pk_scanner_over(printk_formats); lines.at < lines.end;) {
        struct pk_scanner line = pk_scanner_over(pk_scanner_line(&lines));
        int64_t address;
        if (pk_scanner_integer(&line, &address) && pk_scanner_take(&line, " : ") &&
            pk_scanner_rest(&line).size <= PK_MAX_FORMAT_BYTES)
            pk_map_put_pointer(&catalog->strings, (uint64_t)address,
                               pk_string_literal(&line, &catalog->arena).data);
    }
}

void pk_trace_catalog_add_symbols(struct pk_trace_catalog *catalog, struct pk_bytes kallsyms)
{
    if (kallsyms.size && !catalog->symbols)
        catalog->symbols = pk_kallsyms_parse(kallsyms);
}

void pk_trace_catalog_set_kallsyms(struct pk_trace_catalog *catalog, const char *path)
{
    free(catalog->kallsyms_path);
    catalog->kallsyms_path = pk_strdup(path);
}

void pk_trace_catalog_set_lookup(struct pk_trace_catalog *catalog, pk_kernel_lookup *lookup,
                                 void *context)
{
    catalog->lookup = lookup;
    catalog->lookup_context = context;
}

const char *pk_trace_catalog_event_name(const struct pk_trace_catalog *catalog, uint64_t id)
{
    const struct entry *entry = find_entry(catalog, id);
    return entry ? entry->full_name : NULL;
}

const struct pk_event_format *pk_trace_catalog_format(struct pk_trace_catalog *catalog, uint64_t id)
{
    struct entry *entry = find_entry(catalog, id);
    if (entry && !entry->format)
        entry->format = pk_event_format_create(entry->system, entry->text, catalog->abi);
    return entry ? entry->format : NULL;
}

static void enter_segment(struct pk_trace_catalog *catalog, struct pk_writer *writer)
{
    catalog->writer = writer;
    catalog->generation = pk_writer_generation(writer);
    pk_map_clear(&catalog->symbols_tried);
    pk_map_clear(&catalog->strings_attached);
    attach(writer, PK_ATTACH_TRACE_ABI,
           catalog->abi.long_size + (catalog->abi.big_endian ? PK_ABI_KEY_BIG_ENDIAN : 0), NULL,
           pk_text_of(""));
}

void pk_trace_catalog_embed(struct pk_trace_catalog *catalog, struct pk_writer *writer,
                            struct pk_bytes payload)
{
    uint16_t id = pk_event_header(payload, catalog->abi).id;
    struct entry *entry = find_entry(catalog, id);
    if (!entry)
        return;
    if (catalog->generation != pk_writer_generation(writer))
        enter_segment(catalog, writer);
    if (entry->generation != catalog->generation) {
        entry->generation = catalog->generation;
        attach(writer, PK_ATTACH_TRACE_FORMAT, id, entry->system, entry->text);
    }
    struct pk_raw_event event = {payload, catalog->abi, &catalog->attaching_view,
                                 &catalog->scratch};
    pk_event_format_consult(pk_trace_catalog_format(catalog, id), &event, &catalog->waste);
}

struct pk_error *pk_trace_catalog_write(struct pk_trace_catalog *catalog, struct pk_writer *writer,
                                        struct pk_trace *trace)
{
    uint16_t id = pk_event_header(trace->payload, catalog->abi).id;
    struct entry *entry = find_entry(catalog, id);
    if (entry && entry->event == PK_NO_EVENT)
        entry->event = pk_writer_event(writer, &(struct pk_event){.name = entry->full_name,
                                                                  .unit = "events",
                                                                  .type = PERF_TYPE_TRACEPOINT,
                                                                  .config = id});
    trace->event = entry ? entry->event : PK_NO_EVENT;
    trace->flags = PK_TRACE_RAW;
    pk_trace_catalog_embed(catalog, writer, trace->payload);
    return pk_writer_trace(writer, trace);
}
