#include "recorder/run/ending.h"

#include <inttypes.h>

#include "format/command/facts.h"
#include "format/stream.h"

enum {
    FEWEST_MISSES_TO_TELL = 20,
    LEAST_NOTABLE_MISSED_PERCENT = 20,
};

void pk_ending_deinit(struct pk_ending *ending)
{
    pk_vec_each(warning, &ending->warnings)
        free(*warning);
    pk_vec_free(&ending->warnings);
    pk_vec_free(&ending->meter.living);
    pk_vec_free(&ending->meter.unfollowed);
}

static char *explain_closed_window(const struct pk_window *window, uint64_t end_ns)
{
    if (window->opens_at_ns == PK_NEVER)
        return pk_strdup("nothing was recorded: no `enable` came through --control");
    uint64_t delay_ns = window->schedule.delay_ns;
    return pk_format("nothing was recorded: the run ended after %" PRIu64 " ms, and the delay is "
                     "%" PRIu64 " ms; use a shorter --delay",
                     (end_ns + delay_ns - window->opens_at_ns) / 1000000, delay_ns / 1000000);
}

/* NULL while they are too few to move a figure. */
static char *explain_missed_samples(const struct pk_drain_counts *counts)
{
    uint64_t percent = 100 * counts->missed / PK_MAX(counts->samples + counts->missed, 1U);
    if (!percent || counts->missed < FEWEST_MISSES_TO_TELL)
        return NULL;
    return pk_format("the kernel missed %" PRIu64 "%% of the samples that were due, so the "
                     "functions' figures are too low; lower -F",
                     percent);
}

static char *explain_missed_strobes(const struct pk_strobe_counts *strobes)
{
    uint64_t percent = 100 * strobes->missed / PK_MAX(strobes->due, 1U);
    if (percent < LEAST_NOTABLE_MISSED_PERCENT || strobes->missed < FEWEST_MISSES_TO_TELL)
        return NULL;
    return pk_strdup("the machine was too busy to sample brief tasks evenly, so their totals are "
                     "right but their functions' shares are rough; run as root");
}

static char *and_others(size_t count)
{
    return count > 1 ? pk_format(" and %zu more", count - 1) : pk_strdup("");
}

/* The youngest is named: a daemon forks twice. */
static char *explain_survivors(const pk_census_task_vec *living)
{
    if (!living->count)
        return NULL;
    const struct pk_census_task *task = &living->items[living->count - 1];
    PK_AUTO_FREE char *others = and_others(living->count);
    return pk_format("%s (pid %d)%s outlived the command, which ended the recording; record it "
                     "with `pkrec -p %d`, keep it in the foreground, or end a script with `wait`",
                     task->comm, task->pid, others, task->pid);
}

static char *explain_unfollowed(const pk_census_task_vec *unfollowed)
{
    if (!unfollowed->count)
        return NULL;
    PK_AUTO_FREE char *others = and_others(unfollowed->count);
    return pk_format("%s%s gained privileges, so the kernel stopped sampling it and its children; "
                     "to sample them, run `sudo pkrec`",
                     unfollowed->items[0].comm, others);
}

void pk_ending_explain(struct pk_ending *ending, const struct pk_window *window)
{
    bool command_ended = window->counters->target->kind == PK_TARGET_COMMAND &&
                         strcmp(ending->ended_by, "command") == 0;
    char *warnings[] = {
        window->has_opened ? explain_missed_samples(&ending->counts)
                           : explain_closed_window(window, ending->time_ns),
        explain_missed_strobes(&ending->meter.strobes),
        command_ended ? explain_survivors(&ending->meter.living) : NULL,
        explain_unfollowed(&ending->meter.unfollowed),
    };
    for (size_t i = 0; i < PK_COUNT(warnings); i++)
        if (warnings[i])
            pk_vec_push(&ending->warnings, warnings[i]);
}

void pk_ending_write(const struct pk_ending *ending, struct pk_writer *writer)
{
    pk_writer_number_fact(writer, PK_FACT_DURATION, ending->open_ns);
    if (ending->meter.has_cpu_time)
        pk_writer_number_fact(writer, PK_FACT_CPU_TIME, ending->meter.cpu_ns);
    if (ending->counts.missed)
        pk_writer_number_fact(writer, PK_FACT_MISSED, ending->counts.missed);
    pk_writer_fact(writer, PK_FACT_ENDED_BY, ending->ended_by);
    if (ending->exit_status >= 0)
        pk_writer_number_fact(writer, PK_FACT_EXIT, (uint64_t)ending->exit_status);
    if (ending->signal)
        pk_writer_number_fact(writer, PK_FACT_SIGNAL, (uint64_t)ending->signal);
    pk_bursts_write_facts(ending->bursts, writer);
    pk_vec_each(warning, &ending->warnings)
        pk_writer_fact(writer, PK_FACT_WARNING, *warning);
}
