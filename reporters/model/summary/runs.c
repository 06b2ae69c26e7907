#include "reporters/model/summary/runs.h"

#include <inttypes.h>
#include <signal.h>

#include "filters/select/time_ranges.h"
#include "format/command/options.h"
#include "format/command/wall_clock.h"
#include "format/support/scanner.h"

enum {
    SIGNALLED = 128 /* a status is this plus the signal */
};

uint64_t pk_run_number(const struct pk_run *run, const char *key)
{
    const char *text = pk_run_fact(run, key);
    uint64_t value;
    return text && pk_text_decimal(pk_text_of(text), &value) ? value : PK_UNKNOWN_U64;
}

uint64_t pk_run_status(const struct pk_run *run)
{
    uint64_t status = pk_run_number(run, PK_FACT_EXIT);
    return status == PK_UNKNOWN_U64 ? 0 : status;
}

uint64_t pk_run_signal(const struct pk_run *run)
{
    uint64_t signal = pk_run_number(run, PK_FACT_SIGNAL);
    if (signal != PK_UNKNOWN_U64 || pk_run_fact(run, PK_FACT_ENDED_BY))
        return signal;
    /* Format 1.0 has only the status. Nobody asks a recorder to stop with these. */
    static const unsigned crashes[] = {SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE, SIGKILL,
                                       SIGSEGV, SIGPIPE, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; i < PK_COUNT(crashes); i++)
        if (pk_run_status(run) == SIGNALLED + crashes[i])
            return crashes[i];
    return PK_UNKNOWN_U64;
}

bool pk_run_ended_with_command(const struct pk_run *run)
{
    const char *cause = pk_run_fact(run, PK_FACT_ENDED_BY);
    return cause ? strcmp(cause, "command") == 0 : pk_run_fact(run, PK_FACT_EXIT) != NULL;
}

void pk_run_describe_exit(struct pk_output *out, const struct pk_run *run)
{
    uint64_t signal = pk_run_signal(run), status = pk_run_number(run, PK_FACT_EXIT);
    const char *name = signal < NSIG ? sigabbrev_np((int)signal) : NULL;
    if (name)
        pk_output_printf(out, "died of SIG%s (status %" PRIu64 ")", name, SIGNALLED + signal);
    else if (signal != PK_UNKNOWN_U64)
        pk_output_printf(out, "died of signal %" PRIu64 " (status %" PRIu64 ")", signal, status);
    else if (status != PK_UNKNOWN_U64)
        pk_output_printf(out, "exited with status %" PRIu64, status);
    else
        pk_output_text(out, "has no exit status");
}

uint64_t pk_summary_cpu_ns(const struct pk_summary *summary)
{
    uint64_t sum_ns = 0;
    pk_vec_each(run, &summary->runs) {
        uint64_t cpu_ns = pk_run_number(&run->run, PK_FACT_CPU_TIME);
        if (cpu_ns == PK_UNKNOWN_U64 || __builtin_add_overflow(sum_ns, cpu_ns, &sum_ns))
            return PK_UNKNOWN_U64;
    }
    return summary->runs.count ? sum_ns : PK_UNKNOWN_U64;
}

struct pk_range pk_summary_wall_span(const struct pk_summary *summary)
{
    struct pk_range span = {PK_NO_TIME, PK_NO_TIME};
    pk_vec_each(run, &summary->runs) {
        if (!run->run.event_count || !run->run.wall_ns || run->first_ns == PK_NO_TIME)
            continue;
        for (struct pk_wall_stretch at = {0}; pk_wall_next_stretch(&run->run, &at);) {
            uint64_t first_ns = PK_MAX(run->first_ns, at.first_ns);
            uint64_t last_ns = PK_MIN(run->last_ns, at.until_ns - 1);
            if (first_ns <= last_ns)
                pk_span_widen(&span.first, &span.last, first_ns + (uint64_t)at.offset_ns,
                              last_ns + (uint64_t)at.offset_ns);
        }
    }
    return span;
}

void pk_describe_wall_span(struct pk_output *out, struct pk_range span)
{
    pk_output_printf(out, "%s to %s", pk_wall_text(span.first).text, pk_wall_text(span.last).text);
}
