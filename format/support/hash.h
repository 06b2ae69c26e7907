/* xxHash, compiled in: short keys inline, and commands load one library fewer. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
