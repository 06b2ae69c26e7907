#include "readers/perf/file/session.h"

#include <elf.h>
#include <sys/utsname.h>
#include <time.h>

#include "readers/perf/decode/events.h"

void pk_perf_session_deinit(struct pk_perf_session *session)
{
    pk_perf_decoder_destroy(session->decoder);
    pk_namer_destroy(session->namer);
    pk_perf_header_deinit(&session->header);
    pk_perf_file_map_deinit(&session->map);
}

static uint16_t machine_of(const char *arch)
{
    static const struct {
        const char *prefix;
        uint16_t machine;
    } machines[] = {
        {"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}, {"arm64", EM_AARCH64}, {"arm", EM_ARM},
        {"x86", EM_386},       {"i686", EM_386},        {"i386", EM_386},      {"ppc64", EM_PPC64},
        {"riscv", EM_RISCV},   {"s390", EM_S390},
    };
    /* A recording that does not say, such as an unfinished one, was most likely made here. */
    struct utsname here;
    if (!arch)
        arch = uname(&here) ? "" : here.machine;
    for (size_t i = 0; i < PK_COUNT(machines); i++)
        if (!strncmp(arch, machines[i].prefix, strlen(machines[i].prefix)))
            return machines[i].machine;
    return EM_NONE;
}

static const char *clock_name(const struct perf_event_attr *attr)
{
    static const char *const names[] = {
        [CLOCK_REALTIME] = "real", [CLOCK_MONOTONIC] = "mono", [CLOCK_MONOTONIC_RAW] = "mono_raw",
        [CLOCK_BOOTTIME] = "boot", [CLOCK_TAI] = "tai",
    };
    if (!attr->use_clockid)
        return "perf";
    return (size_t)attr->clockid < PK_COUNT(names) ? names[attr->clockid] : NULL;
}

static uint32_t fields_lacking(const struct pk_perf_header *header)
{
    uint64_t present = 0;
    pk_vec_each(event, &header->events)
        if (!pk_perf_is_dummy(&event->attr) || header->events.count == 1)
            present |= event->attr.sample_type;
    return (present & PERF_SAMPLE_TIME ? 0U : PK_FIELD_TIME) |
           (present & PERF_SAMPLE_CPU ? 0U : PK_FIELD_CPU) |
           (present & PERF_SAMPLE_TID ? 0U : PK_FIELD_PID | PK_FIELD_TID | PK_FIELD_COMM);
}

/* A pipe names its events after describing them, and only the records say when the run began. */
static void describe(struct pk_perf_session *session, uint64_t start_ns)
{
    struct pk_perf_header *header = &session->header;
    struct pk_writer *writer = session->conversion->writer;
    const struct pk_run *before = pk_writer_run(writer);
    struct pk_run run = before ? *before : (struct pk_run){0};
    PK_AUTO_FREE struct pk_event *events = pk_alloc(run.event_count + 1, sizeof *events);
    for (size_t i = 0; i < run.event_count; i++) {
        events[i] = run.events[i];
        events[i].name = pk_perf_event_name(header, i);
    }
    run.events = events;
    run.host = header->host;
    run.clock = header->events.count ? clock_name(&header->events.items[0].attr) : NULL;
    run.start_ns = start_ns;
    run.wall_ns = header->wall_ns && start_ns ? header->wall_ns + start_ns - header->clock_ns : 0;
    run.lacks = fields_lacking(header);
    pk_writer_describe(writer, &run);
}

static void add_facts(struct pk_perf_session *session)
{
    pk_vec_each(fact, &session->header.facts)
        pk_writer_fact(session->conversion->writer, fact->key, fact->value);
}

static struct pk_naming_options naming_for(const struct pk_perf_session *session)
{
    struct pk_naming_options naming = session->conversion->naming;
    pk_vec_each(event, &session->header.events)
        naming.lines |=
            naming.lines_if_unwound && pk_perf_callers_of(&event->attr) != PK_CALLERS_CHAIN;
    /*
     * A pipe-mode stream may pause at any time, and what is passed on then must have its details.
     * Embedding code reads the debug data itself, which only one thread may do.
     */
    bool may_pause = session->header.pipe && !session->conversion->source->seekable;
    naming.beside =
        (naming.lines || naming.blocks) && !may_pause && !naming.code && !naming.code_for;
    return naming;
}

static bool find_kernel_symbol(void *namer, uint64_t address, struct pk_kernel_symbol *symbol)
{
    return pk_namer_find_in_kernel(namer, address, symbol);
}

static void create_decoder(struct pk_perf_session *session)
{
    const struct pk_perf_header *header = &session->header;
    const struct pk_conversion *conversion = session->conversion;
    describe(session, 0);
    add_facts(session);
    struct pk_naming_options naming = naming_for(session);
    if (naming.beside)
        pk_writer_allow_late_details(conversion->writer);
    struct pk_origin origin = {header->host, header->kernel, session->written_unix_ns};
    struct pk_perf_options options = {
        .machine = machine_of(header->arch),
        .flushes_details = naming.beside,
        .swap = header->swap,
        .only_leaves = naming.only_leaves,
        .input = session->map.bytes,
        .branch_depth = header->branch_depth,
        .catalog = header->catalog,
    };
    session->namer = pk_namer_create(conversion->writer, &naming, &origin);
    pk_trace_catalog_set_lookup(header->catalog, find_kernel_symbol, session->namer);
    session->decoder = pk_perf_decoder_create(conversion->writer, session->namer, &options);
}

static bool asks_for_sideband(const struct perf_event_attr *attr)
{
    return attr->mmap || attr->mmap2 || attr->comm;
}

static void give_events(struct pk_perf_session *session)
{
    struct pk_perf_header *header = &session->header;
    bool tracked = false;
    for (size_t i = 0; i < header->events.count; i++) {
        const struct perf_event_attr *attr = &header->events.items[i].attr;
        bool tracking = !tracked && asks_for_sideband(attr);
        tracked |= tracking;
        if (i < session->events_given)
            continue;
        struct pk_perf_event event = {pk_perf_event_name(header, i), *attr, .tracking = tracking};
        pk_perf_decoder_event(session->decoder, &event);
    }
    session->events_given = header->events.count;
}

struct pk_perf_decoder *pk_perf_session_decoder(struct pk_perf_session *session)
{
    const struct pk_perf_header *header = &session->header;
    if (!session->decoder)
        create_decoder(session);
    if (session->events_given < header->events.count)
        give_events(session);
    while (session->ids_given < header->ids.count) {
        struct pk_perf_id entry = header->ids.items[session->ids_given++];
        pk_perf_decoder_id(session->decoder, entry.id, entry.event);
    }
    while (session->build_ids_given < header->build_ids.count) {
        struct pk_perf_build_id entry = header->build_ids.items[session->build_ids_given++];
        pk_perf_decoder_build_id(session->decoder, entry.path, entry.id);
    }
    while (session->symbols_given < header->symbols.count) {
        struct pk_perf_symbol symbol = header->symbols.items[session->symbols_given++];
        pk_namer_recorded_symbol(session->namer, symbol.path, symbol.offset, symbol.size,
                                 symbol.name);
    }
    return session->decoder;
}

/* Without times there is nothing to wait for. */
static bool can_start(struct pk_perf_session *session, uint64_t until_ns)
{
    return until_ns || fields_lacking(&session->header) & PK_FIELD_TIME;
}

static void start(struct pk_perf_session *session)
{
    uint64_t earliest_ns = pk_perf_decoder_earliest(session->decoder);
    describe(session, earliest_ns == PK_NO_TIME ? 0 : earliest_ns);
    /* A pipe may have been sent into a file that is much older. */
    uint64_t created_ns = session->header.pipe ? 0 : session->created_unix_ns;
    if (earliest_ns != PK_NO_TIME)
        pk_namer_set_start(session->namer, earliest_ns,
                           pk_writer_run(session->conversion->writer)->wall_ns ?: created_ns);
    session->started = true;
}

/* Every ring has now been read since the last round ended, so nothing before that is to come. */
struct pk_error *pk_perf_session_end_round(struct pk_perf_session *session)
{
    if (session->header.has_parts)
        return NULL;
    struct pk_perf_decoder *decoder = pk_perf_session_decoder(session);
    pk_perf_decoder_end_round(decoder);
    uint64_t until_ns = pk_perf_decoder_ready(decoder, session->last_round_ns);
    session->last_round_ns = pk_perf_decoder_latest(decoder);
    if (!session->started && can_start(session, until_ns))
        start(session);
    if (session->started)
        PK_TRY(pk_perf_decoder_advance(decoder, until_ns));
    pk_perf_file_map_end_round(&session->map);
    return NULL;
}

static struct pk_error *write_unflushed_loss(struct pk_perf_session *session)
{
    struct pk_writer *writer = session->conversion->writer;
    uint64_t latest_ns = pk_perf_decoder_latest(session->decoder) ?: PK_NO_TIME;
    struct pk_loss loss = {latest_ns, pk_perf_decoder_earliest(session->decoder),
                           .kind = PK_LOSS_RECORDS, .cpu = PK_NO_CPU, .event = PK_NO_EVENT};
    pk_writer_fact(writer, PK_FACT_WARNING,
                   "perf record -z lost its last records: its last compressed record was full, "
                   "and it never wrote the rest");
    return pk_writer_loss(writer, &loss);
}

struct pk_error *pk_perf_session_finish(struct pk_perf_session *session)
{
    struct pk_perf_decoder *decoder = pk_perf_session_decoder(session);
    if (!session->started)
        start(session);
    add_facts(session);
    struct pk_error *error = pk_perf_decoder_finish(decoder, pk_perf_decoder_latest(decoder));
    return session->unflushed ? pk_error_worst(error, write_unflushed_loss(session)) : error;
}
