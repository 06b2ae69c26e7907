/* Facts of a run that only the commands use. pkd.h has the rest, and spec/format.md all. */
#pragma once

#define PK_FACT_BRANCH_SOURCE "branch_source" /* "hardware" or "software" */
#define PK_FACT_BURST_ENDS "burst_ends" /* why bursts of branches ended, as "full=90 clock=2" */
#define PK_FACT_BURST_UNHANDLED "burst_unhandled" /* the commonest such instructions, likewise */
#define PK_FACT_FOLLOWED "followed" /* "own" or "involved": which events of its threads it has */
#define PK_FACT_MISSED "missed_samples" /* decimal: timer ticks that the kernel missed */
#define PK_FACT_NEIGHBOURS "neighbours" /* decimal: so many filters kept wake-ups by others */
#define PK_FACT_OUTSIDERS "outsiders"   /* "1": a thread without a pid is outside the target */
#define PK_FACT_PAUSED "paused"         /* decimal: when tracing was turned on again, or 1 */
#define PK_FACT_SPAN_EVENT "span_event" /* one that was recorded to be paired, not counted */
#define PK_FACT_STRIPPED "stripped"     /* "1": events have lost their fields */
#define PK_FACT_THREADS_START "threads_start" /* "in" or "out" of the selection, before a mark */
#define PK_FACT_WINDOWS "windows" /* the times that filters have left, as "1.5,2.0 3.0,3.5" */

/* The event of software branch records. Its samples are few, so another event's give the time. */
#define PK_BURST_EVENT "branch-bursts"
