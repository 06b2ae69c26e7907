/* An entry is a message "item LINE" for each line of the value, and then "file NAME". */
#include "recorder/tracing/journal.h"

#include <errno.h>

#include "format/command/output.h"
#include "format/support/scanner.h"

/* Files do not all read as they are written. */
static void add_as_written(struct pk_output *value, struct pk_bytes text)
{
    struct pk_scanner line = pk_scanner_over(text), part = line;
    if (pk_text_is(text, "none")) { /* an event's filter */
        pk_output_text(value, "0\n");
    } else if (pk_scanner_find(&part, "(expanded: ")) { /* a buffer that has yet to be used */
        pk_output_printf(value, "%.*s\n", (int)pk_scanner_rest(&part).size - 1, part.at);
    } else if (pk_scanner_find(&part, " [") && part.end[-1] == ']') { /* a module's function */
        pk_output_printf(value, "%.*s:mod:%.*s\n", (int)(part.at - 2 - line.at), line.at,
                         (int)pk_scanner_rest(&part).size - 1, part.at);
    } else if (text.size && text.data[0] != '#' && !pk_text_is(text, "no pid")) {
        pk_output_printf(value, "%.*s\n", (int)text.size, text.data);
    }
}

char *pk_setting_value(struct tracefs_instance *instance, const char *file)
{
    PK_AUTO_FREE char *text = pk_tracefs_read(instance, file);
    const char *chosen = strchr(text, '[');
    if (chosen && !strcmp(file, "trace_clock"))
        return pk_format("%.*s\n", (int)strcspn(chosen + 1, "]"), chosen + 1);
    PK_CLEANUP(pk_output_deinit) struct pk_output value = PK_OUTPUT_IN_MEMORY;
    for (struct pk_scanner lines = pk_scanner_over(pk_text_of(text)); lines.at < lines.end;) {
        struct pk_bytes line = pk_text_trim(pk_scanner_line(&lines));
        /* Commands such as "f:traceoff:unlimited" outlast the emptying of their list. */
        if (strcmp(file, "set_ftrace_filter") != 0 || !memchr(line.data, ':', line.size))
            add_as_written(&value, line);
    }
    return pk_strdup(pk_output_string(&value));
}

int pk_journal_prepare(struct tracefs_instance *journal)
{
    /* An instance starts with the options of the top level. */
    static const char *const settings[][2] = {
        {"trace_clock", "counter"},
        {"trace_options",
         "markers\nprintk-msg-only\nnoraw\nnohex\nnobin\nnostacktrace\nnouserstacktrace"},
    };
    int errnum = 0;
    for (size_t i = 0; i < PK_COUNT(settings) && !errnum; i++)
        errnum = pk_tracefs_write(journal, settings[i][0], settings[i][1]);
    pk_tracefs_write(journal, "options/fields", "0"); /* since Linux 6.4 */
    return errnum;
}

int pk_journal_note(struct tracefs_instance *journal, struct tracefs_instance *top,
                    const char *file)
{
    PK_AUTO_FREE char *value = pk_setting_value(top, file);
    PK_CLEANUP(pk_output_deinit) struct pk_output entry = PK_OUTPUT_IN_MEMORY;
    for (struct pk_scanner lines = pk_scanner_over(pk_text_of(value)); lines.at < lines.end;) {
        struct pk_bytes line = pk_scanner_line(&lines);
        pk_output_text(&entry, "item ");
        pk_output_bytes(&entry, line.data, line.size);
    }
    pk_output_printf(&entry, "file %s", file);
    return pk_tracefs_write(journal, "trace_marker", pk_output_string(&entry));
}

/* `entry` is the messages up to the file's name. */
static int restore_file(struct tracefs_instance *top, const char *file, struct pk_bytes entry)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output value = PK_OUTPUT_IN_MEMORY;
    for (struct pk_scanner lines = pk_scanner_over(entry); lines.at < lines.end;) {
        struct pk_scanner line = pk_scanner_over(pk_scanner_line(&lines));
        if (pk_scanner_take(&line, "item "))
            pk_output_bytes(&value, line.at, pk_scanner_rest(&line).size);
    }
    return pk_tracefs_write(top, file, pk_output_string(&value));
}

bool pk_journal_restore(struct tracefs_instance *journal, struct tracefs_instance *top)
{
    PK_AUTO_FREE char *text = pk_tracefs_read(journal, "trace");
    PK_CLEANUP(pk_vec_free) PK_VEC(char *) file_lines = {0};
    for (char *at = text; (at = strstr(at, "\nfile ")); at++)
        pk_vec_push(&file_lines, at);
    for (size_t i = file_lines.count; i--;) {
        char *line = file_lines.items[i], *file = line + strlen("\nfile ");
        *strchrnul(file, '\n') = '\0';
        const char *start = i ? file_lines.items[i - 1] : text;
        if (restore_file(top, file, pk_text_between(start, line)) == EBUSY)
            return false;
    }
    return true;
}
