/*
 * Writing users' text so that it stays text. Everywhere, a byte that is not part of valid UTF-8
 * is written as the four characters \xNN, so different names stay different. Control characters
 * include those that reorder text or are invisible, such as U+202E.
 */
#pragma once

#include "format/command/output.h"

/* One line that is safe on a terminal: control characters are written as \xNN too. */
void pk_escape_plain(struct pk_output *out, const char *text, size_t size);

/* A quoted JSON string, also safe inside an HTML script element. */
void pk_escape_json(struct pk_output *out, const char *text, size_t size);

/* HTML or XML text or attribute content, with control characters as \xNN. */
void pk_escape_markup(struct pk_output *out, const char *text, size_t size);

/*
 * A CSV field, quoted where needed. Control characters but the newline are written as \xNN.
 * Unless `raw`, a ' goes before text that a spreadsheet would take for a formula.
 */
void pk_escape_csv(struct pk_output *out, const char *text, size_t size, bool raw);

/* Whether it is all from the space to the tilde, which pk_escape_plain() leaves as it is. */
bool pk_is_printable(const char *text, size_t size);
