/* What pkinfo prints. */
#pragma once

#include "format/command/output.h"
#include "reporters/view/info/objects.h"

struct pk_info {
    const struct pk_summary *summary;
    const struct pk_object_census *census;
    bool checked; /* every byte was verified */
    bool verbose; /* text lists every run and object */
};

void pk_info_write_text(struct pk_output *out, const struct pk_info *info);
void pk_info_write_json(struct pk_output *out, const struct pk_info *info);

/* A header and one row. */
void pk_info_write_csv(struct pk_output *out, const struct pk_info *info, bool raw);

/* "2027-01-01T04:00:00Z", or NULL when the run has no wall-clock time. */
const char *pk_run_start_date(const struct pk_run *run, char date[static 32]);
