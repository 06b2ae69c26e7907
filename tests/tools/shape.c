/*
 * Writes a large synthetic recording of an awkward shape, for the benchmark.
 *
 *     shape SAMPLES PROCESSES THREADS CPUS STACKS DEPTH > shape.pkd
 */
#include <stdio.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "format/support/map.h"

enum {
    FUNCTIONS = 5000,
    PERIOD_NS = 50000,
    FAN_OUT = 8 /* a stack's number gives its last frames, a digit in this base each */
};

struct shape {
    uint64_t samples, processes, threads, cpus, stacks, depth;
};

static uint32_t add_frame(struct pk_writer *writer, uint32_t object, uint64_t function,
                          uint64_t offset)
{
    char name[48];
    snprintf(name, sizeof name, "synthetic::function_%u(int)", (unsigned)function);
    struct pk_symbol symbol = {function << 12, 1 << 12, object, pk_writer_string(writer, name), 0};
    return pk_writer_frame(writer,
                           &(struct pk_frame){offset, pk_writer_symbol(writer, &symbol), 0});
}

static uint32_t add_stack(struct pk_writer *writer, uint32_t object, const struct shape *shape,
                          uint64_t number)
{
    uint32_t stack = 0;
    uint64_t path = 0;
    uint64_t digits = 1;
    for (uint64_t rest = shape->stacks; rest > FAN_OUT; rest /= FAN_OUT)
        digits++;
    for (uint64_t left = PK_MAX(shape->depth, digits); left; left--) {
        path = pk_hash_u64(path + (left <= digits ? (number >> 3 * (left - 1)) % FAN_OUT : 0));
        stack =
            pk_writer_stack(writer, add_frame(writer, object, path % FUNCTIONS, path >> 60), stack);
    }
    return stack;
}

static struct pk_error *write_samples(struct pk_writer *writer, const struct shape *shape)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map stacks = {0};
    for (uint64_t i = 0; i < shape->samples; i++) {
        if (pk_writer_segment_due(writer)) {
            PK_TRY(pk_writer_end_segment(writer));
            pk_map_clear(&stacks);
        }
        uint64_t chance = pk_hash_u64(i);
        uint64_t number = pk_hash_u64(chance) % shape->stacks;
        uint32_t process = (uint32_t)(1 + i * shape->processes / shape->samples);
        uint32_t object = pk_writer_object(
            writer, &(struct pk_object){.path = pk_writer_string(writer, "/bin/synthetic"),
                                        .kind = PK_OBJECT_FILE,
                                        .naming = PK_NAMING_VERIFIED});
        struct pk_thread thread = {(int32_t)process, (int32_t)(process + chance % shape->threads),
                                   pk_writer_string(writer, "synthetic"), process};
        pk_writer_placement(writer,
                            &(struct pk_placement){(uint64_t)process << 28, process, object});
        if (!pk_map_get(&stacks, number))
            pk_map_put(&stacks, number, add_stack(writer, object, shape, number));
        PK_TRY(pk_writer_sample(
            writer, &(struct pk_sample){.time_ns = (i + 1) * PERIOD_NS / shape->cpus + chance % 64,
                                        .period = PERIOD_NS,
                                        .cpu = (uint32_t)(i % shape->cpus),
                                        .thread = pk_writer_thread(writer, &thread),
                                        .stack = (uint32_t)pk_map_get(&stacks, number)}));
    }
    return NULL;
}

static struct pk_error *run(int argc, char **argv)
{
    struct shape shape;
    uint64_t *fields[] = {&shape.samples, &shape.processes, &shape.threads,
                          &shape.cpus,    &shape.stacks,    &shape.depth};
    if (argc != PK_COUNT(fields) + 1)
        return pk_fail_usage("give SAMPLES PROCESSES THREADS CPUS STACKS DEPTH");
    for (size_t i = 0; i < PK_COUNT(fields); i++)
        PK_TRY(pk_parse_u64(argv[i + 1], fields[i]));
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_writer_create(STDOUT_FILENO, NULL, &writer));
    pk_writer_describe(writer, &(struct pk_run){.host = "synthetic"});
    pk_writer_event(
        writer, &(struct pk_event){.name = "cpu-clock", .unit = "ns", .flags = PK_EVENT_STACKS});
    PK_TRY(write_samples(writer, &shape));
    return pk_writer_end_run(writer, NULL);
}

int main(int argc, char **argv)
{
    return pk_command_status(run(argc, argv));
}
