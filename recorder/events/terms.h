/* The settings that follow an event's name: /terms/ and :modifiers, as perf spells them. */
#pragma once

#include "recorder/events/request.h"

/* Applies "period=1000,name=x,umask=3". `pmu` is the one whose fields may be named, or NULL. */
struct pk_error *pk_request_apply_terms(struct pk_request *request, const char *pmu,
                                        const char *terms);

/* Whether `text` has modifiers, such as "upp", and nothing else. */
bool pk_is_modifiers(const char *text);

struct pk_error *pk_request_apply_modifiers(struct pk_request *request, const char *modifiers);

/* Reads "dwarf", "fp", "lbr" or "none". */
struct pk_error *pk_parse_stack_method(const char *text, enum pk_stack_method *method);

/* uint64_t, added to: the PERF_SAMPLE_BRANCH_* bits of a list such as "any_call,u". */
pk_option_parser pk_parse_branch_filter;
