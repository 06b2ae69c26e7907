/*
 * Copies records from one reader to a writer under new ids, with only the dictionary rows that
 * they use. The reader must have PK_COPIER_WANTS. The writer's segments may end at any time.
 */
#pragma once

#include "format/codec/batch_iter.h"

#define PK_COPIER_WANTS (PK_WANT_DICTIONARY | PK_WANT_SETTLED)

struct pk_copier;

/*
 * Returns the writer's id for input frame `frame`, or 0 to have it copied as it is. When it adds
 * a frame it gives that frame's detail too.
 */
typedef uint32_t pk_frame_hook(void *context, struct pk_copier *copier,
                               const struct pk_dictionary *dictionary, uint32_t frame);

/* Changes an object's row, whose strings are already the writer's, before it is added. */
typedef void pk_object_hook(void *context, struct pk_object *object);

struct pk_copier_hooks {
    pk_frame_hook *frame;   /* or NULL */
    pk_object_hook *object; /* or NULL */
    void *context;
    /* The writer has been relayed the same definitions, so the reader needs none. */
    bool keeps_ids;
};

struct pk_copier *pk_copier_create(struct pk_writer *writer, const struct pk_copier_hooks *hooks);
void pk_copier_destroy(struct pk_copier *copier);
PK_DEFINE_CLEANUP(struct pk_copier, pk_copier_destroy)

/* Call at each SEGMENT_END of the reader. */
void pk_copier_forget(struct pk_copier *copier);

/* Has an input frame, and whatever holds it, copied anew when it is next used. */
void pk_copier_forget_frame(struct pk_copier *copier, uint32_t frame);

/* The writer's id for an object of the input. */
uint32_t pk_copier_object(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                          uint32_t object);

/* Copies the record at `at` of a batch decoded with PK_WANT_RECORDS. */
struct pk_error *pk_copier_record(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                                  const struct pk_batch *batch, const struct pk_batch_iter *at);

struct pk_error *pk_copier_batch(struct pk_copier *copier, const struct pk_dictionary *dictionary,
                                 const struct pk_batch *batch);
