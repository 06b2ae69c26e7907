/* The CPU vendors' event names, from libpfm4. Its header replaces the kernel's, so it stays here.
 */
#pragma once

#include "format/support/error.h"

struct pk_vendor_event {
    uint32_t type;
    uint64_t config, config1, config2;
    bool exclude_user, exclude_kernel;
};

/* False when libpfm4 does not know `name` on this machine. */
bool pk_libpfm_encode(const char *name, struct pk_vendor_event *event);

/* Calls `visit` with each event of this machine's cores and each of its unit masks. */
void pk_libpfm_each(void (*visit)(void *context, const char *name, const char *description),
                    void *context);
