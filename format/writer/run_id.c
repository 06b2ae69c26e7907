/* The id of a converted run. Naming does not enter it, so each conversion gives the same. */
#include "format/stream.h"
#include "format/support/hash.h"
#include "format/writer/writer.h"

enum {
    ROWS_HASHED = 4096
};

static void mix(uint64_t id[2], const void *data, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, id[0]);
    id[0] = hash.low64;
    id[1] = id[1] * 31 + hash.high64;
}

#define MIX(id, ...) mix(id, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

void pk_writer_derive_id(struct pk_writer *writer, uint64_t id[2])
{
    const struct pk_run *run = &writer->run.run;
    const struct pk_batch *batch = &writer->records.batch;
    const struct pk_dictionary *dictionary = pk_writer_dictionary(writer);
    mix(id, run->host, strlen(run->host));
    MIX(id, run->start_ns, run->wall_ns);
    for (size_t i = 0; i < PK_MIN(batch->samples.count, (size_t)ROWS_HASHED); i++)
        MIX(id, batch->samples.time_ns[i], batch->samples.period[i]);
    for (size_t i = 0; i < PK_MIN(batch->sideband_count, (size_t)ROWS_HASHED); i++)
        MIX(id, batch->sideband[i].time_ns, batch->sideband[i].address);
    for (size_t i = 0; i < PK_MIN(batch->trace_count, (size_t)ROWS_HASHED); i++) {
        MIX(id, batch->traces[i].time_ns);
        mix(id, batch->traces[i].payload.data, batch->traces[i].payload.size);
    }
    if (!(run->lacks & PK_FIELD_TIME) || !batch->samples.count)
        return;
    /* Input with sideband is named from files, which may differ from one conversion to the next. */
    if (batch->sideband_count) {
        for (size_t i = 0; i < dictionary->thread_count; i++)
            MIX(id, (uint32_t)dictionary->threads[i].tid);
        return;
    }
    /* Without times, as in folded stacks, the names and stacks are the content. */
    for (size_t i = 0; i < dictionary->string_count; i++)
        mix(id, dictionary->strings[i].data, dictionary->strings[i].size);
    mix(id, dictionary->stacks, dictionary->stack_count * sizeof *dictionary->stacks);
    mix(id, batch->samples.stack, batch->samples.count * sizeof *batch->samples.stack);
    mix(id, batch->samples.period, batch->samples.count * sizeof *batch->samples.period);
}

bool pk_writer_can_tell_run(const struct pk_writer *writer)
{
    const struct pk_batch *batch = &writer->records.batch;
    bool has_record = writer->numbers.sequence || batch->samples.count;
    for (size_t i = 0; i < batch->trace_count && !has_record; i++)
        has_record = !(batch->traces[i].flags & PK_TRACE_COMMENT);
    return has_record;
}
