#include "recorder/tracing/setup.h"

#include <errno.h>
#include <inttypes.h>

#include "format/command/output.h"
#include "format/support/map.h"
#include "format/support/scanner.h"

enum {
    ALL_BUFFERS_KIB = 64 << 10,
    LEAST_BUFFER_KIB = 1408, /* the kernel's own default */
    MOST_BUFFER_KIB = 8 << 10,
};

struct pk_error *pk_trace_set(struct pk_trace_setup *setup, const char *file, const char *lines)
{
    int errnum = pk_trace_session_set(setup->session, setup->instance, file, lines);
    return errnum ? pk_fail_errno(errnum, "the kernel refuses a write to %s in tracefs", file)
                  : NULL;
}

struct pk_error *pk_trace_reset(struct pk_trace_setup *setup, const char *file, const char *lines)
{
    return tracefs_file_exists(setup->instance, file) ? pk_trace_set(setup, file, lines) : NULL;
}

/* The kernel follows the threads that are born from now on, but not those born during set-up. */
static struct pk_error *add_siblings(const struct pk_trace_setup *setup, const char *list)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map seen = {0};
    PK_CLEANUP(pk_output_deinit) struct pk_output siblings = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(tid, setup->target->tids) {
        if (pk_map_get(&seen, *tid))
            continue;
        PK_AUTO_FREE char *pattern = pk_format("/proc/%u/task/*", *tid);
        PK_CLEANUP(globfree) glob_t tasks = {0};
        pk_must(glob(pattern, GLOB_NOSORT, NULL, &tasks) != GLOB_NOSPACE);
        for (size_t i = 0; i < tasks.gl_pathc; i++) {
            const char *sibling = tasks.gl_pathv[i] + strlen(pattern) - 1;
            pk_map_put(&seen, strtoul(sibling, NULL, 10), true);
            pk_output_printf(&siblings, "%s ", sibling);
        }
    }
    if (seen.count &&
        tracefs_instance_file_append(setup->instance, list, pk_output_string(&siblings)) < 0)
        return pk_fail_errno(errno, "the kernel refuses a write to %s in tracefs", list);
    return NULL;
}

struct pk_error *pk_trace_set_threads(struct pk_trace_setup *setup, const char *list,
                                      const char *fork_option)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output tids = PK_OUTPUT_IN_MEMORY;
    pk_vec_each(tid, setup->target->tids)
        pk_output_printf(&tids, "%u ", *tid);
    bool follows = setup->target->follow_children || !setup->target->tids->count;
    PK_TRY(pk_trace_set(setup, fork_option, follows ? "1" : "0"));
    PK_TRY(pk_trace_set(setup, list, pk_output_string(&tids)));
    return follows ? add_siblings(setup, list) : NULL;
}

static void find_cpus(struct pk_trace_setup *setup)
{
    static const char folders[] = "per_cpu/cpu*";
    const pk_range_vec *wanted = setup->target->cpus;
    PK_CLEANUP(globfree) glob_t found = {0};
    pk_tracefs_glob(&setup->session->tracefs, folders, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *number = found.gl_pathv[i] + strlen(folders) - 1;
        uint64_t cpu;
        if (pk_text_decimal(pk_text_of(number), &cpu) && cpu < PK_MAX_CPUS &&
            (!wanted->count || pk_ranges_contain(wanted, cpu)))
            pk_vec_push(&setup->cpus, (uint32_t)cpu);
    }
}

static struct pk_error *set_cpus(struct pk_trace_setup *setup)
{
    uint32_t words[PK_MAX_CPUS / 32] = {0}, word_count = 0;
    pk_vec_each(cpu, &setup->cpus) {
        words[*cpu / 32] |= 1U << *cpu % 32;
        word_count = PK_MAX(word_count, *cpu / 32 + 1);
    }
    PK_CLEANUP(pk_output_deinit) struct pk_output mask = PK_OUTPUT_IN_MEMORY;
    for (size_t i = word_count; i--;)
        pk_output_printf(&mask, i ? "%x," : "%x", words[i]);
    return pk_trace_set(setup, "tracing_cpumask", pk_output_string(&mask));
}

static struct pk_error *set_buffer_size(struct pk_trace_setup *setup)
{
    uint64_t share_kib = ALL_BUFFERS_KIB / setup->cpus.count;
    uint64_t size_kib = setup->options->buffer_kib
                            ? setup->options->buffer_kib
                            : PK_MIN(PK_MAX(share_kib, LEAST_BUFFER_KIB), MOST_BUFFER_KIB);
    PK_AUTO_FREE char *size = pk_format("%" PRIu64, size_kib);
    pk_vec_each(cpu, &setup->cpus) {
        PK_AUTO_FREE char *file = pk_format("per_cpu/cpu%u/buffer_size_kb", *cpu);
        PK_TRY(pk_error_wrap(pk_trace_set(setup, file, size), "--ftrace-buffer %s", size));
    }
    return NULL;
}

/* An instance starts with the options of the top level, whatever its user has made of those. */
static struct pk_error *set_options(struct pk_trace_setup *setup)
{
    static const char *const defaults[][2] = {
        {"options/overwrite", "1"},  /* a loss is then marked in the page that follows it */
        {"options/record-cmd", "1"}, /* fills saved_cmdlines */
        {"options/stacktrace", "0"},
        {"options/userstacktrace", "0"},
        {"options/context-info", "1"},
        {"options/latency-format", "0"},
        {"options/printk-msg-only", "0"},
        {"options/fields", "0"},
        {"options/raw", "0"},
        {"options/hex", "0"},
        {"options/bin", "0"},
    };
    for (size_t i = 0; i < PK_COUNT(defaults); i++)
        PK_TRY(pk_trace_reset(setup, defaults[i][0], defaults[i][1]));
    return NULL;
}

struct pk_error *pk_trace_setup_apply(struct pk_trace_setup *setup)
{
    find_cpus(setup);
    if (!setup->cpus.count)
        return pk_fail("tracefs has none of the CPUs asked for");
    PK_TRY(pk_trace_setup_choose_instance(setup));
    PK_TRY(pk_trace_set(setup, "tracing_on", "0"));
    PK_TRY(pk_trace_set(setup, "trace_clock", "mono"));
    PK_TRY(set_options(setup));
    PK_TRY(set_cpus(setup));
    PK_TRY(set_buffer_size(setup));
    PK_TRY(pk_trace_setup_events(setup));
    PK_TRY(pk_trace_setup_tracer(setup));
    /* The top level is restored backwards, and so turned off first. */
    return pk_trace_set(setup, "tracing_on", "0");
}
