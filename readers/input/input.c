#include "readers/input/input.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "format/command/command.h"
#include "format/command/file_guard.h"
#include "readers/foreign/spool.h"
#include "readers/input/conversion.h"
#include "readers/input/feed.h"
#include "readers/input/read_ahead.h"
#include "readers/input/tee.h"

_Static_assert(!(PK_WANT_UNWOUND_LINES & (PK_WANT_SPARSE | PK_WANT_SKIMMED | PK_WANT_UNPLACED)),
               "wants share one word");

struct pk_input {
    struct pk_input_options options;
    uint32_t want;
    int fd;
    struct pk_kept_folder *folder; /* if it was listed here */
    struct pk_feed *feed;          /* of a folder, or of a file that is followed */
    struct pk_sniffed sniffed;
    struct pk_converter converter;
    struct pk_source converted; /* the converter's pipe, or the spool */
    struct pk_source *source;   /* the reader's */
    struct pk_reader *reader;
    struct pk_read_ahead *read_ahead; /* or NULL */
    struct pk_tee *tee;               /* when a stage reads it */
    struct pk_reader *ahead;
    bool has_said_unfinished;
};

#define FIELD(name) offsetof(struct pk_input_options, name)

static struct pk_error *parse_folder(const char *text, void *field)
{
    struct stat status;
    int errnum = stat(text, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return errnum ? pk_fail_errno(errnum, "%s", text) : pk_parse_text(text, field);
}

static struct pk_error *parse_file(const char *text, void *field)
{
    struct stat status;
    if (access(text, R_OK) < 0 || stat(text, &status) < 0)
        return pk_fail_errno(errno, "%s", text);
    PK_TRY(pk_guard_input(&status));
    return pk_parse_text(text, field);
}

const struct pk_option pk_input_option_table[] = {
    {"input", 'i', "FILE", "read FILE; - is standard input", pk_parse_text, FIELD(path)},
    {"follow", 0, NULL, "keep reading a recording or folder as it is written", pk_parse_flag,
     FIELD(follows)},
    {"symfs", 0, "DIR", "look under DIR for binaries that the input does not name", parse_folder,
     FIELD(naming.symfs)},
    {"kallsyms", 0, "FILE", "take kernel names that the input lacks from FILE", parse_file,
     FIELD(naming.kallsyms)},
    {0},
};

struct pk_error *pk_input_take_operand(struct pk_input_options *options,
                                       struct pk_operands operands)
{
    if (operands.count + (options->path != NULL) > 1)
        return pk_fail_usage("this reads one input; join several with `pkmerge FILE... |`");
    if (operands.count)
        options->path = operands.items[0];
    return NULL;
}

/* ---- Finding the bytes ---- */

static bool is_standard_input(const struct pk_input_options *options)
{
    return !options->path || strcmp(options->path, "-") == 0;
}

static const char *name_of(const struct pk_input_options *options)
{
    return is_standard_input(options) ? "standard input" : options->path;
}

static struct pk_error *choose_default(struct pk_input_options *options)
{
    if (options->path || !isatty(STDIN_FILENO))
        return NULL;
    options->path = access("run.pkd", F_OK) == 0     ? "./run.pkd"
                    : access("perf.data", F_OK) == 0 ? "./perf.data"
                                                     : NULL;
    if (!options->path)
        return pk_fail("there is no ./run.pkd or ./perf.data; name a recording, or make one with "
                       "`pkrec -- COMMAND`");
    pk_note("reading %s", options->path);
    return NULL;
}

struct pk_error *pk_input_list_folder(struct pk_input_options *options)
{
    if (options->pinned || is_standard_input(options))
        return NULL;
    PK_AUTO_CLOSE int fd = open(options->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? NULL : pk_error_wrap(pk_kept_list(fd, &options->folder), "%s", options->path);
}

static struct pk_error *open_path(struct pk_input_options *options, int *fd)
{
    PK_TRY(choose_default(options));
    *fd = options->pinned              ? fcntl(options->pinned_fd, F_DUPFD_CLOEXEC, 0)
          : is_standard_input(options) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(options->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return pk_fail_errno(errno, "cannot read %s", name_of(options));
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        pk_command_defer_interrupt();
    if (!S_ISDIR(status.st_mode))
        return pk_guard_input(&status);
    PK_AUTO_CLOSE int folder = *fd;
    *fd = openat(folder, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 || fstat(*fd, &status) < 0
               ? pk_fail("%s is a folder, and not one from `perf record --threads` or with files "
                         "of pkkeep; name a file",
                         name_of(options))
               : pk_guard_input(&status);
}

/* Replaces a stream with a file that holds its bytes. */
static struct pk_error *make_seekable(int *fd)
{
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, *fd);
    if (source.seekable)
        return NULL;
    int spool;
    PK_TRY(pk_sniff_and_spool(&source, &spool));
    close(*fd);
    *fd = spool;
    return NULL;
}

struct pk_error *pk_input_pin(struct pk_input_options *options)
{
    if (options->follows)
        return pk_fail_usage(
            "the browser needs the end of its input; give --follow with --live or --stdio");
    if (!options->folder)
        PK_TRY(pk_input_list_folder(options));
    if (options->pinned || options->folder)
        return NULL;
    PK_AUTO_CLOSE int fd = -1;
    PK_TRY(open_path(options, &fd));
    PK_TRY(pk_error_wrap(make_seekable(&fd), "%s", name_of(options)));
    options->pinned = true;
    options->pinned_fd = fd;
    fd = -1;
    return NULL;
}

void pk_input_unpin(struct pk_input_options *options)
{
    if (options->pinned)
        close(options->pinned_fd);
    options->pinned = false;
    pk_kept_destroy(PK_TAKE(options->folder));
}

/* ---- Reading ---- */

static struct pk_converter converter_for(struct pk_input *input)
{
    struct pk_converter converter = {
        .raw = &input->sniffed.raw,
        .input = &input->sniffed,
        .path = is_standard_input(&input->options) ? NULL : input->options.path,
        .naming = input->options.naming,
        .fast = !input->options.keeps_chunks,
        .unused = input->options.unused,
    };
    converter.naming.blocks |= input->options.keeps_chunks || input->want & PK_WANT_BLOCKS;
    converter.naming.lines |= converter.naming.blocks || input->want & PK_WANT_LINES;
    converter.naming.only_functions =
        (input->want & (PK_WANT_UNPLACED | PK_WANT_BLOCKS | PK_WANT_ADDRESSES)) == PK_WANT_UNPLACED;
    /* Of all formats, only perf.data can tell in advance whether it has such stacks. */
    converter.naming.lines_if_unwound = input->want & PK_WANT_UNWOUND_LINES;
    converter.naming.lines |=
        converter.naming.lines_if_unwound && input->sniffed.format != &pk_perf_data_format;
    return converter;
}

static void close_converted(struct pk_input *input)
{
    pk_close_at(&input->converted.fd);
    input->converted.fd = -1;
    pk_source_deinit(&input->converted);
    pk_converter_join(&input->converter);
}

/* The converter's error, unless it is only damage. Its thread must have been joined. */
static struct pk_error *conversion_failure(const struct pk_input *input)
{
    const struct pk_error *outcome = input->converter.outcome;
    return outcome && outcome->status != PK_DAMAGED ? pk_error_copy(outcome) : NULL;
}

/* Keeps the .pkd in a file, so that foreign input is converted only once. */
static struct pk_error *spool_recording(struct pk_input *input)
{
    int fd;
    PK_TRY(pk_spool(input->source, &fd));
    close_converted(input);
    pk_source_init(&input->converted, fd);
    input->source = &input->converted;
    return conversion_failure(input);
}

static struct pk_error *create_reader(struct pk_input *input)
{
    uint32_t lines = input->want & PK_WANT_UNWOUND_LINES ? PK_WANT_LINES | PK_WANT_SETTLED : 0;
    PK_TRY(pk_reader_create_on(input->source, input->want | lines, &input->reader));
    input->read_ahead = pk_read_ahead_create(input->reader);
    return NULL;
}

static void destroy_reader(struct pk_input *input)
{
    pk_read_ahead_destroy(PK_TAKE(input->read_ahead));
    pk_reader_destroy(PK_TAKE(input->reader));
}

/* Stops the feed, whose own failure or damage is the cause of `error`. Takes that. */
static struct pk_error *blame_feed(const struct pk_input *input, struct pk_error *error)
{
    return pk_error_worst(pk_feed_finish(input->feed), error);
}

/* The same, but leaves damage for pk_input_damage(). */
static struct pk_error *blame_feed_failure(const struct pk_input *input, struct pk_error *error)
{
    struct pk_error *cause = pk_feed_finish(input->feed);
    if (cause && cause->status != PK_DAMAGED)
        return pk_error_worst(cause, error);
    pk_error_free(cause);
    return error;
}

static struct pk_error *sniff(struct pk_input *input)
{
    const struct pk_input_options *options = &input->options;
    struct stat status;
    bool is_written = !options->folder && fstat(input->fd, &status) == 0 &&
                      S_ISREG(status.st_mode) && pk_guard_is_locked(input->fd);
    if (is_written && !options->follows && !status.st_size)
        return pk_fail("its writer has only just begun; try again, or give --follow");
    int fd = input->fd;
    if (options->folder || (is_written && options->follows)) {
        struct pk_feed_options feed = {name_of(options), options->folder, fd, options->wall_limits,
                                       options->follows};
        PK_TRY(pk_feed_start(&feed, &input->feed, &fd));
    }
    struct pk_error *error = pk_sniff(&input->sniffed, fd);
    input->sniffed.raw.is_growing = is_written && !input->feed && !input->sniffed.format;
    return error ? blame_feed_failure(input, error) : NULL;
}

static struct pk_error *start_reading(struct pk_input *input)
{
    PK_TRY(sniff(input));
    assert(input->sniffed.source);
    input->source = input->sniffed.source;
    if (input->sniffed.format || pk_conversion_renames(&input->options.naming)) {
        input->converter = converter_for(input);
        PK_TRY(pk_converter_start(&input->converter, &input->converted.fd));
        pk_source_init(&input->converted, input->converted.fd);
        input->source = &input->converted;
    }
    bool may_be_endless = input->options.follows || (input->options.is_watched && !input->feed &&
                                                     !input->sniffed.raw.seekable);
    if (input->options.rewindable && may_be_endless)
        pk_note(
            "waiting for the end of %s, which this --time needs; for the latest records as they "
            "come, leave it out, or give --live --window MS",
            pk_input_name(input));
    if (input->options.rewindable && !input->source->seekable)
        PK_TRY(spool_recording(input));
    return create_reader(input);
}

static struct pk_error *create(const struct pk_input_options *options, uint32_t want,
                               struct pk_input **input)
{
    *input = PK_NEW(struct pk_input);
    **input = (struct pk_input){.options = *options, .want = want, .fd = -1, .converted.fd = -1};
    struct pk_input_options *own = &(*input)->options;
    if (!own->folder) {
        PK_TRY(pk_input_list_folder(own));
        (*input)->folder = own->folder;
    }
    return own->folder ? NULL : open_path(own, &(*input)->fd);
}

static struct pk_error *named(const struct pk_input *input, struct pk_error *error)
{
    /* A stage's errors have the name already. */
    return input->converter.stage ? error : pk_error_wrap(error, "%s", pk_input_name(input));
}

struct pk_error *pk_input_open(const struct pk_input_options *options, uint32_t want,
                               struct pk_input **opened)
{
    PK_CLEANUP(pk_input_close_at) struct pk_input *input = NULL;
    *opened = NULL;
    PK_TRY(create(options, want, &input));
    PK_TRY(named(input, start_reading(input)));
    *opened = PK_TAKE(input);
    return NULL;
}

void pk_input_close(struct pk_input *input)
{
    if (!input)
        return;
    destroy_reader(input);
    pk_reader_destroy(input->ahead);
    pk_tee_destroy(input->tee);
    close_converted(input);
    pk_error_free(input->converter.outcome);
    pk_sniffed_deinit(&input->sniffed);
    pk_feed_destroy(input->feed);
    pk_kept_destroy(input->folder);
    pk_close_at(&input->fd);
    free(input);
}

const char *pk_input_name(const struct pk_input *input)
{
    return name_of(&input->options);
}

struct pk_reader *pk_input_reader(struct pk_input *input)
{
    return input->reader;
}

static struct pk_error *next_item(struct pk_input *input, struct pk_reader *reader,
                                  struct pk_item *item)
{
    struct pk_error *error = pk_reader_next(reader, item);
    /* A failed conversion shows as a stream that ends early. */
    if (item->kind == PK_ITEM_STREAM_END || (input->converter.threaded && input->converted.ended)) {
        pk_converter_join(&input->converter);
        error = blame_feed_failure(input, pk_error_worst(conversion_failure(input), error));
    }
    /* The caller's result can have its memory. */
    if (item->kind == PK_ITEM_STREAM_END)
        pk_read_ahead_destroy(PK_TAKE(input->read_ahead));
    if (item->kind == PK_ITEM_STREAM_END && !input->has_said_unfinished &&
        (pk_reader_is_unfinished(reader) ||
         (input->converter.input && input->sniffed.raw.is_growing))) {
        input->has_said_unfinished = true;
        pk_note_still_written(pk_input_name(input));
    }
    return named(input, error);
}

struct pk_error *pk_input_next(struct pk_input *input, struct pk_item *item)
{
    return next_item(input, input->reader, item);
}

struct pk_error *pk_input_rewind(struct pk_input *input)
{
    destroy_reader(input);
    pk_source_seek(input->source, 0);
    return named(input, create_reader(input));
}

/* The source whose descriptor the reader's thread waits for. */
static struct pk_source *waiting_source(struct pk_input *input)
{
    return input->source == &input->converted ? &input->converted : &input->sniffed.raw;
}

void pk_input_on_idle(struct pk_input *input, struct pk_error *(*callback)(void *context),
                      void *context)
{
    waiting_source(input)->on_idle = callback;
    waiting_source(input)->idle_context = context;
}

int pk_input_fd(const struct pk_input *input)
{
    return waiting_source((struct pk_input *)input)->fd;
}

struct pk_error *pk_input_damage(const struct pk_input *input)
{
    struct pk_error *cause = input->converter.outcome
                                 ? pk_error_copy(input->converter.outcome)
                                 : pk_decompressor_damage(input->sniffed.decompressor);
    struct pk_error *damage = pk_error_worst(cause, pk_reader_damage(input->reader));
    return named(input, blame_feed(input, damage));
}

/* ---- Stages ---- */

struct pk_error *pk_input_add_stage(struct pk_input *input, const struct pk_stage *stage,
                                    struct pk_input **opened)
{
    assert(!input->tee && !input->source->offset);
    *opened = NULL;
    destroy_reader(input);
    input->tee = pk_tee_create(input->source);
    PK_TRY(pk_reader_create_on(pk_tee_side(input->tee, 0), stage->want, &input->reader));
    PK_TRY(pk_reader_create_on(pk_tee_side(input->tee, 1), stage->want_ahead, &input->ahead));

    PK_CLEANUP(pk_input_close_at) struct pk_input *staged = PK_NEW(struct pk_input);
    *staged = (struct pk_input){.options = input->options,
                                .want = input->want,
                                .fd = -1,
                                .converter = {.raw = waiting_source(input),
                                              .stage = stage->run,
                                              .stage_context = stage->context,
                                              .fast = !input->options.keeps_chunks},
                                .converted.fd = -1,
                                .source = &staged->converted};
    PK_TRY(pk_converter_start(&staged->converter, &staged->converted.fd));
    pk_source_init(&staged->converted, staged->converted.fd);
    PK_TRY(create_reader(staged));
    *opened = PK_TAKE(staged);
    return NULL;
}

struct pk_reader *pk_input_reader_ahead(struct pk_input *input)
{
    return input->ahead;
}

struct pk_error *pk_input_next_ahead(struct pk_input *input, struct pk_item *item)
{
    return next_item(input, input->ahead, item);
}

/* ---- Converting ---- */

struct pk_error *pk_input_convert(const struct pk_input_options *options, int fd)
{
    PK_CLEANUP(pk_input_close_at) struct pk_input *input = NULL;
    PK_TRY(create(options, 0, &input));
    input->options.keeps_chunks = true;
    PK_TRY(named(input, sniff(input)));
    if (input->sniffed.raw.is_growing)
        pk_note_still_written(pk_input_name(input));
    struct pk_converter converter = converter_for(input);
    return named(input, blame_feed(input, pk_converter_run(&converter, fd)));
}
