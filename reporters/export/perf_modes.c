#include "reporters/export/perf_modes.h"

#include <sys/mman.h>

enum {
    SMALLEST_PAGE = 4096
};

void pk_perf_modes_deinit(struct pk_perf_modes *modes)
{
    pk_processes_deinit(&modes->tasks);
    pk_space_deinit(&modes->kernel);
}

/* As in perf, a process keeps its old mappings after an exec. */
void pk_perf_modes_follow(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                          const struct pk_sideband *record)
{
    struct pk_thread thread = dictionary->threads[record->thread];
    struct pk_process_task *task = pk_processes_get(&modes->tasks, thread.pid, thread.tid);
    if (record->type == PK_SIDEBAND_MMAP) {
        struct pk_mapping mapping = pk_mapping_at(record->address, record->length);
        bool kernel = record->flags & PK_SIDEBAND_KERNEL;
        if (record->length || kernel)
            pk_space_map(kernel ? &modes->kernel : &task->process->space, &mapping);
    } else if (record->type == PK_SIDEBAND_FORK) {
        struct pk_fork ids = {thread.pid, record->other_pid, thread.tid, record->other_tid};
        pk_processes_fork(&modes->tasks, ids, true);
    } else if (record->type == PK_SIDEBAND_EXIT) {
        pk_processes_exit(&modes->tasks, task);
    }
}

bool pk_perf_modes_infer(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                         uint32_t frame, struct pk_sideband *record)
{
    const struct pk_symbol *symbol = &dictionary->symbols[dictionary->frames[frame].symbol];
    const struct pk_object *object = &dictionary->objects[symbol->object];
    bool is_of_runtime = symbol->name && !symbol->offset && !symbol->size;
    struct pk_thread ids = dictionary->threads[record->thread];
    if (object->kind != PK_OBJECT_FILE || is_of_runtime || ids.pid <= 0)
        return false;
    uint64_t address = pk_frame_address(dictionary, record->thread, frame);
    if (pk_space_find(&pk_processes_get(&modes->tasks, ids.pid, ids.tid)->process->space, address))
        return false;
    record->type = PK_SIDEBAND_MMAP;
    record->address = address - address % SMALLEST_PAGE;
    record->length = SMALLEST_PAGE;
    record->file_offset = pk_frame_offset(dictionary, frame) - address % SMALLEST_PAGE;
    record->path = object->path;
    record->build_id = object->build_id;
    record->protection = PROT_READ | PROT_EXEC;
    record->map_flags = MAP_PRIVATE;
    return true;
}

bool pk_perf_modes_in_kernel(struct pk_perf_modes *modes, const struct pk_dictionary *dictionary,
                             uint32_t thread, uint32_t frame)
{
    enum pk_object_kind kind = pk_frame_kind(dictionary, frame);
    if (kind != PK_OBJECT_UNKNOWN)
        return kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE;
    uint64_t address = pk_frame_offset(dictionary, frame);
    if (address >> 63)
        return !pk_space_find(&modes->kernel, address);
    struct pk_thread ids = dictionary->threads[thread];
    struct pk_process_task *task = pk_processes_get(&modes->tasks, ids.pid, ids.tid);
    return pk_space_find(&task->process->space, address);
}
