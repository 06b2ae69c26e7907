/* perf.data, in file and pipe mode, with the tracing data and simpleperf records in it. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const lines[] = {
        "pkscript --format jsonl",
        "pkreport --children",
        "pkblocks",
    };
    fuzz_convert(data, size, lines, PK_COUNT(lines));
    return 0;
}
