/* Decodes the chunks of a .pkd file on other cores, before its reader asks for them. */
#pragma once

#include "format/pkd.h"

struct pk_read_ahead;

/* Before the reader's first item. NULL where it would not pay: one core, a pipe, a small file. */
struct pk_read_ahead *pk_read_ahead_create(struct pk_reader *reader);

/* After the reader's last item, or just before it is destroyed. */
void pk_read_ahead_destroy(struct pk_read_ahead *ahead);
