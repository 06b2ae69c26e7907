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

    /* A reporter's own conversion leaves out what it does not need, by paths of its own. */
    static const char *const direct_lines[] = {"pkreport", "pkreport --children --time 10%-90%"};
    PK_AUTO_CLOSE int input = fuzz_file(data, size);
    fuzz_commands(direct_lines, PK_COUNT(direct_lines), input);
    return 0;
}
