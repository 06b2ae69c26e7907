/* pkdiff --latency. pk_diff_make() and pk_diff_gate() hand over to these. */
#pragma once

#include "reporters/view/diff/diff.h"

struct pk_error *pk_diff_spans(struct pk_diff *diff);
struct pk_error *pk_diff_gate_spans(const struct pk_diff *diff);
