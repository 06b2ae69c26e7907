/* The parser of --where, and its comparisons. An input is an expression. */
#include <string.h>

#include "filters/commands/filter.h"
#include "format/command/file_guard.h"
#include "tests/fuzz/fuzz.h"

static const char trace[] =
    "sh-7 [000] ..... 1.000001: sys_read -> 0xfffffffffffffff5\n"
    "sh-7 [001] ..... 1.000002: sys_enter: NR 1 (1, ff, 10, 0, 0, 0)\n"
    "cc-9 [001] ..... 1.000003: sched_switch: cc:9 [120] S ==> sh:7 [120]\n"
    "sh-7 [002] ..... 1.000004: kfree: call_site=f+0x1/0x9 ptr=00000000c0de0010\n";

static void apply(const struct pk_selection *selection)
{
    PK_AUTO_CLOSE int input = fuzz_file(trace, strlen(trace));
    PK_AUTO_CLOSE int output = fuzz_file("", 0);
    struct fuzz_path path = fuzz_path_of(input);
    struct pk_error *error =
        pk_filter(&(struct pk_input_options){.path = path.text}, selection, output);
    fuzz_require(!error || strstr(error->message, "--where"), "only its names can be at fault");
    pk_error_free(error);
    pk_guard_forget();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PK_AUTO_FREE char *text = pk_alloc(size + 1, 1);
    PK_CLEANUP(pk_selection_deinit) struct pk_selection selection = {0};
    const struct pk_option *option = pk_selection_option_table;
    while (strcmp(option->name, "where") != 0)
        option++;
    struct pk_error *error =
        option->parse(memcpy(text, data, size), (char *)&selection + option->offset);
    if (error)
        fuzz_require(error->status == PK_USAGE && strstr(error->message, "[HERE]"),
                     "an error points at the spot");
    else
        apply(&selection);
    pk_error_free(error);
    return 0;
}
