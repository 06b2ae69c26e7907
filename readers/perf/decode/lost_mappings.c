/*
 * Lost records may have said that other code took a library's place. A running process is asked
 * what it maps. Otherwise there is only its conduct to go by, and no name is better than a wrong
 * one.
 */
#include <stdio.h>

#include "format/command/command.h"
#include "format/command/library.h"
#include "readers/files/proc.h"
#include "readers/perf/decode/state.h"
#include "readers/symbols/namer_state.h"

enum {
    /* A process that has run for this long since it mapped code is done with loading. */
    LOADING_NS = 20000000
};

/* A file that has been deleted can no longer be told by its contents. */
static bool is_same_code(struct pk_namer *namer, const struct pk_mapping *known,
                         const struct pk_mapped_file *file)
{
    const struct pk_binary *binary = known->binary;
    if (pk_is_anonymous(file->path))
        return binary->kind == PK_OBJECT_JIT;
    size_t length = strlen(binary->path);
    if (strncmp(binary->path, file->path, length) != 0)
        return false;
    if (file->path[length])
        return file->path[length] == ' ' && known->bias == file->address - file->file_offset;
    uint64_t bias;
    return pk_namer_binary(namer, file, &bias) == binary && bias == known->bias;
}

/* Brings one mapping into line with what the process has now, which is later than `time_ns`. */
static struct pk_error *reconcile(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                  const struct pk_mapped_file *file, uint64_t time_ns)
{
    struct pk_space *space = &task->process->space;
    /* It is left to the record that is on its way. */
    if (pk_pins_added_ns(decoder->namer->binaries.pins, file) > time_ns)
        return NULL;
    const struct pk_mapping *known = pk_space_find(space, file->address);
    bool is_same = known && is_same_code(decoder->namer, known, file);
    /* Until the loss is over, it cannot be told which of the two is there. */
    if (known && !is_same && decoder->full_rings) {
        pk_space_remove(space, (size_t)(known - space->mappings.items));
        return NULL;
    }
    if (!is_same || known->last < file->address + file->length - 1)
        PK_TRY(pk_perf_add_found_mapping(decoder, task, file, time_ns));
    struct pk_mapping *mapping = pk_space_find(space, file->address);
    if (mapping)
        mapping->confirmed = true;
    return NULL;
}

static struct pk_error *read_mappings(struct pk_perf_decoder *decoder, struct pk_process_task *task,
                                      uint64_t time_ns)
{
    PK_AUTO_FREE char *path = pk_format("/proc/%d/task/%d/maps", task->process->pid, task->tid);
    FILE *maps = PK_CHECK_MEMORY(fopen(path, "re"));
    if (!maps)
        return NULL;
    PK_AUTO_FREE char *line = NULL;
    struct pk_error *error = NULL;
    for (size_t capacity = 0; !error && PK_CHECK_MEMORY(getline(&line, &capacity, maps) > 0);) {
        struct pk_mapped_file file = {.pid = task->process->pid};
        line[strcspn(line, "\n")] = '\0';
        if (pk_parse_code_mapping(line, &file) && strcmp(file.path, "[vsyscall]") != 0)
            error = reconcile(decoder, task, &file, time_ns);
    }
    fclose(maps);
    return error;
}

static bool may_be_unloaded(const struct pk_process *process, const struct pk_binary *binary)
{
    static const char *const lasting[] = {"libc.so", "libc-2.", "ld-"};
    for (size_t i = 0; i < PK_COUNT(lasting); i++)
        if (strncmp(basename(binary->path), lasting[i], strlen(lasting[i])) == 0)
            return false;
    return binary->kind == PK_OBJECT_FILE && binary != process->activity.program;
}

static void forget_unconfirmed(struct pk_perf_decoder *decoder, struct pk_process *process)
{
    for (size_t i = process->space.mappings.count; i--;) {
        const struct pk_mapping *mapping = &process->space.mappings.items[i];
        if (mapping->confirmed || !mapping->executable ||
            !may_be_unloaded(process, mapping->binary))
            continue;
        pk_space_remove(&process->space, i);
        pk_writer_fact(decoder->writer, PK_FACT_WARNING,
                       "records were lost while a process loaded libraries, so some of its code is "
                       "unnamed; record with larger buffers (-m)");
    }
}

struct pk_error *pk_perf_check_mappings(struct pk_perf_decoder *decoder,
                                        struct pk_process_task *task, uint64_t time_ns)
{
    if (!pk_perf_mappings_in_doubt(decoder, task))
        return NULL;
    struct pk_process_activity *activity = &task->process->activity;
    activity->unheard = false;
    bool is_live = decoder->namer->options.live;
    activity->checked_ns = is_live && !decoder->full_rings ? pk_monotonic_ns() : decoder->lost_ns;
    pk_vec_each(mapping, &task->process->space.mappings)
        mapping->confirmed = false;
    if (is_live)
        PK_TRY(read_mappings(decoder, task, time_ns));
    if (activity->loaded_ns && activity->loaded_ns + LOADING_NS >= activity->sampled_ns)
        forget_unconfirmed(decoder, task->process);
    return NULL;
}
