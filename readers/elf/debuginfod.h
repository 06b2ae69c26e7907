/* Files from the servers that DEBUGINFOD_URLS names. */
#pragma once

#include "readers/elf/elf_file.h"

enum pk_download {
    PK_DOWNLOAD_EXECUTABLE,
    PK_DOWNLOAD_DEBUG_DATA,
};

/* Waits on the network. NULL at once when the variable is unset. */
struct pk_elf_file *pk_debuginfod_fetch(const struct pk_build_id *id, enum pk_download what);
