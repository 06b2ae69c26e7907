/*
 * What the kernel is asked to record at a site, and the record that is made of it. The kernel's has
 * more: what it takes to tell a call's beginning and end from a mere jump.
 */
#pragma once

#include "format/command/output.h"
#include "recorder/probes/probe.h"

/* Appends the arguments of the definition of the site with this index. */
void pk_probe_print_fetches(struct pk_output *out, const struct pk_probe *probe, size_t site);

/* Appends the format of the records that are made, as tracefs would give it. */
void pk_probe_print_format(struct pk_output *out, const struct pk_probe *probe, uint64_t id);

/*
 * Replaces the kernel's record, for the struct pk_probe `context`, with one that lasts until the
 * next call. False when it is to be dropped. Records must come in order of time.
 */
bool pk_probe_make_record(void *context, int32_t pid, struct pk_bytes *record);
