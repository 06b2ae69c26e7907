/* Replaces the kernel's addresses, which tell where it was loaded, with ones that no kernel has. */
#pragma once

#include "format/pkd.h"
#include "format/support/vec.h"

/* Copies of the tables that hold addresses, for one segment. A zeroed one is empty. */
struct pk_moved_tables {
    PK_VEC(struct pk_object) objects;
    PK_VEC(struct pk_symbol) symbols;
    PK_VEC(struct pk_frame) frames;
    PK_VEC(struct pk_placement) placements;
};

void pk_moved_tables_deinit(struct pk_moved_tables *tables);

/* Takes in the dictionary's new rows, and points it at the copies. */
void pk_move_kernel_rows(struct pk_moved_tables *tables, struct pk_dictionary *dictionary);

void pk_move_kernel_records(struct pk_batch *batch);
