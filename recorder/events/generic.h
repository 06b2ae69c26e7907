/* The events that the kernel names alike on every machine: cycles, cpu-clock, LLC-load-misses. */
#pragma once

#include "recorder/events/request.h"

/* Adds every generic event under its main name. */
void pk_generic_events(pk_request_vec *requests);

/* Adds the generic event called `name`, or returns false. */
bool pk_generic_find(const char *name, pk_request_vec *requests);
