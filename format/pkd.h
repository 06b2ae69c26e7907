/*
 * libpkd: read and write .pkd recordings. spec/format.md specifies the bytes.
 *
 * A stream is one or more runs. A run is a series of segments. Each segment has its own
 * dictionary, and its records name dictionary rows by id. Id 0 is a row of zeros that stands for
 * "none"; string 0 is empty.
 *
 * A function that can fail returns NULL or an error that the caller frees. The library never
 * prints or exits. An object serves one thread at a time.
 */
#ifndef PKD_H
#define PKD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PK_VERSION "0.2.0"
#define PK_FORMAT_MAJOR 1
#define PK_FORMAT_MINOR 1

#define PK_NO_TIME UINT64_MAX
#define PK_NO_CPU UINT32_MAX
#define PK_NO_EVENT UINT32_MAX
#define PK_NO_PID (-1)
#define PK_NO_OFFSET UINT64_MAX

#define PK_MAX_CPUS 65536U
#define PK_MAX_EVENTS 65536U
#define PK_MAX_STACK_DEPTH 65536U
#define PK_MAX_INLINE_DEPTH 1024U
#define PK_MAX_BRANCHES 4096U     /* in one sample */
#define PK_MAX_BYTES (16U << 20U) /* one string or payload */

/* ---- Errors ---- */

enum pk_status {
    PK_FAILED = 1,
    PK_USAGE = 2,
    PK_DAMAGED = 3, /* the input is cut or damaged; what was intact has been delivered */
};

struct pk_error {
    enum pk_status status;
    int errnum;      /* errno behind it, or 0 */
    uint64_t offset; /* input byte it concerns, or PK_NO_OFFSET */
    const char *message;
};

void pk_error_free(struct pk_error *error);

/* Arbitrary bytes. Those that the library hands out are followed by a NUL. */
struct pk_bytes {
    const char *data;
    size_t size;
};

/* ---- Runs ---- */

enum pk_event_flag {
    PK_EVENT_TRACKING = 1U << 0, /* asked the kernel for the sideband */
    PK_EVENT_DUMMY = 1U << 1,    /* takes no samples by design */
    PK_EVENT_NO_KERNEL = 1U << 2,
    PK_EVENT_NO_USER = 1U << 3,
    PK_EVENT_STACKS = 1U << 4,       /* samples hold their callers */
    PK_EVENT_ALL_BRANCHES = 1U << 5, /* branch records take every branch type */
};

/* The event whose samples are waits. Each covers the `period` nanoseconds that end at its time. */
#define PK_EVENT_OFF_CPU "off-cpu"

struct pk_event {
    const char *name;
    const char *unit;       /* of a period: "ns", "cycles", "events", "samples" */
    uint64_t type;          /* perf_event_attr.type */
    uint64_t config;        /* perf_event_attr.config */
    uint64_t period;        /* asked for, or 0 */
    uint64_t frequency_hz;  /* asked for, or 0 */
    uint64_t sample_type;   /* PERF_SAMPLE_* bits */
    uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_* bits */
    uint32_t flags;         /* enum pk_event_flag */
};

/* A key may repeat. spec/format.md lists the keys that have a meaning. */
struct pk_fact {
    const char *key;
    const char *value;
};

#define PK_FACT_SOURCE "source"    /* "pkrec", "perf.data", "trace.dat", "ftrace text", ... */
#define PK_FACT_COMMAND "command"  /* the workload's or the producer's command line */
#define PK_FACT_KERNEL "kernel"    /* release */
#define PK_FACT_ARCH "arch"        /* as uname -m */
#define PK_FACT_CPU "cpu"          /* model */
#define PK_FACT_CPU_COUNT "cpus"   /* decimal */
#define PK_FACT_DELAY "delay_ns"   /* decimal */
#define PK_FACT_DURATION "wall_ns" /* decimal: how long the recording window was open */
#define PK_FACT_EXIT "exit_status" /* decimal */
#define PK_FACT_CPU_TIME "cpu_ns"  /* decimal: CPU time charged to the target in the window */
#define PK_FACT_SIGNAL "signal"    /* decimal: what killed the workload, unless pkrec was sent it */
#define PK_FACT_ENDED_BY "ended_by" /* "command", "target", "duration", "control" or "signal" */
#define PK_FACT_FILTER "filter"     /* one selection option applied, as "--cpu 0,1" */
#define PK_FACT_REMOVED "removed"   /* decimal: samples and trace records that filters took out */
#define PK_FACT_WARNING "warning"   /* a sentence that every report passes on */
#define PK_FACT_DAMAGE "damage"     /* why the run is incomplete */

#define PK_FACT_WAIT_PIECE "wait_piece_ns" /* decimal: no sample of a wait is longer */

enum pk_field {
    PK_FIELD_TIME = 1U << 0,
    PK_FIELD_CPU = 1U << 1,
    PK_FIELD_PID = 1U << 2,
    PK_FIELD_TID = 1U << 3,
    PK_FIELD_COMM = 1U << 4,
};

struct pk_run {
    uint64_t id[2];    /* random; given zeros, the writer derives one from the first records */
    const char *host;  /* "" when unknown */
    const char *clock; /* "mono", "perf", "local", ...; "" when unknown */
    uint64_t start_ns; /* on that clock; relative times count from here */
    uint64_t wall_ns;  /* Unix time at start_ns, or 0 when unknown */
    uint32_t lacks;    /* enum pk_field: what no record of this run has */
    const struct pk_event *events; /* a record's event is an index here, stable for the run */
    size_t event_count;
    const struct pk_fact *facts;
    size_t fact_count;
};

/* The last value of `key`, or NULL. */
const char *pk_run_fact(const struct pk_run *run, const char *key);

/* ---- Dictionary rows. They have no padding: equal rows are equal bytes. ---- */

enum pk_object_kind {
    PK_OBJECT_UNKNOWN, /* no mapping held the address */
    PK_OBJECT_FILE,
    PK_OBJECT_KERNEL,
    PK_OBJECT_MODULE, /* a kernel module or BPF program */
    PK_OBJECT_VDSO,
    PK_OBJECT_JIT,    /* anonymous memory */
    PK_OBJECT_MARKER, /* no code: holds [truncated] and [no stack] */
};

enum pk_naming {
    PK_NAMING_NONE,       /* nothing named it; `problem` says why */
    PK_NAMING_VERIFIED,   /* by build ID, or read while it was mapped */
    PK_NAMING_UNVERIFIED, /* by path alone */
};

struct pk_object {
    uint64_t link_bias; /* link-time address minus file offset, for its code */
    uint32_t path;      /* string */
    uint32_t build_id;  /* string, lower-case hexadecimal */
    uint32_t kind;      /* enum pk_object_kind */
    uint32_t naming;    /* enum pk_naming */
    uint32_t problem;   /* string */
    uint32_t machine;   /* ELF e_machine, or 0 */
    uint64_t instance;  /* tells apart mappings of one file at several addresses in one space */
};

/*
 * A function. Offsets are file offsets; where there is no file they are addresses. Code that no
 * function covers belongs to the object's symbol with no name, offset 0 and size 0.
 */
struct pk_symbol {
    uint64_t offset;
    uint32_t size;
    uint32_t object;
    uint32_t name;    /* string, demangled */
    uint32_t linkage; /* string: the mangled name, where it differs and was kept */
};

enum pk_frame_flag {
    PK_FRAME_RETURN = 1U << 0,      /* a return address: named by the byte before it */
    PK_FRAME_APPROXIMATE = 1U << 1, /* its location is that of a nearby instruction */
};

/* Bits 8 to 15 of a frame's flags. See pk_frame_language(). */
#define PK_FRAME_LANGUAGE_SHIFT 8U

enum pk_language {
    PK_LANGUAGE_NATIVE, /* or not known */
    PK_LANGUAGE_PYTHON,
    PK_LANGUAGE_JAVA,
    PK_LANGUAGE_GO,
};

struct pk_frame {
    uint64_t offset; /* from the symbol's start */
    uint32_t symbol;
    uint32_t flags; /* enum pk_frame_flag */
};

/* A source position, and one link of an inline chain. */
struct pk_location {
    uint32_t function; /* string: the inlined function; 0 in the outermost link, the symbol's own */
    uint32_t file;     /* string */
    uint32_t line;
    uint32_t caller; /* location of the call that was inlined, a lower id; 0 in the outermost */
};

/* A basic block. Offsets count from the symbol and name its first and last instructions. */
struct pk_block {
    uint32_t start_offset;
    uint32_t length; /* the last instruction is at start_offset + length */
    uint32_t start_location;
    uint32_t end_location;
};

/* What is slow to find about a frame. Detail N describes frame N, and may follow its records. */
struct pk_detail {
    uint32_t location; /* innermost */
    uint32_t block;
};

/* A stack is its leaf frame and the stack of its callers, which has a lower id. */
struct pk_stack {
    uint32_t frame;
    uint32_t caller;
};

struct pk_jump {
    uint32_t from; /* frame */
    uint32_t to;   /* frame */
};

/* A thread under one name in one address space. */
struct pk_thread {
    int32_t pid;
    int32_t tid;
    uint32_t comm;  /* string */
    uint32_t space; /* a number that the producer gives each address space of the run */
};

/* Where an object lies in an address space: at most one for each pair, bias 0 without one. */
struct pk_placement {
    uint64_t bias; /* address minus offset */
    uint32_t space;
    uint32_t object;
};

/* Instructions of one symbol that share a source position. */
struct pk_code {
    uint32_t symbol;
    uint32_t offset; /* from the symbol's start */
    uint32_t bytes;  /* string */
    uint32_t location;
};

enum pk_attachment_kind {
    PK_ATTACH_TRACE_ABI = 1,     /* key: bytes in a long, plus 256 when big-endian */
    PK_ATTACH_TRACE_FORMAT = 2,  /* key: event id; name: system; data: the format file */
    PK_ATTACH_KERNEL_NAME = 3,   /* key: a symbol's address; name: the symbol; data: its module */
    PK_ATTACH_PRINTK_FORMAT = 4, /* key: the string's address; data: the string */
    PK_ATTACH_ALIAS = 5,         /* see pk_attachment_alias() */
    PK_ATTACH_FOLDED = 6,        /* likewise */
};

/* What it takes to print raw trace events, or an alias. It precedes the records that it serves. */
struct pk_attachment {
    uint64_t key;
    uint64_t kind; /* enum pk_attachment_kind */
    uint32_t name; /* string */
    uint32_t data; /* string */
};

/* Counts include row 0. Ids in rows and records have been checked against them. */
struct pk_dictionary {
    const struct pk_bytes *strings;
    const struct pk_object *objects;
    const struct pk_symbol *symbols;
    const struct pk_frame *frames;
    const struct pk_stack *stacks;
    const struct pk_jump *jumps;
    const struct pk_thread *threads;
    const struct pk_placement *placements;
    const struct pk_location *locations;
    const struct pk_block *blocks;
    const struct pk_detail *details; /* may lag behind frames: use pk_frame_detail() */
    const struct pk_code *code;
    const struct pk_attachment *attachments;
    uint32_t string_count, object_count, symbol_count, frame_count, stack_count, jump_count;
    uint32_t thread_count, placement_count, location_count, block_count, detail_count;
    uint32_t code_count, attachment_count;
    const void *placement_index; /* private */
};

static inline const char *pk_string(const struct pk_dictionary *dictionary, uint32_t string)
{
    return dictionary->strings[string].data;
}

static inline struct pk_detail pk_frame_detail(const struct pk_dictionary *dictionary,
                                               uint32_t frame)
{
    return dictionary->details[frame < dictionary->detail_count ? frame : 0];
}

/* An enum pk_language, or a value that a later version has added. */
static inline uint32_t pk_frame_language(const struct pk_dictionary *dictionary, uint32_t frame)
{
    return dictionary->frames[frame].flags >> PK_FRAME_LANGUAGE_SHIFT & 0xffU;
}

/* "python", "java" or "go"; NULL for any other value. */
static inline const char *pk_language_name(uint32_t language)
{
    static const char *const names[] = {NULL, "python", "java", "go"};
    return language <= PK_LANGUAGE_GO ? names[language] : NULL;
}

/* The frame's offset in its object. */
uint64_t pk_frame_offset(const struct pk_dictionary *dictionary, uint32_t frame);

/* The frame's address as `thread` saw it. Needs PK_WANT_ADDRESSES. */
uint64_t pk_frame_address(const struct pk_dictionary *dictionary, uint32_t thread, uint32_t frame);

/* The base name of the object's path; "[unknown]" when it has none. */
const char *pk_object_name(const struct pk_dictionary *dictionary, uint32_t object);

/* A further name of a symbol. */
struct pk_alias {
    uint32_t symbol;
    uint32_t name; /* string, demangled */
    bool folded;   /* it is another function, which shares the symbol's code */
};

/* The alias that an attachment states. Its symbol is 0 when it states none. */
struct pk_alias pk_attachment_alias(const struct pk_dictionary *dictionary, uint32_t attachment);

/* ---- Records ---- */

enum pk_record_flag {
    PK_RECORD_LATE = 1U << 0,       /* earlier than a record before it; set by the writer */
    PK_SAMPLE_TRUNCATED = 1U << 1,  /* the stack is unfinished and its root is [truncated] */
    PK_TRACE_RAW = 1U << 2,         /* the payload is a kernel event, not text */
    PK_TRACE_COMMENT = 1U << 3,     /* header or blank text: stored, but not a record */
    PK_SIDEBAND_EXEC = 1U << 4,     /* comm: caused by exec */
    PK_SIDEBAND_OUT = 1U << 5,      /* switch: off the CPU */
    PK_SIDEBAND_PREEMPT = 1U << 6,  /* switch: still runnable */
    PK_SIDEBAND_KERNEL = 1U << 7,   /* mmap: in the kernel's space */
    PK_SIDEBAND_CPU_WIDE = 1U << 8, /* switch: other_pid and other_tid are known */
    PK_SAMPLE_COMPANION = 1U << 9,  /* a further counter, read with the sample before it */
    PK_SAMPLE_CONTINUED = 1U << 10, /* a further piece of its thread's wait */
    PK_SAMPLE_UNSAMPLED = 1U << 11, /* CPU time that no sample stands for; its stack is a marker */
    PK_RECORD_EXCLUDED = 1U << 12,  /* filtered out, and kept only so that spans still pair */
    PK_TRACE_HIDDEN = 1U << 13,     /* likewise, and its call's own time is its caller's */
    PK_SIDEBAND_WINDOW = 1U << 14, /* comm: no new name; the thread enters a selection, or is OUT */
    PK_SIDEBAND_PARTIAL = 1U << 15, /* with it: the span that begins, of `length` ns, is partial */

    PK_SAMPLE_RUNNABLE = PK_SIDEBAND_PREEMPT, /* a wait for nothing but a CPU */
};

/* Why a sample's stack is truncated: bits 24 to 27 of its flags. */
#define PK_TRUNCATION_SHIFT 24U
#define PK_TRUNCATION_MASK 0xfU

enum pk_truncation {
    PK_TRUNCATION_UNKNOWN,
    PK_TRUNCATION_COPY_END,       /* it runs past the copy of the stack */
    PK_TRUNCATION_NO_COPY,        /* the kernel made none, or it was lost */
    PK_TRUNCATION_OTHER_STACK,    /* it goes on in a stack that was not copied */
    PK_TRUNCATION_NO_FILE,        /* a frame is in code whose file could not be read */
    PK_TRUNCATION_NO_RULE,        /* or in a file that does not say how to unwind it */
    PK_TRUNCATION_GENERATED_CODE, /* or in generated code without a frame pointer */
    PK_TRUNCATION_RUNTIME,        /* a language runtime's frame could not be confirmed */
    PK_TRUNCATION_CHAIN_LIMIT,    /* it is longer than the kernel's call chains */
    PK_TRUNCATION_BRANCH_LIMIT,   /* or than the CPU's call stack of branches */
    PK_TRUNCATION_MACHINE,        /* its instruction set cannot be unwound */
};

enum pk_branch_flag {
    PK_BRANCH_MISPREDICTED = 1U << 0,
    PK_BRANCH_PREDICTED = 1U << 1,
    PK_BRANCH_IN_TRANSACTION = 1U << 2,
    PK_BRANCH_ABORT = 1U << 3,
    /* Bits 4 and up are perf_branch_entry's bits 20 and up: type, speculation, privilege. */
};

struct pk_branch {
    uint32_t jump;
    uint32_t cycles; /* since the previous branch, or 0 */
    uint32_t flags;  /* enum pk_branch_flag */
};

/* A sample as it is written. It is read as a row of struct pk_samples. */
struct pk_sample {
    uint64_t time_ns;
    uint64_t period;
    uint32_t cpu;
    uint32_t thread;
    uint32_t event;
    uint32_t stack;
    uint32_t flags; /* enum pk_record_flag */
    uint32_t branch_count;
    const struct pk_branch *branches; /* newest first */
    uint64_t data_address;
    uint64_t weight;
    uint64_t data_source;
    struct pk_bytes payload; /* a tracepoint's raw event */
};

enum pk_sideband_type {
    PK_SIDEBAND_MMAP = 1,
    PK_SIDEBAND_COMM = 2, /* `thread` has the new name */
    PK_SIDEBAND_FORK = 3,
    PK_SIDEBAND_EXIT = 4,
    PK_SIDEBAND_SWITCH = 5,
};

struct pk_sideband {
    uint64_t time_ns;
    uint64_t address, length, file_offset; /* mmap */
    uint32_t type;                         /* enum pk_sideband_type */
    uint32_t flags;                        /* enum pk_record_flag */
    uint32_t cpu;
    uint32_t thread;
    uint32_t event;                 /* that tracked it, or PK_NO_EVENT */
    uint32_t path, build_id;        /* mmap: strings */
    uint32_t protection, map_flags; /* mmap: PROT_* and MAP_* */
    int32_t other_pid, other_tid;   /* fork and exit: the parent; switch: the other task */
};

/*
 * A trace event. Text holds its line ending and the lines that continue it, so that the payloads
 * in order are the input byte for byte.
 */
struct pk_trace {
    uint64_t time_ns;
    uint32_t cpu;
    uint32_t thread;
    uint32_t event; /* named "system:name", or PK_NO_EVENT */
    uint32_t flags; /* enum pk_record_flag */
    struct pk_bytes payload;
};

enum pk_loss_kind {
    PK_LOSS_RECORDS = 1,   /* a perf ring or the recorder's queue was full */
    PK_LOSS_SAMPLES = 2,   /* the hardware dropped samples */
    PK_LOSS_TRACE = 3,     /* a trace buffer was overrun */
    PK_LOSS_THROTTLE = 4,  /* the kernel stopped sampling; count is 1 */
    PK_LOSS_UNDECODED = 5, /* `count` foreign records of the sort `what` were not decoded */
};

struct pk_loss {
    uint64_t time_ns;  /* when it ended */
    uint64_t since_ns; /* when it may have begun */
    uint64_t count;    /* 0 when unknown */
    uint32_t kind;     /* enum pk_loss_kind */
    uint32_t cpu;
    uint32_t event; /* or PK_NO_EVENT */
    const char *what;
};

/* ---- Reading ---- */

/* What to decode. Anything else is NULL or empty, and costs nothing. */
enum pk_want {
    PK_WANT_TIME = 1U << 0,
    PK_WANT_CPU = 1U << 1,
    PK_WANT_THREAD = 1U << 2,
    PK_WANT_COST = 1U << 3, /* samples' event, period and flags */
    PK_WANT_STACK = 1U << 4,
    PK_WANT_BRANCHES = 1U << 5,
    PK_WANT_EXTRAS = 1U << 6, /* samples' data_address, weight, data_source and payload */
    PK_WANT_SIDEBAND = 1U << 7,
    PK_WANT_TRACES = 1U << 8,
    PK_WANT_LOSSES = 1U << 9,
    PK_WANT_ORDER = 1U << 10,
    PK_WANT_RECORDS = (1U << 11) - 1,

    PK_WANT_NAMES = 1U << 11,     /* strings, objects, symbols, frames, stacks, jumps, threads */
    PK_WANT_LINES = 1U << 12,     /* locations, and details' location */
    PK_WANT_BLOCKS = 1U << 13,    /* blocks, details' block, and code */
    PK_WANT_ADDRESSES = 1U << 14, /* placements */
    PK_WANT_FORMATS = 1U << 15,   /* attachments; they come with the names too */
    PK_WANT_DICTIONARY = 31U << 11,

    /* Holds records back until their frames' details have arrived. */
    PK_WANT_SETTLED = 1U << 16,
    /* Reads and checks every byte, even of the chunks and columns that nobody asks for. */
    PK_WANT_VERIFIED = 1U << 17,
};

struct pk_samples {
    size_t count;
    uint64_t *time_ns, *period;
    uint32_t *cpu, *thread, *event, *stack, *flags;
    uint32_t *branch_count; /* a sample's branches follow those of the sample before it */
    uint64_t *data_address, *weight, *data_source;
    struct pk_bytes *payload;
};

struct pk_branches {
    size_t count;
    uint32_t *jump, *cycles, *flags;
};

enum pk_record_type {
    PK_RECORD_SAMPLE,
    PK_RECORD_SIDEBAND,
    PK_RECORD_TRACE,
    PK_RECORD_LOSS,
    PK_RECORD_TYPES,
};

/* The records of one chunk. The caller may change it; it lasts until the reader's next call. */
struct pk_batch {
    struct pk_samples samples;
    struct pk_branches branches;
    struct pk_sideband *sideband;
    struct pk_trace *traces;
    struct pk_loss *losses;
    uint8_t *order; /* enum pk_record_type of each record: how the four kinds interleave */
    size_t sideband_count, trace_count, loss_count, order_count;
};

/* Keeps the records whose flag is nonzero. A NULL array keeps all of its type. */
void pk_batch_keep(struct pk_batch *batch, const uint8_t *const keep[PK_RECORD_TYPES]);

/* Row `index`, without its branches. Columns that were not decoded read as unknown. */
struct pk_sample pk_batch_sample(const struct pk_batch *batch, size_t index);

/* What a chunk's header says of its records. Bounds and CPUs cover samples and trace records. */
struct pk_extent {
    uint64_t first_ns, last_ns; /* PK_NO_TIME when no record has a time */
    const uint8_t *cpus;        /* bitmap */
    size_t cpu_bytes;
    bool some_lack_time, some_lack_cpu, has_comments;
    uint32_t counts[PK_RECORD_TYPES]; /* traces include comments */
    uint32_t branch_count;
};

enum pk_item_kind {
    PK_ITEM_RUN_BEGIN,
    PK_ITEM_RUN_UPDATE,  /* more events or facts */
    PK_ITEM_DEFINITIONS, /* of use only to pk_writer_relay() */
    PK_ITEM_RECORDS,     /* pk_reader_batch() decodes them */
    PK_ITEM_UNKNOWN,     /* an optional chunk from a later minor version */
    PK_ITEM_SEGMENT_END, /* the dictionary is final, and its ids are about to lapse */
    PK_ITEM_RUN_END,
    PK_ITEM_STREAM_END,
};

struct pk_item {
    enum pk_item_kind kind;
    const struct pk_run *run;               /* until the next RUN_BEGIN or RUN_UPDATE */
    const struct pk_dictionary *dictionary; /* empty until the segment's first pk_reader_batch() */
    struct pk_extent extent;                /* RECORDS */
    bool complete;                          /* RUN_END: nothing was cut or damaged */
};

struct pk_reader;

/*
 * Reads `fd`, which stays the caller's. `want` picks the parts of the dictionary to decode, and
 * may hold PK_WANT_SETTLED and PK_WANT_VERIFIED.
 */
struct pk_error *pk_reader_create(int fd, uint32_t want, struct pk_reader **reader);
void pk_reader_destroy(struct pk_reader *reader);

/* Damage is no error here: reading goes on after it, and every begun run and segment ends. */
struct pk_error *pk_reader_next(struct pk_reader *reader, struct pk_item *item);

/* Decodes the current RECORDS item; may be repeated. A damaged chunk gives an empty batch. */
struct pk_error *pk_reader_batch(struct pk_reader *reader, uint32_t want, struct pk_batch **batch);

/* NULL, or a PK_DAMAGED error for the caller that says what has been lost so far, and where. */
struct pk_error *pk_reader_damage(const struct pk_reader *reader);

/* ---- Writing ---- */

struct pk_writer_options {
    size_t size;       /* sizeof this struct */
    bool fast;         /* the bytes are read at once: spend little on compression */
    bool late_details; /* details may follow the records; else a flush fills in empty ones */
};

struct pk_writer;

/* Writes to `fd`, which stays the caller's. `options` may be NULL. */
struct pk_error *pk_writer_create(int fd, const struct pk_writer_options *options,
                                  struct pk_writer **writer);

/* Drops what is unflushed. A run that was not ended reads as cut. */
void pk_writer_destroy(struct pk_writer *writer);

/*
 * Failures are sticky. Functions without an error result do nothing, or return id 0, once the
 * writer has failed; the next function that has one reports it.
 */

/* Begins a run, or replaces the open run's description. Copies `run`; NULL text reads as "". */
void pk_writer_describe(struct pk_writer *writer, const struct pk_run *run);

/* The open run, or NULL. */
const struct pk_run *pk_writer_run(const struct pk_writer *writer);

/* Returns the event's index. */
uint32_t pk_writer_event(struct pk_writer *writer, const struct pk_event *event);

/* Adds the fact unless the run has it. */
void pk_writer_fact(struct pk_writer *writer, const char *key, const char *value);

/* Each returns the id of an equal row, adding one if need be. Ids lapse with the segment. */
uint32_t pk_writer_bytes(struct pk_writer *writer, const void *data, size_t size);
uint32_t pk_writer_string(struct pk_writer *writer, const char *text); /* NULL gives 0 */
uint32_t pk_writer_object(struct pk_writer *writer, const struct pk_object *object);
uint32_t pk_writer_symbol(struct pk_writer *writer, const struct pk_symbol *symbol);
uint32_t pk_writer_frame(struct pk_writer *writer, const struct pk_frame *frame);
uint32_t pk_writer_stack(struct pk_writer *writer, uint32_t frame, uint32_t caller);
uint32_t pk_writer_jump(struct pk_writer *writer, uint32_t from, uint32_t to);
uint32_t pk_writer_thread(struct pk_writer *writer, const struct pk_thread *thread);
uint32_t pk_writer_location(struct pk_writer *writer, const struct pk_location *location);
uint32_t pk_writer_block(struct pk_writer *writer, const struct pk_block *block);
void pk_writer_placement(struct pk_writer *writer, const struct pk_placement *placement);
void pk_writer_code(struct pk_writer *writer, const struct pk_code *code);
void pk_writer_attachment(struct pk_writer *writer, const struct pk_attachment *attachment);
void pk_writer_alias(struct pk_writer *writer, const struct pk_alias *alias);

/* The frame of a marker such as PK_MARKER_TRUNCATED. */
#define PK_MARKER_TRUNCATED "[truncated]"
#define PK_MARKER_NO_STACK "[no stack]"
#define PK_MARKER_UNSAMPLED "[unsampled]"
#define PK_MARKER_HIDDEN "[hidden]"
uint32_t pk_writer_marker(struct pk_writer *writer, const char *name);

/* Describes the first frame that has no detail yet: the one with id `detail_count`. */
void pk_writer_detail(struct pk_writer *writer, const struct pk_detail *detail);

/* The open segment's rows so far, without a placement index. Valid until a row is added. */
const struct pk_dictionary *pk_writer_dictionary(struct pk_writer *writer);

/* Records are stored in the order given, which should be time order. Each may flush by size. */
struct pk_error *pk_writer_sample(struct pk_writer *writer, const struct pk_sample *sample);
struct pk_error *pk_writer_sideband(struct pk_writer *writer, const struct pk_sideband *sideband);
struct pk_error *pk_writer_trace(struct pk_writer *writer, const struct pk_trace *trace);
struct pk_error *pk_writer_loss(struct pk_writer *writer, const struct pk_loss *loss);

/* Writes out all that is held. A live producer calls it at least once a second. */
struct pk_error *pk_writer_flush(struct pk_writer *writer);

/* Whether the segment is long or large enough to end. Producers ask between records. */
bool pk_writer_segment_due(const struct pk_writer *writer);

/* Flushes and forgets the dictionary. */
struct pk_error *pk_writer_end_segment(struct pk_writer *writer);

/* Changes whenever ids lapse, and is never 0: the tag for a cached id. */
uint32_t pk_writer_generation(const struct pk_writer *writer);

/* `damage` is NULL for a whole run, else it says what is missing. */
struct pk_error *pk_writer_end_run(struct pk_writer *writer, const char *damage);

/*
 * Passing a stream on with its ids unchanged. Do not mix these with interned rows in one segment.
 * The first passes on the reader's current item; a chunk goes undecoded, once its hash is
 * verified. The second writes a batch, decoded with PK_WANT_RECORDS, as one chunk.
 */
struct pk_error *pk_writer_relay(struct pk_writer *writer, struct pk_reader *reader,
                                 const struct pk_item *item);
struct pk_error *pk_writer_batch(struct pk_writer *writer, const struct pk_batch *batch);

#ifdef __cplusplus
}
#endif

#endif
