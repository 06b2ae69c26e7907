/* Going on with a run that another writer began, from any of its chunks. */
#pragma once

#include "format/writer/writer.h"

/* Where the next chunk would stand. Ask after a flush. */
static inline struct pk_chunk_numbers pk_writer_next_numbers(const struct pk_writer *writer)
{
    return writer->numbers;
}

/* For a new writer that has just been given the run's description. It begins a segment. */
static inline void pk_writer_resume(struct pk_writer *writer, struct pk_chunk_numbers next)
{
    writer->numbers = next;
    writer->numbers.segment += next.sequence != 0;
    writer->numbers.definitions = 0;
}
