/* The tables that a Firefox profile's threads share. Stack N is node N of the tree. */
#pragma once

#include "reporters/model/profile/call_tree.h"

/* The value of meta.categories. */
extern const char pk_firefox_categories[];

/* The members `libs` and `shared`, each after a comma. Adds the functions' names to the texts. */
void pk_firefox_write_tables(struct pk_output *out, struct pk_call_tree *tree);

/* A table is an object of arrays, and begins with its length. */
void pk_firefox_begin_table(struct pk_output *out, const char *name, size_t length);

/* A whole table with no rows. `columns` ends with NULL. */
void pk_firefox_write_empty_table(struct pk_output *out, const char *name,
                                  const char *const *columns);

#define PK_NS_PER_MS 1000000U

/* The profile has its times in milliseconds. */
void pk_firefox_write_ms(struct pk_output *out, uint64_t ns);
