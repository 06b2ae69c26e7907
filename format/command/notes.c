#include "format/command/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "format/support/memory.h"

/* The process has one user to tell. */
static struct pk_listener current;

void pk_notes_listen(struct pk_listener listener)
{
    current = listener;
}

void pk_note(const char *format, ...)
{
    if (!current.note)
        return;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    pk_must(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    current.note(text);
    free(text);
}

void pk_note_dropped_unknown(void)
{
    pk_note("warning: dropped optional parts from a newer version of pk, which this one cannot "
            "rewrite");
}

void pk_note_progress(uint64_t done, uint64_t total)
{
    if (current.progress)
        current.progress(done, total);
}
