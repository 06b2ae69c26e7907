/* What the facts of a summary's runs mean to a reader. */
#pragma once

#include "filters/select/summary.h"
#include "format/command/options.h"
#include "format/command/output.h"

#define PK_UNKNOWN_U64 UINT64_MAX

/* The value of a decimal fact, or PK_UNKNOWN_U64. */
uint64_t pk_run_number(const struct pk_run *run, const char *key);

/* What killed the command without being sent to the recorder, or PK_UNKNOWN_U64. */
uint64_t pk_run_signal(const struct pk_run *run);

/* The command's exit status; 0 when it is unknown. */
uint64_t pk_run_status(const struct pk_run *run);

/* Whether the exit of a command set the run's length. */
bool pk_run_ended_with_command(const struct pk_run *run);

/* As in "exited with status 3" or "died of SIGSEGV (status 139)". */
void pk_run_describe_exit(struct pk_output *out, const struct pk_run *run);

/* The CPU time that the kernel charged, whatever is selected; PK_UNKNOWN_U64 if a run lacks it. */
uint64_t pk_summary_cpu_ns(const struct pk_summary *summary);

/* The Unix times of the first and last records of the runs that have ended, or PK_UNKNOWN_U64. */
struct pk_range pk_summary_wall_span(const struct pk_summary *summary);

/* "2027-01-02T14:02:10+0100 to 2027-01-02T14:02:40+0100". */
void pk_describe_wall_span(struct pk_output *out, struct pk_range span);
