/* The fields of a raw event: how a format file declares them, and reading them within bounds. */
#pragma once

#include "format/support/arena.h"
#include "format/support/cursor.h"
#include "format/support/vec.h"

/* Of the kernel that made the events. */
struct pk_trace_abi {
    uint8_t long_size;
    bool big_endian;
};

#define PK_NATIVE_TRACE_ABI ((struct pk_trace_abi){.long_size = sizeof(long)})

/* The key of a PK_ATTACH_TRACE_ABI row is long_size, plus this when big-endian. */
#define PK_ABI_KEY_BIG_ENDIAN 256U

struct pk_integer_type {
    uint8_t size; /* 0 when unknown */
    bool is_signed;
};

enum pk_field_shape {
    PK_SHAPE_SCALAR,
    PK_SHAPE_ARRAY,    /* with a size of 0 it runs to the event's end */
    PK_SHAPE_DYNAMIC,  /* holds the offset and length of its data */
    PK_SHAPE_RELATIVE, /* the same, with the offset counted from the field's end */
};

struct pk_event_field {
    const char *name;
    uint32_t offset, size;
    enum pk_field_shape shape;
    struct pk_integer_type type; /* of the scalar, or of an element */
    bool is_text;
};

typedef PK_VEC(struct pk_event_field) pk_event_field_vec;

/* What every event begins with. */
struct pk_event_header {
    uint16_t id;
    uint8_t flags, preempt_count;
    int32_t tid;
};

static inline struct pk_cursor pk_event_cursor(struct pk_bytes bytes, struct pk_trace_abi abi)
{
    struct pk_cursor cursor = pk_cursor_over(bytes.data, bytes.size, 0);
    cursor.swap = abi.big_endian;
    return cursor;
}

static inline struct pk_event_header pk_event_header(struct pk_bytes event, struct pk_trace_abi abi)
{
    struct pk_event_header header = {0};
    if (event.size >= sizeof header)
        memcpy(&header, event.data, sizeof header);
    if (__builtin_expect(abi.big_endian, 0)) {
        header.id = __builtin_bswap16(header.id);
        header.tid = (int32_t)__builtin_bswap32((uint32_t)header.tid);
    }
    return header;
}

/* Cuts `value` to the type's size, and extends its sign if it has one. */
static inline uint64_t pk_integer_convert(uint64_t value, struct pk_integer_type type)
{
    unsigned spare_bits = (64U - 8U * type.size) & 63U;
    value <<= spare_bits;
    return type.is_signed ? (uint64_t)((int64_t)value >> spare_bits) : value >> spare_bits;
}

static inline uint64_t pk_integer_load(const void *bytes, struct pk_integer_type type,
                                       bool big_endian)
{
    uint64_t value = *(const uint8_t *)bytes;
    uint32_t word;
    uint16_t half;
    if (type.size == sizeof word)
        value = *(uint32_t *)memcpy(&word, bytes, sizeof word);
    else if (type.size == sizeof value)
        memcpy(&value, bytes, sizeof value);
    else if (type.size == sizeof half)
        value = *(uint16_t *)memcpy(&half, bytes, sizeof half);
    if (__builtin_expect(big_endian, 0))
        value = __builtin_bswap64(value) >> (64U - 8U * type.size);
    return pk_integer_convert(value, type);
}

static inline uint64_t pk_cursor_integer(struct pk_cursor *cursor, struct pk_integer_type type)
{
    const void *bytes = pk_cursor_take(cursor, type.size);
    return bytes ? pk_integer_load(bytes, type, cursor->swap) : 0;
}

/* A scalar's value; 0 when the event is too short to hold it. */
static inline uint64_t pk_field_number(const struct pk_event_field *field, struct pk_bytes event,
                                       struct pk_trace_abi abi)
{
    if ((size_t)field->offset + field->type.size > event.size)
        return 0;
    return pk_integer_load(event.data + field->offset, field->type, abi.big_endian);
}

/* As much of the field's data as the event holds. */
struct pk_bytes pk_field_bytes(const struct pk_event_field *field, struct pk_bytes event,
                               struct pk_trace_abi abi);

/* The type that C or the kernel calls `name`, such as "unsigned long" or "const char *". */
struct pk_integer_type pk_integer_type_named(struct pk_bytes name, struct pk_trace_abi abi);

/* Adds the fields that `format` declares, as far as its declarations are sound. */
void pk_fields_parse(pk_event_field_vec *fields, struct pk_bytes format, struct pk_trace_abi abi,
                     struct pk_arena *arena);

/* NULL when there is none. */
const struct pk_event_field *pk_fields_find(const pk_event_field_vec *fields, struct pk_bytes name);
