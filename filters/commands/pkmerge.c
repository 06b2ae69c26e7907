/* Every input is first copied into one spool file, so any number of them takes one descriptor. */
#include "filters/commands/part.h"
#include "format/command/command.h"
#include "readers/input/input.h"

static const struct pk_command command = {
    .usage = "[OPTION]... [FILE]...",
    .summary = "Join recordings into one .pkd, with their runs in time order. Runs stay apart;\n"
               "parts of one run are rejoined, and the records that they share count once.",
    .examples = "  pkmerge hosts/*.pkd | pkreport --sort host,symbol\n"
                "  pkmerge cpu0.pkd cpu1.pkd -o whole.pkd\n",
};

struct merge {
    struct pk_input_options input;
    struct pk_destination destination;
    int spool_fd;
    PK_VEC(struct pk_part) parts;
};

/* Returns the first damage, and says any other. */
static struct pk_error *spool_inputs(struct merge *merge, struct pk_operands operands)
{
    struct pk_input_options options = merge->input;
    struct pk_error *outcome =
        options.path || !operands.count ? pk_input_convert(&options, merge->spool_fd) : NULL;
    for (size_t i = 0; i < operands.count && (!outcome || outcome->status == PK_DAMAGED); i++) {
        options.path = operands.items[i];
        struct pk_error *error = pk_input_convert(&options, merge->spool_fd);
        if (outcome && error && error->status == PK_DAMAGED)
            pk_note("%s", error->message);
        outcome = pk_error_worst(outcome, error);
    }
    return outcome;
}

static struct pk_error *find_parts(struct merge *merge)
{
    PK_CLEANUP(pk_part_deinit) struct pk_part_reader spool = {0};
    PK_TRY(pk_part_open(&spool, merge->spool_fd, 0, 0));
    for (;;) {
        struct pk_part part;
        bool found;
        PK_TRY(pk_part_find_next(&spool, &part, &found));
        if (!found)
            return NULL;
        pk_vec_push(&merge->parts, part);
    }
}

static int by_id(const void *left, const void *right)
{
    const struct pk_part *a = left;
    const struct pk_part *b = right;
    int order = memcmp(a->id, b->id, sizeof a->id);
    return order ? order : PK_COMPARE(a->offset, b->offset);
}

/* The parts of one run. */
struct group {
    struct pk_part *parts;
    size_t count;
};

static int by_start(const void *left, const void *right)
{
    const struct pk_part *a = ((const struct group *)left)->parts;
    const struct pk_part *b = ((const struct group *)right)->parts;
    return a->wall_ns != b->wall_ns     ? PK_COMPARE(a->wall_ns, b->wall_ns)
           : a->start_ns != b->start_ns ? PK_COMPARE(a->start_ns, b->start_ns)
                                        : PK_COMPARE(a->offset, b->offset);
}

/* Joins the parts a few at a time, at the end of the spool, until one pass can take them all. */
static struct pk_error *reduce(int spool_fd, struct group *group)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_writer_create(spool_fd, NULL, &writer));
    while (group->count > PK_MOST_PARTS) {
        size_t joined = 0;
        for (size_t first = 0; first < group->count; first += PK_MOST_PARTS) {
            uint64_t offset = (uint64_t)lseek(spool_fd, 0, SEEK_CUR);
            PK_TRY(pk_parts_join(spool_fd, group->parts + first,
                                 PK_MIN(group->count - first, (size_t)PK_MOST_PARTS), writer));
            group->parts[joined].definitions = 0;
            group->parts[joined++].offset = offset;
        }
        group->count = joined;
    }
    return NULL;
}

static struct pk_error *copy_run(int spool_fd, const struct pk_part *part, struct pk_writer *writer)
{
    PK_CLEANUP(pk_part_deinit) struct pk_part_reader run = {0};
    PK_TRY(pk_part_open(&run, spool_fd, part->offset, 0));
    for (struct pk_item item = {0}; item.kind < PK_ITEM_RUN_END;) {
        PK_TRY(pk_reader_next(run.reader, &item));
        PK_TRY(pk_writer_relay(writer, run.reader, &item));
    }
    return NULL;
}

static struct pk_error *write_runs(struct merge *merge)
{
    PK_CLEANUP(pk_vec_free) PK_VEC(struct group) groups = {0};
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(find_parts(merge));
    pk_vec_sort(&merge->parts, by_id);
    pk_vec_each(part, &merge->parts) {
        if (!groups.count || memcmp(part->id, part[-1].id, sizeof part->id) != 0)
            pk_vec_push(&groups, {part, 0});
        groups.items[groups.count - 1].count++;
    }
    pk_vec_sort(&groups, by_start);

    PK_TRY(pk_writer_create(merge->destination.fd, NULL, &writer));
    pk_vec_each(group, &groups) {
        PK_TRY(reduce(merge->spool_fd, group));
        PK_TRY(group->count == 1
                   ? copy_run(merge->spool_fd, group->parts, writer)
                   : pk_parts_join(merge->spool_fd, group->parts, group->count, writer));
    }
    return NULL;
}

static struct pk_error *run(struct merge *merge, struct pk_operands operands)
{
    PK_TRY(pk_destination_open(&merge->destination, PK_CONTENT_RECORDING));
    PK_TRY(pk_temporary_file(&merge->spool_fd));
    struct pk_error *outcome = spool_inputs(merge, operands);
    if (outcome && outcome->status != PK_DAMAGED)
        return outcome;
    return pk_error_worst(outcome, write_runs(merge));
}

int main(int argc, char **argv)
{
    struct merge merge = {0};
    const struct pk_option_group groups[] = {
        {"Input and output", pk_input_option_table, &merge.input},
        {"Input and output", pk_destination_options, &merge.destination},
        {0},
    };
    struct pk_error *outcome = run(&merge, pk_options_parse(&command, groups, argc, argv));
    pk_vec_free(&merge.parts);
    return pk_command_status(pk_destination_close(&merge.destination, outcome));
}
