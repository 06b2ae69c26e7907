/* Probes on the kernel's functions. */
#pragma once

#include "recorder/probes/probe.h"

/* Adds a kprobe and a return probe for each function of the kernel that `wanted` names. */
struct pk_error *pk_probe_kernel_functions(struct pk_probe_list *list, const char *wanted);
