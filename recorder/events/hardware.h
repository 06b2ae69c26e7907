/* What particular CPUs demand of their events. None of it has run on those CPUs. */
#pragma once

#include "recorder/events/request.h"

/* AMD's Zen 3 samples branches with this event alone, at a fixed period and with no filter. */
#define PK_BRS_EVENT "branch-brs"
enum {
    PK_BRS_PERIOD = 1000037
};

bool pk_cpu_has_brs(void);

/* Whether the kernel gives this user's own threads branch records, with the simplest request. */
bool pk_cpu_has_branch_records(void);

/* How many branches the CPU keeps: the least of its kinds of core, or 0 when it does not say. */
uint32_t pk_cpu_branch_depth(void);

/* Puts mem-loads-aux at the head of each group that samples loads on a core that needs it. */
struct pk_error *pk_requests_add_auxiliaries(pk_request_vec *requests);

/* Why the kernel has refused an event that asks for branch records. */
struct pk_error *pk_explain_branch_refusal(const struct pk_request *request);
