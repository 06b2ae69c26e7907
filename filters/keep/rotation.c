#include "filters/keep/rotation.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

#include "filters/keep/survey.h"
#include "format/command/command.h"
#include "format/command/file_facts.h"
#include "format/command/wall_clock.h"
#include "format/writer/resume.h"

#define SHORTEST_SPAN_NS UINT64_C(1000000000)
#define LONGEST_SPAN_NS UINT64_C(60000000000)
#define KILLED_WARNING \
    "pkkeep did not end in good order, and the records after its last write are lost"

/* An eviction takes only a small share of what is kept. */
enum {
    FILES_IN_AGE = 8,
    FILES_IN_CAPACITY = 16,
    LARGEST_FILES_IN_CAPACITY = 6,
};

struct file_end {
    bool continues, was_killed;
    const char *damage;
};

static bool has_file(const struct pk_rotation *rotation)
{
    return rotation->store->fd >= 0;
}

static uint64_t file_span_ns(const struct pk_rotation *rotation)
{
    uint64_t max_age_ns = rotation->store->options.max_age_ns ?: UINT64_MAX;
    return PK_MAX(PK_MIN(max_age_ns / FILES_IN_AGE, LONGEST_SPAN_NS), SHORTEST_SPAN_NS);
}

/* ---- The writer ---- */

static bool is_kept_fact(const struct pk_rotation *rotation, const char *key)
{
    if (!strcmp(key, PK_FACT_FILE) || !strcmp(key, PK_FACT_FOLLOWS) ||
        !strcmp(key, PK_FACT_CONTINUES))
        return false;
    /* Totals of the whole run would be taken for those of a part. */
    return !rotation->follows ||
           (strcmp(key, PK_FACT_CPU_TIME) != 0 && strcmp(key, PK_FACT_DURATION) != 0);
}

static void describe(struct pk_rotation *rotation)
{
    const struct pk_store *store = rotation->store;
    struct pk_run bare = *rotation->run;
    bare.fact_count = 0;
    /* Given no id, each writer would derive its own. */
    bare.id[1] |= !bare.id[0] && !bare.id[1];
    pk_writer_describe(rotation->writer, &bare);
    for (size_t i = 0; i < rotation->run->fact_count; i++) {
        const struct pk_fact *fact = &rotation->run->facts[i];
        if (is_kept_fact(rotation, fact->key))
            pk_writer_fact(rotation->writer, fact->key, fact->value);
    }
    pk_writer_number_fact(rotation->writer, PK_FACT_FILE,
                          has_file(rotation) ? store->open.name.number : store->next_number);
    if (rotation->follows)
        pk_writer_number_fact(rotation->writer, PK_FACT_FOLLOWS, rotation->follows);
}

static void drop_writer(struct pk_rotation *rotation)
{
    pk_copier_destroy(PK_TAKE(rotation->copier));
    pk_writer_destroy(PK_TAKE(rotation->writer));
}

/* The new writer goes on after what is in the open file, whatever the last one had drafted. */
static struct pk_error *renew_writer(struct pk_rotation *rotation)
{
    drop_writer(rotation);
    PK_TRY(pk_writer_create(rotation->draft_fd, NULL, &rotation->writer));
    rotation->copier = pk_copier_create(rotation->writer, NULL);
    describe(rotation);
    if (has_file(rotation)) {
        pk_writer_resume(rotation->writer, rotation->next);
    } else {
        rotation->capacity = pk_store_capacity(rotation->store);
        rotation->first_ns = 0;
    }
    if (!rotation->loss.kind)
        return NULL;
    struct pk_loss loss = rotation->loss;
    loss.time_ns = PK_MAX(loss.time_ns, rotation->run->start_ns);
    loss.since_ns = PK_MAX(loss.since_ns, rotation->run->start_ns);
    return pk_writer_loss(rotation->writer, &loss);
}

static void add_loss(struct pk_rotation *rotation, uint64_t since_ns, uint64_t count)
{
    struct pk_loss *loss = &rotation->loss;
    if (!loss->kind)
        *loss = (struct pk_loss){.since_ns = since_ns,
                                 .kind = PK_LOSS_RECORDS,
                                 .cpu = PK_NO_CPU,
                                 .event = PK_NO_EVENT,
                                 .what = ""};
    loss->time_ns = rotation->latest_ns;
    loss->count += count;
}

static struct pk_error *collect_draft(struct pk_rotation *rotation)
{
    int fd = rotation->draft_fd;
    off_t size = lseek(fd, 0, SEEK_CUR);
    pk_vec_reserve(&rotation->draft, (size_t)PK_MAX(size, 1));
    if (size < 0 || pread(fd, rotation->draft.items, (size_t)size, 0) != size ||
        lseek(fd, 0, SEEK_SET) < 0)
        return pk_fail_errno(errno, "cannot read chunks back from memory");
    rotation->draft.count = (size_t)size;
    return NULL;
}

/* ---- Files ---- */

static uint64_t first_wall_ns(const struct pk_rotation *rotation)
{
    const struct pk_run *run = rotation->run;
    uint64_t first_ns = PK_MAX(rotation->first_ns ?: rotation->latest_ns, run->start_ns);
    return run->wall_ns ? pk_run_unix_ns(run, first_ns) : 0;
}

/* Puts the draft in the open file, or a new one. `*fitted` is false if there is no room. */
static struct pk_error *store_draft(struct pk_rotation *rotation, bool *fitted)
{
    struct pk_store *store = rotation->store;
    struct pk_error *error = NULL;
    if (!has_file(rotation)) {
        error = pk_store_create(store, first_wall_ns(rotation));
        rotation->opened_ns = pk_monotonic_ns();
    }
    error = error ?: pk_store_append(store, &rotation->draft);
    *fitted = !error;
    if (error && !pk_store_lacks_room(error))
        return error;
    pk_error_free(error);
    if (!*fitted)
        return has_file(rotation) && !store->open.size ? pk_store_discard(store) : NULL;
    rotation->next = pk_writer_next_numbers(rotation->writer);
    rotation->loss.kind = 0;
    return NULL;
}

static struct pk_error *end_file(struct pk_rotation *rotation, struct file_end end)
{
    struct pk_store *store = rotation->store;
    PK_TRY(renew_writer(rotation));
    if (end.continues)
        pk_writer_fact(rotation->writer, PK_FACT_CONTINUES, "1");
    if (end.was_killed)
        pk_writer_fact(rotation->writer, PK_FACT_WARNING, KILLED_WARNING);
    PK_TRY(pk_writer_end_run(rotation->writer, end.damage));
    PK_TRY(collect_draft(rotation));
    bool fitted;
    PK_TRY(store_draft(rotation, &fitted));
    drop_writer(rotation);
    if (!has_file(rotation))
        return NULL;
    rotation->follows = store->open.name.number;
    struct pk_error *error = fitted ? pk_store_finish(store, rotation->latest_ns) : NULL;
    if (fitted && !pk_store_lacks_room(error))
        return error;
    /* It is now the oldest file, and so the one to go. */
    pk_error_free(error);
    return pk_store_discard(store);
}

static struct pk_error *rotate(struct pk_rotation *rotation)
{
    return end_file(rotation, (struct file_end){.continues = true});
}

struct pk_error *pk_rotation_tend(struct pk_rotation *rotation)
{
    /* Where records flow, their own times come first. */
    uint64_t limit_ns = file_span_ns(rotation) + SHORTEST_SPAN_NS / 2;
    return has_file(rotation) && pk_monotonic_ns() - rotation->opened_ns >= limit_ns
               ? rotate(rotation)
               : NULL;
}

struct pk_error *pk_rotation_stop(struct pk_rotation *rotation)
{
    return rotation->run ? end_file(rotation, (struct file_end){0}) : NULL;
}

/* ---- Records ---- */

/* Some records of a batch, which go into one file in one write. */
struct piece {
    struct pk_batch_iter end;
    uint64_t latest_ns;
    bool fills_span; /* the record after it is too late for the file */
};

/* 0 for a record that does not tell how far the run has come. */
static uint64_t time_at(const struct pk_batch_iter *at, const struct pk_batch *batch)
{
    uint64_t time_ns = pk_batch_iter_time(at, batch);
    return time_ns == PK_NO_TIME || pk_batch_iter_type(at, batch) == PK_RECORD_LOSS ? 0 : time_ns;
}

static bool is_companion(const struct pk_batch_iter *at, const struct pk_batch *batch)
{
    return pk_batch_iter_type(at, batch) == PK_RECORD_SAMPLE &&
           batch->samples.flags[at->rows[PK_RECORD_SAMPLE]] & PK_SAMPLE_COMPANION;
}

static struct pk_error *draft_piece(struct pk_rotation *rotation,
                                    const struct pk_dictionary *dictionary,
                                    const struct pk_batch *batch, size_t most, struct piece *piece)
{
    if (!rotation->writer)
        PK_TRY(renew_writer(rotation));
    if (pk_writer_segment_due(rotation->writer))
        PK_TRY(pk_writer_end_segment(rotation->writer));
    uint64_t span_ns = file_span_ns(rotation);
    struct pk_batch_iter *at = &piece->end;
    for (size_t stop = at->order + most;
         at->order < batch->order_count && (at->order < stop || is_companion(at, batch));
         pk_batch_iter_advance(at, batch)) {
        uint64_t time_ns = time_at(at, batch);
        rotation->first_ns = rotation->first_ns ?: time_ns;
        piece->fills_span = time_ns > rotation->first_ns && time_ns - rotation->first_ns >= span_ns;
        if (piece->fills_span)
            break;
        piece->latest_ns = PK_MAX(piece->latest_ns, time_ns);
        PK_TRY(pk_copier_record(rotation->copier, dictionary, batch, at));
    }
    PK_TRY(pk_writer_flush(rotation->writer));
    return collect_draft(rotation);
}

static void lose(struct pk_rotation *rotation, const struct pk_batch *batch,
                 struct pk_batch_iter *at, size_t end)
{
    if (!rotation->loss.count)
        pk_note("there is no room in %s for new records, which are counted as lost; free some "
                "space, or raise --max-size",
                rotation->store->options.path);
    uint64_t since_ns = rotation->latest_ns, count = end - at->order;
    for (; at->order < end; pk_batch_iter_advance(at, batch))
        rotation->latest_ns = PK_MAX(rotation->latest_ns, time_at(at, batch));
    add_loss(rotation, since_ns, count);
}

/* A piece that does not fit is tried in a new file, then halved, and at last counted as lost. */
static struct pk_error *keep_batch(struct pk_rotation *rotation,
                                   const struct pk_dictionary *dictionary,
                                   const struct pk_batch *batch)
{
    const struct pk_store *store = rotation->store;
    size_t most = batch->order_count;
    bool has_just_lost = false;
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;) {
        struct piece piece = {.end = at, .latest_ns = rotation->latest_ns};
        PK_TRY(draft_piece(rotation, dictionary, batch, most, &piece));
        uint64_t size = rotation->draft.count + (has_file(rotation) ? store->open.size : 0);
        uint64_t usual_size = rotation->capacity / FILES_IN_CAPACITY;
        bool is_last_resort = most == 1 && !has_file(rotation), fitted = false;
        if (size <= rotation->capacity / (is_last_resort ? 2 : LARGEST_FILES_IN_CAPACITY))
            PK_TRY(store_draft(rotation, &fitted));
        if (fitted) {
            at = piece.end;
            rotation->latest_ns = piece.latest_ns;
            has_just_lost = false;
            if (rotation->draft.count < usual_size)
                most = PK_MIN(2 * most, batch->order_count);
        }
        if (has_file(rotation) && (!fitted || piece.fills_span || size >= usual_size)) {
            PK_TRY(rotate(rotation));
        } else if (!fitted) {
            drop_writer(rotation);
            /* One record may be too large. After two, it is the room that is too small. */
            if (is_last_resort)
                lose(rotation, batch, &at, has_just_lost ? batch->order_count : piece.end.order);
            has_just_lost = is_last_resort;
            most = PK_MAX(most / 2, 1U);
        }
    }
    return NULL;
}

struct pk_error *pk_rotation_take(struct pk_rotation *rotation, struct pk_reader *reader,
                                  const struct pk_item *item)
{
    struct pk_batch *batch;
    switch (item->kind) {
    case PK_ITEM_RUN_BEGIN:
        assert(!has_file(rotation) && !rotation->writer);
        rotation->run = item->run;
        rotation->latest_ns = rotation->follows = 0;
        rotation->loss.since_ns = rotation->loss.time_ns = 0;
        pk_vec_each(file, &rotation->store->files)
            file->last_ns = 0;
        return NULL;
    case PK_ITEM_RUN_UPDATE:
        rotation->run = item->run;
        if (rotation->writer)
            describe(rotation);
        return NULL;
    case PK_ITEM_RECORDS:
        PK_TRY(pk_reader_batch(reader, PK_WANT_RECORDS | PK_WANT_SPARSE, &batch));
        return keep_batch(rotation, item->dictionary, batch);
    case PK_ITEM_SEGMENT_END:
        if (rotation->copier)
            pk_copier_forget(rotation->copier);
        return NULL;
    case PK_ITEM_RUN_END:
        PK_TRY(end_file(rotation, (struct file_end){.damage = pk_reader_run_damage(reader)}));
        rotation->run = NULL;
        return NULL;
    default:
        return NULL;
    }
}

/* ---- After a crash ---- */

static struct pk_error *recover(struct pk_rotation *rotation, struct pk_kept_file *file)
{
    struct pk_store *store = rotation->store;
    PK_AUTO_FREE char *path = pk_store_path(store, file);
    PK_TRY(pk_store_reopen(store, file));
    PK_CLEANUP(pk_survey_deinit) struct pk_survey survey = {0};
    if (!pk_survey_is_stub(store->fd))
        PK_TRY(pk_error_wrap(pk_survey_read(&survey, store->fd), "%s", path));
    if (survey.has_ended)
        return pk_store_finish(store, 0);
    PK_TRY(pk_store_truncate(store, survey.whole_size));
    if (!survey.run)
        return pk_store_discard(store);
    pk_note("%s was left unfinished; what is whole in it is kept", path);
    const char *follows = pk_run_fact(survey.run, PK_FACT_FOLLOWS);
    rotation->follows = follows ? strtoull(follows, NULL, 10) : 0;
    rotation->run = survey.run;
    rotation->next = survey.next;
    rotation->latest_ns = survey.last_ns;
    add_loss(rotation, survey.last_ns, 0);
    struct pk_error *error = end_file(rotation, (struct file_end){.was_killed = true});
    rotation->run = NULL;
    rotation->latest_ns = 0;
    return error;
}

/* Whether the last writer was killed between one file and the next. */
static bool lacks_sequel(const struct pk_store *store)
{
    if (!store->files.count)
        return false;
    PK_AUTO_CLOSE int fd = pk_store_read(store, &store->files.items[store->files.count - 1]);
    PK_CLEANUP(pk_survey_deinit) struct pk_survey survey = {0};
    pk_error_free(pk_survey_read(&survey, fd));
    return survey.run && pk_run_fact(survey.run, PK_FACT_CONTINUES);
}

static struct pk_kept_file *first_unfinished(struct pk_store *store)
{
    pk_vec_each(file, &store->files)
        if (file->name.is_open)
            return file;
    return NULL;
}

struct pk_error *pk_rotation_open(struct pk_rotation *rotation, struct pk_store *store)
{
    rotation->store = store;
    rotation->draft_fd = memfd_create("pkkeep", MFD_CLOEXEC);
    if (rotation->draft_fd < 0)
        return pk_fail_errno(errno, "cannot make a file in memory");
    PK_TRY(pk_store_trim(store, 0));
    for (struct pk_kept_file *file; (file = first_unfinished(store));)
        PK_TRY(recover(rotation, file));
    if (lacks_sequel(store))
        add_loss(rotation, 0, 0);
    return NULL;
}

void pk_rotation_deinit(struct pk_rotation *rotation)
{
    drop_writer(rotation);
    pk_vec_free(&rotation->draft);
    pk_close_at(&rotation->draft_fd);
}
