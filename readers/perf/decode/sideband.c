/* The records that say what ran and what was mapped. */
#include <sys/mman.h>

#include "readers/elf/build_id.h"
#include "readers/perf/decode/state.h"
#include "readers/process/remapped.h"

static struct pk_error *write_sideband(struct pk_perf_decoder *decoder,
                                       struct pk_process_task *task,
                                       const struct pk_perf_stamp *stamp,
                                       struct pk_sideband *sideband)
{
    const struct pk_perf_events *events = &decoder->events;
    sideband->time_ns = stamp->time_ns;
    sideband->cpu = stamp->cpu;
    sideband->thread = pk_perf_row(decoder, task);
    sideband->event =
        events->list.count ? events->list.items[events->tracking].in_run : PK_NO_EVENT;
    return pk_writer_sideband(decoder->writer, sideband);
}

static struct pk_perf_stamp stamp_at(uint64_t time_ns)
{
    return (struct pk_perf_stamp){time_ns, PK_NO_PID, PK_NO_PID, PK_NO_CPU};
}

/* ---- Mappings ---- */

static uint32_t path_key(struct pk_perf_decoder *decoder, const char *path)
{
    return pk_strings_intern_text(&decoder->id_texts,
                                  pk_is_kernel_path(path) ? PK_KERNEL_PATH : path);
}

void pk_perf_decoder_build_id(struct pk_perf_decoder *decoder, const char *path,
                              struct pk_bytes build_id)
{
    if (build_id.size)
        pk_map_put(&decoder->build_ids, path_key(decoder, path),
                   pk_strings_intern(&decoder->id_texts, build_id.data, build_id.size));
}

static struct pk_bytes listed_build_id(struct pk_perf_decoder *decoder, const char *path)
{
    uint64_t id =
        decoder->build_ids.count ? pk_map_get(&decoder->build_ids, path_key(decoder, path)) : 0;
    return pk_strings_get(&decoder->id_texts, (uint32_t)id);
}

/* As it was recorded, with any padding. */
static uint32_t build_id_string(struct pk_writer *writer, struct pk_bytes recorded)
{
    struct pk_build_id id = pk_build_id_of(recorded.data, recorded.size);
    id.size = PK_MIN(recorded.size, sizeof id.bytes);
    return pk_writer_string(writer, pk_build_id_text(&id).text);
}

static void add_mapping(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                        const struct pk_perf_mmap *mmap)
{
    const struct pk_mapped_file *file = &mmap->file;
    /* A kernel whose addresses were hidden from the recorder has a mapping of no length. */
    if (!file->length && !(file->kernel && pk_is_kernel_path(file->path)))
        return;
    struct pk_mapping mapping = pk_mapping_at(file->address, file->length);
    mapping.executable = mmap->protection & PROT_EXEC;
    if (!file->kernel && pk_may_hold_copy(file->path) &&
        pk_remapped_find(decoder->namer, task->process, file, &mapping)) {
        pk_space_map(&task->process->space, &mapping);
        return;
    }
    mapping.binary =
        mapping.executable ? pk_namer_archived_binary(decoder->namer, file, &mapping.bias) : NULL;
    if (!mapping.binary)
        mapping.binary = pk_namer_binary(decoder->namer, file, &mapping.bias);
    if (file->kernel) {
        pk_space_map(&decoder->resolver.kernel, &mapping);
        pk_resolver_kernel_changed(&decoder->resolver);
    } else {
        pk_processes_map(&decoder->tasks, task, &mapping, file->path);
        if (!file->time_ns)
            pk_remapped_find_before(decoder->namer, task->process, &mapping);
    }
}

static struct pk_error *write_mapping(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                      const struct pk_perf_stamp *stamp,
                                      const struct pk_perf_mmap *mmap)
{
    struct pk_sideband sideband = {
        .type = PK_SIDEBAND_MMAP,
        .flags = mmap->file.kernel ? PK_SIDEBAND_KERNEL : 0,
        .address = mmap->file.address,
        .length = mmap->file.length,
        .file_offset = mmap->file.file_offset,
        .path = pk_writer_string(decoder->writer, mmap->file.path),
        .build_id = build_id_string(decoder->writer, mmap->file.build_id),
        .protection = mmap->protection,
        .map_flags = mmap->flags,
    };
    return write_sideband(decoder, task, stamp, &sideband);
}

static struct pk_process_task *mapper(struct pk_perf_decoder *decoder,
                                      const struct pk_perf_mmap *mmap)
{
    /* perf gives the kernel's mappings to the idle thread, under pid -1. */
    return mmap->file.kernel ? pk_processes_get(&decoder->tasks, 0, 0)
                             : pk_processes_get(&decoder->tasks, mmap->file.pid, mmap->tid);
}

static struct pk_error *decode_mmap(struct pk_perf_decoder *decoder, struct pk_perf_notice *notice)
{
    unsigned mode = pk_perf_record_mode(&notice->record);
    struct pk_perf_mmap mmap;
    if (!pk_perf_mmap_parse(&notice->record, &mmap))
        return NULL;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
        pk_perf_decoder_undecoded(decoder, "mappings of virtual machines", 1);
        return NULL;
    }
    mmap.file.time_ns = notice->stamp.time_ns == PK_NO_TIME ? 0 : notice->stamp.time_ns;
    if (!mmap.file.build_id.size)
        mmap.file.build_id = listed_build_id(decoder, mmap.file.path);
    struct pk_process_task *task = mapper(decoder, &mmap);
    pk_perf_seen_running(task);
    PK_TRY(pk_lost_mappings_check(&decoder->lost_mappings, task, notice->stamp.time_ns));
    if (mmap.protection & PROT_EXEC)
        task->process->activity.loaded_ns = notice->stamp.time_ns;
    add_mapping(decoder, task, &mmap);
    return write_mapping(decoder, task, &notice->stamp, &mmap);
}

struct pk_error *pk_perf_add_found_mapping(void *decoder, struct pk_process_task *task,
                                           const struct pk_mapped_file *file, uint64_t time_ns)
{
    struct pk_perf_mmap mmap = {*file, task->tid, PROT_READ | PROT_EXEC, MAP_PRIVATE};
    struct pk_perf_stamp stamp = stamp_at(time_ns);
    add_mapping(decoder, task, &mmap);
    return write_mapping(decoder, task, &stamp, &mmap);
}

struct pk_error *pk_perf_decoder_existing_mapping(struct pk_perf_decoder *decoder,
                                                  const struct pk_mapped_file *file,
                                                  uint64_t time_ns)
{
    PK_TRY(pk_perf_begin_record(decoder));
    struct pk_process_task *task = mapper(decoder, &(struct pk_perf_mmap){*file, .tid = file->pid});
    return pk_perf_add_found_mapping(decoder, task, file, time_ns);
}

bool pk_perf_mapped_file(const struct perf_event_header *record, struct pk_mapped_file *file)
{
    struct pk_cursor input = pk_cursor_over(record, record->size, 0);
    struct pk_perf_record framed = pk_perf_record_take(&input);
    struct pk_perf_mmap mmap;
    if ((framed.type != PERF_RECORD_MMAP && framed.type != PERF_RECORD_MMAP2) ||
        !pk_perf_mmap_parse(&framed, &mmap))
        return false;
    *file = mmap.file;
    return true;
}

static void decode_kernel_symbol(struct pk_perf_decoder *decoder, struct pk_cursor *body)
{
    uint64_t address = pk_cursor_u64(body);
    uint32_t size = pk_cursor_u32(body);
    pk_cursor_u16(body);
    bool removed = pk_cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *name = pk_cursor_text(body);
    if (body->failed)
        return;
    pk_namer_kernel_symbol(decoder->namer, address, size, removed ? NULL : name);
    pk_resolver_kernel_changed(&decoder->resolver);
}

/* ---- Threads ---- */

static void rename_task(struct pk_process_task *task, const char *comm)
{
    pk_process_task_rename(task, comm);
    /* A selection by name would keep the rest of a wait without its start. */
    pk_perf_wait_of(task)->continued = false;
}

static struct pk_error *decode_comm(struct pk_perf_decoder *decoder, struct pk_perf_notice *notice)
{
    struct pk_cursor *body = &notice->record.body;
    int32_t pid = (int32_t)pk_cursor_u32(body);
    int32_t tid = (int32_t)pk_cursor_u32(body);
    const char *comm = pk_cursor_text(body);
    if (body->failed)
        return NULL;
    struct pk_process_task *task = pk_processes_get(&decoder->tasks, pid, tid);
    struct pk_sideband sideband = {.type = PK_SIDEBAND_COMM};
    rename_task(task, comm);
    if (notice->record.misc & PERF_RECORD_MISC_COMM_EXEC) {
        sideband.flags = PK_SIDEBAND_EXEC;
        decoder->saw_exec = true;
        PK_TRY(pk_perf_write_exec_call(decoder, task));
        pk_perf_wait_of(task)->outside &= !task->exited;
        task->exited = false; /* a thread that calls exec takes the place of the ended leader */
        pk_perf_seen_running(task);
        pk_space_begin_exec(&task->process->space);
        task->process->activity =
            (struct pk_process_activity){.checked_ns = decoder->lost_mappings.lost_ns};
    }
    return write_sideband(decoder, task, &notice->stamp, &sideband);
}

struct pk_error *pk_perf_decoder_existing_thread(struct pk_perf_decoder *decoder, int32_t pid,
                                                 int32_t tid, const char *comm, bool running,
                                                 uint64_t time_ns)
{
    PK_TRY(pk_perf_begin_record(decoder));
    struct pk_process_task *task = pk_processes_get(&decoder->tasks, pid, tid);
    struct pk_perf_stamp stamp = stamp_at(time_ns);
    rename_task(task, comm);
    if (!running)
        pk_perf_wait_begin(decoder, task, PK_WAIT_ASSUMED, false, &stamp);
    return write_sideband(decoder, task, &stamp, &(struct pk_sideband){.type = PK_SIDEBAND_COMM});
}

static struct pk_error *decode_birth_or_death(struct pk_perf_decoder *decoder,
                                              struct pk_perf_notice *notice)
{
    struct pk_cursor *body = &notice->record.body;
    struct pk_fork ids;
    ids.pid = (int32_t)pk_cursor_u32(body);
    ids.parent_pid = (int32_t)pk_cursor_u32(body);
    ids.tid = (int32_t)pk_cursor_u32(body);
    ids.parent_tid = (int32_t)pk_cursor_u32(body);
    if (body->failed)
        return NULL;
    struct pk_sideband sideband = {.other_pid = ids.parent_pid, .other_tid = ids.parent_tid};
    struct pk_process_task *task;
    if (notice->record.type == PERF_RECORD_FORK) {
        /* perf marks the forks that it makes up for running processes, whose mappings follow. */
        bool made_up = notice->record.misc & PERF_RECORD_MISC_FORK_EXEC;
        sideband.type = PK_SIDEBAND_FORK;
        task = pk_processes_fork(&decoder->tasks, ids, !made_up);
        pk_perf_wait_of(task)->outside = decoder->options.no_inherit;
        if (!decoder->options.no_inherit)
            pk_perf_wait_begin(decoder, task, PK_WAIT_ASSUMED, true, &notice->stamp);
    } else {
        sideband.type = PK_SIDEBAND_EXIT;
        task = pk_processes_get(&decoder->tasks, ids.pid, ids.tid);
        pk_perf_wait_of(task)->state = PK_WAIT_NONE;
        if (decoder->events.has_bpf_waits) /* its sums come at the very end, and need its names */
            task->exited = true;
        else
            pk_processes_exit(&decoder->tasks, task);
    }
    return write_sideband(decoder, task, &notice->stamp, &sideband);
}

static struct pk_error *decode_switch(struct pk_perf_decoder *decoder,
                                      struct pk_perf_notice *notice)
{
    const struct pk_perf_stamp *stamp = &notice->stamp;
    struct pk_sideband sideband = {.type = PK_SIDEBAND_SWITCH};
    if (notice->record.type == PERF_RECORD_SWITCH_CPU_WIDE) {
        sideband.flags = PK_SIDEBAND_CPU_WIDE;
        sideband.other_pid = (int32_t)pk_cursor_u32(&notice->record.body);
        sideband.other_tid = (int32_t)pk_cursor_u32(&notice->record.body);
    }
    if (notice->record.body.failed)
        return NULL;
    struct pk_process_task *task = pk_processes_get(&decoder->tasks, stamp->pid, stamp->tid);
    if (notice->record.misc & PK_PERF_MISC_STOP) {
        pk_perf_wait_of(task)->held_until_ns = pk_cursor_u64(&notice->record.body);
        return NULL;
    }
    if (notice->record.misc & PERF_RECORD_MISC_SWITCH_OUT) {
        sideband.flags |= PK_SIDEBAND_OUT;
        if (notice->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ||
            stamp->time_ns < pk_perf_wait_of(task)->held_until_ns)
            sideband.flags |= PK_SIDEBAND_PREEMPT;
        pk_perf_wait_begin(decoder, task, PK_WAIT_SEEN, sideband.flags & PK_SIDEBAND_PREEMPT,
                           stamp);
    } else {
        PK_TRY(pk_perf_wait_end(decoder, task, stamp));
    }
    return pk_perf_wants(decoder, task->tid, stamp->cpu)
               ? write_sideband(decoder, task, stamp, &sideband)
               : NULL;
}

static struct pk_error *decode_by_type(struct pk_perf_decoder *decoder,
                                       struct pk_perf_notice *notice)
{
    switch (notice->record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_mmap(decoder, notice);
    case PERF_RECORD_COMM:
        return decode_comm(decoder, notice);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return decode_birth_or_death(decoder, notice);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return decode_switch(decoder, notice);
    case PERF_RECORD_KSYMBOL:
        decode_kernel_symbol(decoder, &notice->record.body);
        return NULL;
    default:
        pk_perf_decoder_undecoded(decoder, pk_perf_record_name(notice->record.type), 1);
        notice->record.body.failed = false; /* an unknown record need not have a stamp */
        return NULL;
    }
}

struct pk_error *pk_perf_decode_sideband(struct pk_perf_decoder *decoder,
                                         struct pk_perf_notice *notice)
{
    PK_TRY(decode_by_type(decoder, notice));
    if (notice->record.body.failed)
        pk_perf_malformed(decoder, &notice->record);
    return NULL;
}
