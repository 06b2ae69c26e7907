/* trace.dat: its sections, raw pages, and event formats as they are parsed and printed. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const lines[] = {
        "pktrace",
        "pktrace --ns",
        "pktrace --profile",
        "pklatency",
        "pklatency --worst 3",
        "pkscript --format jsonl",
        "pkexport --format perfetto",
    };
    fuzz_convert(data, size, lines, PK_COUNT(lines));
    return 0;
}
