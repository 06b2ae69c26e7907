/* xxHash, compiled in: short keys inline, and commands load one library fewer. */
#pragma once

#define XXH_INLINE_ALL
/* Read through memcpy. Its default under gcc is a cast, which breaks the rules of aliasing. */
#define XXH_FORCE_MEMORY_ACCESS 0
#include <xxhash.h>
