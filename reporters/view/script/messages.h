/* Sideband and losses in words, as perf script has them after the thread and the time. */
#pragma once

#include "format/command/output.h"

/* The `type` of JSON Lines and CSV. */
const char *pk_sideband_type_name(const struct pk_sideband *sideband);
const char *pk_loss_type_name(const struct pk_loss *loss);

/* As /proc/PID/maps has them: "r-xp". */
void pk_write_permissions(const struct pk_sideband *mmap, struct pk_output *out);

/* Paths and names in these are not escaped. */
void pk_write_sideband_message(const struct pk_dictionary *dictionary,
                               const struct pk_sideband *sideband, struct pk_output *out);
void pk_write_loss_message(const struct pk_loss *loss, struct pk_output *out);
