/* The parts of the reader and writer that the commands use and the public header leaves out. */
#pragma once

#include "format/support/source.h"

/* Whether these first bytes of an input are those of a .pkd, allowing for damage at its start. */
bool pk_looks_like_pkd(struct pk_bytes head);

/* Whether a chunk begins anywhere in them, as in a recording whose start is gone. */
bool pk_holds_pkd_chunk(struct pk_bytes head);

/* As pk_reader_create(), on a source that stays the caller's. */
struct pk_error *pk_reader_create_on(struct pk_source *source, uint32_t want,
                                     struct pk_reader **reader);

/* What to give pk_writer_end_run() when passing on the run that just ended. */
const char *pk_reader_run_damage(const struct pk_reader *reader);

/* Whether a source that `is_growing` has ended inside a run. */
bool pk_reader_is_unfinished(const struct pk_reader *reader);

/* Swaps the memory behind the last batch with `store`, so that the caller may keep that batch. */
struct pk_batch_store;
void pk_reader_trade_batch(struct pk_reader *reader, struct pk_batch_store *store);

/*
 * Makes `copies[i]` rows, at least one, of each sample of the last batch. Only the first of them
 * has the sample's branches. False when memory is exhausted.
 */
bool pk_reader_repeat_samples(struct pk_reader *reader, const uint32_t *copies);

/* Whether enough has been written that a flush would derive an id that no other run has. */
bool pk_writer_can_tell_run(const struct pk_writer *writer);

/* As pk_writer_frame(), for a caller that keeps track of its frames itself: always adds a row. */
uint32_t pk_writer_new_frame(struct pk_writer *writer, const struct pk_frame *frame);

/*
 * Lets a producer go on while it waits for names. It adds frames of zeros, and `fill` gives them
 * their rows with pk_writer_set_frame(). Records are held back until then: at most until a flush
 * is asked for, too much is held, or pk_writer_fill_frames(). Without `wait`, `fill` may decline.
 */
typedef bool pk_frame_filler(void *context, bool wait);
void pk_writer_defer_frames(struct pk_writer *writer, pk_frame_filler *fill, void *context);
void pk_writer_fill_frames(struct pk_writer *writer);
void pk_writer_set_frame(struct pk_writer *writer, uint32_t id, const struct pk_frame *frame);

/* As the option `late_details`, for a producer that learns of the need from its input. */
void pk_writer_allow_late_details(struct pk_writer *writer);

/* Leaves out the samples' columns of these enum pk_want bits, which then read as zeros. */
void pk_writer_omit(struct pk_writer *writer, uint32_t unwanted);

/* Ends the open run, if any. A stream that has had no run gets an empty one, so that it reads. */
struct pk_error *pk_writer_end_stream(struct pk_writer *writer, const char *damage);

/* The same after an input with this `damage`, or NULL. Takes it, and returns it or a failure. */
static inline struct pk_error *pk_writer_pass_end(struct pk_writer *writer, struct pk_error *damage)
{
    return pk_error_worst(damage, pk_writer_end_stream(writer, damage ? damage->message : NULL));
}

/* How many samples and trace records filters took out of a run that has ended. */
uint64_t pk_run_removed(const struct pk_run *run);
void pk_writer_number_fact(struct pk_writer *writer, const char *key, uint64_t value);

/* Whether any item so far was, or had, an optional part that this version does not know. */
bool pk_reader_met_unknown(const struct pk_reader *reader);

/* Whether the current RECORDS chunk has optional columns that this version does not know. */
bool pk_reader_has_unknown_columns(const struct pk_reader *reader);

/* Leaves the samples' extras and branch counts NULL where they are all zero. */
#define PK_WANT_SPARSE (1U << 30)

/* For a reader that relays nothing: in a file, definitions are left unread until needed. */
#define PK_WANT_LAZY (1U << 23)

/* For such a reader that will pass over whole segments, and so is not worth much reading ahead. */
#define PK_WANT_SKIMMED (1U << 29)

/* For a reader of names alone: the offsets, sizes and flags of symbols and frames may read as 0. */
#define PK_WANT_UNPLACED (1U << 28)

PK_DEFINE_CLEANUP(struct pk_reader, pk_reader_destroy)
PK_DEFINE_CLEANUP(struct pk_writer, pk_writer_destroy)
