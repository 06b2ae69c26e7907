/* Makes a recording fit to share. */
#pragma once

#include "readers/input/input.h"

/* Copies the input to `fd` without its folders, command lines, host names and trace payloads. */
struct pk_error *pk_strip(const struct pk_input_options *options, int fd);
