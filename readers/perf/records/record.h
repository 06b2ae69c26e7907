/* The layout of the kernel's perf records, as perf_event_open(2) gives it. */
#pragma once

#include <linux/perf_event.h>

#include "format/support/cursor.h"
#include "readers/symbols/namer.h"

enum {
    PK_PERF_RECORD_DEFERRED = 22,   /* PERF_RECORD_CALLCHAIN_DEFERRED, from Linux 6.19 */
    PK_PERF_FIRST_OWN = 64,         /* the lowest type that is not the kernel's */
    PK_PERF_MISC_UNWOUND_SHIFT = 8, /* of two bits that the kernel leaves unused in a sample */
};

/* PERF_CONTEXT_USER_DEFERRED, which a cookie follows. */
#define PK_PERF_CONTEXT_DEFERRED ((uint64_t)-640)

/* One record, framed but not yet parsed. */
struct pk_perf_record {
    uint32_t type;
    uint16_t misc;
    struct pk_cursor body; /* what follows the header */
};

/* Reads the header at `input` and passes the record. The cursor fails when it is not whole. */
static inline __attribute__((always_inline)) struct pk_perf_record
pk_perf_record_take(struct pk_cursor *input)
{
    struct pk_perf_record record;
    record.type = pk_cursor_u32(input);
    record.misc = pk_cursor_u16(input);
    uint64_t size = pk_cursor_u16(input);
    record.body = pk_cursor_split(input, size - sizeof(struct perf_event_header));
    return record;
}

static inline bool pk_perf_is_kernel_record(const struct pk_perf_record *record)
{
    return record->type && record->type < PK_PERF_FIRST_OWN && !record->body.failed;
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
    uint64_t data_address;

    uint64_t weight, data_source;
    struct pk_perf_words counters; /* from the first value on */
    struct pk_perf_words chain;
    struct pk_perf_words branches;
    struct pk_bytes raw;
    uint64_t register_abi;
    const void *registers;
    struct pk_bytes stack;
    uint8_t unwound; /* an enum pk_unwound_part, if the sample is the recorder's */
};

/* The words that a sample begins with. Each is there or not, whatever the sample holds. */
#define PK_PERF_SAMPLE_HEAD                                                         \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
     PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |  \
     PERF_SAMPLE_PERIOD)

size_t pk_perf_head_size(const struct perf_event_attr *attr);

/*
 * Each is false when the record is too short for what `attr` promises. The first fills in the
 * sample up to `data_address`, and the second goes on from there.
 */
bool pk_perf_sample_parse_head(struct pk_perf_record *record, const struct perf_event_attr *attr,
                               size_t head_size, struct pk_perf_sample *sample);
bool pk_perf_sample_parse_rest(struct pk_perf_record *record, const struct perf_event_attr *attr,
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
