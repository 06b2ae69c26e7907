#include "readers/runtimes/python/captures.h"

#include "format/command/thread.h"
#include "readers/runtimes/python/line_table.h"
#include "readers/runtimes/python/modules.h"

enum {
    STACK_SHELF_SHIFT = 28,
    MOMENT_SHIFT = 20,
    SLACK_NS = 500000,      /* between the clock readings of a sample and of its capture */
    LATE_NS = 250000000,    /* a sample may be decoded this long out of turn */
    MOST_BYTES = 128 << 20, /* while the decoder is held up */
    REPLACEMENT = 0xfffd,
};

/* The captures of one kind and one stretch of time, which are freed together. */
struct shelf {
    struct shelf *older;
    uint64_t last_ns;
    struct pk_arena arena;
    struct pk_map index;
    struct pk_map frames; /* of codes, by key and offset; the decoding thread's alone */
};

struct held_stack {
    const struct held_stack *next; /* with the same index key */
    uint64_t stack[];
};

struct held_code {
    const char *name, *file;
    struct pk_python_lines lines;
};

struct pk_python_captures {
    pthread_mutex_t lock;
    struct shelf *stacks, *codes;
    size_t bytes;
    struct pk_strings reasons;
    struct pk_map refusals; /* one of the reasons, by pid */

    /* The decoding thread's alone. */
    struct pk_python_modules modules;
    struct pk_python_tally tally;
};

struct pk_python_captures *pk_python_captures_create(void)
{
    return PK_NEW(struct pk_python_captures);
}

static void free_shelves(struct pk_python_captures *captures, struct shelf **link,
                         uint64_t until_ns)
{
    while (*link) {
        struct shelf *shelf = *link;
        if (shelf->last_ns > until_ns) {
            link = &shelf->older;
            continue;
        }
        *link = shelf->older;
        captures->bytes -= shelf->arena.used;
        pk_arena_deinit(&shelf->arena);
        pk_map_deinit(&shelf->index);
        pk_map_deinit(&shelf->frames);
        free(shelf);
    }
}

void pk_python_captures_destroy(struct pk_python_captures *captures)
{
    if (!captures)
        return;
    free_shelves(captures, &captures->stacks, UINT64_MAX);
    free_shelves(captures, &captures->codes, UINT64_MAX);
    pk_strings_deinit(&captures->reasons);
    pk_map_deinit(&captures->refusals);
    pk_python_modules_deinit(&captures->modules);
    free(captures);
}

void pk_python_captures_expire(struct pk_python_captures *captures, uint64_t time_ns)
{
    PK_LOCKED(&captures->lock);
    time_ns -= PK_MIN(time_ns, (uint64_t)LATE_NS);
    free_shelves(captures, &captures->stacks, time_ns);
    free_shelves(captures, &captures->codes, time_ns);
}

struct pk_python_tally *pk_python_captures_tally(struct pk_python_captures *captures)
{
    return &captures->tally;
}

static uint64_t last_of_stretch(uint64_t time_ns, unsigned shift)
{
    return time_ns | ((UINT64_C(1) << shift) - 1);
}

static struct shelf *find_shelf(struct shelf *shelf, uint64_t time_ns, unsigned shift)
{
    while (shelf && shelf->last_ns != last_of_stretch(time_ns, shift))
        shelf = shelf->older;
    return shelf;
}

static struct shelf *get_shelf(struct shelf **newest, uint64_t time_ns, unsigned shift)
{
    struct shelf *shelf = find_shelf(*newest, time_ns, shift);
    if (shelf)
        return shelf;
    shelf = PK_NEW(struct shelf);
    *shelf = (struct shelf){*newest, .last_ns = last_of_stretch(time_ns, shift)};
    return *newest = shelf;
}

/* ---- Stacks ---- */

static uint64_t stack_key(int32_t tid, uint64_t time_ns)
{
    return pk_pair((uint32_t)tid, (uint32_t)(time_ns >> MOMENT_SHIFT));
}

static bool add_stack(struct shelf *shelf, const struct pk_python_stack *stack, size_t size)
{
    size_t head_size = offsetof(struct pk_python_stack, entries);
    if (size < head_size || stack->count > PK_PYTHON_MOST_ENTRIES ||
        size != head_size + stack->count * sizeof *stack->entries)
        return false;
    uint64_t key = stack_key(stack->tid, stack->head.time_ns);
    struct held_stack *held = pk_arena_alloc(&shelf->arena, sizeof *held + size);
    held->next = pk_map_get_pointer(&shelf->index, key);
    memcpy(held->stack, stack, size);
    pk_map_put_pointer(&shelf->index, key, held);
    return true;
}

const struct pk_python_stack *pk_python_captures_stack(struct pk_python_captures *captures,
                                                       int32_t tid, uint64_t time_ns, uint64_t sp,
                                                       uint64_t pc)
{
    PK_LOCKED(&captures->lock);
    const struct pk_python_stack *nearest = NULL;
    uint64_t least_ns = SLACK_NS;
    const uint64_t ends_ns[] = {time_ns - SLACK_NS,
                                time_ns + SLACK_NS}; /* in at most two moments */
    for (size_t i = 0; i < PK_COUNT(ends_ns); i++) {
        const struct shelf *shelf = find_shelf(captures->stacks, ends_ns[i], STACK_SHELF_SHIFT);
        const struct held_stack *held =
            shelf ? pk_map_get_pointer(&shelf->index, stack_key(tid, ends_ns[i])) : NULL;
        for (; held; held = held->next) {
            const struct pk_python_stack *stack = (const void *)held->stack;
            uint64_t at_ns = stack->head.time_ns;
            uint64_t apart_ns = at_ns > time_ns ? at_ns - time_ns : time_ns - at_ns;
            if (stack->sp == sp && stack->pc == pc && apart_ns < least_ns) {
                nearest = stack;
                least_ns = apart_ns;
            }
        }
    }
    return nearest;
}

/* ---- Code ---- */

/* Python keeps the bytes of a path that are not UTF-8 as the surrogates from U+DC80. */
static char *put_utf8(char *at, uint32_t point)
{
    bool is_byte = point >= 0xdc80 && point <= 0xdcff;
    if (!is_byte && (!point || point > 0x10ffff || point >> 11 == 0xd800 >> 11))
        point = REPLACEMENT;
    unsigned more = is_byte || point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *at++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
    while (more--)
        *at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return at;
}

static const char *copy_text(struct pk_arena *arena, struct pk_python_text text,
                             const uint8_t *characters)
{
    char utf8[3 * PK_PYTHON_FILE_BYTES];
    char *end = utf8;
    for (size_t at = 0; at + text.width <= text.size; at += text.width) {
        uint32_t point = 0;
        memcpy(&point, characters + at, text.width);
        end = put_utf8(end, point);
    }
    return end == utf8 ? "[unnamed]" : pk_arena_copy(arena, utf8, (size_t)(end - utf8));
}

static bool is_text(struct pk_python_text text, size_t capacity)
{
    return (text.width == 1 || text.width == 2 || text.width == 4) && text.size <= capacity;
}

static bool add_code(struct shelf *shelf, const struct pk_python_code *code, size_t size)
{
    size_t head_size = offsetof(struct pk_python_code, lines);
    if (size < head_size || size - head_size != code->lines_text.size ||
        !is_text(code->name_text, sizeof code->name) ||
        !is_text(code->file_text, sizeof code->file))
        return false;
    if (pk_map_get(&shelf->index, code->key))
        return true;
    struct held_code *held = pk_arena_alloc(&shelf->arena, sizeof *held);
    held->name = copy_text(&shelf->arena, code->name_text, code->name);
    held->file = copy_text(&shelf->arena, code->file_text, code->file);
    held->lines = (struct pk_python_lines){
        code->minor,
        code->first_line,
        {pk_arena_copy(&shelf->arena, code->lines, size - head_size), size - head_size}};
    pk_map_put_pointer(&shelf->index, code->key, held);
    return true;
}

bool pk_python_captures_add(struct pk_python_captures *captures,
                            const struct pk_python_capture *capture, size_t size)
{
    PK_LOCKED(&captures->lock);
    bool is_code = size >= sizeof *capture && capture->kind == PK_PYTHON_CODE;
    /* A description serves many stacks and does not come again, so it has room for longer. */
    if (size < sizeof *capture || captures->bytes > (is_code ? 2U : 1U) * (size_t)MOST_BYTES)
        return false;
    struct shelf *shelf = is_code
                              ? get_shelf(&captures->codes, capture->time_ns, PK_PYTHON_EPOCH_SHIFT)
                              : get_shelf(&captures->stacks, capture->time_ns, STACK_SHELF_SHIFT);
    size_t before = shelf->arena.used;
    bool added = is_code ? add_code(shelf, (const void *)capture, size)
                         : add_stack(shelf, (const void *)capture, size);
    captures->bytes += shelf->arena.used - before;
    return added;
}

static const struct held_code *find_code(struct pk_python_captures *captures, uint64_t time_ns,
                                         uint64_t key, struct shelf **shelf)
{
    PK_LOCKED(&captures->lock);
    *shelf = find_shelf(captures->codes, time_ns, PK_PYTHON_EPOCH_SHIFT);
    return *shelf ? pk_map_get_pointer(&(*shelf)->index, key) : NULL;
}

const struct pk_runtime_frame *pk_python_captures_frame(struct pk_python_captures *captures,
                                                        const struct pk_python_stack *stack,
                                                        struct pk_python_entry entry,
                                                        struct pk_runtime_frames *frames)
{
    struct shelf *shelf;
    const struct held_code *code = find_code(captures, stack->head.time_ns, entry.key, &shelf);
    uint64_t key = entry.key ^ pk_hash_u64((uint64_t)entry.offset);
    const struct pk_runtime_frame *frame = code ? pk_map_get_pointer(&shelf->frames, key) : NULL;
    if (frame || !code)
        return frame;
    PK_AUTO_FREE char *object = pk_python_object_of(&captures->modules, stack->tid, code->file);
    struct pk_source_link source = {.file = code->file,
                                    .line = pk_python_line_at(&code->lines, entry.offset)};
    frame = pk_runtime_frames_intern(
        frames,
        &(struct pk_runtime_frame){object, code->name, &source, .language = PK_LANGUAGE_PYTHON});
    pk_map_put_pointer(&shelf->frames, key, frame);
    return frame;
}

/* ---- Refusals ---- */

void pk_python_captures_refuse(struct pk_python_captures *captures, int32_t pid, const char *reason)
{
    PK_LOCKED(&captures->lock);
    if (reason)
        pk_map_put(&captures->refusals, (uint32_t)pid,
                   pk_strings_intern_text(&captures->reasons, reason));
    else
        pk_map_remove(&captures->refusals, (uint32_t)pid);
}

const char *pk_python_captures_refusal(struct pk_python_captures *captures, int32_t pid)
{
    PK_LOCKED(&captures->lock);
    uint64_t reason =
        pk_map_get(&captures->refusals, (uint32_t)pid) ?: pk_map_get(&captures->refusals, 0);
    return reason ? pk_strings_get(&captures->reasons, (uint32_t)reason).data : NULL;
}
