#include "readers/jit/jit_log.h"

#include "format/support/cursor.h"
#include "format/support/hash.h"
#include "format/support/scanner.h"

enum {
    WINDOW_BYTES = 64 << 10, /* also the limit of a line, a name, and a function's source lines */
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_BYTES = 40,
    JITDUMP_PREFIX_BYTES = 16,
    JITDUMP_USES_CPU_COUNTER = 1,
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
    JIT_CODE_UNWINDING_INFO = 4,
    EH_FRAME_HDR_VERSION = 1,
    SMALLEST_LINE_BYTES = 17,
    PERF_INJECT_SHIFT = 0x40,
};

static struct pk_bytes read_window(const struct pk_jit_log *log, char window[WINDOW_BYTES])
{
    ssize_t size = log->fd < 0 ? 0 : pread(log->fd, window, WINDOW_BYTES, (off_t)log->offset);
    return (struct pk_bytes){window, (size_t)PK_MAX(size, 0)};
}

/* START SIZE NAME */
static void add_line(struct pk_bytes line, uint64_t time_ns, struct pk_code_history *history)
{
    uint64_t start;
    uint64_t size;
    if (pk_text_take_hex(&line, &start) && pk_text_take_hex(&line, &size))
        pk_code_history_add(history, start, size, pk_text_trim(line), time_ns);
}

void pk_perf_map_read(struct pk_jit_log *log, bool is_final, uint64_t time_ns,
                      struct pk_code_history *history)
{
    char window[WINDOW_BYTES];
    for (;;) {
        struct pk_bytes text = read_window(log, window);
        const char *last_ending = memrchr(text.data, '\n', text.size);
        if (last_ending)
            text.size = (size_t)(last_ending - text.data) + 1;
        else if (!text.size || (text.size < WINDOW_BYTES && !is_final))
            return;
        log->offset += text.size;
        while (text.size)
            add_line(pk_text_take_until(&text, '\n'), time_ns, history);
    }
}

static void read_header(struct pk_jit_log *log, struct pk_cursor *window)
{
    uint32_t magic = pk_cursor_u32(window);
    log->swap = window->swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
    pk_cursor_u32(window); /* version */
    uint32_t size = pk_cursor_u32(window);
    pk_cursor_take(window, 20); /* machine, padding, pid, time */
    log->has_times = !(pk_cursor_u64(window) & JITDUMP_USES_CPU_COUNTER);
    if (!window->failed && (magic == JITDUMP_MAGIC || log->swap) && size >= JITDUMP_HEADER_BYTES)
        log->offset = size;
}

/*
 * `perf inject` puts code behind an ELF header but does not move its lines, so V8 and LLVM move
 * them in advance. Other compilers give true addresses, the first of them in the prologue.
 */
static void undo_shift(struct pk_code_line *lines, size_t count)
{
    if (lines[0].offset < PERF_INJECT_SHIFT)
        return;
    for (size_t i = 0; i < count; i++)
        lines[i].offset -= PERF_INJECT_SHIFT;
}

static void take_lines(struct pk_jit_log *log, struct pk_cursor *body, struct pk_arena *arena)
{
    log->lines_start = pk_cursor_u64(body);
    log->line_count = 0;
    uint64_t count = pk_cursor_u64(body);
    if (!count || count > pk_cursor_left(body) / SMALLEST_LINE_BYTES)
        return;
    struct pk_code_line *lines = pk_arena_alloc(arena, count * sizeof *lines);
    const char *file = NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = pk_cursor_u64(body) - log->lines_start;
        uint32_t line = pk_cursor_u32(body);
        pk_cursor_u32(body); /* column */
        const char *name = pk_cursor_text(body);
        if (body->failed || offset > UINT32_MAX || (i && offset < lines[i - 1].offset))
            return;
        bool is_repeated = strcmp(name, "\xff") == 0 || (file && strcmp(name, file) == 0);
        file = is_repeated ? file : pk_arena_strdup(arena, name);
        lines[i] = (struct pk_code_line){(uint32_t)offset, {.file = file, .line = line}};
    }
    /* More than padding is left when names hold NULs, as in Node 20, which writes garbage. */
    if (pk_cursor_left(body) >= sizeof(uint64_t))
        return;
    undo_shift(lines, count);
    log->lines = lines;
    log->line_count = (uint32_t)count;
}

/* The specification puts the table's index first. perf, V8 and CPython put it last. */
static void take_table(struct pk_jit_log *log, struct pk_cursor *body, struct pk_arena *arena)
{
    uint64_t size = pk_cursor_u64(body);
    uint64_t index_size = pk_cursor_u64(body);
    pk_cursor_u64(body); /* how much of it is mapped */
    const char *data = pk_cursor_take(body, size);
    log->table = (struct pk_code_table){0};
    if (body->failed || index_size >= size || log->swap)
        return;
    data += *data == EH_FRAME_HDR_VERSION ? index_size : 0;
    size -= index_size;
    log->table =
        (struct pk_code_table){{pk_arena_copy(arena, data, size), size}, XXH3_64bits(data, size)};
}

/* False when the record ends before its name does. */
static bool add_function(struct pk_jit_log *log, uint32_t type, struct pk_cursor *body,
                         uint64_t time_ns, struct pk_code_history *history)
{
    pk_cursor_take(body, 16); /* pid, tid, virtual address */
    const struct pk_code_version *moved =
        type == JIT_CODE_MOVE ? pk_code_history_version(history, pk_cursor_u64(body), time_ns)
                              : NULL;
    uint64_t start = pk_cursor_u64(body);
    uint64_t size = pk_cursor_u64(body);
    pk_cursor_u64(body); /* index */
    const char *name = moved ? moved->function.name ?: "" : pk_cursor_text(body);
    if (body->failed)
        return false;
    struct pk_code_version *added =
        pk_code_history_add(history, start, size, (struct pk_bytes){name, strlen(name)}, time_ns);
    if (added) {
        added->table = moved ? moved->table : log->table;
        history->has_rules |= added->table.entries.size != 0;
    }
    if (!moved)
        log->table = (struct pk_code_table){0};
    if (added && moved) {
        added->lines = moved->lines;
        added->line_count = moved->line_count;
    } else if (added && start == log->lines_start) {
        added->lines = log->lines;
        added->line_count = log->line_count;
        log->line_count = 0;
    }
    return true;
}

/* Takes the record at the window's start. The code that follows a name need not be there yet. */
static bool read_record(struct pk_jit_log *log, struct pk_cursor *window,
                        struct pk_code_history *history)
{
    size_t available = pk_cursor_left(window);
    uint32_t type = pk_cursor_u32(window);
    size_t size = pk_cursor_u32(window);
    uint64_t time_ns = pk_cursor_u64(window);
    if (size < JITDUMP_PREFIX_BYTES || window->failed)
        return false;
    struct pk_cursor body = pk_cursor_split(window, PK_MIN(size, available) - JITDUMP_PREFIX_BYTES);
    bool taken =
        (type != JIT_CODE_DEBUG_INFO && type != JIT_CODE_UNWINDING_INFO) || size <= available;
    if (type == JIT_CODE_LOAD || type == JIT_CODE_MOVE)
        taken = add_function(log, type, &body, log->has_times ? time_ns : 0, history);
    else if (type == JIT_CODE_DEBUG_INFO && taken)
        take_lines(log, &body, &history->arena);
    else if (type == JIT_CODE_UNWINDING_INFO && taken)
        take_table(log, &body, &history->arena);
    if (!taken && size > available && available < WINDOW_BYTES)
        return false;
    log->offset += size;
    return true;
}

void pk_jitdump_read(struct pk_jit_log *log, struct pk_code_history *history)
{
    char buffer[WINDOW_BYTES];
    uint64_t before;
    do {
        before = log->offset;
        struct pk_bytes bytes = read_window(log, buffer);
        struct pk_cursor window = pk_cursor_over(bytes.data, bytes.size, log->offset);
        window.swap = log->swap;
        if (!log->offset)
            read_header(log, &window);
        else
            while (read_record(log, &window, history))
                continue;
    } while (log->offset != before);
}
