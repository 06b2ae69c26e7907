/* A sample's code addresses in perf script's text: its frame or stack, and its branches. */
#pragma once

#include "reporters/view/script/printer.h"

/* Ends its line only where the stack takes a line for each frame. */
void pk_text_write_stack(struct pk_printer *printer, struct pk_event_style *style,
                         const struct pk_sample *sample);

void pk_text_write_branches(struct pk_printer *printer, uint32_t fields,
                            const struct pk_sample *sample);
