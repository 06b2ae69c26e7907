/* .pkd, through the reader, the filters and every reporter. */
#include "tests/fuzz/fuzz.h"

static const char *const lines[] = {
    "pkinfo --check --verbose",
    "pkinfo --format json",
    "pkread",
    "pkfilter",
    "pkfilter --cpu 0 --time 10%-90%",
    "pkfilter --event cpu-clock --time +0,+1",
    "pkfilter --comm app",
    "pkfilter --symbol main",
    "pkmerge INPUT INPUT",
    "pkscript --show-mmap-events --show-task-events --show-switch-events",
    "pkscript --format jsonl",
    "pkreport --sort comm,tid,cpu,dso,symbol,srcline",
    "pkreport --children --format json",
    "pkreport --time +0,+1ms INPUT",
    "pkreport --time 50%-100% --sort srcline INPUT",
    "pkreport --tree",
    "pkreport --callers main",
    "pkdiff INPUT",
    "pkdiff -c cycles INPUT",
    "pkblocks",
    "pkblocks --from-samples",
    "pkblocks --branches",
    "pkannotate main",
    "pktrace",
    "pktrace --profile",
    "pklatency",
    "pklatency --worst 3",
    "pkflame",
    "pkflame --format svg --diff INPUT",
    "pkexport --format folded",
    "pkexport --format pprof",
    "pkexport --format firefox",
    "pkexport --format perfetto",
    "pkexport --format perf",
    "pkexport --format autofdo",
    "pkexport --format llvm",
    "pkexport --format bolt",
    "pkexport --format csv",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PK_AUTO_CLOSE int input = fuzz_file(data, size);
    fuzz_commands(lines, PK_COUNT(lines), input);
    return 0;
}
