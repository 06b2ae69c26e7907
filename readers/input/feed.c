/* Chunks are passed on as they are. The ends of files within one run are left out. */
#include "readers/input/feed.h"

#include <errno.h>
#include <poll.h>

#include "format/command/command.h"
#include "format/command/file_facts.h"
#include "format/command/file_guard.h"
#include "format/command/notes.h"
#include "format/command/wall_clock.h"
#include "readers/input/conversion.h"

enum {
    LOOK_AGAIN_MS = 100
};

struct pk_feed {
    struct pk_feed_options options;
    struct pk_converter converter;
    struct pk_source no_source; /* for the converter, which never waits for it */
    int read_fd;

    /* The thread's. */
    struct pk_writer *writer;
    struct pk_error *damage;
    uint64_t next_number; /* after the last file that was read or left out */
    bool has_read;        /* any file */
    bool has_gap;         /* files are missing since the last that was read */
    bool is_part;         /* some of the open run is not in the stream */
};

void pk_note_still_written(const char *name)
{
    pk_note("%s is still being written; this is what it holds so far", name);
}

/* ---- Following ---- */

/* Fails with EPIPE once nobody reads the stream. */
static struct pk_error *pause_briefly(const struct pk_feed *feed)
{
    struct pollfd output = {feed->converter.fd, 0, 0};
    return poll(&output, 1, LOOK_AGAIN_MS) > 0 ? pk_fail_errno(EPIPE, "cannot pass it on") : NULL;
}

struct followed_file {
    const struct pk_feed *feed;
    struct pk_source *source;
};

static struct pk_error *read_as_written(void *context, void *buffer, size_t capacity, size_t *got)
{
    const struct followed_file *file = context;
    for (;;) {
        /* Asked first, so that the writer's last bytes are not missed. */
        bool is_written = pk_guard_is_locked(file->source->fd);
        ssize_t size = read(file->source->fd, buffer, capacity);
        if (size < 0)
            return pk_fail_errno(errno, "cannot read");
        *got = (size_t)size;
        if (size || !is_written)
            return NULL;
        if (pk_command_was_interrupted()) {
            file->source->is_growing = true;
            return NULL;
        }
        PK_TRY(pause_briefly(file->feed));
    }
}

/* ---- One file ---- */

static struct pk_error *end_run(struct pk_feed *feed)
{
    return pk_writer_run(feed->writer) ? pk_writer_end_run(feed->writer, NULL) : NULL;
}

static bool is_about_file(const char *key)
{
    return strcmp(key, PK_FACT_FILE) == 0 || strcmp(key, PK_FACT_FOLLOWS) == 0 ||
           strcmp(key, PK_FACT_CONTINUES) == 0;
}

static bool is_about_whole_run(const char *key)
{
    return strcmp(key, PK_FACT_DURATION) == 0 || strcmp(key, PK_FACT_CPU_TIME) == 0;
}

static void describe(struct pk_feed *feed, const struct pk_run *input)
{
    struct pk_run run = *input;
    run.fact_count = 0;
    pk_writer_describe(feed->writer, &run);
    for (size_t i = 0; i < input->fact_count; i++) {
        const struct pk_fact *fact = &input->facts[i];
        if (!is_about_file(fact->key) && !(feed->is_part && is_about_whole_run(fact->key)))
            pk_writer_fact(feed->writer, fact->key, fact->value);
    }
}

static struct pk_error *begin_run(struct pk_feed *feed, const struct pk_run *run)
{
    const struct pk_run *open = pk_writer_run(feed->writer);
    bool follows = pk_run_fact(run, PK_FACT_FOLLOWS);
    if (!open || !follows || memcmp(open->id, run->id, sizeof run->id) != 0 ||
        run->event_count < open->event_count) {
        PK_TRY(end_run(feed));
        feed->is_part = follows;
    }
    describe(feed, run);
    return NULL;
}

/* An intact run is left open, for the next file to continue. Returns the damage, if no failure. */
static struct pk_error *pass_file(struct pk_feed *feed, struct pk_source *source,
                                  bool *is_unfinished)
{
    struct followed_file followed = {feed, source};
    if (feed->options.follows && (source->is_growing || !feed->options.folder)) {
        source->seekable = false;
        source->read = read_as_written;
        source->read_context = &followed;
    }
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    PK_TRY(pk_reader_create_on(source, 0, &reader));
    for (struct pk_item item = {0}; item.kind != PK_ITEM_STREAM_END;) {
        PK_TRY(pk_reader_next(reader, &item));
        if (item.kind == PK_ITEM_RUN_BEGIN)
            PK_TRY(begin_run(feed, item.run));
        else if (item.kind == PK_ITEM_RUN_UPDATE)
            describe(feed, item.run);
        else if (item.kind != PK_ITEM_RUN_END || !item.complete)
            PK_TRY(pk_writer_relay(feed->writer, reader, &item));
    }
    *is_unfinished = pk_reader_is_unfinished(reader);
    return pk_reader_damage(reader);
}

/* Takes `error`. Damage is kept for the end, and a failure is returned. */
static struct pk_error *put_off_damage(struct pk_feed *feed, struct pk_error *error)
{
    if (!error || error->status != PK_DAMAGED)
        return error;
    feed->damage = pk_error_worst(feed->damage, error);
    return NULL;
}

static struct pk_error *follow_file(struct pk_feed *feed)
{
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, feed->options.fd);
    bool is_unfinished = false;
    return put_off_damage(feed, pass_file(feed, &source, &is_unfinished));
}

/* ---- A folder ---- */

static struct pk_error *pass_kept_file(struct pk_feed *feed, const struct pk_kept_folder *folder,
                                       const struct pk_folder_file *file)
{
    const char *name = feed->options.name;
    PK_AUTO_CLOSE int fd = -1;
    PK_TRY(pk_kept_open(folder, file, &fd));
    feed->has_gap |= fd < 0;
    if (fd < 0)
        return NULL;
    if (feed->has_read && feed->has_gap) {
        pk_note("warning: %s has a gap before %s: files were deleted", name, file->name.stem);
        PK_TRY(end_run(feed));
    }
    feed->has_read = true;
    feed->has_gap = false;

    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    bool was_written = file->name.is_open && pk_guard_is_locked(fd),
         is_unfinished = file->name.is_open;
    bool has_grown = pk_kept_source(file, fd, &source);
    struct pk_error *error = source.size ? pass_file(feed, &source, &is_unfinished) : NULL;
    if (!file->name.is_open && !source.size)
        error = pk_fail_damaged(PK_NO_OFFSET, "it is empty");
    if (is_unfinished && !feed->options.follows && (was_written || has_grown))
        pk_note_still_written(name);
    else if (is_unfinished && !was_written && !has_grown && source.size)
        pk_note("warning: pkkeep was stopped while it wrote %s in %s; the last records may be "
                "missing",
                file->name.stem, name);
    return put_off_damage(feed, pk_error_wrap(error, "%s", file->name.stem));
}

static struct pk_error *pass_files(struct pk_feed *feed, const struct pk_kept_folder *folder,
                                   const pk_range_vec *limits)
{
    pk_vec_each(file, &folder->files) {
        bool comes_later = feed->options.follows && file->name.is_open && !file->open_size;
        if (file->name.number < feed->next_number || comes_later)
            continue;
        feed->has_gap |= file->name.number != feed->next_number;
        feed->next_number = file->name.number + 1;
        if (!limits || pk_kept_may_hold(folder, file, limits))
            PK_TRY(pass_kept_file(feed, folder, file));
        else
            feed->is_part = true;
    }
    return NULL;
}

static bool wants_only_later(const struct pk_feed_options *options, uint64_t unix_ns)
{
    if (!options->wall_limits || options->follows)
        return false;
    pk_vec_each(limit, options->wall_limits)
        if (limit->first <= unix_ns)
            return false;
    return true;
}

static struct pk_error *pass_folder(struct pk_feed *feed)
{
    const struct pk_kept_folder *folder = feed->options.folder;
    PK_TRY(pass_files(feed, folder, feed->options.wall_limits));
    while (feed->options.follows && !pk_command_was_interrupted()) {
        PK_TRY(pause_briefly(feed));
        PK_CLEANUP(pk_kept_destroy_at) struct pk_kept_folder *again = NULL;
        PK_TRY(pk_kept_list(folder->fd, &again));
        if (again)
            PK_TRY(pass_files(feed, again, NULL));
    }
    struct pk_range span = folder->end.wall_span;
    if (span.last && (!feed->has_read || wants_only_later(&feed->options, span.last)))
        pk_note("%s holds @%s,@%s", feed->options.name, pk_wall_text(span.first).text,
                pk_wall_text(span.last).text);
    if (feed->has_read)
        return NULL;
    /* The last file tells the reader what kind of recording has nothing for it. */
    return pass_kept_file(feed, folder, &folder->files.items[folder->files.count - 1]);
}

/* ---- The thread ---- */

static struct pk_error *run_feed(void *context, struct pk_writer *writer)
{
    struct pk_feed *feed = context;
    feed->writer = writer;
    PK_TRY(feed->options.folder ? pass_folder(feed) : follow_file(feed));
    PK_TRY(end_run(feed));
    return PK_TAKE(feed->damage);
}

struct pk_error *pk_feed_start(const struct pk_feed_options *options, struct pk_feed **started,
                               int *fd)
{
    struct pk_feed *feed = *started = PK_NEW(struct pk_feed);
    *feed = (struct pk_feed){
        .options = *options,
        .converter = {.raw = &feed->no_source, .stage = run_feed, .stage_context = feed},
        .read_fd = -1};
    if (options->follows)
        pk_command_defer_interrupt();
    PK_TRY(pk_converter_start(&feed->converter, &feed->read_fd));
    *fd = feed->read_fd;
    return NULL;
}

struct pk_error *pk_feed_finish(struct pk_feed *feed)
{
    if (!feed)
        return NULL;
    if (feed->read_fd >= 0) {
        close(feed->read_fd);
        feed->read_fd = -1;
        pk_converter_join(&feed->converter);
    }
    const struct pk_error *outcome = feed->converter.outcome;
    return outcome && outcome->errnum != EPIPE ? pk_error_copy(outcome) : NULL;
}

void pk_feed_destroy(struct pk_feed *feed)
{
    if (!feed)
        return;
    pk_error_free(pk_feed_finish(feed));
    pk_error_free(feed->converter.outcome);
    pk_error_free(feed->damage);
    free(feed);
}
