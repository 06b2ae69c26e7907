#include "readers/elf/go_table.h"

#include "format/support/cursor.h"
#include "format/support/scanner.h"
#include "readers/elf/go_module.h"

/* Words of the module. Versions differ in what comes before the address of the function data. */
enum {
    TEXT_WORD = 22,
    FIRST_FUNCTION_DATA_WORD = 38,
};

/* Offsets in a function's record. A start line, where there is one, comes before the flags. */
enum {
    RECORD_NAME = 4,
    RECORD_FRAME_SIZES = 16,
    RECORD_FILES = 20,
    RECORD_LINES = 24,
    RECORD_VALUE_TABLE_COUNT = 28,
    RECORD_UNIT = 32,
    RECORD_FLAGS = 36,
};

enum {
    INDEX_ENTRY_SIZE = 8,
    INLINED_CALL_TABLE = 2, /* among a function's tables of values */
    INLINED_CALL_TREE = 3,  /* among its data */
    TREES_TO_CHECK = 32,
};

/* 0 past the end. */
static uint32_t u32_at(struct pk_bytes bytes, uint64_t offset)
{
    struct pk_cursor cursor = pk_cursor_over(bytes.data, bytes.size, 0);
    pk_cursor_take(&cursor, offset);
    return pk_cursor_u32(&cursor);
}

/* Each list of texts ends in a NUL. */
static const char *text_at(struct pk_bytes texts, uint32_t offset)
{
    return offset < texts.size && texts.data[offset] ? texts.data + offset : NULL;
}

/* ---- Functions ---- */

/* The index has one entry more than there are functions, for the end of the last. */
static uint64_t entry_of(const struct pk_go_table *table, uint64_t index)
{
    return table->text + u32_at(table->functions, index * INDEX_ENTRY_SIZE);
}

static uint32_t field_of(const struct pk_go_table *table, const struct pk_go_function *function,
                         uint64_t offset)
{
    return u32_at(table->functions, function->record + offset);
}

static uint64_t flags_offset(const struct pk_go_table *table)
{
    return RECORD_FLAGS + (table->has_start_line ? sizeof(uint32_t) : 0);
}

static struct pk_go_function function_of(const struct pk_go_table *table, uint64_t index)
{
    struct pk_go_function function = {
        .start = entry_of(table, index),
        .record = u32_at(table->functions, index * INDEX_ENTRY_SIZE + sizeof(uint32_t))};
    uint64_t end = entry_of(table, index + 1);
    function.name = text_at(table->names, field_of(table, &function, RECORD_NAME));
    function.size = function.name && end > function.start ? (uint32_t)(end - function.start) : 0;
    function.flags = field_of(table, &function, flags_offset(table)) >> 8 & 0xff;
    return function;
}

bool pk_go_table_covers(const struct pk_go_table *table, uint64_t address)
{
    return table && address >= entry_of(table, 0) &&
           address < entry_of(table, table->function_count);
}

struct pk_go_function pk_go_function_at(const struct pk_go_table *table, uint64_t address)
{
    uint64_t index = 0;
    for (uint64_t count = table->function_count; count > 1; count -= count / 2)
        if (entry_of(table, index + count / 2) <= address)
            index += count / 2;
    struct pk_go_function function = function_of(table, index);
    return address - function.start < function.size ? function : (struct pk_go_function){0};
}

struct pk_go_function pk_go_function_named(const struct pk_go_table *table, struct pk_bytes name)
{
    for (uint32_t index = 0; index < table->function_count; index++) {
        struct pk_go_function function = function_of(table, index);
        if (function.size && pk_text_is(name, function.name))
            return function;
    }
    return (struct pk_go_function){0};
}

void pk_go_table_replace_symbols(const struct pk_go_table *table, struct pk_symbols *symbols)
{
    size_t kept = 0;
    pk_vec_each(span, &symbols->spans)
        if (!pk_go_table_covers(table, span->start))
            symbols->spans.items[kept++] = *span;
    symbols->spans.count = kept;
    for (uint32_t index = 0; index < table->function_count; index++) {
        struct pk_go_function function = function_of(table, index);
        if (function.size)
            pk_symbols_add(symbols, function.start, function.start + function.size,
                           (struct pk_symbol_entry){function.name, .binding = STB_LOCAL});
    }
}

/* ---- What varies within a function ---- */

/* A table is pairs of a change in the value, from -1, and the length of code that has that value.
 */
static int32_t value_at(const struct pk_go_table *table, const struct pk_go_function *function,
                        uint32_t table_offset, uint64_t address)
{
    struct pk_cursor cursor = pk_cursor_over(table->values.data, table->values.size, 0);
    pk_cursor_take(&cursor, table_offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start; table_offset;) {
        uint32_t change = (uint32_t)pk_cursor_varint(&cursor);
        uint32_t length = (uint32_t)pk_cursor_varint(&cursor);
        if ((!change && end > function->start) || !length)
            break;
        value += -(change & 1) ^ change >> 1;
        end += (uint64_t)length * table->quantum;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

int32_t pk_go_frame_size(const struct pk_go_table *table, const struct pk_go_function *function,
                         uint64_t address)
{
    return value_at(table, function, field_of(table, function, RECORD_FRAME_SIZES), address);
}

struct inlining {
    uint32_t table; /* which call each address is in; 0 when nothing is inlined */
    uint32_t tree;  /* an offset in the function data */
};

/* The offsets of a function's further tables, and then of its data, follow its record. */
static struct inlining inlining_of(const struct pk_go_table *table,
                                   const struct pk_go_function *function)
{
    uint64_t table_count = field_of(table, function, RECORD_VALUE_TABLE_COUNT);
    uint32_t data_count = field_of(table, function, flags_offset(table)) >> 24;
    uint64_t offsets = flags_offset(table) + sizeof(uint32_t);
    struct inlining inlining = {
        field_of(table, function, offsets + INLINED_CALL_TABLE * sizeof(uint32_t)),
        field_of(table, function, offsets + (table_count + INLINED_CALL_TREE) * sizeof(uint32_t))};
    return table_count > INLINED_CALL_TABLE && data_count > INLINED_CALL_TREE &&
                   inlining.tree != UINT32_MAX
               ? inlining
               : (struct inlining){0};
}

struct inlined_call {
    uint32_t name;
    uint32_t call; /* counts from the function's start */
};

static struct inlined_call inlined_call_of(const struct pk_go_table *table, uint32_t tree,
                                           uint32_t index)
{
    uint64_t name =
        tree + (table->has_start_line ? index * UINT64_C(16) + 4 : index * UINT64_C(20) + 12);
    return (struct inlined_call){u32_at(table->function_data, name),
                                 u32_at(table->function_data, name + sizeof(uint32_t))};
}

struct pk_go_position pk_go_position_at(const struct pk_go_table *table,
                                        const struct pk_go_function *function, uint64_t address)
{
    struct pk_go_position position = {0};
    int32_t file = value_at(table, function, field_of(table, function, RECORD_FILES), address);
    int32_t line = value_at(table, function, field_of(table, function, RECORD_LINES), address);
    if (file >= 0 && line > 0) {
        uint64_t slot = (uint64_t)field_of(table, function, RECORD_UNIT) + (uint32_t)file;
        position.file = text_at(table->files, u32_at(table->units, slot * sizeof(uint32_t)));
        position.line = (uint32_t)line;
    }
    struct inlining inlining = inlining_of(table, function);
    int32_t index = value_at(table, function, inlining.table, address);
    if (index >= 0 && table->function_data.size) {
        struct inlined_call call = inlined_call_of(table, inlining.tree, (uint32_t)index);
        position.inlined = text_at(table->names, call.name);
        position.call = function->start + call.call;
    }
    return position;
}

/* ---- Reading ---- */

/* Whether the first call of some trees has a whole name, and lies within its function. */
static bool has_sound_trees(const struct pk_go_table *table)
{
    size_t checked = 0;
    for (uint32_t index = 0; index < table->function_count && checked < TREES_TO_CHECK; index++) {
        struct pk_go_function function = function_of(table, index);
        struct inlining inlining = inlining_of(table, &function);
        if (!inlining.table)
            continue;
        struct inlined_call call = inlined_call_of(table, inlining.tree, 0);
        if (!call.name || !text_at(table->names, call.name) || table->names.data[call.name - 1] ||
            call.call >= function.size)
            return false;
        checked++;
    }
    return true;
}

static void find_function_data(struct pk_go_table *table, const struct pk_elf_file *file,
                               const struct pk_go_module *module)
{
    for (size_t word = FIRST_FUNCTION_DATA_WORD; word < PK_GO_MODULE_WORDS; word++) {
        table->function_data = pk_go_bytes_at(file, module->words[word]);
        if (has_sound_trees(table))
            return;
    }
    table->function_data.size = 0;
}

/* Each part ends where the next begins. */
static struct pk_bytes part_of(const struct pk_go_module *module, enum pk_go_header_word word)
{
    uint64_t start = pk_go_header_word(module, word);
    uint64_t end =
        word == PK_GO_FUNCTIONS ? module->table.size : pk_go_header_word(module, word + 1);
    return start <= end && end <= module->table.size
               ? (struct pk_bytes){module->table.data + start, end - start}
               : (struct pk_bytes){"", 0};
}

static bool ends_in_nul(struct pk_bytes texts)
{
    return texts.size && !texts.data[texts.size - 1];
}

struct pk_go_table *pk_go_table_read(const struct pk_elf_file *file)
{
    struct pk_go_module module;
    if (!pk_go_module_find(file, &module))
        return NULL;
    uint64_t count = pk_go_header_word(&module, PK_GO_FUNCTION_COUNT);
    struct pk_go_table table = {.names = part_of(&module, PK_GO_NAMES),
                                .units = part_of(&module, PK_GO_UNITS),
                                .files = part_of(&module, PK_GO_FILES),
                                .values = part_of(&module, PK_GO_VALUES),
                                .functions = part_of(&module, PK_GO_FUNCTIONS),
                                .text = module.words[TEXT_WORD],
                                .function_count = (uint32_t)count,
                                .quantum = (uint8_t)module.table.data[6],
                                .has_start_line = module.has_start_line};
    /* The module repeats where the first function starts and the last one ends. */
    if (!count || count >= table.functions.size / INDEX_ENTRY_SIZE || !table.quantum ||
        !ends_in_nul(table.names) || !ends_in_nul(table.files) ||
        entry_of(&table, 0) != module.words[TEXT_WORD - 2] ||
        entry_of(&table, count) != module.words[TEXT_WORD - 1])
        return NULL;
    find_function_data(&table, file, &module);
    return memcpy(PK_NEW(struct pk_go_table), &table, sizeof table);
}
