/* Writes the selected part of an input as a .pkd. */
#pragma once

#include "filters/select/selection.h"
#include "readers/input/input.h"

struct pk_error *pk_filter(const struct pk_input_options *input,
                           const struct pk_selection *selection, int fd);
