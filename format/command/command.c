#include "format/command/command.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "format/command/escape.h"
#include "format/command/notes.h"
#include "format/support/source.h"

enum {
    PROGRESS_DELAY_NS = 1000000000,
    PROGRESS_INTERVAL_NS = 200000000
};

uint64_t pk_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* On a terminal, after a second of work. A total of 0 clears it. */
static void show_progress(uint64_t done, uint64_t total)
{
    /* The process has one terminal line, which any thread may draw on. */
    static _Atomic uint64_t due_ns;
    static atomic_bool shown;
    if (!total) {
        if (atomic_exchange(&shown, false))
            fputs("\r\033[K", stderr);
        return;
    }
    uint64_t now_ns = pk_monotonic_ns();
    if (!due_ns)
        due_ns = isatty(STDERR_FILENO) ? now_ns + PROGRESS_DELAY_NS : UINT64_MAX;
    if (now_ns < due_ns)
        return;
    due_ns = now_ns + PROGRESS_INTERVAL_NS;
    shown = true;
    fprintf(stderr, "%s: %.0f%%\033[K\r", program_invocation_short_name,
            100.0 * (double)PK_MIN(done, total) / (double)total);
}

/* Users' text in the line stays text. */
static void print_note(const char *text)
{
    show_progress(0, 0);
    PK_CLEANUP(pk_output_deinit) struct pk_output out = {.fd = STDERR_FILENO};
    pk_output_printf(&out, "%s: ", program_invocation_short_name);
    pk_escape_plain(&out, text, strlen(text));
    pk_output_char(&out, '\n');
    pk_error_free(pk_output_flush(&out));
}

static void print_out_of_memory(void)
{
    fprintf(stderr, "%s: out of memory; raise the limit, or select less of the input\n",
            program_invocation_short_name);
}

/* Inputs and binaries are mapped, and what a file has lost cannot be read. */
static void end_on_bus_error(int signal_number)
{
    (void)signal_number;
    static const char text[] =
        ": a file became shorter or unreadable while it was being read; try again\n";
    /* NOLINTBEGIN(bugprone-signal-handler): these call only write() and strlen() */
    pk_write_all(STDERR_FILENO, program_invocation_short_name,
                 strlen(program_invocation_short_name));
    pk_write_all(STDERR_FILENO, text, sizeof text - 1);
    /* NOLINTEND(bugprone-signal-handler) */
    _exit(PK_FAILED);
}

void pk_command_begin(void)
{
    /* A fuzzer runs many commands in one process. */
    static bool has_begun;
    if (has_begun)
        return;
    has_begun = true;
    at_quick_exit(print_out_of_memory);
    signal(SIGBUS, end_on_bus_error);
    pk_notes_listen((struct pk_listener){print_note, show_progress});
}

int pk_command_status(struct pk_error *error)
{
    show_progress(0, 0);
    int status = error && error->errnum != EPIPE ? (int)error->status : 0;
    if (status)
        pk_note("%s%s", error->message, status == PK_DAMAGED ? "; everything intact was read" : "");
    pk_error_free(error);
    return status;
}

static atomic_bool interrupted;

static void on_first_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

bool pk_command_was_interrupted(void)
{
    return interrupted;
}

void pk_command_defer_interrupt(void)
{
    struct sigaction action = {.sa_handler = on_first_interrupt,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    struct sigaction before;
    if (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &action, NULL);
}

bool pk_command_use_color(int fd)
{
    const char *no_color = getenv("NO_COLOR");
    return isatty(fd) && !(no_color && *no_color);
}
