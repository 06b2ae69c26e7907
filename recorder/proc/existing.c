#include "recorder/proc/existing.h"

#include "readers/elf/build_id.h"
#include "readers/process/maps.h"
#include "readers/symbols/kallsyms.h"
#include "recorder/proc/blocked_threads.h"
#include "recorder/system/system_files.h"

struct survey {
    struct pk_perf_decoder *decoder;
    struct pk_namer *namer;
    struct pk_interpreters *interpreters;
    uint64_t time_ns;
};

static struct pk_error *describe_mapping(void *context, const struct pk_mapped_file *file)
{
    const struct survey *survey = context;
    pk_namer_pin(survey->namer, file);
    pk_interpreters_add_mapping(survey->interpreters, file);
    return pk_perf_decoder_existing_mapping(survey->decoder, file, survey->time_ns);
}

static struct pk_error *describe_process(struct survey *survey, uint32_t pid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%u/task", pid);
    uint32_t living_tid = 0; /* a thread that has exited shows no mappings, even the first */
    pk_vec_each(tid, &tids) {
        struct pk_proc_stat task;
        if (!pk_proc_stat_read(pid, *tid, &task) || task.ended)
            continue;
        if (!living_tid)
            living_tid = *tid;
        PK_TRY(pk_perf_decoder_existing_thread(survey->decoder, (int32_t)pid, (int32_t)*tid,
                                               task.comm, task.running, survey->time_ns));
    }
    return living_tid
               ? pk_maps_visit_code((int32_t)pid, (int32_t)living_tid, describe_mapping, survey)
               : NULL;
}

struct pk_error *pk_describe_existing(const struct pk_target *target,
                                      struct pk_perf_decoder *decoder, struct pk_namer *namer,
                                      struct pk_interpreters *interpreters, uint64_t time_ns)
{
    struct survey survey = {decoder, namer, interpreters, time_ns};
    PK_CLEANUP(pk_vec_free) pk_u32_vec everyone = {0};
    if (target->kind == PK_TARGET_CPUS)
        pk_system_ids(&everyone, "/proc");
    pk_vec_each(pid, everyone.count ? &everyone : &target->processes)
        PK_TRY(describe_process(&survey, *pid));
    /* Their waits may end soon. For a whole machine this would hold up the start too long. */
    if (!everyone.count)
        pk_read_blocked_threads(decoder, UINT64_MAX, interpreters);
    return NULL;
}

/* 0 when it is hidden. */
static uint64_t kernel_start(void)
{
    /* To learn from the list itself that it hides its addresses means reading all of it. */
    if (pk_kernel_setting("kptr_restrict", 0) > (geteuid() == 0 ? 1 : 0))
        return 0;
    PK_CLEANUP(pk_kallsyms_destroy_at) struct pk_kallsyms *kallsyms = NULL;
    pk_error_free(pk_kallsyms_open(PK_KALLSYMS_OF_THIS_KERNEL, &kallsyms));
    return kallsyms ? pk_kallsyms_address(kallsyms, "_stext") : 0;
}

struct pk_error *pk_describe_kernel_mapping(struct pk_perf_decoder *decoder, uint64_t time_ns)
{
    uint64_t start = kernel_start();
    if (!start)
        return NULL;
    struct pk_build_id id = pk_build_id_of_this_kernel();
    /* Its true end lies far down the list, and the namer tells modules apart by itself. */
    struct pk_mapped_file file = {.path = "[kernel.kallsyms]_stext",
                                  .build_id = {(const char *)id.bytes, id.size},
                                  .address = start,
                                  .length = UINT64_MAX - start,
                                  .file_offset = start,
                                  .pid = PK_NO_PID,
                                  .kernel = true};
    return pk_perf_decoder_existing_mapping(decoder, &file, time_ns);
}
