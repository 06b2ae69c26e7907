/* The code between a program's own function and the kernel, which tells no two waits apart. */
#pragma once

#include <stdbool.h>

/* `patterns` are as the shell's, and end with NULL. `text` may be NULL. */
bool pk_matches_any(const char *text, const char *const *patterns);

/* `object` is a base name. Either may be NULL. */
bool pk_is_runtime_code(const char *object, const char *function);
