/* Telling the reader of a table why some of it has no names. */
#pragma once

#include "reporters/model/profile/profile.h"
#include "reporters/view/table/table.h"

/* Adds a note for each of the few objects that are stripped or could not be read, and have the most
 * samples. */
void pk_note_unnamed_objects(struct pk_table *table, const struct pk_profile *profile);
