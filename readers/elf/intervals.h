/* Address ranges in a sorted array: the index behind symbols, units and unwind entries. */
#pragma once

#include "format/support/vec.h"

struct pk_interval {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};
typedef PK_VEC(struct pk_interval) pk_interval_vec;

/* Leaves out an empty range, and shortens one of over 4 GiB. */
void pk_intervals_add(pk_interval_vec *intervals, uint64_t start, uint64_t end, uint32_t value);

/* By start. Intervals that start together keep their order. */
void pk_intervals_sort(pk_interval_vec *intervals);

/* How many intervals start at or before `address`. */
size_t pk_intervals_rank(const pk_interval_vec *intervals, uint64_t address);

/* The innermost interval that holds `address`, or NULL. */
const struct pk_interval *pk_intervals_find(const pk_interval_vec *intervals, uint64_t address);

static inline bool pk_interval_holds(const struct pk_interval *interval, uint64_t address)
{
    return address - interval->start < interval->size;
}

/* How many intervals may lie inside another before the outer one goes unnoticed. */
enum {
    PK_INTERVALS_NESTING = 64
};
