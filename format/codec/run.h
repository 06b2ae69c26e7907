/* A run's description that owns its memory. A zeroed one is empty. */
#pragma once

#include "format/support/intern.h"

struct pk_run_store {
    struct pk_run run;
    PK_VEC(struct pk_event) events;
    PK_VEC(struct pk_fact) facts;
    struct pk_arena arena;
    struct pk_rows fact_hashes; /* of the first `facts_hashed` */
    size_t facts_hashed;
};

void pk_run_store_deinit(struct pk_run_store *store);

/* Each copies what it is given, and returns false without memory. NULL text reads as "". */
bool pk_run_store_set(struct pk_run_store *store, const struct pk_run *run);
bool pk_run_store_add_event(struct pk_run_store *store, const struct pk_event *event);

/* Adds the fact unless the run has it. */
bool pk_run_store_add_fact(struct pk_run_store *store, const char *key, const char *value);

/* Points `run` at the events and facts. */
void pk_run_store_publish(struct pk_run_store *store);
