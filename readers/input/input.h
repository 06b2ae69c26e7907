/* Opens anything that pk reads, by its magic, as a .pkd reader. */
#pragma once

#include "format/command/options.h"
#include "readers/foreign/convert.h"
#include "readers/input/folder_files.h"

/* PK_WANT_LINES and PK_WANT_SETTLED, for a caller that uses them only in stacks that pk unwinds. */
#define PK_WANT_UNWOUND_LINES (1U << 26)

struct pk_input_options {
    const char *path; /* -i */
    struct pk_naming_options naming;
    bool rewindable;   /* pk_input_rewind() will be called: spool what cannot be read twice */
    bool keeps_chunks; /* they go into a recording: embed all there is, and compress well */
    uint32_t unused;   /* enum pk_want: sample columns that will never be asked for */
    bool pinned;       /* by pk_input_pin() */
    int pinned_fd;
    bool is_watched;                 /* somebody expects output while it is read */
    bool follows;                    /* --follow */
    struct pk_kept_folder *folder;   /* by pk_input_list_folder() or pk_input_pin() */
    const pk_range_vec *wall_limits; /* the Unix times that are needed of it, or NULL for all */
};

/* -i, --follow, --symfs and --kallsyms, for a group whose target is a struct pk_input_options. */
extern const struct pk_option pk_input_option_table[];

/* Sets options->path from the one operand, if any. */
struct pk_error *pk_input_take_operand(struct pk_input_options *options,
                                       struct pk_operands operands);

/* If the input is a pkkeep folder, sets options->folder, which is then the caller's. */
struct pk_error *pk_input_list_folder(struct pk_input_options *options);

/*
 * Afterwards these options, and copies of them, open the same bytes each time: a file is held
 * open, a pipe is read to its end and spooled, and a folder is listed.
 */
struct pk_error *pk_input_pin(struct pk_input_options *options);
void pk_input_unpin(struct pk_input_options *options);

struct pk_input;

/*
 * A path of "-" is standard input. So is NULL, except on a terminal, where it is ./run.pkd or
 * ./perf.data. `want` is as for pk_reader_create(), and also says what to find for foreign input.
 */
struct pk_error *pk_input_open(const struct pk_input_options *options, uint32_t want,
                               struct pk_input **input);
void pk_input_close(struct pk_input *input);
PK_DEFINE_CLEANUP(struct pk_input, pk_input_close)

/* The path, or "standard input". */
const char *pk_input_name(const struct pk_input *input);

/* Changes at a rewind. */
struct pk_reader *pk_input_reader(struct pk_input *input);

/* pk_reader_next(), with the conversion's failure if that is why the stream ended. */
struct pk_error *pk_input_next(struct pk_input *input, struct pk_item *item);

struct pk_error *pk_input_rewind(struct pk_input *input);

/* `callback` runs before the input waits for more bytes. */
void pk_input_on_idle(struct pk_input *input, struct pk_error *(*callback)(void *context),
                      void *context);

/* The descriptor that it would wait for. */
int pk_input_fd(const struct pk_input *input);

/* After STREAM_END: NULL, or the PK_DAMAGED error for the exit status. */
struct pk_error *pk_input_damage(const struct pk_input *input);

/* Rewrites an input on its way in. It reads it twice over: once ahead, to see what is to come. */
struct pk_stage {
    /* Returns the input's damage, or a failure. It need not end the stream. */
    struct pk_error *(*run)(void *context, struct pk_writer *writer);
    void *context;
    uint32_t want, want_ahead;
};

/*
 * Starts the stage on a thread, before anything is read. `*staged` reads what it writes, with the
 * wants of `input`, which is now the stage's to read. Close `*staged` first.
 */
struct pk_error *pk_input_add_stage(struct pk_input *input, const struct pk_stage *stage,
                                    struct pk_input **staged);

/* For a stage: as pk_input_reader() and pk_input_next(), for its second reading. */
struct pk_reader *pk_input_reader_ahead(struct pk_input *input);
struct pk_error *pk_input_next_ahead(struct pk_input *input, struct pk_item *item);

/* Writes the input to `fd` as a .pkd, with everything embedded that can be found. */
struct pk_error *pk_input_convert(const struct pk_input_options *options, int fd);
