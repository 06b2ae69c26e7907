/* Takes out of a name or a message what tells of the machine or its data. */
#pragma once

#include "format/support/arena.h"

/*
 * `text` without folders, kernel addresses, or a compiled regular expression's pattern. It is
 * `text` itself if there were none.
 */
const char *pk_strip_text(struct pk_arena *arena, const char *text);
