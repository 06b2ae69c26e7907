/*
 * A second walk of the headers plans a segment at a time. They give every table's size, so each
 * DEFINITIONS chunk is a job that fills its own rows. RECORDS chunks are jobs in a window that
 * moves with the reader, and have the columns that it last asked for.
 */
#include "readers/input/read_ahead.h"

#include <assert.h>

#include "format/command/jobs.h"
#include "format/reader/reader.h"
#include "format/stream.h"

enum {
    SMALLEST_FILE = 128 << 10,
    LARGE_DEFINITIONS_SIZE = 128 << 10,

    /* Memory is bounded by these. What is larger is left to the reader. */
    WINDOW_CHUNKS = 32,
    FULL_CHUNK_RECORDS = 32 << 10,
    MOST_CHUNK_RECORDS = 4 * FULL_CHUNK_RECORDS,
    MOST_CHUNK_BYTES = 8 << 20,
    MOST_SEGMENT_ROWS = 4 << 20,
    MOST_SEGMENT_BYTES = 32 << 20,
    MOST_PLANNED_CHUNKS = 1 << 14,
    /* Of the file. A short one does not repay the page faults of a wide window. */
    BYTES_A_RECORD_AHEAD = 32,
    /* Decoding is at most three quarters of any command's work, so more would only wait. */
    MOST_USEFUL_CORES = 4,
};

/* A chunk as the walk found it. */
struct planned_chunk {
    uint64_t offset, size, hash;
    uint32_t limits[PK_FIRST_RECORDS]; /* the rows that come before it */
    uint32_t records;                  /* or as much work in branches or bytes */
};

/* A large DEFINITIONS chunk is a job for each of these sets of tables: the reader waits for it. */
#define OF_FRAMES (1U << PK_TABLE_FRAMES)
#define OF_STACKS (1U << PK_TABLE_STACKS | 1U << PK_TABLE_DETAILS)
static const uint32_t table_sets[] = {~(OF_FRAMES | OF_STACKS), OF_STACKS, OF_FRAMES};

struct definitions {
    struct pk_read_ahead *ahead;
    const struct plan *plan;
    struct planned_chunk chunk;
    struct pk_arena strings;
    size_t job_count;
    struct definitions_job {
        struct pk_job job;
        struct definitions *definitions;
        uint32_t tables;
        bool is_decoded;
    } jobs[PK_COUNT(table_sets)];
};

struct records_job {
    struct pk_job job;
    struct pk_read_ahead *ahead;
    struct planned_chunk chunk;
    uint32_t want;
    struct pk_batch_store store;
    bool is_decoded;
};

/* One segment. */
struct plan {
    uint64_t offset; /* of its first chunk with content; 0 for no plan */
    PK_VEC(struct definitions) definitions;
    PK_VEC(struct planned_chunk) records;
    size_t next_records; /* to enter the window */
    uint32_t rows[PK_FIRST_RECORDS];
    bool is_defining;                   /* the jobs for its definitions are under way */
    struct pk_definition_tables tables; /* that they fill: the spare ones, or the reader's */
};

struct scratch {
    PK_THREAD_ALIGNED struct pk_decoder decoder;
    pk_u8_vec bytes;
};

struct pk_read_ahead {
    struct pk_decoded_ahead hooks;
    struct pk_reader *reader;
    int fd;
    uint64_t origin;
    uint32_t definitions_want;
    struct scratch *scratch; /* for each core */

    struct pk_source source;
    struct pk_framing walk;
    struct pk_damage damage; /* the walk ends at the first */
    uint32_t event_count;

    struct plan plans[2], *current, *next;
    struct pk_definition_tables spare_tables;

    struct records_job window[WINDOW_CHUNKS]; /* a ring */
    size_t first, end, window_records;
    size_t records_taken;
    PK_VEC(struct pk_batch_store) spare_stores;
    uint32_t taken_limits[PK_FIRST_RECORDS];
};

static bool succeeds(struct pk_error *error)
{
    bool is_none = !error;
    pk_error_free(error);
    return is_none;
}

/* ---- Jobs ---- */

/* It leaves the payload to be verified. False too if the file has changed since the walk. */
static bool load(const struct pk_read_ahead *ahead, const struct planned_chunk *planned,
                 pk_u8_vec *bytes, struct pk_chunk *chunk)
{
    /* Growing would copy what is of no use. */
    if (planned->size > bytes->capacity)
        pk_vec_free(bytes);
    if (!pk_vec_try_reserve(bytes, planned->size) ||
        pread(ahead->fd, bytes->items, planned->size, (off_t)(ahead->origin + planned->offset)) !=
            (ssize_t)planned->size)
        return false;
    size_t header_size = pk_chunk_header_size(bytes->items);
    return header_size && header_size <= planned->size &&
           pk_chunk_checksum_holds(bytes->items, header_size) &&
           succeeds(pk_chunk_parse(chunk, bytes->items, planned->offset)) &&
           header_size + chunk->stored_size == planned->size && chunk->hash == planned->hash;
}

/* Whether the chunk has the rows that were set aside for it. */
static bool fits(const struct definitions *planned, const struct pk_chunk *chunk)
{
    const struct plan *plan = planned->plan;
    bool is_last = planned + 1 == plan->definitions.items + plan->definitions.count;
    const uint32_t *ends = is_last ? plan->rows : planned[1].chunk.limits;
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        if (planned->chunk.limits[table] + chunk->rows[table] != ends[table])
            return false;
    return true;
}

static void decode_definitions(struct pk_job *submitted, size_t core)
{
    struct definitions_job *job = (struct definitions_job *)submitted;
    struct definitions *planned = job->definitions;
    const struct pk_read_ahead *ahead = planned->ahead;
    struct scratch *scratch = &ahead->scratch[core];
    struct pk_chunk chunk;
    job->is_decoded =
        load(ahead, &planned->chunk, &scratch->bytes, &chunk) && fits(planned, &chunk) &&
        (job != planned->jobs || pk_chunk_hash_holds(&chunk)) &&
        succeeds(pk_definitions_decode(&planned->plan->tables, ahead->definitions_want, job->tables,
                                       planned->chunk.limits, &scratch->decoder, &chunk,
                                       &planned->strings));
}

static void decode_records(struct pk_job *submitted, size_t core)
{
    struct records_job *job = (struct records_job *)submitted;
    struct scratch *scratch = &job->ahead->scratch[core];
    struct pk_chunk chunk;
    job->is_decoded = load(job->ahead, &job->chunk, &scratch->bytes, &chunk) &&
                      pk_chunk_hash_holds(&chunk) &&
                      succeeds(pk_records_decode(&job->store, job->want, job->chunk.limits,
                                                 &scratch->decoder, &chunk));
}

/* ---- Plans ---- */

static void start_defining(struct definitions *planned)
{
    planned->job_count = planned->chunk.size < LARGE_DEFINITIONS_SIZE ? 1 : PK_COUNT(table_sets);
    for (size_t i = 0; i < planned->job_count; i++) {
        planned->jobs[i] = (struct definitions_job){
            {.run = decode_definitions},
            planned,
            .tables = planned->job_count == 1 ? UINT32_MAX : table_sets[i]};
        pk_job_submit(&planned->jobs[i].job);
    }
}

static bool await_definitions(struct definitions *planned)
{
    for (size_t i = 0; i < planned->job_count; i++) {
        pk_job_wait(&planned->jobs[i].job);
        if (!planned->jobs[i].is_decoded)
            return false;
    }
    return true;
}

static void stop_defining(struct plan *plan)
{
    for (size_t i = plan->definitions.count; plan->is_defining && i--;)
        for (size_t k = plan->definitions.items[i].job_count; k--;)
            pk_job_cancel(&plan->definitions.items[i].jobs[k].job);
    plan->is_defining = false;
}

static void clear_plan(struct plan *plan)
{
    stop_defining(plan);
    pk_vec_each(planned, &plan->definitions)
        pk_arena_deinit(&planned->strings);
    plan->offset = plan->definitions.count = plan->records.count = plan->next_records = 0;
}

/* The chunk at which the walk stands, or NULL when it has ended. */
static const struct pk_chunk *walk_on(struct pk_read_ahead *ahead)
{
    if (!succeeds(pk_framing_next(&ahead->walk)) || ahead->damage.first)
        ahead->walk.state = PK_FRAMING_NO_CHUNK;
    if (ahead->walk.state != PK_FRAMING_HEADER)
        return NULL;
    if (ahead->walk.chunk.kind == PK_CHUNK_RUN)
        ahead->event_count = ahead->walk.chunk.rows[PK_TABLE_EVENTS];
    return &ahead->walk.chunk;
}

static struct planned_chunk plan_chunk(const struct pk_read_ahead *ahead, const struct plan *plan,
                                       const struct pk_chunk *chunk)
{
    uint64_t records = pk_chunk_record_count(chunk) + chunk->rows[PK_TABLE_BRANCHES] / 3;
    struct planned_chunk planned = {
        .offset = chunk->offset,
        .size = chunk->header_size + chunk->stored_size,
        .hash = chunk->hash,
        .records = (uint32_t)PK_MAX(records, chunk->raw_size / 64),
    };
    memcpy(planned.limits, plan->rows, sizeof plan->rows);
    planned.limits[PK_TABLE_EVENTS] = ahead->event_count;
    return planned;
}

/* Walks to the end of the segment. Returns whether its definitions are few enough to hold twice. */
static bool walk_segment(struct pk_read_ahead *ahead, struct plan *plan,
                         const struct pk_chunk *chunk)
{
    uint64_t rows = 0, bytes = 0;
    for (struct pk_chunk_numbers last = chunk->numbers;;) {
        if (chunk->numbers.definitions != plan->definitions.count ||
            plan->definitions.count + plan->records.count == MOST_PLANNED_CHUNKS ||
            rows > PK_MAX_SEGMENT_ROWS) {
            ahead->walk.state = PK_FRAMING_NO_CHUNK;
            break;
        }
        struct planned_chunk planned = plan_chunk(ahead, plan, chunk);
        if (chunk->kind == PK_CHUNK_DEFINITIONS) {
            pk_vec_push(&plan->definitions, {ahead, plan, .chunk = planned});
            for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++) {
                plan->rows[table] += chunk->rows[table];
                rows += chunk->rows[table];
            }
            bytes += PK_MAX(chunk->raw_size, planned.size);
        } else if (chunk->kind == PK_CHUNK_RECORDS && planned.records <= MOST_CHUNK_RECORDS &&
                   planned.size <= MOST_CHUNK_BYTES) {
            pk_vec_push(&plan->records, planned);
        }
        last = chunk->numbers;
        chunk = walk_on(ahead);
        if (!pk_chunk_continues_segment(&last, chunk))
            break;
    }
    return rows <= MOST_SEGMENT_ROWS && bytes <= MOST_SEGMENT_BYTES;
}

/* Plans the segment at which the walk stands, as the next. */
static void plan_next(struct pk_read_ahead *ahead)
{
    struct plan *plan = ahead->next;
    assert(!plan->offset);
    const struct pk_chunk *chunk =
        ahead->walk.state == PK_FRAMING_HEADER ? &ahead->walk.chunk : NULL;
    while (chunk && (chunk->kind == PK_CHUNK_RUN || chunk->kind == PK_CHUNK_END))
        chunk = walk_on(ahead);
    if (!chunk)
        return;
    plan->offset = chunk->offset;
    for (unsigned table = PK_FIRST_DEFINITION; table < PK_FIRST_RECORDS; table++)
        plan->rows[table] = 1;
    plan->is_defining =
        walk_segment(ahead, plan, chunk) && ahead->definitions_want & PK_WANT_DICTIONARY &&
        pk_definitions_reserve(&ahead->spare_tables, ahead->definitions_want, plan->rows);
    plan->tables = ahead->spare_tables;
    for (size_t i = 0; plan->is_defining && i < plan->definitions.count; i++)
        start_defining(&plan->definitions.items[i]);
}

/* ---- The window ---- */

static struct records_job *oldest_job(struct pk_read_ahead *ahead)
{
    return ahead->first < ahead->end ? &ahead->window[ahead->first % WINDOW_CHUNKS] : NULL;
}

static void drop_oldest(struct pk_read_ahead *ahead)
{
    struct records_job *job = oldest_job(ahead);
    pk_job_cancel(&job->job);
    pk_vec_push(&ahead->spare_stores, job->store);
    ahead->window_records -= job->chunk.records;
    ahead->first++;
}

static void drop_before(struct pk_read_ahead *ahead, uint64_t offset)
{
    while (oldest_job(ahead) && oldest_job(ahead)->chunk.offset < offset)
        drop_oldest(ahead);
    struct plan *plan = ahead->current;
    while (plan->next_records < plan->records.count &&
           plan->records.items[plan->next_records].offset < offset)
        plan->next_records++;
}

static const struct planned_chunk *next_records(struct pk_read_ahead *ahead)
{
    struct plan *plan = ahead->current;
    if (plan->next_records == plan->records.count) {
        plan = ahead->next;
        if (!plan->offset)
            plan_next(ahead);
    }
    return plan->next_records < plan->records.count ? &plan->records.items[plan->next_records++]
                                                    : NULL;
}

/* Small chunks enter half a window at a time, since waking a thread costs as much as one. */
static void fill_window(struct pk_read_ahead *ahead, uint32_t want)
{
    if (ahead->end - ahead->first > WINDOW_CHUNKS / 2)
        return;
    size_t most_records = 2 * PK_MIN(pk_cores(), (size_t)MOST_USEFUL_CORES) * FULL_CHUNK_RECORDS;
    most_records = PK_MIN(most_records, ahead->source.size / BYTES_A_RECORD_AHEAD);
    /* A reader that skims may stop at any chunk, so its window opens as it goes on. */
    if (ahead->reader->want & PK_WANT_SKIMMED)
        most_records = PK_MIN(most_records, ahead->records_taken / 4 + 1);
    for (const struct planned_chunk *chunk; ahead->end - ahead->first < WINDOW_CHUNKS &&
                                            ahead->window_records < most_records &&
                                            (chunk = next_records(ahead));) {
        struct records_job *job = &ahead->window[ahead->end++ % WINDOW_CHUNKS];
        *job = (struct records_job){{.run = decode_records}, ahead, *chunk, .want = want};
        if (ahead->spare_stores.count)
            job->store = ahead->spare_stores.items[--ahead->spare_stores.count];
        ahead->window_records += chunk->records;
        pk_job_submit(&job->job);
    }
}

/* ---- What the reader calls ---- */

static void restart_walk(struct pk_read_ahead *ahead)
{
    clear_plan(ahead->next);
    while (oldest_job(ahead))
        drop_oldest(ahead);
    pk_error_free(ahead->damage.first);
    ahead->damage = (struct pk_damage){0};
    ahead->walk = (struct pk_framing){.source = &ahead->source, .damage = &ahead->damage};
    ahead->event_count = (uint32_t)ahead->reader->run.events.count;
    pk_source_seek(&ahead->source, ahead->reader->segment_offset);
    walk_on(ahead);
    plan_next(ahead);
}

static void enter_segment(struct pk_read_ahead *ahead)
{
    struct pk_segment *segment = &ahead->reader->segment;
    struct plan *ended = ahead->current;
    assert(!segment->decoding);
    clear_plan(ended);
    if (ahead->next->offset != ahead->reader->segment_offset)
        restart_walk(ahead);
    ahead->current = ahead->next;
    ahead->next = ended;
    if (ahead->current->is_defining) {
        ahead->spare_tables = segment->tables;
        segment->tables = ahead->current->tables;
    }
    ahead->current->offset = ahead->reader->segment_offset;
}

static const uint32_t *take_records(struct pk_decoded_ahead *hooks, uint32_t want)
{
    struct pk_read_ahead *ahead = (struct pk_read_ahead *)hooks;
    const struct pk_chunk *chunk = ahead->reader->chunk;
    if (ahead->current->offset != ahead->reader->segment_offset)
        enter_segment(ahead);
    drop_before(ahead, chunk->offset);
    fill_window(ahead, want);
    struct records_job *job = oldest_job(ahead);
    if (!job || job->chunk.offset != chunk->offset || job->want != want)
        return NULL;
    pk_job_wait(&job->job);
    bool is_taken = job->is_decoded && job->chunk.hash == chunk->hash;
    if (is_taken)
        pk_reader_trade_batch(ahead->reader, &job->store);
    ahead->records_taken += job->chunk.records;
    memcpy(ahead->taken_limits, job->chunk.limits, sizeof ahead->taken_limits);
    drop_oldest(ahead);
    fill_window(ahead, want);
    return is_taken ? ahead->taken_limits : NULL;
}

static bool has_definitions(struct pk_decoded_ahead *hooks, const struct pk_chunk *chunk)
{
    struct plan *plan = ((struct pk_read_ahead *)hooks)->current;
    if (plan->is_defining && chunk->numbers.definitions < plan->definitions.count) {
        struct definitions *planned = &plan->definitions.items[chunk->numbers.definitions];
        if (planned->chunk.offset == chunk->offset && fits(planned, chunk) &&
            await_definitions(planned))
            return true;
    }
    stop_defining(plan);
    return false;
}

static void end_segment(struct pk_decoded_ahead *hooks)
{
    stop_defining(((struct pk_read_ahead *)hooks)->current);
}

struct pk_read_ahead *pk_read_ahead_create(struct pk_reader *reader)
{
    const struct pk_source *file = reader->framing.source;
    if (!file->seekable || file->read || file->size < SMALLEST_FILE || pk_cores() == 1)
        return NULL;
    struct pk_read_ahead *ahead = PK_NEW(struct pk_read_ahead);
    ahead->hooks = (struct pk_decoded_ahead){take_records, has_definitions, end_segment};
    ahead->reader = reader;
    ahead->fd = file->fd;
    ahead->origin = file->origin;
    ahead->definitions_want = reader->segment.want;
    ahead->scratch = pk_alloc_for_cores(sizeof *ahead->scratch);
    pk_source_init(&ahead->source, file->fd);
    ahead->source.origin = file->origin;
    ahead->source.size = file->size;
    ahead->source.is_growing = file->is_growing;
    ahead->current = &ahead->plans[0];
    ahead->next = &ahead->plans[1];
    reader->segment.ahead = &ahead->hooks;
    return ahead;
}

void pk_read_ahead_destroy(struct pk_read_ahead *ahead)
{
    if (!ahead)
        return;
    ahead->reader->segment.ahead = NULL;
    while (oldest_job(ahead))
        drop_oldest(ahead);
    for (size_t i = 0; i < PK_COUNT(ahead->plans); i++) {
        clear_plan(&ahead->plans[i]);
        pk_vec_free(&ahead->plans[i].definitions);
        pk_vec_free(&ahead->plans[i].records);
    }
    pk_vec_each(store, &ahead->spare_stores)
        pk_batch_store_deinit(store);
    pk_vec_free(&ahead->spare_stores);
    pk_definitions_deinit(&ahead->spare_tables);
    for (size_t core = 0; core < pk_cores(); core++) {
        pk_decoder_deinit(&ahead->scratch[core].decoder);
        pk_vec_free(&ahead->scratch[core].bytes);
    }
    free(ahead->scratch);
    pk_source_deinit(&ahead->source);
    pk_error_free(ahead->damage.first);
    free(ahead);
}
