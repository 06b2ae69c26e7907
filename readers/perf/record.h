/* The layout of the kernel's perf records, as perf_event_open(2) gives it. */
#pragma once

#include <linux/perf_event.h>

#include "format/support/cursor.h"
#include "readers/elf/namer.h"

/* One record, framed but not yet parsed. */
struct pk_perf_record {
    uint32_t type;
    uint16_t misc;
    struct pk_cursor body; /* what follows the header */
};

/* Reads the header at `input` and passes the record. The cursor fails when it is not whole. */
static inline struct pk_perf_record pk_perf_record_take(struct pk_cursor *input)
{
    struct pk_perf_record record;
    record.type = pk_cursor_u32(input);
    record.misc = pk_cursor_u16(input);
    uint64_t size = pk_cursor_u16(input);
    record.body = pk_cursor_split(input, size - sizeof(struct perf_event_header));
    return record;
}

static inline unsigned pk_perf_record_mode(const struct pk_perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Who, when and where. What a record lacks is PK_NO_PID, PK_NO_TIME or PK_NO_CPU. */
struct pk_perf_stamp {
    uint64_t time_ns;
    int32_t pid, tid;
    uint32_t cpu;
};

/* 64-bit words that lie in the record. */
struct pk_perf_words {
    const uint8_t *bytes;
    size_t count;
};

static inline uint64_t pk_perf_word(struct pk_perf_words words, size_t index, bool swap)
{
    uint64_t word;
    memcpy(&word, words.bytes + index * sizeof word, sizeof word);
    return swap ? __builtin_bswap64(word) : word;
}

/* Where the words of one branch entry lie. */
enum {
    PK_PERF_BRANCH_FROM,
    PK_PERF_BRANCH_TO,
    PK_PERF_BRANCH_FLAGS,
    PK_PERF_BRANCH_WORDS,
};

struct pk_perf_sample {
    struct pk_perf_stamp stamp;
    unsigned mode; /* PERF_RECORD_MISC_KERNEL, ... */
    bool swap;
    uint64_t ip;
    uint64_t period;
    uint64_t data_address, weight, data_source;
    struct pk_perf_words counters; /* from the first value on */
    struct pk_perf_words chain;
    struct pk_perf_words branches;
    struct pk_bytes raw;
    uint64_t register_abi;
    const void *registers;
    struct pk_bytes stack;
};

/* False when the record is too short for what `attr` promises. */
bool pk_perf_sample_parse(struct pk_perf_record *record, const struct perf_event_attr *attr,
                          struct pk_perf_sample *sample);

struct pk_perf_counter {
    uint64_t id, value;
};

/* Reads counter `index` of a sample. False past the last, and where counters have no ids. */
bool pk_perf_sample_counter(const struct pk_perf_sample *sample, const struct perf_event_attr *attr,
                            size_t index, struct pk_perf_counter *counter);

/* A branch entry's flags in their little-endian layout. */
uint64_t pk_perf_branch_flags(const struct pk_perf_sample *sample, size_t branch);

/* Splits the stamp off the end of a record that is no sample. A time of 0 reads as none. */
struct pk_perf_stamp pk_perf_take_stamp(struct pk_perf_record *record,
                                        const struct perf_event_attr *attr);

struct pk_perf_mmap {
    struct pk_mapped_file file;
    int32_t tid;
    uint32_t protection, flags; /* PROT_* and MAP_* */
};

/* Reads MMAP or MMAP2. False when it is malformed. */
bool pk_perf_mmap_parse(struct pk_perf_record *record, struct pk_perf_mmap *mmap);

/* What to call records of a type that is not decoded. */
const char *pk_perf_record_name(uint32_t type);
