#include "format/codec/coding.h"

#include <assert.h>

enum {
    FRESH_REACH = 32 /* a new id may lie less than this far past the next one */
};

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}

void pk_coder_init(struct pk_coder *coder, const struct pk_entry *entry, struct pk_slice slice)
{
    coder->coding = entry->coding;
    coder->state = entry->base;
    coder->step = entry->step;
    if (pk_coding_has_lanes(entry->coding)) {
        coder->keys =
            pk_slice_values(&pk_tables[entry->table], slice, pk_coding_key_column(entry->coding));
        memset(coder->lane_used, 0, sizeof coder->lane_used);
    }
}

static size_t lane_of(struct pk_values keys, size_t row)
{
    uint32_t key;
    memcpy(&key, keys.first + row * keys.stride, sizeof key);
    return key % PK_LANES;
}

/* A lane's first value is predicted by the row before it, a later one by the lane's last. */
static inline uint64_t *open_lane(struct pk_coder *coder, size_t lane, uint64_t previous)
{
    if (__builtin_expect(!coder->lane_used[lane], 0)) {
        coder->lanes[lane] = previous - coder->step;
        coder->lane_used[lane] = true;
    }
    return &coder->lanes[lane];
}

static inline void encode_lanes(struct pk_coder *restrict coder, uint64_t *restrict values,
                                size_t count)
{
    uint64_t previous = coder->state, step = coder->step;
    struct pk_values keys = coder->keys;
    for (size_t i = 0; i < count; i++) {
        uint64_t *last = open_lane(coder, lane_of(keys, i), previous);
        previous = values[i];
        values[i] -= *last;
        *last = previous;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = zigzag(values[i] - step);
    coder->state = previous;
    coder->keys.first += count * keys.stride;
}

static inline void decode_lanes(struct pk_coder *restrict coder, uint64_t *restrict values,
                                size_t count)
{
    uint64_t previous = coder->state, step = coder->step, moves = 0;
    struct pk_values keys = coder->keys;
    for (size_t i = 0; i < count; i++)
        moves |= values[i] = unzigzag(values[i]) + step;
    /* Without a store, a row need not wait for the one before it in its lane. */
    for (size_t i = 0; !moves && i < count; i++)
        values[i] = previous = *open_lane(coder, lane_of(keys, i), previous);
    for (size_t i = 0; moves && i < count; i++)
        values[i] = previous = *open_lane(coder, lane_of(keys, i), previous) += values[i];
    coder->state = previous;
    coder->keys.first += count * keys.stride;
}

static inline uint64_t fresh_value(uint64_t stored, uint64_t state)
{
    return stored + (stored < FRESH_REACH ? state : -(uint64_t)FRESH_REACH);
}

/*
 * Which values are fresh cannot be predicted, so only the passes that are vectorised ask. The one
 * between carries the state from row to row, by one addition unless an id leaps or the sum wraps.
 */
PK_VECTORISED static uint64_t decode_fresh(uint64_t state, uint64_t *restrict values, size_t count)
{
    uint64_t states[PK_CODING_BLOCK]; /* at first, how far each row moves the state */
    assert(count <= PK_CODING_BLOCK);
    for (size_t i = 0; i < count; i++)
        states[i] = (values[i] + 1) & -(uint64_t)(values[i] < FRESH_REACH);
    for (size_t i = 0; i < count; i++) {
        uint64_t next = state + states[i];
        if (__builtin_expect(next < state || values[i] >= next + FRESH_REACH, 0))
            next = PK_MAX(state, fresh_value(values[i], state) + 1);
        states[i] = state;
        state = next;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = fresh_value(values[i], states[i]);
    return state;
}

PK_VECTORISED void pk_coder_encode(struct pk_coder *coder, uint64_t *values, size_t count)
{
    uint64_t state = coder->state;
    switch (coder->coding) {
    case PK_CODING_PLAIN:
        for (size_t i = 0; state && i < count; i++)
            values[i] -= state;
        break;
    case PK_CODING_DELTA:
        for (size_t i = 0; i < count; i++) {
            uint64_t value = values[i];
            values[i] = zigzag(value - state);
            state = value;
        }
        break;
    case PK_CODING_FRESH:
        for (size_t i = 0; i < count; i++) {
            uint64_t value = values[i], fresh = value - state < FRESH_REACH;
            values[i] = value + FRESH_REACH - ((state + FRESH_REACH) & -fresh);
            state = PK_MAX(state, value + 1);
        }
        break;
    case PK_CODING_BACK:
        for (size_t i = 0; i < count; i++, state++)
            values[i] = values[i] ? state - values[i] : 0;
        break;
    default:
        encode_lanes(coder, values, count);
        return;
    }
    coder->state = state;
}

PK_VECTORISED void pk_coder_decode(struct pk_coder *coder, uint64_t *values, size_t count)
{
    uint64_t state = coder->state;
    switch (coder->coding) {
    case PK_CODING_PLAIN:
        for (size_t i = 0; state && i < count; i++)
            values[i] += state;
        break;
    case PK_CODING_DELTA:
        for (size_t i = 0; i < count; i++)
            values[i] = state += unzigzag(values[i]);
        break;
    case PK_CODING_FRESH:
        state = decode_fresh(state, values, count);
        break;
    case PK_CODING_BACK:
        for (size_t i = 0; i < count; i++, state++)
            values[i] = values[i] ? state - values[i] : 0;
        break;
    default:
        decode_lanes(coder, values, count);
        return;
    }
    coder->state = state;
}

static int compare_differences(const void *a, const void *b)
{
    return PK_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

uint64_t pk_coder_usual_step(struct pk_coder *coder, const uint64_t *values, size_t count)
{
    uint64_t differences[63];
    size_t found = 0;
    for (size_t i = 0; i < count && found < PK_COUNT(differences); i++) {
        size_t lane = lane_of(coder->keys, i);
        if (coder->lane_used[lane])
            differences[found++] = values[i] - coder->lanes[lane];
        coder->lane_used[lane] = true;
        coder->lanes[lane] = values[i];
    }
    qsort(differences, found, sizeof *differences, compare_differences);
    return found ? differences[found / 2] : 0;
}
