#include "reporters/model/profile/key_values.h"

#include <assert.h>

/* A packed value is its kind in a byte, its number, and its text with a NUL after it. */
enum {
    HEAD_SIZE = 1 + sizeof(uint64_t)
};

static void write_elements(struct pk_output *out, const struct pk_field_value *array)
{
    pk_output_char(out, '[');
    for (size_t i = 0; i < pk_value_length(array); i++) {
        struct pk_field_value element = pk_value_element(array, i);
        bool is_negative = pk_value_is_negative(&element);
        pk_output_text(out, i ? "," : "");
        pk_output_text(out, is_negative ? "-" : "");
        pk_output_u64(out, is_negative ? -element.number : element.number);
    }
    pk_output_char(out, ']');
}

void pk_key_value_pack(struct pk_output *packed, const struct pk_field_value *value,
                       struct pk_bytes label)
{
    bool is_number = value->kind == PK_VALUE_NUMBER;
    enum pk_key_value_kind kind = !value->kind                  ? PK_KEY_VALUE_UNKNOWN
                                  : !is_number                  ? PK_KEY_VALUE_TEXT
                                  : pk_value_is_negative(value) ? PK_KEY_VALUE_NEGATIVE
                                                                : PK_KEY_VALUE_NUMBER;
    uint64_t number = is_number ? value->number : 0;
    pk_output_char(packed, (char)kind);
    pk_output_bytes(packed, &number, sizeof number);
    struct pk_bytes text = value->kind == PK_VALUE_TEXT ? value->bytes : label;
    if (value->kind == PK_VALUE_ARRAY)
        write_elements(packed, value);
    else if (text.size)
        pk_output_bytes(packed, text.data, strnlen(text.data, text.size));
    pk_output_char(packed, '\0');
}

struct pk_key_value pk_key_value_take(struct pk_bytes *packed)
{
    if (!packed->size)
        return (struct pk_key_value){.kind = PK_KEY_VALUE_END};
    assert(packed->size > HEAD_SIZE);
    struct pk_key_value value = {.kind = (uint8_t)packed->data[0]};
    memcpy(&value.number, packed->data + 1, sizeof value.number);
    const char *text = packed->data + HEAD_SIZE;
    value.text = *text || value.kind == PK_KEY_VALUE_TEXT ? text : NULL;
    size_t size = HEAD_SIZE + strlen(text) + 1;
    *packed = (struct pk_bytes){packed->data + size, packed->size - size};
    return value;
}

const struct pk_key_value *pk_key_values_unpack(struct pk_bytes packed, struct pk_arena *arena)
{
    size_t count = 0;
    for (struct pk_bytes rest = packed; pk_key_value_take(&rest).kind;)
        count++;
    struct pk_key_value *values = pk_arena_alloc(arena, (count + 1) * sizeof *values);
    for (size_t i = 0; i <= count; i++) {
        values[i] = pk_key_value_take(&packed);
        if (values[i].text)
            values[i].text = pk_arena_strdup(arena, values[i].text);
    }
    return values;
}

int pk_key_value_compare(const struct pk_key_value *first, const struct pk_key_value *second)
{
    int order = PK_COMPARE(first->kind, second->kind);
    order = order ? order : PK_COMPARE(first->number, second->number);
    return order ? order : strcmp(first->text ?: "", second->text ?: "");
}

int pk_key_values_compare(const struct pk_key_value *first, const struct pk_key_value *second)
{
    if (first == second || !first || !second)
        return !first - !second;
    int order = 0;
    for (; !order && first->kind; first++, second++)
        order = pk_key_value_compare(first, second);
    return order;
}
