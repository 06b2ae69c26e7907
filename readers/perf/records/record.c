#include "readers/perf/records/record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
    WORD = sizeof(uint64_t),
    MMAP2_IDENTITY_SIZE = 24,
    MMAP2_BUILD_ID_LIMIT = 20,
    BRANCH_COUNTERS = 1U << 19, /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */
};

static size_t bytes_for(uint64_t word_bits)
{
    size_t size = 0;
    for (; word_bits; word_bits &= word_bits - 1)
        size += WORD;
    return size;
}

static inline struct pk_perf_words take_words(struct pk_cursor *body, uint64_t items,
                                              size_t item_size)
{
    const uint8_t *bytes = pk_cursor_array(body, items, item_size);
    return (struct pk_perf_words){bytes, bytes ? items * (item_size / WORD) : 0};
}

static inline struct pk_bytes take_bytes(struct pk_cursor *body, uint64_t size)
{
    const char *data = pk_cursor_take(body, size);
    return (struct pk_bytes){data, data ? size : 0};
}

static inline uint64_t take_if(struct pk_cursor *body, uint64_t present, uint64_t otherwise)
{
    return present ? pk_cursor_u64(body) : otherwise;
}

/* Fields of one word each, all of which are known to be there. */
struct fields {
    const uint8_t *at;
    uint64_t type; /* PERF_SAMPLE_* */
    bool swap;
};

static inline uint64_t next_word(struct fields *fields, uint64_t field, uint64_t otherwise)
{
    if (!(fields->type & field))
        return otherwise;
    fields->at += WORD;
    return pk_perf_word((struct pk_perf_words){fields->at - WORD, 1}, 0, fields->swap);
}

/* Two halves, the first in the low bits. Absent, they read as PK_NO_PID and PK_NO_CPU. */
static inline uint64_t next_halves(struct fields *fields, uint64_t field)
{
    uint64_t word = next_word(fields, field, UINT64_MAX);
    return fields->swap ? word << 32 | word >> 32 : word;
}

static inline void take_task(struct fields *fields, struct pk_perf_stamp *stamp)
{
    uint64_t ids = next_halves(fields, PERF_SAMPLE_TID);
    stamp->pid = (int32_t)ids;
    stamp->tid = (int32_t)(ids >> 32);
    stamp->time_ns = next_word(fields, PERF_SAMPLE_TIME, PK_NO_TIME);
}

static inline void take_cpu(struct fields *fields, struct pk_perf_stamp *stamp)
{
    next_word(fields, PERF_SAMPLE_ID, 0);
    next_word(fields, PERF_SAMPLE_STREAM_ID, 0);
    uint32_t cpu = (uint32_t)next_halves(fields, PERF_SAMPLE_CPU);
    stamp->cpu = cpu < PK_MAX_CPUS ? cpu : PK_NO_CPU;
}

static size_t times_size(uint64_t read_format)
{
    return bytes_for(read_format &
                     (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* A lone counter has the times between its value and its id; a group has them once, in front. */
static size_t counter_size(uint64_t read_format)
{
    size_t size = WORD + bytes_for(read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    return read_format & PERF_FORMAT_GROUP ? size : size + times_size(read_format);
}

static inline struct pk_perf_words take_counters(struct pk_cursor *body, uint64_t read_format)
{
    uint64_t count = take_if(body, read_format & PERF_FORMAT_GROUP, 1);
    if (read_format & PERF_FORMAT_GROUP)
        pk_cursor_take(body, times_size(read_format));
    return take_words(body, count, counter_size(read_format));
}

bool pk_perf_sample_counter(const struct pk_perf_sample *sample, const struct perf_event_attr *attr,
                            size_t index, struct pk_perf_counter *counter)
{
    size_t stride = counter_size(attr->read_format) / WORD;
    if (!(attr->read_format & PERF_FORMAT_ID) || index >= sample->counters.count / stride)
        return false;
    size_t id_word = stride - (attr->read_format & PERF_FORMAT_LOST ? 2 : 1);
    counter->value = pk_perf_word(sample->counters, index * stride, sample->swap);
    counter->id = pk_perf_word(sample->counters, index * stride + id_word, sample->swap);
    return true;
}

static inline struct pk_perf_words take_branches(struct pk_cursor *body, uint64_t branch_type)
{
    uint64_t count = pk_cursor_u64(body);
    take_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
    struct pk_perf_words branches = take_words(body, count, PK_PERF_BRANCH_WORDS * WORD);
    if (branch_type & BRANCH_COUNTERS)
        pk_cursor_array(body, count, WORD);
    return branches;
}

static inline void take_user_state(struct pk_cursor *body, const struct perf_event_attr *attr,
                                   struct pk_perf_sample *sample)
{
    sample->register_abi = take_if(body, attr->sample_type & PERF_SAMPLE_REGS_USER, 0);
    sample->registers =
        sample->register_abi ? pk_cursor_take(body, bytes_for(attr->sample_regs_user)) : NULL;
    sample->stack = take_bytes(body, take_if(body, attr->sample_type & PERF_SAMPLE_STACK_USER, 0));
    uint64_t filled = take_if(body, sample->stack.size, 0);
    sample->stack.size = PK_MIN(sample->stack.size, filled);
}

size_t pk_perf_head_size(const struct perf_event_attr *attr)
{
    return bytes_for(attr->sample_type & PK_PERF_SAMPLE_HEAD);
}

bool pk_perf_sample_parse_head(struct pk_perf_record *record, const struct perf_event_attr *attr,
                               size_t head_size, struct pk_perf_sample *sample)
{
    struct fields fields = {pk_cursor_take(&record->body, head_size), attr->sample_type,
                            record->body.swap};
    if (!fields.at)
        return false;
    sample->mode = pk_perf_record_mode(record);
    sample->swap = fields.swap;
    next_word(&fields, PERF_SAMPLE_IDENTIFIER, 0);
    sample->ip = next_word(&fields, PERF_SAMPLE_IP, 0);
    take_task(&fields, &sample->stamp);
    sample->data_address = next_word(&fields, PERF_SAMPLE_ADDR, 0);
    take_cpu(&fields, &sample->stamp);
    sample->period = next_word(&fields, PERF_SAMPLE_PERIOD, 0);
    return true;
}

bool pk_perf_sample_parse_rest(struct pk_perf_record *record, const struct perf_event_attr *attr,
                               struct pk_perf_sample *sample)
{
    const struct pk_perf_words none = {0};
    struct pk_cursor body = record->body;
    uint64_t type = attr->sample_type;
    sample->counters = type & PERF_SAMPLE_READ ? take_counters(&body, attr->read_format) : none;
    sample->chain = take_words(&body, take_if(&body, type & PERF_SAMPLE_CALLCHAIN, 0), WORD);
    sample->raw = take_bytes(&body, type & PERF_SAMPLE_RAW ? pk_cursor_u32(&body) : 0);
    sample->branches =
        type & PERF_SAMPLE_BRANCH_STACK ? take_branches(&body, attr->branch_sample_type) : none;
    take_user_state(&body, attr, sample);
    sample->unwound = record->misc >> PK_PERF_MISC_UNWOUND_SHIFT & 3;
    sample->weight = take_if(&body, type & PERF_SAMPLE_WEIGHT_TYPE, 0);
    sample->data_source = take_if(&body, type & PERF_SAMPLE_DATA_SRC, 0);
    return !body.failed;
}

uint64_t pk_perf_branch_flags(const struct pk_perf_sample *sample, size_t branch)
{
    /* mispred, predicted, in_tx, abort, cycles, type, spec, new_type, priv */
    static const uint8_t widths[] = {1, 1, 1, 1, 16, 4, 2, 4, 3};
    uint64_t word = pk_perf_word(
        sample->branches, branch * PK_PERF_BRANCH_WORDS + PK_PERF_BRANCH_FLAGS, sample->swap);
    if (!sample->swap)
        return word;
    /* A big-endian compiler lays bit fields out from the top. */
    uint64_t flags = 0;
    for (unsigned field = 0, shift = 0; field < PK_COUNT(widths); shift += widths[field++])
        flags |= word << shift >> (64 - widths[field]) << shift;
    return flags;
}

struct pk_perf_stamp pk_perf_take_stamp(struct pk_perf_record *record,
                                        const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    size_t size =
        bytes_for(type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                          PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
    struct pk_cursor tail = record->body;
    record->body = pk_cursor_split(&tail, pk_cursor_left(&tail) - size);
    struct pk_perf_stamp stamp;
    struct fields fields = {tail.at, tail.failed ? 0 : type, tail.swap};
    take_task(&fields, &stamp);
    take_cpu(&fields, &stamp);
    /* perf fills the stamp of a record that it makes up with zeros. */
    if (!stamp.time_ns) {
        stamp.time_ns = PK_NO_TIME;
        stamp.cpu = PK_NO_CPU;
    }
    return stamp;
}

static void take_file_identity(struct pk_perf_record *record, struct pk_mapped_file *file)
{
    struct pk_cursor identity = pk_cursor_split(&record->body, MMAP2_IDENTITY_SIZE);
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = pk_cursor_u8(&identity);
        pk_cursor_take(&identity, 3);
        file->build_id = take_bytes(&identity, PK_MIN(size, (uint8_t)MMAP2_BUILD_ID_LIMIT));
        return;
    }
    uint32_t major = pk_cursor_u32(&identity);
    file->device = makedev(major, pk_cursor_u32(&identity));
    file->inode = pk_cursor_u64(&identity);
}

static void take_protection(struct pk_cursor *body, struct pk_perf_mmap *mmap)
{
    /* Before Linux 3.16 the path comes next. No protection has a first byte as large as text. */
    if (pk_cursor_left(body) && *body->at >= ' ')
        return;
    uint32_t protection = pk_cursor_u32(body);
    mmap->flags = pk_cursor_u32(body);
    /* Some producers leave both unset. */
    if (protection || mmap->flags)
        mmap->protection = protection;
}

bool pk_perf_mmap_parse(struct pk_perf_record *record, struct pk_perf_mmap *mmap)
{
    struct pk_cursor *body = &record->body;
    *mmap = (struct pk_perf_mmap){
        .file.kernel = pk_perf_record_mode(record) == PERF_RECORD_MISC_KERNEL,
        .protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC,
    };
    mmap->file.pid = (int32_t)pk_cursor_u32(body);
    mmap->tid = (int32_t)pk_cursor_u32(body);
    mmap->file.address = pk_cursor_u64(body);
    mmap->file.length = pk_cursor_u64(body);
    mmap->file.file_offset = pk_cursor_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        take_file_identity(record, &mmap->file);
        take_protection(body, mmap);
    }
    mmap->file.path = pk_cursor_text(body);
    return !body->failed;
}

const char *pk_perf_record_name(uint32_t type)
{
    static const char *const names[] = {
        [PERF_RECORD_READ] = "counter readings",
        [PERF_RECORD_AUX] = "AUX buffer notices",
        [PERF_RECORD_ITRACE_START] = "instruction trace starts",
        [PERF_RECORD_NAMESPACES] = "namespace records",
        [PERF_RECORD_CGROUP] = "cgroup records",
        [PERF_RECORD_TEXT_POKE] = "kernel text changes",
        [PERF_RECORD_AUX_OUTPUT_HW_ID] = "AUX hardware ids",
    };
    return type < PK_COUNT(names) && names[type] ? names[type] : "records of unknown types";
}
