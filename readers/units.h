/* What a foreign event counts, where only its name tells. */
#pragma once

/* "ns", "cycles" or "events", as pk_event.unit. */
const char *pk_unit_of_event(const char *name);
