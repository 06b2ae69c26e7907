#include "reporters/model/summary/truncation.h"

#include <assert.h>

#include "format/pkd.h"
#include "format/support/memory.h"

#define FRAME_POINTERS "build with -fno-omit-frame-pointer"

static const struct pk_truncation_words WORDS[] = {
    [PK_TRUNCATION_UNKNOWN] = {"unknown", "the input does not say why", "record it with pkrec"},
    [PK_TRUNCATION_COPY_END] = {"copy_end", "the stack is longer than its copy",
                                FRAME_POINTERS ", and perhaps use --call-graph fp; with perf, "
                                               "use --call-graph dwarf,65528"},
    [PK_TRUNCATION_NO_COPY] = {"no_copy", "the stack could not be copied, or its copy was lost",
                               "a few are normal, in page faults; if there are many, use "
                               "--call-graph fp or dwarf,8192, or record as root with a larger -m"},
    [PK_TRUNCATION_OTHER_STACK] =
        {"other_stack",
         "the callers are on another stack, under a signal handler "
         "or a call from Go",
         FRAME_POINTERS
         " (for cgo, in CGO_CFLAGS, and the libraries that it calls), and record with pkrec"},
    [PK_TRUNCATION_NO_FILE] = {"no_file", "a frame is in a file that could not be read",
                               "give the file's folder with --symfs"},
    [PK_TRUNCATION_NO_RULE] = {"no_unwind_table", "a frame is in code that no table describes",
                               "build it with -fasynchronous-unwind-tables, or install its debug "
                               "file"},
    [PK_TRUNCATION_GENERATED_CODE] = {"generated_code",
                                      "a frame is in generated code that keeps no frame pointer",
                                      "have its runtime keep them; in Java, pkrec needs none"},
    [PK_TRUNCATION_RUNTIME] = {"runtime", "a Python or Java frame could not be confirmed",
                               "a few are normal; otherwise see the notes"},
    [PK_TRUNCATION_CHAIN_LIMIT] = {"chain_limit", "the stack is deeper than the kernel follows",
                                   "for a program's frames use --call-graph dwarf; or have root "
                                   "raise the sysctl kernel.perf_event_max_stack"},
    [PK_TRUNCATION_BRANCH_LIMIT] = {"branch_limit", "the stack is deeper than the CPU's records",
                                    "use --call-graph dwarf"},
    [PK_TRUNCATION_MACHINE] = {"instruction_set", "pk cannot unwind this instruction set",
                               FRAME_POINTERS ", and use --call-graph fp"},
};
_Static_assert(PK_COUNT(WORDS) == PK_TRUNCATION_MACHINE + 1, "each reason has its words");

struct pk_truncation_words pk_truncation_words(uint32_t reason)
{
    assert(reason < PK_COUNT(WORDS));
    return WORDS[reason];
}
