/*
 * Copies a thread's frames out of CPython while the thread holds still. It is compiled twice: into
 * the BPF program, and for threads that are stopped or blocked. So that the kernel can verify it,
 * all state is in memory, and every loop is a function for repeat(). The includer defines the three
 * functions that are only declared here.
 */
#pragma once

#include "readers/runtimes/python/capture.h"

#define WALK_INLINE static inline __attribute__((always_inline))

enum {
    WORDS = 32,        /* the most that is read of any structure */
    FRAME_WORDS = 128, /* of the thread's stack of frames that are read at once */
    PAGE_BYTES = 4096,
    KNOWN_CODES = 1 << 16,
    KNOWN_THREADS = 1 << 12,
    MOST_THREADS = 1 << 14,

    /* The same in every version. */
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    STRING_STATE = 32,
    BYTES_TEXT = 32,
    OBJECT_HEAD_BYTES = 40,
    CODE_BYTES = 144,
    STRING_WIDTH_SHIFT = 2,
    STRING_WIDTH_MASK = 7,
    STRING_COMPACT = 1 << 5,
    STRING_ASCII = 1 << 6,
    FIRST_NATIVE_OWNER = 3, /* such a frame only marks where C called Python */
    POINTER_TAGS = 7,

    DIGEST_WORDS = 16,
    DIGESTED_FRAMES = 6,
};

/* What earlier walks have learned. Zeroed, it is nothing. Any slot may be overwritten. */
struct known {
    uint64_t codes[KNOWN_CODES]; /* the keys that have been described */
    struct known_thread {
        uint64_t state, id, check;
    } threads[KNOWN_THREADS];
};

struct progress {
    struct pk_python_stack stack;
    uint64_t words[WORDS];
    uint64_t frames[FRAME_WORDS], frames_start, frames_end;
    uint64_t interpreter, thread; /* the next to look at */
    uint64_t best, best_id, best_frame;
    uint64_t frame, cframe, outer_cframe, outer_frame;
    uint64_t code, key, code_units;
    uint64_t name, file, lines; /* of `code` */
    uint64_t digest_bytes;
};

struct walk {
    const struct pk_python_process *process;
    struct progress *at;
    struct pk_python_code *description;
    struct known *known;
    void *context;
};

/* Returns nonzero to end the loop. */
typedef long step_fn(uint32_t index, void *walk);

WALK_INLINE bool read_target(struct walk *walk, void *buffer, uint32_t size, uint64_t address);
WALK_INLINE bool emit(struct walk *walk, struct pk_python_capture *capture, uint32_t size);
WALK_INLINE void repeat(struct walk *walk, uint32_t most, step_fn *step);

/* ---- Reading ---- */

/* Keeps the compiler from proving a bound by reasoning that the verifier cannot follow. */
WALK_INLINE uint64_t at_most(uint64_t value, uint64_t most)
{
    __asm__ volatile("" : "+r"(value));
    return value < most ? value : most;
}

WALK_INLINE bool load(struct walk *walk, uint64_t address, uint64_t size)
{
    return read_target(walk, walk->at->words, (uint32_t)at_most(size, sizeof walk->at->words),
                       address);
}

/* Of what was loaded last. The caller cuts off what lies beyond a shorter field. */
WALK_INLINE uint64_t field(const struct walk *walk, uint8_t offset)
{
    return walk->at->words[offset / 8] >> offset % 8 * 8;
}

WALK_INLINE uint64_t pointer_at(struct walk *walk, uint64_t address)
{
    return load(walk, address, sizeof(uint64_t)) ? field(walk, 0) : 0;
}

/* `hash` must be 0 or an earlier result: two small numbers would cancel each other. */
WALK_INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* ---- The thread's state ---- */

/*
 * A thread's id is the address of its pthread structure, which lies at the top of its stack. So the
 * state is the one with the lowest id above the stack pointer. Only a process's first thread has
 * none above, and its state is the oldest, the last of all.
 */
WALK_INLINE void consider_thread(struct walk *walk, uint64_t id, uint64_t frame)
{
    struct progress *at = walk->at;
    if (id <= at->stack.sp)
        id = UINT64_MAX;
    /* A state may have its creator's id until its own thread starts, and the older one is right. */
    if (id <= at->best_id) {
        at->best = at->thread;
        at->best_id = id;
        at->best_frame = frame;
    }
}

static long visit_thread(uint32_t index, void *context)
{
    struct walk *walk = context;
    struct progress *at = walk->at;
    const struct pk_python_layout *layout = &walk->process->layout;
    (void)index;
    if (!at->thread) {
        if (!at->interpreter)
            return 1;
        at->thread = pointer_at(walk, at->interpreter + layout->threads_head);
        at->interpreter = pointer_at(walk, at->interpreter + layout->interpreter_next);
        return 0;
    }
    if (!load(walk, at->thread, layout->thread_id + sizeof(uint64_t)))
        return 1;
    consider_thread(walk, field(walk, layout->thread_id), field(walk, layout->thread_frame));
    at->thread = field(walk, layout->thread_next);
    return 0;
}

/* A new state goes to the head of the list, so an earlier answer holds while that is the same. */
WALK_INLINE void find_thread(struct walk *walk)
{
    struct progress *at = walk->at;
    const struct pk_python_process *process = walk->process;
    const struct pk_python_layout *layout = &process->layout;
    at->best = at->best_frame = at->thread = 0;
    at->best_id = UINT64_MAX;
    at->interpreter = pointer_at(walk, process->runtime + layout->interpreters_head);
    uint64_t head = at->interpreter ? pointer_at(walk, at->interpreter + layout->threads_head) : 0;
    if (!head)
        return;
    uint64_t list = mix(mix(mix(0, process->serial), (uint32_t)at->stack.tid), head);
    list = mix(list, pointer_at(walk, head + layout->thread_id));
    struct known_thread *known = &walk->known->threads[(uint32_t)at->stack.tid % KNOWN_THREADS];
    uint64_t state = known->state;
    if (known->check == mix(list, state) && load(walk, state, layout->thread_id + sizeof(state)) &&
        field(walk, layout->thread_id) == known->id && field(walk, layout->thread_frame)) {
        at->thread = state;
        consider_thread(walk, known->id, field(walk, layout->thread_frame));
        return;
    }
    repeat(walk, MOST_THREADS, visit_thread);
    known->state = at->best;
    known->id = pointer_at(walk, at->best + layout->thread_id);
    known->check = mix(list, at->best);
}

/* ---- Code objects ---- */

/* Where the contents of a string or of bytes begin, or 0 if it is neither. */
WALK_INLINE uint64_t find_text(struct walk *walk, uint64_t object, uint64_t type,
                               struct pk_python_text *text)
{
    const struct pk_python_layout *layout = &walk->process->layout;
    if (!load(walk, object, OBJECT_HEAD_BYTES) || field(walk, OBJECT_TYPE) != type)
        return 0;
    uint64_t state = field(walk, STRING_STATE);
    bool is_bytes = type == walk->process->bytes_type;
    text->width = is_bytes ? 1 : state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    text->size = (uint32_t)field(walk, OBJECT_LENGTH) * text->width;
    if (is_bytes)
        return object + BYTES_TEXT;
    if (!(state & STRING_COMPACT))
        return 0;
    return object + (state & STRING_ASCII ? layout->ascii_text : layout->wide_text);
}

WALK_INLINE bool copy_text(struct walk *walk, uint64_t object, uint64_t type,
                           struct pk_python_text *text, uint8_t *buffer, uint32_t capacity)
{
    uint64_t address = find_text(walk, object, type, text);
    if (!address)
        return false;
    uint32_t size = (uint32_t)at_most(text->size, capacity);
    text->size = size;
    return read_target(walk, buffer, size, address);
}

WALK_INLINE bool describe_code(struct walk *walk)
{
    const struct pk_python_process *process = walk->process;
    const struct progress *at = walk->at;
    struct pk_python_code *code = walk->description;
    code->head.kind = PK_PYTHON_CODE;
    code->head.time_ns = at->stack.head.time_ns;
    code->key = at->key;
    code->minor = process->layout.minor;
    return copy_text(walk, at->name, process->string_type, &code->name_text, code->name,
                     sizeof code->name) &&
           copy_text(walk, at->file, process->string_type, &code->file_text, code->file,
                     sizeof code->file) &&
           copy_text(walk, at->lines, process->bytes_type, &code->lines_text, code->lines,
                     sizeof code->lines) &&
           emit(walk, &code->head,
                (uint32_t)(offsetof(struct pk_python_code, lines) +
                           at_most(code->lines_text.size, sizeof code->lines)));
}

static long digest_word(uint32_t index, void *context)
{
    struct progress *at = ((struct walk *)context)->at;
    if (index * sizeof(uint64_t) >= at->digest_bytes)
        return 1;
    at->key = mix(at->key, at->words[index % WORDS]);
    return 0;
}

/* Mixes an object's length and first bytes into the key. */
WALK_INLINE void digest(struct walk *walk, uint64_t object, uint8_t head_bytes)
{
    struct progress *at = walk->at;
    if (!load(walk, object + OBJECT_LENGTH, DIGEST_WORDS * sizeof(uint64_t)))
        return;
    at->digest_bytes = field(walk, 0) + head_bytes - OBJECT_LENGTH;
    repeat(walk, DIGEST_WORDS, digest_word);
}

/*
 * Code that is made and freed as the program runs may have the address of earlier code, and so may
 * all its parts. From 3.12 a version number tells them apart. Before, the parts' contents must, but
 * that is paid for only in the innermost frames, which is where such code runs.
 */
WALK_INLINE bool identify_code(struct walk *walk, uint64_t code)
{
    const struct pk_python_process *process = walk->process;
    const struct pk_python_layout *layout = &process->layout;
    struct progress *at = walk->at;
    if (!load(walk, code, CODE_BYTES) || field(walk, OBJECT_TYPE) != process->code_type)
        return false;
    at->code = code;
    at->code_units = field(walk, OBJECT_LENGTH);
    at->name = field(walk, layout->code_name);
    at->file = field(walk, layout->code_file);
    at->lines = field(walk, layout->code_lines);
    walk->description->first_line = (uint32_t)field(walk, layout->code_first_line);
    uint64_t key = mix(mix(0, process->serial), at->stack.head.time_ns >> PK_PYTHON_EPOCH_SHIFT);
    key = mix(mix(mix(mix(key, code), at->name), at->file), at->lines);
    at->key = mix(mix(key, at->code_units), walk->description->first_line);
    if (layout->code_version) {
        at->key = mix(at->key, (uint32_t)field(walk, layout->code_version));
    } else if (at->stack.count < DIGESTED_FRAMES) {
        digest(walk, at->name, layout->ascii_text);
        digest(walk, at->file, layout->ascii_text);
        digest(walk, at->lines, BYTES_TEXT);
    }
    /* Neighbours share a cache line here. */
    uint64_t *known = &walk->known->codes[(code / 128 + mix(0, process->serial)) % KNOWN_CODES];
    if (*known != at->key && describe_code(walk))
        *known = at->key;
    return true;
}

/* ---- Frames ---- */

WALK_INLINE long add_entry(struct progress *at, uint64_t key, int64_t offset)
{
    uint64_t index = at_most(at->stack.count, PK_PYTHON_MOST_ENTRIES - 1);
    at->stack.entries[index] = (struct pk_python_entry){key, offset};
    at->stack.count++;
    return 0;
}

WALK_INLINE long end_walk(struct progress *at, enum pk_python_capture_kind kind)
{
    at->stack.head.kind = kind;
    return 1;
}

/* In 3.11 each call of the loop has a cframe on the native stack. The last one is only a root. */
WALK_INLINE void enter_cframe(struct walk *walk, uint64_t cframe)
{
    const struct pk_python_layout *layout = &walk->process->layout;
    struct progress *at = walk->at;
    at->outer_cframe = pointer_at(walk, cframe + layout->cframe_previous);
    at->cframe = at->outer_cframe ? cframe : 0;
    at->outer_frame = at->cframe ? pointer_at(walk, at->outer_cframe + layout->cframe_frame) : 0;
}

/* From 3.11 a frame's callers mostly lie just below it, and one read serves several. */
WALK_INLINE bool load_frame(struct walk *walk, uint64_t frame)
{
    const struct pk_python_layout *layout = &walk->process->layout;
    struct progress *at = walk->at;
    uint64_t end = frame + layout->frame_size;
    if (frame >= at->frames_start && end <= at->frames_end)
        return true;
    uint64_t below = layout->code_instructions
                         ? at_most(frame % PAGE_BYTES, sizeof at->frames - layout->frame_size)
                         : 0;
    at->frames_start = frame - below;
    at->frames_end = end;
    return read_target(walk, at->frames,
                       (uint32_t)at_most(below + layout->frame_size, sizeof at->frames),
                       at->frames_start);
}

WALK_INLINE uint64_t frame_field(const struct progress *at, uint64_t frame, uint8_t offset)
{
    return at->frames[(frame - at->frames_start + offset) / 8 % FRAME_WORDS] >> offset % 8 * 8;
}

static long visit_frame(uint32_t index, void *context)
{
    struct walk *walk = context;
    struct progress *at = walk->at;
    const struct pk_python_layout *layout = &walk->process->layout;
    uint64_t frame = at->frame;
    (void)index;
    if (at->cframe && frame == at->outer_frame) {
        add_entry(at, at->cframe, PK_PYTHON_ANCHOR);
        enter_cframe(walk, at->outer_cframe);
        return 0;
    }
    if (!frame)
        return end_walk(at, PK_PYTHON_STACK);
    if (!load_frame(walk, frame))
        return end_walk(at, PK_PYTHON_BROKEN_STACK);
    at->frame = frame_field(at, frame, layout->frame_previous);
    if (layout->frame_owner &&
        (uint8_t)frame_field(at, frame, layout->frame_owner) >= FIRST_NATIVE_OWNER)
        return add_entry(at, frame, PK_PYTHON_ANCHOR);
    uint64_t code = frame_field(at, frame, layout->frame_code) & ~(uint64_t)POINTER_TAGS;
    uint64_t instruction = frame_field(at, frame, layout->frame_instruction);
    if ((!code || code != at->code) && !identify_code(walk, code))
        return end_walk(at, PK_PYTHON_BROKEN_STACK);
    if (!layout->code_instructions) /* 3.9 counts bytes, and 3.10 units of two */
        return add_entry(at, at->key, (int64_t)(int32_t)instruction * (layout->minor == 9 ? 1 : 2));
    uint64_t offset = instruction - code - layout->code_instructions;
    if (offset + 2 > 2 * at->code_units + 2) /* it begins one unit before the first */
        return end_walk(at, PK_PYTHON_BROKEN_STACK);
    return add_entry(at, at->key, (int64_t)offset);
}

/* `top` is a frame or, in 3.11 and 3.12, a cframe. */
WALK_INLINE void walk_frames(struct walk *walk, uint64_t top)
{
    const struct pk_python_layout *layout = &walk->process->layout;
    struct progress *at = walk->at;
    at->stack.count = 0;
    at->stack.head.kind = PK_PYTHON_DEEP_STACK;
    at->code = at->cframe = at->frames_end = 0;
    at->frame = top;
    if (top && layout->cframe_previous) {
        if (!layout->frame_owner)
            enter_cframe(walk, top);
        at->frame = pointer_at(walk, top + layout->cframe_frame);
    }
    repeat(walk, PK_PYTHON_MOST_ENTRIES, visit_frame);
}

/* The loop links its cframe before it sets that one's frame, which until then is anything. */
WALK_INLINE bool began_with_unset_frame(const struct progress *at)
{
    uint64_t last = at_most(at->stack.count - 1U, PK_PYTHON_MOST_ENTRIES - 1);
    return at->stack.head.kind == PK_PYTHON_BROKEN_STACK ||
           (at->stack.head.kind == PK_PYTHON_STACK &&
            (!at->stack.count || at->stack.entries[last].offset != PK_PYTHON_ANCHOR));
}

/* Emits the stack, whose time, thread and registers have been filled in. */
WALK_INLINE void capture_stack(struct walk *walk)
{
    const struct pk_python_layout *layout = &walk->process->layout;
    struct progress *at = walk->at;
    find_thread(walk);
    at->stack.stack_top = at->best_id == UINT64_MAX ? 0 : at->best_id;
    walk_frames(walk, at->best_frame);
    uint64_t outer = at->best_frame && layout->cframe_previous && began_with_unset_frame(at)
                         ? pointer_at(walk, at->best_frame + layout->cframe_previous)
                         : 0;
    if (outer) {
        walk_frames(walk, outer);
        at->stack.head.kind =
            at->stack.head.kind == PK_PYTHON_STACK ? PK_PYTHON_OUTER_STACK : PK_PYTHON_BROKEN_STACK;
    }
    emit(walk, &at->stack.head,
         (uint32_t)(offsetof(struct pk_python_stack, entries) +
                    at_most(at->stack.count, PK_PYTHON_MOST_ENTRIES) * sizeof *at->stack.entries));
}
