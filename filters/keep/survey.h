/* Reads a file that an earlier pkkeep may have left: whose it is, and how much of it is whole. */
#pragma once

#include "format/codec/chunk.h"
#include "format/stream.h"

struct pk_survey {
    struct pk_reader *reader;
    const struct pk_run *run;     /* its last description; NULL when there is none */
    uint64_t whole_size;          /* of the chunks before any damage */
    struct pk_chunk_numbers next; /* for a chunk after those */
    uint64_t last_ns;             /* of their records, or 0 */
    bool has_ended;
};

/* Whether the file begins with a run that gives `number` as that of its file. */
bool pk_survey_is_file(int fd, uint64_t number);

/* Whether it is empty, or begins as a write that was cut or never reached the disk would. */
bool pk_survey_is_stub(int fd);

struct pk_error *pk_survey_read(struct pk_survey *survey, int fd);
void pk_survey_deinit(struct pk_survey *survey);
