/* The selection options. An input is lines of NAME=VALUE, applied to a fixed recording. */
#include <fcntl.h>
#include <string.h>

#include "filters/commands/filter.h"
#include "filters/select/patterns.h"
#include "tests/fuzz/fuzz.h"

static const char samples[] = "app 7/7 [000] 1.000000: 10 cpu-clock: 1010 main+0x10 (/bin/app)\n"
                              "app 7/8 [001] 1.500000: 10 cycles: 2020 f<a, b>+0x20 (/lib/x.so)\n"
                              "sh 9/9 [003] 3.000000: 10 cpu-clock: 1010 main+0x10 (/bin/sh)\n";

static int recording(void)
{
    static int fd = -1;
    if (fd < 0) {
        PK_AUTO_CLOSE int text = fuzz_file(samples, strlen(samples));
        fd = fuzz_rewrite("pkread", text);
        fuzz_require(fd >= 0, "the fixed recording converts");
    }
    return fd;
}

/* Nested repeats take regcomp exponential time, which is no finding about our code. */
static bool may_stall_regcomp(const struct pk_option *option, const char *value)
{
    return option->parse == pk_parse_pattern &&
           (strlen(value) > 24 || strchr(value, '{') || strchr(value, '+') != strrchr(value, '+'));
}

static struct pk_error *parse(char *line, struct pk_selection *selection)
{
    const char *name = strsep(&line, "=");
    for (const struct pk_option *option = pk_selection_option_table; option->name; option++)
        if (line && strcmp(option->name, name) == 0 && !may_stall_regcomp(option, line))
            return option->parse(line, (char *)selection + option->offset);
    return NULL;
}

static struct pk_error *apply(char *lines)
{
    PK_CLEANUP(pk_selection_deinit) struct pk_selection selection = {0};
    while (lines)
        PK_TRY(parse(strsep(&lines, "\n"), &selection));
    struct fuzz_path path = fuzz_path_of(recording());
    PK_AUTO_CLOSE int output = fuzz_file("", 0);
    PK_TRY(pk_filter(&(struct pk_input_options){.path = path.text}, &selection, output));
    fuzz_require(fuzz_command("pkinfo --check", output, -1) == 0, "a filter's output is intact");
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PK_AUTO_FREE char *lines = pk_alloc(size + 1, 1);
    pk_error_free(apply(memcpy(lines, data, size)));
    return 0;
}
