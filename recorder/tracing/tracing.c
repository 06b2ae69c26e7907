#include "recorder/tracing/tracing.h"

#include "format/command/command.h"
#include "format/support/map.h"
#include "readers/ftrace/dat/task_names.h"
#include "readers/ftrace/raw/pages.h"
#include "readers/ftrace/text/text_records.h"
#include "recorder/system/system_files.h"
#include "recorder/system/tracepoints.h"
#include "recorder/tracing/buffers.h"
#include "recorder/tracing/setup.h"

struct pk_tracing {
    struct pk_trace_session session;
    struct tracefs_instance *instance;
    struct pk_trace_catalog *catalog;
    struct pk_trace_buffers *buffers;
    pk_u32_vec cpus;
    struct pk_map only_tids; /* empty unless single threads are traced */
    uint64_t created_ns, last_event_ns;
    uint64_t last_named; /* the writer's generation above a thread id that has a name */
    bool launched;

    struct pk_page_merge *pages;    /* NULL when the kernel's text is stored */
    pk_u64_vec losses_written;      /* for each lane */
    struct pk_task_names outsiders; /* threads that the sampling half does not know */
    bool has_fresh_names;           /* saved_cmdlines has been read in this round of writing */

    struct pk_bytes text; /* read, but not yet written */
    struct pk_text_sink text_sink;
};

/* ---- Setting up ---- */

static struct pk_error *check_pid_namespace(void)
{
    if (pk_in_host_pid_namespace())
        return NULL;
    return pk_fail(
        "ftrace knows threads only by the host's ids, and this is another PID namespace; "
        "run pkrec on the host, or take tracepoints with -e");
}

static struct pk_error *supply_page(void *context, size_t lane, struct pk_trace_page *page)
{
    return pk_trace_buffers_next(context, lane, &page->bytes);
}

static struct pk_error *start(struct pk_tracing *tracing, const struct pk_tracing_options *options,
                              const struct pk_tracing_target *target)
{
    PK_TRY(pk_trace_session_begin(&tracing->session));
    struct pk_trace_setup setup = {.options = options,
                                   .target = target,
                                   .session = &tracing->session,
                                   .catalog = tracing->catalog};
    struct pk_error *error = pk_trace_setup_apply(&setup);
    tracing->instance = setup.instance;
    tracing->cpus = setup.cpus;
    PK_TRY(error);
    pk_trace_session_end_setup(&tracing->session);
    PK_TRY(pk_trace_buffers_open(tracing->instance, options->text ? NULL : &tracing->cpus,
                                 &tracing->buffers));
    if (options->text)
        return NULL;
    pk_tracepoints_describe_kernel(tracing->catalog);
    pk_vec_extend(&tracing->losses_written, tracing->cpus.count);
    tracing->pages = pk_page_merge_create(tracing->cpus.count, PK_NATIVE_TRACE_ABI, supply_page,
                                          tracing->buffers);
    return NULL;
}

struct pk_error *pk_tracing_create(const struct pk_tracing_options *options,
                                   const struct pk_tracing_target *target,
                                   struct pk_tracing **tracing)
{
    PK_TRY(pk_trace_options_check(options));
    PK_TRY(check_pid_namespace());
    struct pk_tracing *made = PK_NEW(struct pk_tracing);
    made->catalog = pk_trace_catalog_create();
    made->outsiders.follows_renames = true;
    made->created_ns = pk_monotonic_ns();
    if (!target->follow_children)
        pk_vec_each(tid, target->tids)
            pk_map_put(&made->only_tids, *tid, true);
    struct pk_error *error = start(made, options, target);
    if (error)
        pk_tracing_destroy(made);
    *tracing = error ? NULL : made;
    return error;
}

void pk_tracing_destroy(struct pk_tracing *tracing)
{
    if (!tracing)
        return;
    pk_trace_buffers_close(tracing->buffers);
    pk_trace_session_end(&tracing->session);
    pk_page_merge_destroy(tracing->pages);
    pk_trace_catalog_destroy(tracing->catalog);
    pk_text_sink_deinit(&tracing->text_sink);
    pk_task_names_deinit(&tracing->outsiders);
    pk_map_deinit(&tracing->only_tids);
    pk_vec_free(&tracing->cpus);
    pk_vec_free(&tracing->losses_written);
    free(tracing);
}

struct pk_error *pk_tracing_enable(struct pk_tracing *tracing, bool on)
{
    int errnum = pk_tracefs_write(tracing->instance, "tracing_on", on ? "1" : "0");
    return errnum ? pk_fail_errno(errnum, "cannot turn tracing %s", on ? "on" : "off") : NULL;
}

struct pk_error *pk_tracing_stop(struct pk_tracing *tracing)
{
    return pk_tracing_enable(tracing, false);
}

/* ---- Writing ---- */

/*
 * The kernel's filter also passes the switches and wake-ups of a listed thread that happen in
 * another. Those tell a process's story, but are not a single thread's own.
 */
static bool is_wanted(struct pk_tracing *tracing, const struct pk_tracing_peer *peer, int32_t tid)
{
    tracing->launched = tracing->launched || !peer->launched || peer->launched(peer->context);
    return tracing->launched &&
           (!tracing->only_tids.count || pk_map_get(&tracing->only_tids, (uint32_t)tid));
}

static bool is_nameless(struct pk_tracing *tracing, struct pk_writer *writer, uint32_t thread)
{
    uint64_t key = pk_pair(pk_writer_generation(writer), thread);
    if (key != tracing->last_named && pk_writer_dictionary(writer)->threads[thread].comm)
        tracing->last_named = key;
    return key != tracing->last_named;
}

static uint32_t with_name(struct pk_writer *writer, uint32_t thread, struct pk_bytes name)
{
    struct pk_thread named = pk_writer_dictionary(writer)->threads[thread];
    named.comm = pk_writer_bytes(writer, name.data, name.size);
    return pk_writer_thread(writer, &named);
}

/* A switch names the thread that it happens in. For a wake-up, only the kernel's cache does. */
static struct pk_bytes name_outsider(struct pk_tracing *tracing, struct pk_bytes event)
{
    if (!tracing->has_fresh_names) {
        PK_AUTO_FREE char *saved = pk_tracefs_read(tracing->session.tracefs.top, "saved_cmdlines");
        pk_task_names_parse(&tracing->outsiders, pk_text_of(saved));
        tracing->has_fresh_names = true;
    }
    struct pk_event_header header = pk_event_header(event, PK_NATIVE_TRACE_ABI);
    pk_task_names_learn(&tracing->outsiders, pk_trace_catalog_format(tracing->catalog, header.id),
                        event, PK_NATIVE_TRACE_ABI);
    const char *name = pk_task_names_find(&tracing->outsiders, header.tid);
    return pk_text_of(name ? name : "");
}

static struct pk_error *write_event(struct pk_tracing *tracing, struct pk_writer *writer,
                                    const struct pk_tracing_peer *peer,
                                    const struct pk_page_event *event)
{
    uint32_t cpu = tracing->cpus.items[event->lane];
    PK_TRY(peer->advance(peer->context, event->time_ns));
    tracing->last_event_ns = event->time_ns;
    if (event->follows_loss) {
        struct pk_loss loss = pk_page_loss(event, cpu);
        tracing->losses_written.items[event->lane] += PK_MAX(loss.count, 1U);
        PK_TRY(pk_writer_loss(writer, &loss));
    }
    int32_t tid = pk_event_header(event->payload, PK_NATIVE_TRACE_ABI).tid;
    if (!is_wanted(tracing, peer, tid))
        return NULL;
    struct pk_trace trace = {.time_ns = event->time_ns,
                             .cpu = cpu,
                             .thread = peer->thread(peer->context, tid),
                             .payload = event->payload};
    if (is_nameless(tracing, writer, trace.thread))
        trace.thread = with_name(writer, trace.thread, name_outsider(tracing, event->payload));
    return pk_trace_catalog_write(tracing->catalog, writer, &trace);
}

static uint64_t count_overruns(const struct pk_tracing *tracing, uint32_t cpu)
{
    PK_AUTO_FREE char *file = pk_format("per_cpu/cpu%u/stats", cpu);
    PK_AUTO_FREE char *text = pk_tracefs_read(tracing->instance, file);
    static const char *const labels[] = {"\noverrun: ", "\ncommit overrun: ", "\ndropped events: "};
    uint64_t total = 0;
    for (size_t i = 0; i < PK_COUNT(labels); i++) {
        struct pk_scanner statistics = pk_scanner_over(pk_text_of(text));
        uint64_t count;
        if (pk_scanner_find(&statistics, labels[i]) && pk_scanner_digits(&statistics, 10, &count))
            total += count;
    }
    return total;
}

/* A full page has no room to say how many events were lost before it. The statistics know. */
static struct pk_error *write_uncounted_losses(struct pk_tracing *tracing, struct pk_writer *writer)
{
    for (size_t lane = 0; lane < tracing->cpus.count; lane++) {
        uint64_t lost = count_overruns(tracing, tracing->cpus.items[lane]);
        uint64_t *written = &tracing->losses_written.items[lane];
        if (lost <= *written)
            continue;
        struct pk_page_event end = {.time_ns = PK_MAX(tracing->last_event_ns, tracing->created_ns),
                                    .previous_ns = tracing->created_ns,
                                    .lost = lost - *written};
        struct pk_loss loss = pk_page_loss(&end, tracing->cpus.items[lane]);
        *written = lost;
        PK_TRY(pk_writer_loss(writer, &loss));
    }
    return NULL;
}

static struct pk_error *write_pages(struct pk_tracing *tracing, struct pk_writer *writer,
                                    const struct pk_tracing_peer *peer, uint64_t until_ns)
{
    tracing->has_fresh_names = false;
    PK_TRY(pk_page_merge_resume(tracing->pages));
    for (;;) {
        struct pk_page_event event;
        PK_TRY(pk_page_merge_next(tracing->pages, until_ns, &event));
        if (!event.payload.size)
            return until_ns == UINT64_MAX ? write_uncounted_losses(tracing, writer) : NULL;
        PK_TRY(write_event(tracing, writer, peer, &event));
    }
}

static struct pk_error *write_piece(struct pk_tracing *tracing, struct pk_writer *writer,
                                    const struct pk_tracing_peer *peer,
                                    const struct pk_text_piece *piece)
{
    const struct pk_text_line *line = &piece->line;
    if (line->kind != PK_LINE_RECORD)
        return pk_text_sink_write(&tracing->text_sink, writer, piece, 0);
    if (line->time_ns != PK_NO_TIME)
        PK_TRY(peer->advance(peer->context, line->time_ns));
    if (!is_wanted(tracing, peer, line->tid))
        return NULL;
    uint32_t thread = peer->thread(peer->context, line->tid);
    if (is_nameless(tracing, writer, thread))
        thread = with_name(writer, thread, line->comm);
    return pk_text_sink_write(&tracing->text_sink, writer, piece, thread);
}

/* The kernel gives whole entries, so what is held never waits for more. */
static struct pk_error *write_text(struct pk_tracing *tracing, struct pk_writer *writer,
                                   const struct pk_tracing_peer *peer, uint64_t until_ns)
{
    for (;;) {
        if (!tracing->text.size)
            PK_TRY(pk_trace_buffers_next(tracing->buffers, 0, &tracing->text));
        struct pk_text_piece piece;
        if (!pk_text_cut(tracing->text, true, &piece) ||
            (piece.line.time_ns != PK_NO_TIME && piece.line.time_ns > until_ns))
            return NULL;
        PK_TRY(write_piece(tracing, writer, peer, &piece));
        tracing->text.data += piece.text.size;
        tracing->text.size -= piece.text.size;
    }
}

struct pk_error *pk_tracing_write(struct pk_tracing *tracing, struct pk_writer *writer,
                                  const struct pk_tracing_peer *peer, uint64_t until_ns)
{
    return tracing->pages ? write_pages(tracing, writer, peer, until_ns)
                          : write_text(tracing, writer, peer, until_ns);
}
