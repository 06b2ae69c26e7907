#include "readers/runtimes/hotspot/methods.h"

#include <ctype.h>
#include <stdio.h>

#include "format/command/command.h"

enum {
    HEAD_SIZE = 128, /* more than any version's ConstMethod or ConstantPool */
    SYMBOL_SIZE = 1024,
    MOST_TABLE_BYTES = 256 << 10,
    HAS_LINE_TABLE = 1,
    LINE_ESCAPE = 0xff,
};

struct sighting {
    const struct pk_jvm_method *method; /* or NULL */
    uint64_t from_ns;
    uint64_t sampled_ns, read_ns; /* of the last time that it was read */
};

/* A method being read. */
struct draft {
    struct pk_jvm_method method;
    char name[2 * SYMBOL_SIZE], file[2 * SYMBOL_SIZE];
    PK_VEC(struct pk_jvm_line) lines;
};

/* ---- Names ---- */

/* A longer symbol is cut. */
static bool read_symbol(const struct pk_jvm *jvm, uint64_t address, char text[SYMBOL_SIZE])
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    char bytes[HEAD_SIZE];
    struct pk_bytes head = {bytes, pk_memory_read_some(memory, address, bytes, sizeof bytes)};
    size_t length = PK_MIN(pk_jvm_field(head, layout->symbol_length, 2), SYMBOL_SIZE - 1);
    if (layout->symbol_body < head.size && length <= head.size - layout->symbol_body)
        memcpy(text, bytes + layout->symbol_body, length);
    else
        pk_memory_read(memory, address + layout->symbol_body, text, length);
    text[length] = '\0';
    return length && strlen(text) == length;
}

static bool read_constant(const struct pk_jvm *jvm, uint64_t pool, struct pk_bytes pool_head,
                          uint64_t index, char text[SYMBOL_SIZE])
{
    uint64_t slot = pool + jvm->layout.pool_size + index * sizeof(uint64_t);
    return index && index < pk_jvm_field(pool_head, jvm->layout.pool_length, 4) &&
           read_symbol(jvm, pk_memory_u64(&jvm->target->memory, slot), text);
}

/* A generated class has an address or a serial number in its name, which differs between runs. */
static void drop_serial(char *class)
{
    static const char lambda[] = "$$Lambda$";
    char *address = strstr(class, "+0x");
    if (address)
        *address = '\0';
    char *serial = strstr(class, lambda);
    if (serial && isdigit((unsigned char)serial[strlen(lambda)]))
        serial[strlen(lambda) - 1] = '\0';
}

static bool read_names(const struct pk_jvm *jvm, struct pk_bytes head, struct draft *draft)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    char bytes[HEAD_SIZE], class[SYMBOL_SIZE], text[SYMBOL_SIZE];
    uint64_t pool = pk_jvm_field(head, layout->constants, 8);
    struct pk_bytes pool_head = {bytes, pk_memory_read_some(memory, pool, bytes, sizeof bytes)};
    uint64_t holder = pk_jvm_field(pool_head, layout->pool_holder, 8);
    if (!read_constant(jvm, pool, pool_head, pk_jvm_field(head, layout->name_index, 2), text) ||
        !read_symbol(jvm, pk_memory_u64(memory, holder + layout->class_name), class))
        return false;
    draft->method.pool_cache = pk_jvm_field(pool_head, layout->pool_cache, 8);
    drop_serial(class);
    snprintf(draft->name, sizeof draft->name, "%s.%s", class, text);
    for (char *slash = draft->name; (slash = strchr(slash, '/'));)
        *slash = '.';

    uint64_t source = layout->class_source_index
                          ? (uint16_t)pk_memory_u32(memory, holder + layout->class_source_index)
                          : pk_jvm_field(pool_head, layout->pool_source_index, 2);
    const char *package_end = strrchr(class, '/');
    if (read_constant(jvm, pool, pool_head, source, text))
        snprintf(draft->file, sizeof draft->file, "%.*s%s",
                 package_end ? (int)(package_end + 1 - class) : 0, class, text);
    return true;
}

/* ---- Lines ---- */

static uint32_t read_signed(const struct pk_jvm *jvm, struct pk_cursor *stream)
{
    uint32_t number = pk_jvm_number(jvm, stream);
    return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecodes. A byte holds the steps of both, unless they are large. */
static bool read_lines(const struct pk_jvm *jvm, uint64_t end, struct draft *draft)
{
    uint64_t table = draft->method.bytecodes + draft->method.bytecode_size;
    size_t size = PK_MIN(end - table, MOST_TABLE_BYTES);
    PK_AUTO_FREE char *bytes = pk_alloc(size + 1, 1);
    if (!pk_memory_read(&jvm->target->memory, table, bytes, size))
        return false;
    struct pk_cursor stream = pk_cursor_over(bytes, size, 0);
    struct pk_jvm_line at = {0};
    for (uint8_t byte; (byte = pk_cursor_u8(&stream));) {
        at.bci += (uint16_t)(byte == LINE_ESCAPE ? read_signed(jvm, &stream) : byte >> 3U);
        at.line += (uint16_t)(byte == LINE_ESCAPE ? read_signed(jvm, &stream) : byte & 7U);
        pk_vec_push(&draft->lines, at);
    }
    return !stream.failed;
}

uint32_t pk_jvm_method_line(const struct pk_jvm_method *method, uint32_t bci)
{
    struct pk_jvm_line best = {0};
    for (size_t i = 0; i < method->line_count; i++) {
        if (method->lines[i].bci == bci)
            return method->lines[i].line;
        if (method->lines[i].bci < bci && method->lines[i].bci >= best.bci)
            best = method->lines[i];
    }
    return best.line;
}

/* ---- Methods ---- */

static bool read_draft(const struct pk_jvm *jvm, uint64_t address, struct draft *draft)
{
    const struct pk_jvm_layout *layout = &jvm->layout;
    struct pk_memory *memory = &jvm->target->memory;
    char bytes[HEAD_SIZE];
    uint64_t constant = pk_memory_u64(memory, address + layout->const_method);
    struct pk_bytes head = {bytes, pk_memory_read_some(memory, constant, bytes, sizeof bytes)};
    draft->method.bytecodes = constant + layout->const_method_size;
    draft->method.bytecode_size = (uint32_t)pk_jvm_field(head, layout->code_size, 2);
    uint64_t end = constant + pk_jvm_field(head, layout->const_method_words, 4) * sizeof(uint64_t);
    return read_names(jvm, head, draft) &&
           (!(pk_jvm_field(head, layout->const_method_flags, 2) & HAS_LINE_TABLE) ||
            read_lines(jvm, end, draft));
}

static bool is_same(const struct pk_jvm_method *method, const struct draft *draft)
{
    return method && method->bytecodes == draft->method.bytecodes &&
           method->bytecode_size == draft->method.bytecode_size &&
           method->pool_cache == draft->method.pool_cache &&
           strcmp(method->name, draft->name) == 0 && strcmp(method->file ?: "", draft->file) == 0 &&
           method->line_count == draft->lines.count &&
           (!method->line_count || memcmp(method->lines, draft->lines.items,
                                          method->line_count * sizeof *method->lines) == 0);
}

static const struct pk_jvm_method *keep(struct pk_arena *arena, const struct draft *draft)
{
    struct pk_jvm_method *method = pk_arena_alloc(arena, sizeof *method);
    *method = draft->method;
    method->name = pk_arena_strdup(arena, draft->name);
    method->file = *draft->file ? pk_arena_strdup(arena, draft->file) : NULL;
    method->line_count = (uint32_t)draft->lines.count;
    if (method->line_count) {
        size_t size = method->line_count * sizeof *method->lines;
        method->lines = memcpy(pk_arena_alloc(arena, size), draft->lines.items, size);
    }
    return method;
}

/*
 * A method that a sample was in stays until classes are next unloaded. It is read again now and
 * then all the same, since an agent may redefine it.
 */
static bool still_holds(struct pk_jvm *jvm, const struct sighting *seen, uint64_t time_ns)
{
    if (time_ns <= seen->read_ns)
        return true;
    if (jvm->polled_ns < time_ns)
        pk_jvm_poll(jvm);
    return seen->method && jvm->counts_classes && seen->sampled_ns >= jvm->unloading_ns &&
           time_ns - seen->read_ns < PK_JVM_RECENT_NS;
}

static void look_again(struct pk_jvm *jvm, uint64_t address, struct sighting *seen)
{
    uint64_t time_ns = jvm->target->time_ns;
    uint64_t read_ns = pk_monotonic_ns();
    struct draft draft = {0};
    bool readable = read_draft(jvm, address, &draft);
    if (!readable) {
        /* If the JVM has ended, only an unloading suggests that the method went before it. */
        if (seen->sampled_ns < jvm->unloading_ns ||
            pk_memory_u64(&jvm->target->memory, jvm->symbols.structs))
            seen->method = NULL;
    } else if (!is_same(seen->method, &draft)) {
        pk_jvm_poll(jvm);
        bool replaced = seen->method && time_ns < seen->read_ns + PK_JVM_RECENT_NS;
        seen->from_ns = replaced && !jvm->counts_classes ? pk_monotonic_ns() : jvm->unloading_ns;
        seen->method = keep(&jvm->arena, &draft);
    }
    seen->sampled_ns = time_ns;
    seen->read_ns = read_ns;
    pk_vec_free(&draft.lines);
}

const struct pk_jvm_method *pk_jvm_method_at(struct pk_jvm *jvm, uint64_t address, uint64_t time_ns,
                                             uint64_t *from_ns)
{
    struct sighting *seen = pk_map_get_pointer(&jvm->methods, address);
    if (!seen) {
        seen = pk_arena_alloc(&jvm->arena, sizeof *seen);
        *seen = (struct sighting){0};
        pk_map_put_pointer(&jvm->methods, address, seen);
    }
    if (!still_holds(jvm, seen, time_ns))
        look_again(jvm, address, seen);
    *from_ns = seen->from_ns;
    return seen->method;
}

const struct pk_runtime_frame *pk_jvm_method_frame(const struct pk_jvm *jvm,
                                                   const struct pk_jvm_method *method,
                                                   const struct pk_source_link *source,
                                                   bool approximate)
{
    struct pk_runtime_frame frame = {"[java]", method->name, source, PK_LANGUAGE_JAVA, approximate};
    return pk_runtime_frames_intern(jvm->target->frames, &frame);
}
