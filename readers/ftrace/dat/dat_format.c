/* trace.dat as an input. */
#include "readers/foreign/convert.h"
#include "readers/ftrace/dat/dat_file.h"
#include "readers/ftrace/dat/task_names.h"
#include "readers/ftrace/raw/pages.h"
#include "readers/ftrace/text/text_doubts.h"

enum {
    MAX_BLOCK_BYTES = 512 << 20, /* in memory at once, of all the CPUs together */
};

struct lane {
    struct pk_dat_reader reader;
    size_t used; /* of the reader's block */
    bool ended;
};

struct converter {
    struct pk_writer *writer;
    struct pk_dat_file file;
    PK_VEC(struct lane) lanes;
    struct pk_page_merge *merge;
    struct pk_trace_catalog *catalog;
    struct pk_task_names task_names;
    uint64_t bytes_read;
    struct pk_error *damage;
};

static void converter_deinit(struct converter *converter)
{
    pk_vec_each(lane, &converter->lanes)
        pk_vec_free(&lane->reader.block);
    pk_vec_free(&converter->lanes);
    pk_dat_file_deinit(&converter->file);
    pk_page_merge_destroy(converter->merge);
    pk_trace_catalog_destroy(converter->catalog);
    pk_task_names_deinit(&converter->task_names);
    pk_error_free(converter->damage);
}

static bool matches(struct pk_bytes head, bool whole)
{
    (void)whole;
    struct pk_scanner scanner = pk_scanner_over(head);
    return pk_scanner_sees(&scanner, PK_TRACING_MAGIC);
}

/* Damage ends one CPU's pages, and the others go on. */
static struct pk_error *read_block(struct converter *converter, struct lane *lane)
{
    struct pk_error *error = pk_dat_read_block(&converter->file, &lane->reader,
                                               MAX_BLOCK_BYTES / converter->lanes.count);
    lane->used = 0;
    lane->ended = !lane->reader.block.count;
    if (error && error->status != PK_DAMAGED)
        return error;
    converter->damage = pk_error_worst(converter->damage, error);
    const struct pk_source *source = converter->file.source;
    converter->bytes_read += lane->reader.stream.offset - lane->reader.block_offset;
    if (source->on_progress)
        source->on_progress(PK_MIN(converter->bytes_read, source->size), source->size);
    return NULL;
}

static struct pk_error *supply_page(void *context, size_t index, struct pk_trace_page *page)
{
    struct converter *converter = context;
    struct lane *lane = &converter->lanes.items[index];
    const struct pk_dat_reader *reader = &lane->reader;
    if (lane->used == reader->block.count && !lane->ended)
        PK_TRY(read_block(converter, lane));
    if (lane->ended)
        return NULL;
    page->bytes.data = (const char *)reader->block.items + lane->used;
    page->bytes.size = PK_MIN(reader->stream.page_size, reader->block.count - lane->used);
    page->offset = reader->block_offset + (reader->stream.compressed ? 0 : lane->used);
    lane->used += page->bytes.size;
    return NULL;
}

static uint64_t to_ns(const struct pk_dat_file *file, uint64_t time)
{
    if (file->tsc_multiplier)
        time = (uint64_t)((__uint128_t)time * file->tsc_multiplier >> file->tsc_shift);
    return time + file->time_offset_ns;
}

static bool is_not_space(char character)
{
    return character != ' ';
}

/* The run's texts last as long as the file. */
static void describe_origin(struct pk_dat_file *file, struct pk_run *run)
{
    /* The file has "Linux HOST RELEASE MACHINE". */
    const char *words[4];
    struct pk_scanner uname = pk_scanner_over(pk_text_of(file->uname ? file->uname : ""));
    for (size_t i = 0; i < PK_COUNT(words); i++) {
        struct pk_bytes word = pk_scanner_while(&uname, is_not_space);
        words[i] = pk_arena_copy(&file->arena, word.data, word.size);
        pk_scanner_blanks(&uname);
    }
    PK_AUTO_FREE char *cpu_count = pk_format("%u", file->cpu_count);
    const struct pk_fact facts[] = {{PK_FACT_SOURCE, "trace.dat"},
                                    {PK_FACT_CPU_COUNT, pk_arena_strdup(&file->arena, cpu_count)},
                                    {PK_FACT_KERNEL, words[2]},
                                    {PK_FACT_ARCH, words[3]}};
    run->facts = memcpy(pk_arena_alloc(&file->arena, sizeof facts), facts, sizeof facts);
    run->fact_count = file->uname ? PK_COUNT(facts) : 2;
    run->host = words[1];
    run->clock = file->clock;
}

static bool counts_ticks(const struct pk_dat_file *file)
{
    static const char *const clocks[] = {"counter", "uptime", "x86-tsc", "ppc-tb"};
    for (size_t i = 0; file->clock && i < PK_COUNT(clocks); i++)
        if (strcmp(file->clock, clocks[i]) == 0)
            return !file->tsc_multiplier;
    return false;
}

static struct pk_error *write_event(struct converter *converter, struct pk_page_event *event)
{
    struct pk_writer *writer = converter->writer;
    const struct pk_dat_file *file = &converter->file;
    uint32_t cpu = converter->lanes.items[event->lane].reader.stream.cpu;
    event->time_ns = to_ns(file, event->time_ns);
    if (pk_writer_segment_due(writer))
        PK_TRY(pk_writer_end_segment(writer));
    if (event->follows_loss) {
        event->previous_ns = to_ns(file, event->previous_ns);
        struct pk_loss loss = pk_page_loss(event, cpu);
        PK_TRY(pk_writer_loss(writer, &loss));
    }
    struct pk_event_header header = pk_event_header(event->payload, file->data.abi);
    pk_task_names_learn(&converter->task_names,
                        pk_trace_catalog_format(converter->catalog, header.id), event->payload,
                        file->data.abi);
    struct pk_trace trace = {
        .time_ns = event->time_ns,
        .cpu = cpu,
        .thread = pk_task_names_thread(&converter->task_names, writer, header.tid),
        .payload = event->payload,
    };
    return pk_trace_catalog_write(converter->catalog, writer, &trace);
}

static struct pk_error *open_lanes(struct converter *converter)
{
    const struct pk_dat_file *file = &converter->file;
    uint64_t page_bytes = 0;
    pk_vec_each(stream, &file->streams) {
        pk_vec_push(&converter->lanes, (struct lane){.reader.stream = *stream});
        page_bytes += stream->page_size;
    }
    if (page_bytes > MAX_BLOCK_BYTES)
        return pk_fail("a page of each CPU takes more than the limit of %d bytes", MAX_BLOCK_BYTES);
    converter->catalog = pk_trace_catalog_create();
    pk_tracing_data_load(&file->data, converter->catalog);
    pk_task_names_parse(&converter->task_names, file->data.sections[PK_TRACING_TASK_NAMES]);
    converter->merge =
        pk_page_merge_create(converter->lanes.count, file->data.abi, supply_page, converter);
    return pk_page_merge_resume(converter->merge);
}

static struct pk_error *write_dropped(const struct converter *converter)
{
    if (!converter->file.dropped)
        return NULL;
    return pk_writer_loss(converter->writer, &(struct pk_loss){.time_ns = PK_NO_TIME,
                                                               .since_ns = PK_NO_TIME,
                                                               .count = converter->file.dropped,
                                                               .kind = PK_LOSS_TRACE,
                                                               .cpu = PK_NO_CPU,
                                                               .event = PK_NO_EVENT});
}

static struct pk_error *convert_pages(struct converter *converter, struct pk_run *run)
{
    struct pk_page_event event;
    PK_TRY(pk_page_merge_next(converter->merge, UINT64_MAX, &event));
    run->start_ns = event.payload.size ? to_ns(&converter->file, event.time_ns) : 0;
    run->lacks = PK_FIELD_PID;
    pk_writer_describe(converter->writer, run);
    if (counts_ticks(&converter->file))
        pk_warn_of_ticks(converter->writer);
    while (event.payload.size) {
        PK_TRY(write_event(converter, &event));
        PK_TRY(pk_page_merge_next(converter->merge, UINT64_MAX, &event));
    }
    PK_TRY(write_dropped(converter));
    return pk_error_worst(PK_TAKE(converter->damage), pk_page_merge_damage(converter->merge));
}

static struct pk_error *supply_text(void *context, void *buffer, size_t capacity, size_t *got)
{
    struct converter *converter = context;
    struct lane *lane = &converter->lanes.items[0];
    if (lane->used == lane->reader.block.count && !lane->ended)
        PK_TRY(read_block(converter, lane));
    *got = PK_MIN(capacity, lane->reader.block.count - lane->used);
    if (*got)
        memcpy(buffer, lane->reader.block.items + lane->used, *got);
    lane->used += *got;
    return NULL;
}

/* For the latency tracers trace-cmd keeps the kernel's text. */
static struct pk_error *convert_text(struct converter *converter, const struct pk_run *run)
{
    pk_vec_push(&converter->lanes,
                (struct lane){.reader.stream = converter->file.streams.items[0]});
    PK_CLEANUP(pk_source_deinit) struct pk_source text;
    pk_source_init(&text, -1);
    text.read = supply_text;
    text.read_context = converter;
    PK_TRY(pk_text_convert(&text, converter->writer, *run));
    return PK_TAKE(converter->damage);
}

static struct pk_error *convert_file(const struct pk_conversion *conversion,
                                     struct pk_source *source, struct pk_run *run)
{
    PK_CLEANUP(converter_deinit)
    struct converter converter = {.writer = conversion->writer, .file.source = source};
    PK_TRY(pk_dat_file_read(&converter.file));
    describe_origin(&converter.file, run);
    if (converter.file.holds_text)
        return convert_text(&converter, run);
    PK_TRY(open_lanes(&converter));
    if (conversion->naming.kallsyms)
        pk_trace_catalog_set_kallsyms(converter.catalog, conversion->naming.kallsyms);
    return convert_pages(&converter, run);
}

/* Each CPU's pages lie apart, so a stream is spooled. */
static struct pk_error *convert(const struct pk_conversion *conversion)
{
    struct pk_run run = {0};
    if (conversion->source->seekable)
        return convert_file(conversion, conversion->source, &run);
    PK_AUTO_CLOSE int fd = -1;
    PK_TRY(pk_temporary_file(&fd));
    struct pk_error *damage = pk_source_drain(conversion->source, fd);
    if (damage && damage->status != PK_DAMAGED)
        return damage;
    lseek(fd, 0, SEEK_SET);
    PK_CLEANUP(pk_source_deinit) struct pk_source spool;
    pk_source_init(&spool, fd);
    return pk_error_worst(damage, convert_file(conversion, &spool, &run));
}

const struct pk_format pk_trace_dat_format = {"trace.dat", matches, convert};
