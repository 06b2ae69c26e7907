#include <fcntl.h>

#include "readers/ftrace/print/event_format.h"
#include "readers/perf/decode/state.h"

enum {
    STATE_DEAD = 0x30, /* X or Z, in a switch's prev_state */
};

/* ---- Events ---- */

static enum pk_perf_traced_kind kind_named(const char *name)
{
    static const struct {
        const char *name;
        enum pk_perf_traced_kind kind;
    } kinds[] = {
        {"raw_syscalls:sys_enter", PK_WATCHED_SYSCALL_ENTRY},
        {"raw_syscalls:sys_exit", PK_WATCHED_SYSCALL_EXIT},
        {PK_TRACEPOINT_SWITCH, PK_WATCHED_SWITCH},
        {"sched:sched_waking", PK_WATCHED_WAKEUP},
        {"sched:sched_wakeup", PK_WATCHED_WAKEUP},
        {"sched:sched_wakeup_new", PK_WATCHED_WAKEUP},
        {"sched:sched_migrate_task", PK_WATCHED_WAKEUP},
        {PK_TRACEPOINT_REQUEST_MADE, PK_WATCHED_REQUEST_MADE},
        {PK_TRACEPOINT_REQUEST_ISSUED, PK_WATCHED_REQUEST_ISSUED},
        {"block:block_rq_requeue", PK_WATCHED_REQUEST_REQUEUED},
        {"block:block_rq_complete", PK_WATCHED_REQUEST_COMPLETED},
        {"block:block_rq_error", PK_WATCHED_REQUEST_ENDED},
        {"block:block_io_done", PK_WATCHED_REQUEST_ENDED},
    };
    for (size_t i = 0; i < PK_COUNT(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return kinds[i].kind;
    return PK_WATCHED_OWN;
}

bool pk_perf_happens_elsewhere(const char *name)
{
    return kind_named(name) >= PK_WATCHED_SWITCH;
}

bool pk_perf_follows_request(const char *name)
{
    return kind_named(name) > PK_WATCHED_REQUEST_MADE;
}

static struct pk_event_field field_named(const struct pk_event_format *format, const char *name,
                                         const char *other_name)
{
    const struct pk_event_field *field = pk_fields_find(&format->fields, pk_text_of(name));
    if (!field && other_name)
        field = pk_fields_find(&format->fields, pk_text_of(other_name));
    return field ? *field : (struct pk_event_field){0};
}

struct pk_perf_traced_event pk_perf_traced_describe(const struct pk_perf_event *event,
                                                    struct pk_trace_catalog *catalog)
{
    if (event->stack_only)
        return (struct pk_perf_traced_event){PK_WATCHED_STACK, .stacks_for = event->stacks_for};
    struct pk_perf_traced_event traced = {.kind = kind_named(event->name),
                                          .rewriter = event->rewriter};
    const struct pk_event_format *format = pk_trace_catalog_format(catalog, event->attr.config);
    if (!format)
        return traced;
    traced.subject = field_named(format, "pid", "next_pid");
    traced.cpu = field_named(format, "target_cpu", "dest_cpu");
    traced.state = field_named(format, "prev_state", NULL);
    traced.name = field_named(format, "prev_comm", NULL);
    traced.next_name = field_named(format, "next_comm", NULL);
    traced.device = field_named(format, "dev", NULL);
    traced.sector = field_named(format, "sector", NULL);
    traced.sectors = field_named(format, "nr_sector", NULL);
    traced.operation = field_named(format, "rwbs", NULL);
    return traced;
}

void pk_perf_traced_deinit(struct pk_perf_traced *traced)
{
    for (size_t i = 0; i < traced->stack_samples.capacity; i++) {
        pk_u8_vec *kept = (void *)(uintptr_t)traced->stack_samples.slots[i].value;
        if (kept)
            pk_vec_free(kept);
        free(kept);
    }
    pk_map_deinit(&traced->stack_samples);
    pk_vec_free(&traced->cpus);
    pk_vec_free(&traced->payload);
    pk_vec_free(&traced->exec_call);
    pk_perf_requests_deinit(&traced->requests);
    pk_vec_free(&traced->chain.links);
}

/* ---- One occurrence ---- */

struct occurrence {
    struct pk_perf_decoder *decoder;
    const struct pk_perf_event_state *event;
    struct pk_perf_sample *sample;
    struct pk_process_task *task; /* that it happened in; NULL outside the target */
};

static uint64_t number(const struct occurrence *at, const struct pk_event_field *field)
{
    return field->size ? pk_field_number(field, at->sample->raw, PK_NATIVE_TRACE_ABI) : 0;
}

static void copy_text(const struct occurrence *at, const struct pk_event_field *field,
                      char text[static PK_KERNEL_COMM_SIZE])
{
    struct pk_bytes bytes = pk_field_bytes(field, at->sample->raw, PK_NATIVE_TRACE_ABI);
    memset(text, 0, PK_KERNEL_COMM_SIZE);
    if (bytes.size)
        memcpy(text, bytes.data, PK_MIN(bytes.size, PK_KERNEL_COMM_SIZE - (size_t)1));
}

static struct pk_perf_traced_cpu *cpu_at(struct pk_perf_decoder *decoder, uint32_t cpu)
{
    cpu = PK_MIN(cpu, (uint32_t)PK_MAX_CPUS);
    pk_vec_extend(&decoder->traced.cpus, cpu + (size_t)1);
    return &decoder->traced.cpus.items[cpu];
}

/* Or NULL. */
static struct pk_process_task *find_target(const struct pk_perf_decoder *decoder, int32_t tid)
{
    struct pk_process_task *task = tid > 0 ? pk_processes_find(&decoder->tasks, tid) : NULL;
    return task && !pk_perf_wait_of(task)->outside && pk_perf_wants_thread(decoder, tid) ? task
                                                                                         : NULL;
}

/* Sets the task. An event of the target's own threads needs no proof. */
static struct pk_error *find_running(struct occurrence *at)
{
    struct pk_perf_decoder *decoder = at->decoder;
    struct pk_perf_stamp *stamp = &at->sample->stamp;
    if (stamp->tid < 0) { /* it has been reaped, and has no ids left but in the payload */
        stamp->tid = pk_event_header(at->sample->raw, PK_NATIVE_TRACE_ABI).tid;
        at->task = find_target(decoder, stamp->tid);
        return NULL;
    }
    if (at->event->traced.kind >= PK_WATCHED_SWITCH && decoder->options.outsiders) {
        const struct pk_process_task *task = find_target(decoder, stamp->tid);
        if (!task || task->process->pid != stamp->pid)
            return NULL;
    }
    return pk_perf_sampled_task(decoder, at->sample, &at->task);
}

/* ---- Stacks ---- */

/* Unwinding waits until the event itself has proved to be wanted. */
static void keep_stack_sample(const struct occurrence *at, const struct pk_perf_queued *queued)
{
    struct pk_map *samples = &at->decoder->traced.stack_samples;
    uint64_t key = pk_pair(queued->event, at->sample->stamp.cpu);
    pk_u8_vec *kept = pk_map_get_pointer(samples, key);
    if (!kept)
        pk_map_put_pointer(samples, key, kept = PK_NEW(pk_u8_vec));
    kept->count = 0;
    pk_vec_append(kept, queued, sizeof *queued + queued->size);
}

static bool parse_kept(const struct pk_perf_decoder *decoder, pk_u8_vec *kept,
                       struct pk_perf_sample *sample)
{
    if (!kept || !kept->count)
        return false;
    kept->count = 0;
    const struct pk_perf_queued *queued = (const void *)kept->items;
    const struct pk_perf_event_state *event = &decoder->events.list.items[queued->event];
    struct pk_perf_record record = pk_perf_unpack(decoder, queued);
    return pk_perf_sample_parse_head(&record, &event->attr, event->head_size, sample) &&
           pk_perf_sample_parse_rest(&record, &event->attr, sample);
}

/* The kernel writes it just before the occurrence's own sample, with the same payload. */
static bool take_stack_sample(const struct occurrence *at, struct pk_perf_sample *found)
{
    uint64_t key = pk_pair(at->event->traced.stacks_from, at->sample->stamp.cpu);
    struct pk_bytes raw = at->sample->raw;
    return parse_kept(at->decoder, pk_map_get_pointer(&at->decoder->traced.stack_samples, key),
                      found) &&
           found->raw.size == raw.size && memcmp(found->raw.data, raw.data, raw.size) == 0;
}

/* Without a task it has only the kernel's frames. It lasts until the next call. */
static const struct pk_callchain *read_chain(const struct occurrence *at)
{
    struct pk_perf_decoder *decoder = at->decoder;
    uint32_t stacks_from = at->task && at->sample->raw.size ? at->event->traced.stacks_from : 0;
    struct pk_perf_sample copy;
    if (stacks_from && take_stack_sample(at, &copy)) {
        if (pk_perf_has_outlived_its_stack(at->task, &copy))
            copy.registers = NULL;
        return pk_perf_chain_read(&decoder->chains, &decoder->events.list.items[stacks_from], &copy,
                                  at->task);
    }
    const struct pk_callchain *chain =
        pk_perf_chain_read(&decoder->chains, at->event, at->sample, at->task);
    uint8_t flags = pk_event_header(at->sample->raw, PK_NATIVE_TRACE_ABI).flags;
    if (!stacks_from || at->task->exited || !at->task->tid || flags & PK_EVENT_IN_HARDIRQ)
        return chain;
    pk_callchain_copy(&decoder->traced.chain, chain);
    decoder->traced.chain.truncated =
        pk_truncated_by(PK_TRUNCATION_NO_COPY); /* its copy was lost */
    return &decoder->traced.chain;
}

/* ---- Writing ---- */

/* A thread that has been running since before the recording is named by no switch. */
static void name_running(struct pk_perf_traced_cpu *cpu, int32_t tid)
{
    if (cpu->tid == tid)
        return;
    *cpu = (struct pk_perf_traced_cpu){cpu->used, tid, .completed = cpu->completed};
    PK_AUTO_FREE char *path = pk_format("/proc/%d/comm", tid);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, cpu->comm, sizeof cpu->comm - 1) > 0)
        cpu->comm[strcspn(cpu->comm, "\n")] = '\0';
}

static uint32_t outsider_row(const struct occurrence *at)
{
    struct pk_writer *writer = at->decoder->writer;
    struct pk_thread thread = {.pid = PK_NO_PID, .tid = at->sample->stamp.tid};
    struct pk_perf_traced_cpu *cpu = cpu_at(at->decoder, at->sample->stamp.cpu);
    if (thread.tid)
        name_running(cpu, thread.tid);
    thread.comm = pk_writer_string(writer, thread.tid ? cpu->comm : "swapper");
    return pk_writer_thread(writer, &thread);
}

static struct pk_error *write_event(const struct occurrence *at, const struct pk_callchain *chain)
{
    struct pk_perf_decoder *decoder = at->decoder;
    if (decoder->window_closed || at->event->in_run == PK_NO_EVENT)
        return NULL;
    struct pk_process_task *mapper = at->task ?: pk_processes_get(&decoder->tasks, 0, 0);
    struct pk_sample sample = {
        .time_ns = at->sample->stamp.time_ns,
        .period = 1,
        .cpu = at->sample->stamp.cpu,
        .thread = at->task ? pk_perf_row(decoder, at->task) : outsider_row(at),
        .event = at->event->in_run,
        .stack = pk_resolver_stack(&decoder->resolver, &mapper->process->space, &mapper->last_stack,
                                   chain, at->sample->stamp.time_ns),
        .flags = chain->truncated,
        .payload = at->sample->raw,
    };
    pk_trace_catalog_embed(decoder->options.catalog, decoder->writer, sample.payload);
    return pk_writer_sample(decoder->writer, &sample);
}

static bool is_muted(const struct pk_perf_decoder *decoder, uint32_t cpu)
{
    return pk_map_get(&decoder->muted_cpus, cpu);
}

static struct pk_error *decode_own(const struct occurrence *at)
{
    if (!at->task || !pk_perf_wants(at->decoder, at->task->tid, at->sample->stamp.cpu))
        return NULL;
    const struct pk_callchain *chain = read_chain(at);
    struct pk_payload_rewriter rewriter = at->event->traced.rewriter;
    if (rewriter.rewrite &&
        !rewriter.rewrite(rewriter.context, at->task->process->pid, &at->sample->raw))
        return NULL;
    return write_event(at, chain);
}

/* ---- The scheduler ---- */

static struct pk_error *decode_switch(const struct occurrence *at)
{
    struct pk_perf_decoder *decoder = at->decoder;
    const struct pk_perf_traced_event *fields = &at->event->traced;
    int32_t next_tid = (int32_t)number(at, &fields->subject);
    bool of_target = at->task || find_target(decoder, next_tid);
    struct pk_perf_traced_cpu *cpu = cpu_at(decoder, at->sample->stamp.cpu);
    cpu->used |= of_target;
    cpu->tid = at->sample->stamp.tid;
    copy_text(at, &fields->name, cpu->comm);
    if (of_target || (cpu->used && decoder->options.neighbours)) {
        const struct pk_callchain *chain = read_chain(at);
        if (at->task && at->event->blocking && fields->stacks_from)
            pk_callchain_copy(&pk_perf_wait_of(at->task)->chain, chain);
        if (!is_muted(decoder, at->sample->stamp.cpu))
            PK_TRY(write_event(at, chain));
    }
    /* Its id is free for anyone from now on. */
    if (at->task && at->task->exited && number(at, &fields->state) & STATE_DEAD)
        pk_perf_wait_of(at->task)->outside = true;
    cpu->tid = next_tid;
    copy_text(at, &fields->next_name, cpu->comm);
    return NULL;
}

static struct pk_error *decode_wakeup(const struct occurrence *at)
{
    struct pk_perf_decoder *decoder = at->decoder;
    uint32_t bound_for = (uint32_t)number(at, &at->event->traced.cpu);
    if (is_muted(decoder, bound_for) && is_muted(decoder, at->sample->stamp.cpu))
        return NULL;
    if (decoder->options.outsiders &&
        !find_target(decoder, (int32_t)number(at, &at->event->traced.subject)))
        return decoder->options.neighbours ? NULL : decode_own(at);
    cpu_at(decoder, bound_for)->used = true;
    return write_event(at, read_chain(at));
}

/* ---- Block requests ---- */

static struct pk_perf_extent extent_of(const struct occurrence *at)
{
    const struct pk_perf_traced_event *fields = &at->event->traced;
    return (struct pk_perf_extent){number(at, &fields->device), number(at, &fields->sector),
                                   number(at, &fields->sectors)};
}

/* The letters begin with an F for a flush of the device's cache, or for a write that needs one. */
static bool flushes(const struct occurrence *at)
{
    char letters[PK_KERNEL_COMM_SIZE];
    copy_text(at, &at->event->traced.operation, letters);
    return letters[0] == 'F';
}

/* Kernels, and the events of one flush, differ in the sector that they give it. */
static struct pk_perf_extent extent_on_device(const struct occurrence *at)
{
    struct pk_perf_extent extent = extent_of(at);
    if (!extent.sectors)
        extent.sector = flushes(at) ? PK_FLUSH_SECTOR : 0;
    return extent;
}

static struct pk_perf_request *add_request(const struct occurrence *at,
                                           struct pk_perf_extent extent,
                                           const struct pk_callchain *chain)
{
    const struct pk_perf_stamp *stamp = &at->sample->stamp;
    struct pk_perf_owner owner = {stamp->pid, stamp->tid,
                                  at->task && !is_muted(at->decoder, stamp->cpu)};
    struct pk_perf_request *request =
        pk_perf_requests_add(&at->decoder->traced.requests, extent, owner, stamp->time_ns);
    if (owner.is_target && chain)
        pk_callchain_copy(&request->chain, chain);
    return request;
}

static struct pk_error *decode_request_made(const struct occurrence *at)
{
    struct pk_perf_extent extent = extent_of(at);
    const struct pk_callchain *chain = at->task ? read_chain(at) : NULL;
    const struct pk_callchain *kept = at->event->traced.stacks_from ? chain : NULL;
    if (extent.sectors)
        add_request(at, extent, kept);
    if (flushes(at))
        add_request(at, (struct pk_perf_extent){extent.device, PK_FLUSH_SECTOR, 0}, kept);
    return at->task && !is_muted(at->decoder, at->sample->stamp.cpu) ? write_event(at, chain)
                                                                     : NULL;
}

/* The thread that happened to be running has nothing to do with the request. */
static struct pk_error *write_for(struct occurrence at, struct pk_perf_owner owner,
                                  const struct pk_callchain *chain)
{
    if (!owner.is_target)
        return NULL;
    at.task = pk_processes_find(&at.decoder->tasks, owner.tid);
    at.sample->stamp.tid = owner.tid;
    pk_u8_vec *payload = &at.decoder->traced.payload;
    payload->count = 0;
    pk_vec_append(payload, at.sample->raw.data, at.sample->raw.size);
    if (payload->count >= sizeof(struct pk_event_header))
        memcpy(payload->items + offsetof(struct pk_event_header, tid), &owner.tid,
               sizeof owner.tid);
    at.sample->raw.data = (const char *)payload->items;
    return write_event(&at, chain && chain->links.count ? chain : read_chain(&at));
}

static struct pk_error *decode_request(const struct occurrence *at)
{
    struct pk_perf_requests *requests = &at->decoder->traced.requests;
    struct pk_perf_traced_cpu *cpu = cpu_at(at->decoder, at->sample->stamp.cpu);
    enum pk_perf_traced_kind kind = at->event->traced.kind;
    if (kind == PK_WATCHED_REQUEST_ENDED)
        return write_for(*at, cpu->completed, NULL);
    struct pk_perf_extent extent = extent_on_device(at);
    bool is_issue = kind == PK_WATCHED_REQUEST_ISSUED;
    struct pk_perf_request *request = pk_perf_requests_find(
        requests, extent, !is_issue, is_issue ? at->sample->stamp.tid : PK_NO_PID);
    if (!request && is_issue)
        request = add_request(at, extent, NULL);
    if (!request && extent.sectors) /* its issue was lost, or filtered out */
        request = pk_perf_requests_find(requests, extent, false, PK_NO_PID);
    if (!request) {
        /* The empty write that asked for a flush ends just after it, without having been issued. */
        cpu->completed.is_target &= !extent.sectors;
        return at->decoder->options.outsiders ? NULL : decode_own(at);
    }
    struct pk_error *error = write_for(*at, request->owner, is_issue ? &request->chain : NULL);
    request->issued = is_issue || kind == PK_WATCHED_REQUEST_COMPLETED;
    request->extent.sectors = is_issue ? extent.sectors : request->extent.sectors;
    if (kind == PK_WATCHED_REQUEST_COMPLETED) {
        cpu->completed = request->owner;
        pk_perf_requests_complete(requests, request, extent.sectors);
    }
    return error;
}

/* ---- Any of them ---- */

/* Until a command's exec, its process is still the recorder's. Only that last call is its own. */
static void decode_before_exec(const struct occurrence *at, const struct pk_perf_queued *queued)
{
    pk_u8_vec *call = &at->decoder->traced.exec_call;
    enum pk_perf_traced_kind kind = at->event->traced.kind;
    if (kind == PK_WATCHED_SYSCALL_ENTRY || kind == PK_WATCHED_SYSCALL_EXIT)
        call->count = 0;
    if (kind == PK_WATCHED_SYSCALL_ENTRY)
        pk_vec_append(call, queued, sizeof *queued + queued->size);
}

struct pk_error *pk_perf_write_exec_call(struct pk_perf_decoder *decoder,
                                         struct pk_process_task *task)
{
    struct pk_perf_sample sample;
    if (!parse_kept(decoder, &decoder->traced.exec_call, &sample))
        return NULL;
    const struct pk_perf_queued *queued = (const void *)decoder->traced.exec_call.items;
    struct occurrence at = {decoder, &decoder->events.list.items[queued->event], &sample, task};
    return write_event(&at, pk_perf_chain_read(&decoder->chains, at.event, &sample, task));
}

struct pk_error *pk_perf_decode_traced(struct pk_perf_decoder *decoder,
                                       const struct pk_perf_queued *queued,
                                       struct pk_perf_sample *sample)
{
    struct occurrence at = {decoder, &decoder->events.list.items[queued->event], sample, NULL};
    if (decoder->options.launched && !decoder->saw_exec) {
        decode_before_exec(&at, queued);
        return NULL;
    }
    if (at.event->traced.kind == PK_WATCHED_STACK) {
        keep_stack_sample(&at, queued);
        return NULL;
    }
    PK_TRY(find_running(&at));
    switch (at.event->traced.kind) {
    case PK_WATCHED_SWITCH:
        return decode_switch(&at);
    case PK_WATCHED_WAKEUP:
        return decode_wakeup(&at);
    case PK_WATCHED_REQUEST_MADE:
        return decode_request_made(&at);
    case PK_WATCHED_REQUEST_ISSUED:
    case PK_WATCHED_REQUEST_REQUEUED:
    case PK_WATCHED_REQUEST_COMPLETED:
    case PK_WATCHED_REQUEST_ENDED:
        return decode_request(&at);
    default:
        return decode_own(&at);
    }
}
