/* HotSpot as a runtime. */
#pragma once

#include "readers/runtimes/hotspot/layout.h"
#include "readers/runtimes/runtime.h"

bool pk_is_jvm_library(const char *path);

/* The state that pk_hotspot_runtime attaches, for a JVM whose variables are known. */
void *pk_hotspot_create(const struct pk_binary *library, const struct pk_jvm_symbols *symbols);
