/* What to tell a user about each enum pk_truncation. */
#pragma once

#include <stdint.h>

struct pk_truncation_words {
    const char *name; /* in JSON */
    const char *cause, *remedy;
};

struct pk_truncation_words pk_truncation_words(uint32_t reason);
