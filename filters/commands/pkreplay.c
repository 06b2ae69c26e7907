#include <math.h>
#include <signal.h>
#include <time.h>

#include "format/codec/batch_iter.h"
#include "format/command/command.h"
#include "readers/input/input.h"

enum {
    TICK_NS = 10000000 /* records that fall due this close together leave in one chunk */
};

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]",
    .summary = "Write a recording at the pace at which it was made, so that the stages\n"
               "downstream behave as if it were live.",
    .examples = "  pkreplay run.pkd | pkreport --live\n"
                "  pkreplay --speed 10 perf.data | pkscript\n",
};

struct replay {
    struct pk_input_options input;
    struct pk_destination destination;
    double speed;

    /* The run's first time, and when it was played. */
    uint64_t first_ns, began_ns;
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* Ctrl-C ends a replay as it ends a recording: cleanly. */
static void catch_interrupt(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    struct sigaction before;
    if (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
}

static struct pk_error *parse_speed(const char *text, void *field)
{
    char *end = NULL;
    double speed = strcmp(text, "max") == 0 ? INFINITY : strtod(text, &end);
    if (end == text || (end && *end) || isnan(speed) || speed < 0)
        return pk_fail_usage("'%s' is not a speed; give a factor such as 0.5 or 10, or max", text);
    *(double *)field = speed > 0 ? speed : INFINITY;
    return NULL;
}

static const struct pk_option options[] = {
    {"speed", 0, "N", "play N times as fast; 0 or max does not wait", parse_speed,
     offsetof(struct replay, speed)},
    {0},
};

/* When a record is due on the monotonic clock. Only samples and trace records set the pace. */
static uint64_t due_ns(struct replay *replay, const struct pk_batch *batch,
                       const struct pk_batch_iter *at)
{
    enum pk_record_type type = pk_batch_iter_type(at, batch);
    uint64_t time_ns = pk_batch_iter_time(at, batch);
    if (time_ns == PK_NO_TIME || (type != PK_RECORD_SAMPLE && type != PK_RECORD_TRACE))
        return 0;
    if (replay->first_ns == PK_NO_TIME) {
        replay->first_ns = time_ns;
        replay->began_ns = pk_monotonic_ns();
    }
    double wait_ns = (double)(time_ns - PK_MIN(time_ns, replay->first_ns)) / replay->speed;
    return replay->began_ns + (uint64_t)PK_MIN(wait_ns, 1e18);
}

/* In short steps, so that an interrupt just before one begins is not slept through. */
static void sleep_until(uint64_t time_ns)
{
    for (uint64_t now_ns; !interrupted && (now_ns = pk_monotonic_ns()) < time_ns;)
        nanosleep(&(struct timespec){.tv_nsec = (long)PK_MIN(time_ns - now_ns, 10U * TICK_NS)},
                  NULL);
}

static struct pk_error *play(struct replay *replay, struct pk_reader *reader,
                             struct pk_writer *writer)
{
    struct pk_batch *batch;
    PK_TRY(pk_reader_batch(reader, PK_WANT_RECORDS | PK_WANT_SPARSE, &batch));
    for (struct pk_batch_iter to = {0}; to.order < batch->order_count;) {
        struct pk_batch_iter from = to;
        uint64_t last_ns = due_ns(replay, batch, &to);
        uint64_t tick_end_ns = PK_MAX(last_ns + TICK_NS, pk_monotonic_ns());
        for (uint64_t next_ns;
             to.order < batch->order_count && (next_ns = due_ns(replay, batch, &to)) <= tick_end_ns;
             pk_batch_iter_advance(&to, batch))
            last_ns = PK_MAX(last_ns, next_ns);
        sleep_until(last_ns);
        if (interrupted)
            break;
        struct pk_batch part = pk_batch_between(batch, &from, &to);
        PK_TRY(pk_writer_batch(writer, &part));
    }
    return NULL;
}

static struct pk_error *run(struct replay *replay, struct pk_operands operands)
{
    PK_CLEANUP(pk_input_close_at) struct pk_input *input = NULL;
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_input_take_operand(&replay->input, operands));
    PK_TRY(pk_destination_open(&replay->destination, PK_CONTENT_RECORDING));
    PK_TRY(pk_input_open(&replay->input, 0, &input));
    PK_TRY(pk_writer_create(replay->destination.fd, NULL, &writer));
    if (isfinite(replay->speed))
        catch_interrupt();
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END && !interrupted;) {
        PK_TRY(pk_input_next(input, &item));
        if (item.kind == PK_ITEM_RUN_BEGIN)
            replay->first_ns = PK_NO_TIME;
        PK_TRY(item.kind == PK_ITEM_RECORDS && isfinite(replay->speed)
                   ? play(replay, pk_input_reader(input), writer)
                   : pk_writer_relay(writer, pk_input_reader(input), &item));
    }
    if (!interrupted)
        return pk_writer_pass_end(writer, pk_input_damage(input));
    if (pk_writer_run(writer))
        pk_writer_fact(writer, PK_FACT_FILTER, "replay stopped early");
    return pk_writer_pass_end(writer, pk_reader_damage(pk_input_reader(input)));
}

int main(int argc, char **argv)
{
    struct replay replay = {.input.keeps_chunks = true, .speed = 1};
    const struct pk_option_group groups[] = {
        {"Pace", options, &replay},
        {"Input and output", pk_input_option_table, &replay.input},
        {"Input and output", pk_destination_options, &replay.destination},
        {0},
    };
    struct pk_error *outcome = run(&replay, pk_options_parse(&command, groups, argc, argv));
    return pk_command_status(pk_destination_close(&replay.destination, outcome));
}
