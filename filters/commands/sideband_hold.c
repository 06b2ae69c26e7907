#include "filters/commands/sideband_hold.h"

#include "filters/select/selector.h"
#include "format/support/intern.h"

enum {
    MOST_HELD = 1 << 16 /* for one process; past it the older half goes */
};

/* A record with the rows that it refers to. */
struct whole_record {
    struct pk_sideband record;
    struct pk_thread thread;
    const char *comm, *path, *build_id;
};

struct held_process {
    uint64_t key;
    PK_VEC(struct whole_record) records;
    struct pk_strings strings;
};

static struct whole_record look_up(const struct pk_dictionary *dictionary,
                                   const struct pk_sideband *record, bool named)
{
    struct pk_thread thread = dictionary->threads[record->thread];
    return (struct whole_record){*record, thread, named ? pk_string(dictionary, thread.comm) : "",
                                 pk_string(dictionary, record->path),
                                 pk_string(dictionary, record->build_id)};
}

static struct pk_error *write_record(struct pk_writer *writer, struct whole_record whole)
{
    whole.thread.comm = pk_writer_string(writer, whole.comm);
    whole.record.thread = pk_writer_thread(writer, &whole.thread);
    whole.record.path = pk_writer_string(writer, whole.path);
    whole.record.build_id = pk_writer_string(writer, whole.build_id);
    return pk_writer_sideband(writer, &whole.record);
}

struct pk_error *pk_write_unnamed(struct pk_writer *writer, const struct pk_dictionary *dictionary,
                                  const struct pk_sideband *record)
{
    return write_record(writer, look_up(dictionary, record, false));
}

static void destroy_process(struct held_process *process)
{
    if (!process)
        return;
    pk_vec_free(&process->records);
    pk_strings_deinit(&process->strings);
    free(process);
}

void pk_hold_drop(struct pk_sideband_hold *hold, int32_t pid)
{
    destroy_process(pk_map_get_pointer(&hold->processes, (uint32_t)pid));
    pk_map_remove(&hold->processes, (uint32_t)pid);
}

void pk_hold_deinit(struct pk_sideband_hold *hold)
{
    for (size_t i = 0; i < hold->processes.capacity; i++)
        destroy_process((void *)(uintptr_t)hold->processes.slots[i].value);
    pk_map_deinit(&hold->processes);
}

/* An exec starts a new address space, which makes what was held for the old one useless. */
static struct held_process *process_of(struct pk_sideband_hold *hold,
                                       const struct pk_thread *thread)
{
    struct held_process *process = pk_map_get_pointer(&hold->processes, (uint32_t)thread->pid);
    if (process && process->key == pk_process_key(thread))
        return process;
    destroy_process(process);
    process = PK_NEW(struct held_process);
    process->key = pk_process_key(thread);
    pk_map_put_pointer(&hold->processes, (uint32_t)thread->pid, process);
    return process;
}

void pk_hold_add(struct pk_sideband_hold *hold, const struct pk_dictionary *dictionary,
                 const struct pk_sideband *record, bool named)
{
    struct whole_record whole = look_up(dictionary, record, named);
    struct held_process *process = process_of(hold, &whole.thread);
    const char **texts[] = {&whole.comm, &whole.path, &whole.build_id};
    for (size_t i = 0; i < PK_COUNT(texts); i++)
        *texts[i] =
            pk_strings_get(&process->strings, pk_strings_intern_text(&process->strings, *texts[i]))
                .data;
    if (process->records.count == MOST_HELD) {
        process->records.count = MOST_HELD / 2;
        memcpy(process->records.items, process->records.items + MOST_HELD / 2,
               MOST_HELD / 2 * sizeof whole);
    }
    pk_vec_push(&process->records, whole);
}

struct pk_error *pk_hold_release(struct pk_sideband_hold *hold, uint64_t key,
                                 struct pk_writer *writer)
{
    struct held_process *process = pk_map_get_pointer(&hold->processes, key >> 32);
    if (!process || process->key != key)
        return NULL;
    pk_vec_each(whole, &process->records)
        PK_TRY(write_record(writer, *whole));
    pk_hold_drop(hold, (int32_t)(key >> 32));
    return NULL;
}
