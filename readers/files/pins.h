/*
 * Holds the files that live processes map, so that they can be read after they are replaced,
 * deleted or out of reach. It keeps the most recently mapped ones. Safe on any thread.
 */
#pragma once

#include "format/support/map.h"
#include "readers/files/finder.h"

/* Opens the file that a live process has mapped, by the best route that is still there. */
struct pk_found pk_reach_mapped_file(const struct pk_mapped_file *file, enum pk_file_access access);

struct pk_pins;

/* `capacity` is how many descriptors it may hold. */
struct pk_pins *pk_pins_create(size_t capacity);
void pk_pins_destroy(struct pk_pins *pins);

/* Call as soon as the mapping is known. */
void pk_pins_add(struct pk_pins *pins, const struct pk_mapped_file *file);

/* The monotonic time at which this process's mapping at this address was added; 0 if long ago. */
uint64_t pk_pins_added_ns(struct pk_pins *pins, const struct pk_mapped_file *file);

/* A key for the contents that were mapped; equal for equal contents. Adds the file if need be. */
uint64_t pk_pins_identify(struct pk_pins *pins, const struct pk_mapped_file *file);

/* Lets go of the files whose keys are not in `wanted`, unless they were used since `before_ns`. */
void pk_pins_release(struct pk_pins *pins, const struct pk_map *wanted, uint64_t before_ns);

/*
 * Opens the contents that have `key`. If they were let go, it looks for them through `file`. If
 * they were rewritten, it may still have their symbols.
 */
struct pk_found pk_pins_open(struct pk_pins *pins, uint64_t key, const struct pk_mapped_file *file);
