/* ftrace, trace-cmd and systrace text. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const lines[] = {
        "pktrace",
        "pktrace --profile",
        "pklatency",
        "pklatency --worst 3",
        "pkscript --format jsonl",
        "pkflame",
        "pkexport --format perfetto",
    };
    fuzz_convert(data, size, lines, PK_COUNT(lines));
    return 0;
}
