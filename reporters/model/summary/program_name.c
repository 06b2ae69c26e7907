#include "reporters/model/summary/program_name.h"

#include <string.h>

#include "format/support/memory.h"

static bool is_recorder(const char *program)
{
    const char *name = basename(program);
    return !strcmp(name, "perf") || !strncmp(name, "perf_", 5) || !strcmp(name, "simpleperf") ||
           !strcmp(name, "pkrec");
}

/*
 * Whether the next word is this recorder's option's value. When in doubt it says no: a value that
 * passes for the program is only a poor title, but a program that is skipped bares its argument.
 */
static bool takes_value(const char *option)
{
    static const char *const names[] = {
        "branch-filter", "call-graph", "cgroup", "clockid",      "control", "count",
        "cpu",           "delay",      "event",  "duration",     "filter",  "freq",
        "mmap-pages",    "output",     "pid",    "ftrace-event", "tid",     "uid",
    };
    if (option[1] != '-') {
        const char *letter = strpbrk(option, "ceCDFGjkmoprtu");
        return letter && !letter[1] && strspn(option + 1, "abdgiqsvBNPRTW") == strlen(option) - 2;
    }
    for (size_t i = 0; i < PK_COUNT(names); i++)
        if (!strcmp(option + 2, names[i]))
            return true;
    return false;
}

char *pk_program_name(const struct pk_run *run)
{
    PK_AUTO_FREE char *line = pk_strdup(pk_run_fact(run, PK_FACT_COMMAND) ?: "");
    char *rest;
    const char *first = strtok_r(line, " ", &rest);
    if (!first)
        return NULL;
    /* A recorder's own command line has its options, and then the workload's. */
    for (const char *word; is_recorder(first) && (word = strtok_r(NULL, " ", &rest));) {
        if (*word != '-' && strcmp(word, "record") != 0)
            return pk_strdup(word);
        if (*word == '-' && takes_value(word))
            strtok_r(NULL, " ", &rest);
    }
    return pk_strdup(first);
}
