#include "format/codec/unpacker.h"

/* The `count` listed values from `first` on. */
PK_VECTORISED static void join_planes(const struct pk_unpacker *unpacker, size_t first,
                                      uint64_t *restrict block, size_t count)
{
    size_t width = unpacker->width, rows = unpacker->listed;
    if (!width) {
        memset(block, 0, count * sizeof *block);
        return;
    }
    const uint8_t *restrict planes = unpacker->planes + first;
    size_t plane = PK_MIN(width, 3U);
    for (size_t i = 0; plane == 1 && i < count; i++)
        block[i] = planes[i];
    for (size_t i = 0; plane == 2 && i < count; i++)
        block[i] = (uint16_t)(planes[i] | planes[rows + i] << 8);
    for (size_t i = 0; plane == 3 && i < count; i++)
        block[i] = (uint32_t)(planes[i] | planes[rows + i] << 8 | planes[2 * rows + i] << 16);
    for (; plane < width; plane++)
        for (size_t i = 0; i < count; i++)
            block[i] |= (uint64_t)planes[plane * rows + i] << 8 * plane;
}

bool pk_unpacker_init(struct pk_unpacker *unpacker, const struct pk_entry *entry,
                      const uint8_t *raw, size_t rows)
{
    size_t head = entry->has_palette ? 2 + rows : 0;
    if (entry->raw_size < head || (head && !raw[0]))
        return false;
    size_t size = entry->raw_size - head;
    unpacker->planes = raw + head;
    unpacker->indexes = head ? raw + 2 : NULL;
    unpacker->width = head ? raw[0] : size / rows;
    unpacker->listed = head ? size / unpacker->width : rows;
    unpacker->next = unpacker->palette_size = head ? raw[1] : 0;
    if (unpacker->width > sizeof(uint64_t) || unpacker->width * unpacker->listed != size ||
        unpacker->next > unpacker->listed)
        return false;
    join_planes(unpacker, 0, unpacker->values, unpacker->palette_size);
    return true;
}

bool pk_unpacker_repeats(const struct pk_unpacker *unpacker, size_t count, uint64_t *value)
{
    const uint8_t *indexes = unpacker->indexes;
    if (indexes) {
        if (indexes[0] >= unpacker->palette_size || !PK_ALL_EQUAL(indexes, count))
            return false;
        *value = unpacker->values[indexes[0]];
        return true;
    }
    for (size_t plane = 0; plane < unpacker->width; plane++) {
        const uint8_t *bytes = unpacker->planes + plane * unpacker->listed + unpacker->next;
        if (!PK_ALL_EQUAL(bytes, count))
            return false;
    }
    join_planes(unpacker, unpacker->next, value, 1);
    return true;
}

void pk_unpacker_skip(struct pk_unpacker *unpacker, size_t count)
{
    if (unpacker->indexes)
        unpacker->indexes += count;
    else
        unpacker->next += count;
}

/* How many of the indexes are escapes; SIZE_MAX if one is past the palette. */
PK_VECTORISED static size_t count_escapes(const uint8_t *indexes, size_t count,
                                          uint8_t palette_size)
{
    uint16_t escapes = 0;
    uint8_t highest = 0; /* plus one, which makes an escape 0 */
    for (size_t i = 0; i < count; i++) {
        escapes = (uint16_t)(escapes + (indexes[i] == PK_PALETTE_ESCAPE));
        highest = PK_MAX(highest, (uint8_t)(indexes[i] + 1));
    }
    return highest > palette_size ? SIZE_MAX : escapes;
}

static bool take_through_palette(struct pk_unpacker *restrict unpacker, uint64_t *restrict block,
                                 size_t count)
{
    const uint8_t *indexes = unpacker->indexes;
    const uint64_t *values = unpacker->values;
    size_t escapes = count_escapes(indexes, count, (uint8_t)unpacker->palette_size);
    if (escapes > unpacker->listed - unpacker->next)
        return false;
    join_planes(unpacker, unpacker->next, unpacker->values + PK_PALETTE_ESCAPE, escapes);
    unpacker->next += escapes;
    for (size_t i = 0; !escapes && i < count; i++)
        block[i] = values[indexes[i]];
    /* No branch: which values escape cannot be predicted. */
    for (size_t i = 0, next = 0; escapes && i < count; i++) {
        size_t is_escape = -(size_t)(indexes[i] >= PK_PALETTE_ESCAPE);
        block[i] = values[indexes[i] + (next & is_escape)];
        next -= is_escape;
    }
    return true;
}

bool pk_unpacker_take(struct pk_unpacker *unpacker, uint64_t *block, size_t count)
{
    if (!unpacker->indexes)
        join_planes(unpacker, unpacker->next, block, count);
    else if (!take_through_palette(unpacker, block, count))
        return false;
    pk_unpacker_skip(unpacker, count);
    return true;
}
