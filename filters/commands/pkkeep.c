#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "filters/keep/exec.h"
#include "filters/keep/rotation.h"
#include "format/command/command.h"
#include "format/command/heap.h"
#include "format/stream.h"
#include "format/support/scanner.h"
#include "readers/input/input.h"

#define SECOND_NS UINT64_C(1000000000)
#define GRACE_NS (3 * SECOND_NS)

enum {
    LEAST_SIZE = 64 << 10,
    DEFAULT_SIZE = 1 << 30,
    IDLE_MS = 500,
    BUSY_MS = 20,      /* while --exec runs */
    LAST_FAILURES = 4, /* in a row, once the input has ended */
};

static const struct pk_command command = {
    .usage = "[OPTION]... DIR [FILE]",
    .summary = "Keep the latest part of a stream in DIR, as ordinary .pkd files.",
    .examples = "  pkrec -a -F 99 | pkkeep /var/lib/pk --max-age 24h --max-size 2G\n"
                "  pkrec -a -g | pkkeep spool --max-size 500M --exec ./upload\n",
};

/* A number, then one of `units`, each of which is worth its `scales`. */
static bool parse_scaled(const char *text, const char *units, const uint64_t *scales,
                         uint64_t *value)
{
    struct pk_bytes number = pk_text_of(text);
    const char *unit = number.size ? strchr(units, text[number.size - 1]) : NULL;
    number.size -= unit != NULL;
    uint64_t whole, billionths;
    if (!pk_text_fixed_point(number, &whole, &billionths))
        return false;
    double scaled =
        ((double)whole + (double)billionths / 1e9) * (double)scales[unit ? unit - units + 1 : 0];
    if (scaled >= 0x1p62)
        return false;
    *value = (uint64_t)scaled;
    return true;
}

static struct pk_error *parse_max_age(const char *text, void *field)
{
    static const uint64_t scales[] = {0, SECOND_NS, 60 * SECOND_NS, 3600 * SECOND_NS,
                                      86400 * SECOND_NS};
    if (!parse_scaled(text, "smhd", scales, field) || *(uint64_t *)field < SECOND_NS)
        return pk_fail_usage("'%s' is not an age of 1s or more, such as 90s, 30m, 24h or 7d", text);
    return NULL;
}

static struct pk_error *parse_max_size(const char *text, void *field)
{
    static const uint64_t scales[] = {1, 1 << 10, 1 << 10, 1 << 20, 1 << 30, UINT64_C(1) << 40};
    if (!parse_scaled(text, "kKMGT", scales, field) || *(uint64_t *)field < LEAST_SIZE)
        return pk_fail_usage("'%s' is not a size of 64K or more, such as 500M or 2G", text);
    return NULL;
}

static const struct pk_option keep_options[] = {
    {"max-age", 0, "AGE", "delete files older than this, such as 24h", parse_max_age,
     offsetof(struct pk_keep_options, max_age_ns)},
    {"max-size", 0, "SIZE", "never hold more than this (default without --max-age: 1G)",
     parse_max_size, offsetof(struct pk_keep_options, max_size)},
    {"exec", 0, "COMMAND", "run this for each finished file, with its path added", pk_parse_text,
     offsetof(struct pk_keep_options, exec)},
    {0},
};

struct keeper {
    struct pk_store store;
    struct pk_rotation rotation;
    struct pk_exec exec;
    struct pk_input *input;
    uint64_t deadline_ns; /* after a signal */
    bool has_stopped;
};

static volatile sig_atomic_t is_asked_to_stop;

static void on_signal(int signal_number)
{
    is_asked_to_stop |= signal_number == SIGTERM || signal_number == SIGHUP;
}

/* SIGCHLD is caught so that it ends a poll(). SIGUSR2 is meant for the recorder of our pipeline. */
static void take_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGCHLD, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_DFL)
        sigaction(SIGHUP, &action, NULL);
    pk_command_defer_interrupt();
}

static void keeper_deinit(struct keeper *keeper)
{
    pk_exec_stop(&keeper->exec);
    pk_rotation_deinit(&keeper->rotation);
    pk_input_close(keeper->input);
    pk_store_deinit(&keeper->store);
}

/* The producer has most likely had the signal too, and gets some time to end its stream. */
static struct pk_error *tend(struct keeper *keeper)
{
    if (is_asked_to_stop && !keeper->deadline_ns)
        keeper->deadline_ns = pk_monotonic_ns() + GRACE_NS;
    keeper->has_stopped = keeper->deadline_ns && pk_monotonic_ns() >= keeper->deadline_ns;
    if (keeper->has_stopped)
        return pk_fail("stopped by a signal");
    PK_TRY(pk_rotation_tend(&keeper->rotation));
    PK_TRY(pk_store_trim(&keeper->store, keeper->rotation.latest_ns));
    pk_exec_tend(&keeper->exec, &keeper->store);
    return NULL;
}

static struct pk_error *await_input(void *context)
{
    struct keeper *keeper = context;
    struct pollfd input = {.fd = pk_input_fd(keeper->input), .events = POLLIN};
    do
        PK_TRY(tend(keeper));
    while (poll(&input, 1, IDLE_MS) <= 0);
    return NULL;
}

static struct pk_error *keep_input(struct keeper *keeper)
{
    pk_input_on_idle(keeper->input, await_input, keeper);
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_input_next(keeper->input, &item));
        PK_TRY(pk_rotation_take(&keeper->rotation, pk_input_reader(keeper->input), &item));
        PK_TRY(tend(keeper));
    }
    if (pk_reader_met_unknown(pk_input_reader(keeper->input)))
        pk_note_dropped_unknown();
    return NULL;
}

static struct pk_error *finish_exec(struct keeper *keeper)
{
    struct pk_exec *exec = &keeper->exec;
    exec->retry_ns = exec->failures = 0;
    for (;;) {
        size_t untried, backlog = pk_exec_backlog(&keeper->store, &untried);
        if (!backlog)
            return NULL;
        if (!exec->pid && !untried && exec->failures >= LAST_FAILURES)
            return pk_fail("--exec has not succeeded on %zu of the files; the next pkkeep --exec "
                           "on this folder tries them again",
                           backlog);
        poll(NULL, 0, BUSY_MS);
        PK_TRY(tend(keeper));
    }
}

static bool is_own_folder(const char *input_path, const char *folder_path)
{
    struct stat input, folder;
    return input_path && stat(input_path, &input) == 0 && stat(folder_path, &folder) == 0 &&
           input.st_dev == folder.st_dev && input.st_ino == folder.st_ino;
}

static struct pk_error *run(struct pk_keep_options *options, struct pk_input_options *input,
                            struct pk_operands operands)
{
    if (!operands.count)
        return pk_fail_usage("name the folder to keep the files in");
    if (options->exec && !pk_text_trim(pk_text_of(options->exec)).size)
        return pk_fail_usage("--exec needs a command");
    options->path = operands.items[0];
    PK_TRY(
        pk_input_take_operand(input, (struct pk_operands){operands.items + 1, operands.count - 1}));
    if (is_own_folder(input->path, options->path))
        return pk_fail_usage("%s would get each of its records again; give another folder",
                             options->path);
    if (!options->max_size && !options->max_age_ns)
        options->max_size = DEFAULT_SIZE;
    pk_heap_keep_small();
    PK_CLEANUP(keeper_deinit)
    struct keeper keeper = {.store = PK_STORE_INIT, .rotation = PK_ROTATION_INIT};
    PK_TRY(pk_store_open(&keeper.store, options));
    PK_TRY(pk_rotation_open(&keeper.rotation, &keeper.store));
    PK_TRY(pk_input_open(input, PK_COPIER_WANTS, &keeper.input));
    take_signals();
    struct pk_error *outcome = keep_input(&keeper) ?: finish_exec(&keeper);
    if (!keeper.has_stopped)
        return pk_error_worst(outcome, pk_input_damage(keeper.input));
    pk_error_free(outcome);
    return pk_rotation_stop(&keeper.rotation);
}

int main(int argc, char **argv)
{
    struct pk_keep_options options = {0};
    struct pk_input_options input = {.keeps_chunks = true};
    const struct pk_option_group groups[] = {
        {"Keeping", keep_options, &options},
        {"Input", pk_input_option_table, &input},
        {0},
    };
    return pk_command_status(run(&options, &input, pk_options_parse(&command, groups, argc, argv)));
}
