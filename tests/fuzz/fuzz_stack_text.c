/* Folded stacks and `perf script` text. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const lines[] = {
        "pkscript",
        "pkreport --children",
    };
    fuzz_convert(data, size, lines, PK_COUNT(lines));
    return 0;
}
