#include "recorder/python/interpreters.h"

#include <inttypes.h>

#include "format/command/command.h"
#include "format/command/thread.h"
#include "format/support/hash.h"
#include "readers/files/pins.h"
#include "readers/perf/decode/decoder.h"
#include "readers/runtimes/python/build.h"
#include "recorder/python/by_stops.h"
#include "recorder/python/in_kernel.h"
#include "recorder/rings/layout.h"
#include "recorder/system/command_path.h"

enum {
    MOST_FILES = 1 << 16,
    LEAST_NOTABLE_SAMPLES = 25,
    NOTABLE_PARTS = 50,
};

enum change_kind {
    CHANGE_BEGIN,
    CHANGE_FORK,
    CHANGE_END, /* an exec or an exit */
};

struct change {
    uint64_t time_ns;
    enum change_kind kind;
    int32_t pid, parent_pid;
    const struct pk_python_build *build;
    uint64_t bias;
};

struct interpreter {
    struct pk_python_process process;
    uint64_t since_ns;
};

struct pk_interpreters {
    struct pk_counters *counters;
    struct pk_python_captures *captures;
    struct pk_python_stops *stops;
    pk_u32_vec ended_threads; /* the drain's, as is the next */
    PK_VEC(struct change) changes;
    struct pk_python_reader *blocked_reader; /* the decoding thread's; or NULL */

    pthread_mutex_t builds_lock;
    struct pk_map builds; /* by a file's identity: its build, or this struct for none */
    struct pk_arena arena;

    pthread_mutex_t lock; /* a stopped thread may be waiting for it */
    struct pk_map by_pid;
    uint64_t serial;
    bool tried_kernel;
    struct pk_python_program *program; /* or NULL */
};

static bool find_process(void *context, int32_t pid, struct pk_python_process *process)
{
    struct pk_interpreters *interpreters = context;
    PK_LOCKED(&interpreters->lock);
    const struct interpreter *known = pk_map_get_pointer(&interpreters->by_pid, (uint32_t)pid);
    if (known)
        *process = known->process;
    return known;
}

struct pk_interpreters *pk_interpreters_create(struct pk_counters *counters, struct pk_queue *queue,
                                               struct pk_meter *meter, pid_t command_pid)
{
    if (!counters->plan->reads_runtimes)
        return NULL;
    struct pk_interpreters *interpreters = PK_NEW(struct pk_interpreters);
    interpreters->counters = counters;
    interpreters->captures = pk_python_captures_create();
    interpreters->stops = pk_python_stops_create(&(struct pk_python_stops_setup){
        counters, queue, meter, command_pid, interpreters->captures, find_process, interpreters});
    return interpreters;
}

void pk_interpreters_destroy(struct pk_interpreters *interpreters)
{
    if (!interpreters)
        return;
    pk_python_stops_destroy(interpreters->stops);
    pk_python_program_destroy(interpreters->program);
    pk_python_reader_destroy(interpreters->blocked_reader);
    pk_python_captures_destroy(interpreters->captures);
    for (size_t i = 0; i < interpreters->by_pid.capacity; i++)
        free((void *)(uintptr_t)interpreters->by_pid.slots[i].value);
    pk_map_deinit(&interpreters->by_pid);
    pk_map_deinit(&interpreters->builds);
    pk_arena_deinit(&interpreters->arena);
    pk_vec_free(&interpreters->changes);
    pk_vec_free(&interpreters->ended_threads);
    free(interpreters);
}

void pk_interpreters_turn(struct pk_interpreters *interpreters, bool on)
{
    if (!interpreters)
        return;
    pk_python_stops_turn(interpreters->stops, on);
    struct pk_python_tally *tally = pk_python_captures_tally(interpreters->captures);
    if (on && !tally->from_ns)
        tally->from_ns = pk_monotonic_ns();
}

struct pk_python_captures *pk_interpreters_captures(struct pk_interpreters *interpreters)
{
    return interpreters ? interpreters->captures : NULL;
}

/* ---- Files ---- */

static const struct pk_python_build *read_build(struct pk_arena *arena,
                                                const struct pk_elf_file *file)
{
    struct pk_python_build build;
    if (!pk_python_build_find(file, &build) || build.problem)
        return NULL;
    return memcpy(pk_arena_alloc(arena, sizeof build), &build, sizeof build);
}

static const struct pk_python_build *build_of(struct pk_interpreters *interpreters,
                                              const struct pk_mapped_file *file)
{
    uint64_t key = file->build_id.size ? XXH3_64bits(file->build_id.data, file->build_id.size)
                                       : pk_hash_u64(file->device) + file->inode;
    const void *known = pk_map_get_pointer(&interpreters->builds, key);
    if (!known) {
        struct pk_found found = pk_reach_mapped_file(file, PK_FILE_WATCHED);
        free(found.problem);
        if (!found.file)
            return NULL;
        known = (const void *)read_build(&interpreters->arena, found.file) ?: interpreters;
        pk_elf_file_close(found.file);
        if (interpreters->builds.count == MOST_FILES)
            pk_map_clear(&interpreters->builds);
        pk_map_put_pointer(&interpreters->builds, key, known);
    }
    return known == interpreters ? NULL : known;
}

/* Whether the mapping is that of an interpreter's loop. */
static bool begins_python(struct pk_interpreters *interpreters, const struct pk_mapped_file *file,
                          struct change *change)
{
    if (file->kernel || !pk_python_may_be_in(file->path))
        return false;
    PK_LOCKED(&interpreters->builds_lock);
    const struct pk_python_build *build = build_of(interpreters, file);
    if (!build || build->loop_start - build->link_bias - file->file_offset >= file->length)
        return false;
    *change = (struct change){file->time_ns, CHANGE_BEGIN, file->pid, .build = build,
                              .bias = file->address - file->file_offset - build->link_bias};
    return true;
}

/* ---- Processes. These need the lock. ---- */

static void load_program(struct pk_interpreters *interpreters)
{
    if (!interpreters->tried_kernel && interpreters->counters->plan->hook)
        interpreters->program =
            pk_python_program_load(interpreters->counters, interpreters->captures);
    interpreters->tried_kernel = true;
}

static void begin(struct pk_interpreters *interpreters, const struct change *change,
                  struct pk_python_process process)
{
    int32_t pid = change->pid;
    struct interpreter *interpreter =
        pk_map_get_pointer(&interpreters->by_pid, (uint32_t)pid) ?: PK_NEW(struct interpreter);
    process.serial = ++interpreters->serial;
    *interpreter = (struct interpreter){process, change->time_ns};
    pk_map_put_pointer(&interpreters->by_pid, (uint32_t)pid, interpreter);
    pk_python_captures_refuse(interpreters->captures, pid, NULL);
    load_program(interpreters);
    if (!interpreters->program)
        pk_python_stops_add(interpreters->stops, pid, change->kind == CHANGE_FORK);
    else if (!pk_python_program_add(interpreters->program, pid, &process))
        pk_python_captures_refuse(interpreters->captures, pid, "there are too many processes");
}

static void apply(struct pk_interpreters *interpreters, const struct change *change)
{
    struct interpreter *known = pk_map_get_pointer(&interpreters->by_pid, (uint32_t)change->pid);
    if (known && known->since_ns > change->time_ns) /* a record that came a round late */
        return;
    const struct interpreter *parent =
        change->kind == CHANGE_FORK
            ? pk_map_get_pointer(&interpreters->by_pid, (uint32_t)change->parent_pid)
            : NULL;
    if (change->kind == CHANGE_BEGIN) {
        begin(interpreters, change, pk_python_build_place(change->build, change->bias));
    } else if (parent) {
        begin(interpreters, change, parent->process);
    } else if (known) {
        pk_map_remove(&interpreters->by_pid, (uint32_t)change->pid);
        free(known);
        if (interpreters->program)
            pk_python_program_remove(interpreters->program, change->pid);
    }
}

void pk_interpreters_add_mapping(struct pk_interpreters *interpreters,
                                 const struct pk_mapped_file *file)
{
    struct change change;
    if (!interpreters || !begins_python(interpreters, file, &change))
        return;
    PK_LOCKED(&interpreters->lock);
    apply(interpreters, &change);
}

static bool looks_like_python(char *const *argv)
{
    for (char *const *word = argv; *word; word++)
        if (strstr(*word, "python") || strstr(*word, ".py"))
            return true;
    PK_AUTO_FREE char *program = pk_find_program(*argv);
    return program && pk_python_is_all_of(program);
}

void pk_interpreters_expect(struct pk_interpreters *interpreters, char *const *argv)
{
    if (!interpreters || !interpreters->counters->plan->hook || !looks_like_python(argv))
        return;
    PK_LOCKED(&interpreters->lock);
    load_program(interpreters);
}

/* ---- For the drain ---- */

void pk_interpreters_note(struct pk_interpreters *interpreters,
                          const struct perf_event_header *record)
{
    if (!interpreters)
        return;
    const struct pk_task_record *task = (const void *)record;
    struct change change = {pk_record_trailer(record)->time_ns, CHANGE_END, .pid = task->pid};
    struct pk_mapped_file file;
    bool matters = false;
    if (pk_perf_mapped_file(record, &file)) {
        file.time_ns = change.time_ns;
        matters = begins_python(interpreters, &file, &change);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        matters = task->pid == task->tid;
        change.kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_END;
        change.parent_pid = task->parent_pid;
    } else if (record->type == PERF_RECORD_COMM) {
        matters = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    }
    if (record->type == PERF_RECORD_EXIT)
        pk_vec_push(&interpreters->ended_threads, (uint32_t)task->tid);
    else if (record->type == PERF_RECORD_COMM && matters)
        pk_python_stops_end_thread(interpreters->stops, task->pid);
    if (matters)
        pk_vec_push(&interpreters->changes, change);
}

bool pk_interpreters_replace(struct pk_interpreters *interpreters,
                             const struct pk_sample_head *head)
{
    return interpreters && pk_python_stops_replace(interpreters->stops, head);
}

uint64_t pk_interpreters_take_lost(struct pk_interpreters *interpreters)
{
    return interpreters ? pk_python_stops_take_lost(interpreters->stops) : 0;
}

static int by_time(const void *left, const void *right)
{
    return PK_COMPARE(((const struct change *)left)->time_ns,
                      ((const struct change *)right)->time_ns);
}

void pk_interpreters_end_round(struct pk_interpreters *interpreters)
{
    if (!interpreters)
        return;
    pk_vec_each(tid, &interpreters->ended_threads)
        pk_python_stops_forget_thread(interpreters->stops, (int32_t)*tid);
    interpreters->ended_threads.count = 0;
    pk_vec_sort(&interpreters->changes, by_time);
    PK_LOCKED(&interpreters->lock);
    pk_vec_each(change, &interpreters->changes)
        apply(interpreters, change);
    interpreters->changes.count = 0;
    if (interpreters->program)
        pk_python_program_collect(interpreters->program);
}

/* ---- For the thread that decodes ---- */

void pk_interpreters_read_blocked(struct pk_interpreters *interpreters, int32_t pid,
                                  struct pk_python_thread thread)
{
    struct pk_python_process process;
    if (!interpreters || !find_process(interpreters, pid, &process))
        return;
    if (!interpreters->blocked_reader)
        interpreters->blocked_reader = pk_python_reader_create(interpreters->captures);
    struct pk_memory memory = pk_memory_of_process(thread.tid, PK_PYTHON_READ_BUDGET);
    pk_python_reader_capture(interpreters->blocked_reader, &process, &memory, thread);
    pk_python_reader_keep(interpreters->blocked_reader);
}

void pk_interpreters_expire(struct pk_interpreters *interpreters, uint64_t time_ns)
{
    if (interpreters)
        pk_python_captures_expire(interpreters->captures, time_ns);
}

void pk_interpreters_explain(struct pk_interpreters *interpreters, struct pk_writer *writer)
{
    const struct pk_python_tally *tally =
        interpreters ? pk_python_captures_tally(interpreters->captures) : NULL;
    if (!tally || tally->unconfirmed < LEAST_NOTABLE_SAMPLES ||
        tally->unconfirmed < tally->samples / NOTABLE_PARTS)
        return;
    PK_AUTO_FREE char *warning = pk_format(
        "%" PRIu64 " of %" PRIu64 " stacks in Python have [unconfirmed] in place of frames "
        "that could not be read at the sample's instant; runtimes.md in the manual gives the "
        "causes",
        tally->unconfirmed, tally->samples);
    pk_writer_fact(writer, PK_FACT_WARNING, warning);
}
