#include "readers/process/lost_mappings.h"

#include <assert.h>

#include "format/command/command.h"
#include "readers/code/extent.h"
#include "readers/process/linked.h"
#include "readers/process/maps.h"
#include "readers/symbols/namer_state.h"

enum {
    /* A process that has not mapped code for this long is done with loading. */
    LOADING_NS = 20000000,
    /* Most bytes of x86 code lie inside an instruction, and so do most samples of other code. */
    SAMPLES_CHECKED = 8,
    LARGEST_CHECKED_BYTES = 64 << 10,
    MOST_ROLES_KEPT = 8 << 20,
};

void pk_lost_mappings_deinit(struct pk_lost_mappings *lost)
{
    pk_vec_free(&lost->stretches);
    pk_instruction_cache_deinit(&lost->instructions);
    pk_map_deinit(&lost->byte_roles);
    pk_arena_deinit(&lost->arena);
}

void pk_lost_mappings_add(struct pk_lost_mappings *lost, struct pk_lost_stretch stretch)
{
    lost->lost_ns = stretch.until_ns = PK_MAX(lost->lost_ns + 1, stretch.until_ns);
    while (lost->stretches.count &&
           lost->stretches.items[lost->stretches.count - 1].since_ns >= stretch.since_ns)
        lost->stretches.count--;
    pk_vec_push(&lost->stretches, stretch);
}

/* The earliest start of the losses that ended after `time_ns`; 0 if there were none. */
static uint64_t lost_since_ns(const struct pk_lost_mappings *lost, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t count = lost->stretches.count; count; count /= 2)
        low += lost->stretches.items[low + count / 2].until_ns <= time_ns ? count - count / 2 : 0;
    return low < lost->stretches.count ? lost->stretches.items[low].since_ns : 0;
}

/* ---- Asking the process ---- */

struct inquiry {
    struct pk_lost_mappings *lost;
    struct pk_process_task *task;
    uint64_t time_ns;
};

/* A file that has been deleted can no longer be told by its contents. */
static bool is_same_code(struct pk_namer *namer, const struct pk_mapping *known,
                         const struct pk_mapped_file *file)
{
    const struct pk_binary *binary = known->binary;
    if (pk_is_anonymous(file->path))
        return binary->kind == PK_OBJECT_JIT;
    size_t length = strlen(binary->path);
    if (binary->offset_in_archive)
        return strncmp(binary->path, file->path, strlen(file->path)) == 0 &&
               known->bias == file->address - file->file_offset + binary->offset_in_archive;
    if (strncmp(binary->path, file->path, length) != 0)
        return false;
    if (file->path[length])
        return file->path[length] == ' ' && known->bias == file->address - file->file_offset;
    uint64_t bias;
    return pk_namer_binary(namer, file, &bias) == binary && bias == known->bias;
}

/* Brings one mapping into line with what the process has now, which is later than `time_ns`. */
static struct pk_error *reconcile(void *context, const struct pk_mapped_file *file)
{
    const struct inquiry *inquiry = context;
    const struct pk_lost_mappings *lost = inquiry->lost;
    struct pk_space *space = &inquiry->task->process->space;
    /* A newer mapping is left to the record that is on its way. */
    if (!strcmp(file->path, "[vsyscall]") ||
        pk_pins_added_ns(lost->namer->binaries.pins, file) > inquiry->time_ns)
        return NULL;
    const struct pk_mapping *known = pk_space_find(space, file->address);
    bool is_same = known && is_same_code(lost->namer, known, file);
    /* Until the loss is over, it cannot be told which of the two is there. */
    if (known && !is_same && lost->full_rings) {
        pk_space_remove(space, (size_t)(known - space->mappings.items));
        return NULL;
    }
    if (!is_same || known->last < file->address + file->length - 1)
        PK_TRY(lost->add_found(lost->context, inquiry->task, file, inquiry->time_ns));
    struct pk_mapping *mapping = pk_space_find(space, file->address);
    if (mapping)
        mapping->doubted = false;
    return NULL;
}

/* ---- A process that was loading ---- */

static void forget(const struct pk_lost_mappings *lost, struct pk_space *space,
                   const struct pk_mapping *mapping)
{
    assert(mapping->doubted);
    pk_space_remove(space, (size_t)(mapping - space->mappings.items));
    pk_writer_fact(lost->namer->writer, PK_FACT_WARNING,
                   "records were lost while a process loaded libraries or a program, so some of "
                   "its code is unnamed; record fewer processes, or as root with larger "
                   "rings (-m)");
}

static void forget_doubted(const struct pk_lost_mappings *lost, struct pk_space *space,
                           const pk_binary_vec *spared)
{
    for (size_t i = space->mappings.count; i--;) {
        const struct pk_mapping *mapping = &space->mappings.items[i];
        if (mapping->doubted && !pk_binary_is_among(spared, mapping->binary))
            forget(lost, space, mapping);
    }
}

struct pk_error *pk_lost_mappings_check(struct pk_lost_mappings *lost, struct pk_process_task *task,
                                        uint64_t time_ns)
{
    struct pk_process *process = task->process;
    if (!pk_lost_mappings_concern(lost, process))
        return NULL;
    struct pk_process_activity *activity = &process->activity;
    uint64_t heard_ns = PK_MAX(activity->sampled_ns, lost_since_ns(lost, activity->checked_ns));
    bool is_live = lost->namer->options.live;
    activity->checked_ns = is_live && !lost->full_rings ? pk_monotonic_ns() : lost->lost_ns;
    activity->unheard = activity->on_probation = false;
    pk_vec_each(mapping, &process->space.mappings) {
        mapping->doubted = mapping->executable && mapping->binary->kind == PK_OBJECT_FILE;
        mapping->checks_left = SAMPLES_CHECKED;
    }
    if (is_live)
        PK_TRY(pk_maps_visit_code(process->pid, task->tid, reconcile,
                                  &(struct inquiry){lost, task, time_ns}));
    pk_vec_each(mapping, &process->space.mappings)
        activity->on_probation |= mapping->doubted;
    if (activity->on_probation && activity->loaded_ns &&
        activity->loaded_ns + LOADING_NS >= heard_ns) {
        PK_CLEANUP(pk_vec_free) pk_binary_vec linked = {0};
        pk_list_linked(lost->namer, process, &linked);
        forget_doubted(lost, &process->space, &linked);
    }
    return NULL;
}

/* ---- Samples as evidence ---- */

static bool is_inside_an_instruction(struct pk_lost_mappings *lost, struct pk_binary *binary,
                                     uint64_t offset)
{
    struct pk_resolution found = pk_binaries_resolve(&lost->namer->binaries, binary, offset, 0);
    uint64_t start = found.function.start;
    uint32_t size = PK_MIN(found.function.size, (uint32_t)LARGEST_CHECKED_BYTES);
    if (!found.program || offset - start >= size)
        return false;
    uint64_t key = pk_hash_u64(pk_hash_u64(binary->number) + start) + size;
    uint8_t *roles = pk_map_get_pointer(&lost->byte_roles, key);
    if (!roles) {
        if (lost->arena.used > MOST_ROLES_KEPT) {
            pk_map_clear(&lost->byte_roles);
            pk_arena_deinit(&lost->arena);
        }
        roles = memset(pk_arena_alloc(&lost->arena, size), PK_BYTE_UNREACHED, size);
        pk_code_mark_bytes(&lost->instructions, found.program->file, start + found.link_bias, size,
                           roles);
        pk_map_put_pointer(&lost->byte_roles, key, roles);
    }
    return roles[offset - start] == PK_BYTE_INNER;
}

/*
 * A child that runs unknown code has most likely called exec. A new program lands on the old one's
 * addresses if both were linked to fixed ones.
 */
static void forget_fixed_program(struct pk_lost_mappings *lost, struct pk_process *process)
{
    struct pk_binary *binary = process->activity.program;
    const struct pk_program *program =
        binary ? pk_binaries_load(&lost->namer->binaries, binary) : NULL;
    if (!program || program->file->header.e_type != ET_EXEC)
        return;
    for (size_t i = process->space.mappings.count; i--;) {
        const struct pk_mapping *mapping = &process->space.mappings.items[i];
        if (mapping->doubted && mapping->binary == binary)
            forget(lost, &process->space, mapping);
    }
}

void pk_lost_mappings_check_sample(struct pk_lost_mappings *lost, struct pk_process *process,
                                   uint64_t address)
{
    struct pk_mapping *mapping = pk_space_find(&process->space, address);
    if (!mapping && process->activity.forked) {
        process->activity.forked = false;
        forget_fixed_program(lost, process);
    }
    if (!mapping || !mapping->doubted || !mapping->checks_left)
        return;
    mapping->checks_left--;
    if (!is_inside_an_instruction(lost, mapping->binary, address - mapping->bias))
        return;
    /* Only an exec replaces the program, and everything else with it. */
    if (mapping->binary == process->activity.program)
        forget_doubted(lost, &process->space, &(pk_binary_vec){0});
    else
        forget(lost, &process->space, mapping);
}
