#include "recorder/probes/records.h"

#include "format/support/cursor.h"
#include "format/support/scanner.h"
#include "recorder/probes/operands.h"

enum {
    COMMON_BYTES = 8,
    WORD = sizeof(uint64_t),
    LOCATION_BYTES = sizeof(uint32_t), /* of a string: its length, and below that its offset */
    LONGEST_TEXT = 4096,
    MOST_OPEN_CALLS = 1 << 20, /* those that exceptions have left stay until their sp comes again */
};

/* The words that follow the values of a function's site. */
enum context_word {
    SP,
    RETURN_ADDRESS,
    OPERAND,
    GOROUTINE,
    STACK_TOP,
    CONTEXT_WORDS,
};

/* A call in progress is its return address, without any signature, and these flags. */
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)
#define REJOINING (UINT64_C(1) << 63) /* its next entry is no new call */
#define INNER (UINT64_C(1) << 62)     /* it is part of another, and is not recorded */

static bool is_in_kernel(const struct pk_probe *probe)
{
    return probe->kind == PK_PROBE_KERNEL_ENTRY || probe->kind == PK_PROBE_KERNEL_RETURN;
}

static bool has_text(const struct pk_probe *probe, unsigned value)
{
    return probe->kind == PK_PROBE_STATIC && probe->unsigned_values >> value & 1;
}

static unsigned context_words(const struct pk_probe *probe)
{
    return probe->kind == PK_PROBE_STATIC ? 0 : is_in_kernel(probe) ? SP + 1 : CONTEXT_WORDS;
}

/* ---- Definitions ---- */

void pk_probe_print_fetches(struct pk_output *out, const struct pk_probe *probe, size_t site_index)
{
    const struct pk_probe_site *site = &probe->sites.items[site_index];
    const struct pk_calling_convention *convention =
        pk_calling_convention(site->code && site->code->is_go);
    const char *const context[CONTEXT_WORDS] = {"%sp", convention->return_address, site->operand,
                                                convention->goroutine, convention->stack_top};
    pk_output_printf(out, " site=\\%zu:u64", site_index);
    for (unsigned i = 0; i < probe->value_count; i++)
        pk_output_printf(out, " value%u=%s:u64", i, site->values[i].fetch ?: "\\0");
    for (unsigned i = 0; i < context_words(probe); i++)
        pk_output_printf(out, " context%u=%s:u64", i, context[i] ?: "\\0");
    for (unsigned i = 0; i < probe->value_count; i++)
        if (has_text(probe, i))
            pk_output_printf(out, " text%u=+0(%s):string", i, site->values[i].fetch ?: "\\0");
}

struct format {
    struct pk_output *out, pattern, operands;
    size_t offset;
};

static void add_field(struct format *format, const char *type, const char *name)
{
    bool is_text = *type == '_', is_signed = *type == 's';
    size_t size = is_text ? LOCATION_BYTES : WORD;
    pk_output_printf(format->out, "\tfield:%s %s;\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", type,
                     name, format->offset, size, is_signed);
    pk_output_printf(&format->pattern, "%s%s=%s", format->offset > COMMON_BYTES ? " " : "", name,
                     is_text     ? "\\\"%s\\\""
                     : is_signed ? "%lld"
                                 : "0x%llx");
    pk_output_printf(&format->operands, is_text ? ", __get_str(%s)" : ", REC->%s", name);
    format->offset += size;
}

void pk_probe_print_format(struct pk_output *out, const struct pk_probe *probe, uint64_t id)
{
    pk_output_text(out, "name: ");
    for (const char *at = probe->name; *at; at++)
        pk_output_bytes(out, pk_is_word_character(*at) ? at : "_", 1);
    pk_output_printf(out, "\nID: %u\nformat:\n%s\n", (unsigned)id,
                     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                     "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
                     "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
                     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n");
    struct format format = {out, PK_OUTPUT_IN_MEMORY, PK_OUTPUT_IN_MEMORY, COMMON_BYTES};
    bool returns = probe->kind == PK_PROBE_RETURN || probe->kind == PK_PROBE_KERNEL_RETURN;
    for (unsigned i = 0; i < probe->value_count; i++) {
        PK_AUTO_FREE char *name = returns ? pk_strdup("ret") : pk_format("arg%u", i + 1);
        if (!(probe->unread_values >> i & 1))
            add_field(&format, probe->unsigned_values >> i & 1 ? "u64" : "s64", name);
    }
    if (context_words(probe))
        add_field(&format, "u64", "sp");
    for (unsigned i = 0; i < probe->value_count; i++) {
        PK_AUTO_FREE char *name = pk_format("arg%u_text", i + 1);
        if (has_text(probe, i))
            add_field(&format, "__data_loc char[]", name);
    }
    pk_output_printf(out, "\nprint fmt: \"%s\"%s\n", pk_output_string(&format.pattern),
                     pk_output_string(&format.operands));
    pk_output_deinit(&format.pattern);
    pk_output_deinit(&format.operands);
}

/* ---- Calls ---- */

struct hit {
    const struct pk_probe_site *site;
    uint64_t ip;
    uint64_t values[PK_MOST_PROBE_VALUES], context[CONTEXT_WORDS];
};

/* Go moves a stack to grow it. Its depth stays, and with the goroutine makes an address. */
static uint64_t lasting_sp(const struct hit *hit)
{
    uint64_t depth = hit->context[STACK_TOP] - hit->context[SP];
    if (!hit->context[GOROUTINE] || depth > INT32_MAX)
        return hit->context[SP];
    /* Each goroutine's descriptor has over 256 bytes. */
    return pk_pair((uint32_t)(hit->context[GOROUTINE] >> 8) & INT32_MAX, ~(uint32_t)depth);
}

static uint64_t call_key(int32_t pid, uint64_t sp)
{
    return sp ^ pk_hash_u64((uint64_t)pid);
}

static void set_call(struct pk_map *calls, uint64_t key, uint64_t call)
{
    if (calls->count >= MOST_OPEN_CALLS)
        pk_map_clear(calls);
    if (call)
        pk_map_put(calls, key, call);
    else
        pk_map_remove(calls, key);
}

/* Whether the hit begins or ends a call. */
static bool follow_call(const struct pk_probe *probe, int32_t pid, const struct hit *hit)
{
    const struct pk_probe_site *site = hit->site;
    uint64_t key = call_key(pid, hit->context[SP]), call = pk_map_get(probe->calls, key);
    uint64_t return_address = hit->context[RETURN_ADDRESS] & ADDRESS_BITS;
    if (probe->kind == PK_PROBE_ENTRY) {
        set_call(probe->calls, key, return_address | (call & REJOINING ? call & INNER : 0));
        return !(call & REJOINING);
    }
    enum pk_site_role role = site->role;
    if (role == PK_SITE_INNER_CALL) {
        uint64_t sp = hit->context[SP] - pk_calling_convention(false)->pushed_bytes;
        set_call(probe->calls, call_key(pid, sp), REJOINING | INNER);
        return false;
    }
    if (!pk_jump_is_taken(site->condition, hit->context[OPERAND]) ||
        (site->is_shared && (call & ADDRESS_BITS) != return_address))
        return false;
    if (role == PK_SITE_INDIRECT) {
        uint64_t target = hit->context[OPERAND] - hit->ip + site->address;
        if (pk_probed_code_is_entry(site->code, target))
            role = PK_SITE_REJOIN;
        else if (pk_probed_code_part(site->code, target))
            return false;
    }
    set_call(probe->calls, key, role == PK_SITE_REJOIN ? call | REJOINING : 0);
    return role != PK_SITE_REJOIN && !(call & INNER);
}

/* ---- Records ---- */

/* A pointer may lead to anything, and other memory than text has no place in a recording. */
static bool is_text(struct pk_bytes bytes)
{
    for (size_t at = 0, following = 0; at < bytes.size; at++) {
        uint8_t byte = (uint8_t)bytes.data[at];
        if ((following > 0) != (byte >> 6 == 2) || byte == 0x7f || byte > 0xf4 ||
            (byte < ' ' && !pk_is_blank((char)byte)))
            return false;
        following =
            following ? following - 1 : (size_t)(byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
        if (following >= bytes.size - at)
            return false;
    }
    return true;
}

static struct pk_bytes text_at(struct pk_bytes record, uint32_t location)
{
    size_t offset = location & UINT16_MAX, size = PK_MIN(location >> 16, (uint32_t)LONGEST_TEXT);
    if (offset + size > record.size)
        return pk_text_of("");
    struct pk_bytes text = pk_text_until_nul((struct pk_bytes){record.data + offset, size});
    return is_text(text) ? text : pk_text_of("");
}

static void append_texts(struct pk_probe *probe, struct pk_bytes record,
                         struct pk_cursor *locations)
{
    pk_u8_vec *made = &probe->record;
    size_t count = (size_t)__builtin_popcount(probe->unsigned_values), first = made->count;
    pk_vec_extend(made, first + count * LOCATION_BYTES);
    for (size_t i = 0; i < count; i++) {
        struct pk_bytes text = text_at(record, pk_cursor_u32(locations));
        uint32_t location = (uint32_t)((text.size + 1) << 16 | made->count);
        memcpy(made->items + first + i * LOCATION_BYTES, &location, sizeof location);
        pk_vec_append(made, (const uint8_t *)text.data, text.size);
        pk_vec_push(made, 0);
    }
}

static bool read_hit(const struct pk_probe *probe, struct pk_cursor *cursor, struct hit *hit)
{
    /* A return probe has the address that it returns to after the function's. */
    pk_cursor_take(cursor, COMMON_BYTES + (probe->kind == PK_PROBE_KERNEL_RETURN ? WORD : 0));
    hit->ip = pk_cursor_u64(cursor);
    uint64_t site = pk_cursor_u64(cursor);
    if (site >= probe->sites.count)
        return false;
    hit->site = &probe->sites.items[site];
    for (unsigned i = 0; i < probe->value_count; i++) {
        struct pk_integer_type type = hit->site->values[i].type;
        uint64_t value = pk_cursor_u64(cursor);
        hit->values[i] = type.size ? pk_integer_convert(value, type) : value;
    }
    for (unsigned i = 0; i < context_words(probe); i++)
        hit->context[i] = pk_cursor_u64(cursor);
    hit->context[SP] = lasting_sp(hit);
    if (probe->kind == PK_PROBE_KERNEL_RETURN) /* it comes after the return */
        hit->context[SP] -= pk_calling_convention(false)->pushed_bytes;
    return !cursor->failed;
}

bool pk_probe_make_record(void *context, int32_t pid, struct pk_bytes *record)
{
    struct pk_probe *probe = context;
    struct pk_cursor cursor = pk_cursor_over(record->data, record->size, 0);
    struct hit hit = {0};
    if (!read_hit(probe, &cursor, &hit) || (probe->calls && !follow_call(probe, pid, &hit)))
        return false;
    pk_u8_vec *made = &probe->record;
    made->count = 0;
    pk_vec_append(made, (const uint8_t *)record->data, COMMON_BYTES);
    for (unsigned i = 0; i < probe->value_count; i++)
        if (!(probe->unread_values >> i & 1))
            pk_vec_append(made, (const uint8_t *)&hit.values[i], WORD);
    if (probe->kind == PK_PROBE_STATIC)
        append_texts(probe, *record, &cursor);
    else
        pk_vec_append(made, (const uint8_t *)&hit.context[SP], WORD);
    *record = (struct pk_bytes){(const char *)made->items, made->count};
    return true;
}
