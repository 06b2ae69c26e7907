/*
 * The tracepoints that --sched, --syscalls and --io stand for, and those of --ftrace-event that
 * ftrace cannot serve: it has no user stacks, and cannot tell whose block request has completed.
 */
#pragma once

#include "recorder/events/plan.h"

#define PK_TRACEPOINT_SYSCALL_ENTRY "raw_syscalls:sys_enter"
#define PK_TRACEPOINT_SYSCALL_EXIT "raw_syscalls:sys_exit"

/* Adds them to the plan. Says on standard error what an ordinary user's --sched lacks. */
struct pk_error *pk_plan_add_traced(struct pk_plan *plan, const struct pk_event_options *options,
                                    const struct pk_plan_setting *setting);

/*
 * Gives each traced event that needs stacks a second event to take them. That one has rings of its
 * own, so that a flood of stack copies loses stacks and never the events.
 */
void pk_plan_add_stack_events(struct pk_plan *plan, const struct pk_event_options *options);

/* Or NULL. */
struct pk_request *pk_plan_find_traced(const struct pk_plan *plan, const char *name);
