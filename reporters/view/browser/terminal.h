/* The user's terminal under ncurses: taking it, giving it back, keys, and text by columns. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "format/support/memory.h"

struct pk_terminal;

/*
 * Takes /dev/tty; a process has one at a time. With `spare_interrupt`, a command that outlives
 * its first SIGINT still does.
 */
struct pk_error *pk_terminal_open(bool spare_interrupt, struct pk_terminal **terminal);
void pk_terminal_close(struct pk_terminal *terminal);

/* Keys are Unicode characters, or PK_KEY() of an ncurses KEY_ code. */
#define PK_KEY(code) (-(code))

enum {
    PK_KEY_NONE = 0,
    PK_KEY_HANGUP = -1, /* the terminal is gone */
    PK_KEY_ESCAPE = 27,
};

/* The next key, or PK_KEY_NONE once `fd` is readable or `deadline_ns` has come. `fd` may be -1. */
int pk_terminal_key(struct pk_terminal *terminal, int fd, uint64_t deadline_ns);

enum pk_ink {
    PK_INK_PLAIN,
    PK_INK_RED,
    PK_INK_GREEN,
    PK_INK_CYAN,
};

/* Plain under NO_COLOR. */
attr_t pk_terminal_ink(const struct pk_terminal *terminal, enum pk_ink ink);

/*
 * Draws escaped UTF-8 text from column `x`, which may be negative, in the current attributes. Text
 * wider than `width` ends in an ellipsis, and what lies off the screen is left out.
 */
void pk_terminal_draw(int y, int x, int width, const char *text);
