/* What the two protobuf formats share. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "format/command/output.h"
#include "format/support/arena.h"

/*
 * Appends the encoding of a message. Messages written one after another read as one, whose
 * repeated fields are joined: that is how a large one is written a piece at a time.
 */
void pk_protobuf_write(struct pk_output *out, const ProtobufCMessage *message);

/* A copy of users' text as valid UTF-8 without control characters, which a string field needs. */
char *pk_protobuf_text(struct pk_arena *arena, const char *text, size_t size);

/* Sets an optional field of a proto2 message. */
#define PK_SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

/* Gives a repeated field one item, which lasts as long as the caller's block. */
#define PK_SET_ONE(message, field, value) \
    ((message)->n_##field = 1, (message)->field = (typeof(*(message)->field)[]){value})
