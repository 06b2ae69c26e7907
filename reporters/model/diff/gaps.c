#include "reporters/model/diff/gaps.h"

#include <math.h>

#include "format/command/facts.h"
#include "reporters/model/summary/runs.h"

/* The kernel lifts a throttle at its next tick, and has at least 100 of them a second. */
#define LONGEST_THROTTLE_NS 1e7

static bool is_clock(const struct pk_event_summary *event)
{
    return !event->is_wait && strcmp(event->event.unit, "ns") == 0;
}

/* The kernel's figure is for the whole run, so it does not make up for what spans lack. */
static bool is_charged(const struct pk_summary *summary, const struct pk_run_summary *run,
                       const struct pk_event_summary *event)
{
    return is_clock(event) && !summary->is_of_spans && pk_run_fact(&run->run, PK_FACT_CPU_TIME);
}

bool pk_total_is_charged(const struct pk_summary *summary, const struct pk_event_summary *event)
{
    return is_clock(event) && !summary->is_of_spans && pk_summary_cpu_ns(summary) != PK_UNKNOWN_U64;
}

/* What `count` more records would cost, were they like the input's others. */
static double cost_of_records(const struct pk_summary *summary, double mean, double count)
{
    uint64_t records = summary->samples + summary->trace_records + summary->removed;
    return records ? mean * count / (double)records : 0;
}

struct pk_gap pk_gap_of_losses(const struct pk_summary *summary, double mean)
{
    return (struct pk_gap){cost_of_records(summary, mean, (double)summary->lost), "lost records"};
}

double pk_usual_period(const struct pk_event_summary *event)
{
    if (event->samples)
        return (double)(event->period - event->unsampled_ns) / (double)event->samples;
    return is_clock(event) && event->event.frequency_hz ? 1e9 / (double)event->event.frequency_hz
                                                        : (double)event->event.period;
}

static double cost_of_throttle(const struct pk_run_summary *run,
                               const struct pk_event_summary *event, double mean)
{
    if (is_clock(event))
        return LONGEST_THROTTLE_NS;
    return mean * fmin(1, LONGEST_THROTTLE_NS / fmax(1, (double)(run->last_ns - run->first_ns)));
}

struct pk_gap pk_gap_in_total(const struct pk_summary *summary,
                              const struct pk_event_summary *event)
{
    double runs = (double)PK_MAX(event->run_count, 1U), mean = (double)event->period / runs;
    if (event->is_wait)
        return pk_gap_of_losses(summary, mean);
    struct pk_gap lost = {0, "lost records"}, missed = {0, "missed samples"};
    struct pk_gap throttled = {0, "throttled samples"};
    struct pk_gap brief = {0, "the unsampled time of brief tasks"};
    pk_vec_each(run, &summary->runs) {
        if (is_charged(summary, run, event))
            continue;
        uint64_t misses = pk_run_number(&run->run, PK_FACT_MISSED);
        lost.cost += cost_of_records(summary, mean, (double)run->lost);
        if (misses != PK_UNKNOWN_U64)
            missed.cost += cost_of_records(summary, mean, (double)misses);
        throttled.cost += (double)run->throttles * cost_of_throttle(run, event, mean) / runs;
        /* A task takes an unfinished period with it. The sampling variance allows for one. */
        if (run->task_exits && !summary->weight.field && !summary->is_of_spans &&
            !pk_run_is_system_wide(run))
            brief.cost +=
                (double)(run->task_exits - 1) * fmax(0, pk_usual_period(event) - 1) / runs;
    }
    return pk_gap_add(pk_gap_add(lost, missed), pk_gap_add(throttled, brief));
}

static struct pk_estimate estimate_unsampled(const struct pk_summary *summary, bool with_left_out)
{
    struct pk_series series = {0};
    pk_vec_each(run, &summary->runs)
        pk_series_add_run(
            &series, (double)(run->unsampled_ns + (with_left_out ? run->unsampled_left_out_ns : 0)),
            0);
    return pk_estimate_mean(&series, &series, summary->runs.count);
}

struct pk_gap pk_gap_of_unsampled(const struct pk_summary *summary, const struct pk_summary *other,
                                  bool with_left_out)
{
    struct pk_estimate own = estimate_unsampled(summary, with_left_out);
    struct pk_estimate others = estimate_unsampled(other, with_left_out);
    double margin = pk_judge_margin(&(struct pk_judge){.test_count = 1}, own, others);
    return (struct pk_gap){fmax(0, own.mean - others.mean - margin), "unsampled time"};
}
