#include "recorder/events/options.h"

#include "recorder/events/terms.h"

enum {
    LARGEST_STACK_COPY = 65528
};

static struct pk_error *parse_event(const char *text, void *field)
{
    pk_vec_push((pk_event_choice_vec *)field, {.text = text});
    return NULL;
}

static struct pk_error *parse_filter(const char *text, void *field)
{
    pk_event_choice_vec *choices = field;
    if (!choices->count || choices->items[choices->count - 1].filter)
        return pk_fail_usage("give one filter after the -e of each tracepoint");
    choices->items[choices->count - 1].filter = text;
    return NULL;
}

struct pk_error *pk_parse_positive(const char *text, void *field)
{
    PK_TRY(pk_parse_u64(text, field));
    uint64_t value = *(uint64_t *)field;
    return value && value <= INT64_MAX ? NULL : pk_fail_usage("give a number from 1 to 2^63 - 1");
}

static struct pk_error *parse_frequency(const char *text, void *field)
{
    *(uint64_t *)field = PK_HIGHEST_FREQUENCY;
    return strcmp(text, "max") == 0 ? NULL : pk_parse_positive(text, field);
}

static struct pk_error *parse_call_graph(const char *text, void *field)
{
    struct pk_stack_choice *choice = field;
    PK_AUTO_FREE char *method = pk_strdup(text ? text : "dwarf");
    char *size = method;
    PK_TRY(pk_parse_stack_method(strsep(&size, ","), &choice->method));
    uint64_t bytes = 0;
    if (size)
        PK_TRY(pk_parse_positive(size, &bytes));
    if (size && (choice->method != PK_STACKS_DWARF || bytes > LARGEST_STACK_COPY))
        return pk_fail_usage("only dwarf takes a size, of at most %d bytes", LARGEST_STACK_COPY);
    choice->copy_bytes = (uint32_t)(bytes + 7) & ~7U;
    return NULL;
}

static struct pk_error *parse_any_branch(const char *text, void *field)
{
    (void)text;
    return pk_parse_branch_filter("any", field);
}

static struct pk_error *parse_syscalls(const char *text, void *field)
{
    *(const char **)field = text ? text : "";
    return NULL;
}

#define FIELD(member) offsetof(struct pk_event_options, member)

const struct pk_option pk_event_option_table[] = {
    {"event", 'e', "EVENT", "sample this event, or `none`; repeatable (default: cpu-clock)",
     parse_event, FIELD(choices)},
    {"pfm-events", 0, "EVENT", NULL, parse_event, FIELD(choices)},
    {"filter", 0, "FILTER", "kernel-side filter for the tracepoints of the last -e", parse_filter,
     FIELD(choices)},
    {"freq", 'F', "HZ", "samples a second, or `max` (default: 999)", parse_frequency,
     FIELD(frequency_hz)},
    {"count", 'c', "PERIOD", "one sample for each PERIOD events or nanoseconds", pk_parse_positive,
     FIELD(period)},
    {"call-graph", 0, "METHOD", "dwarf[,BYTES], fp, lbr or none (default: dwarf)", parse_call_graph,
     FIELD(stacks)},
    {"stacks", 'g', NULL, "the same as --call-graph dwarf", parse_call_graph, FIELD(stacks)},
    {"no-runtimes", 0, NULL, "record native frames only, not those of Python or Java",
     pk_parse_flag, FIELD(no_runtimes)},
    {"runtime-frames", 0, NULL, "keep the interpreter's own C functions in stacks", pk_parse_flag,
     FIELD(runtime_frames)},
    {"off-cpu", 0, NULL, "add the time that threads spend waiting", pk_parse_flag, FIELD(off_cpu)},
    {"branch-any", 'b', NULL, "record taken branches (LBR)", parse_any_branch,
     FIELD(branch_filter)},
    {"branch-filter", 'j', "KINDS", "record these branches, such as any_call,u",
     pk_parse_branch_filter, FIELD(branch_filter)},
    {"data", 'd', NULL, "record data addresses and sources", pk_parse_flag, FIELD(data)},
    {"weight", 'W', NULL, "record weights, such as latencies", pk_parse_flag, FIELD(weight)},
    {"no-inherit", 'i', NULL, "leave out new threads and child processes", pk_parse_flag,
     FIELD(no_inherit)},
    {"tracking-event", 0, "EVENT", "let this -e event ask for mappings and names", pk_parse_text,
     FIELD(tracking_event)},
    {0},
};

const struct pk_option pk_span_option_table[] = {
    {"sched", 0, NULL, "switches and wake-ups, with stacks; includes --off-cpu", pk_parse_flag,
     FIELD(sched)},
    {"syscalls", 0, "[LIST]", "system calls, or those listed; -g adds stacks", parse_syscalls,
     FIELD(syscalls)},
    {"io", 0, NULL, "block requests and their completions; -g adds stacks", pk_parse_flag,
     FIELD(io)},
    {"probe", 0, "NAME", "[FILE:]FUNCTION, [FILE:]usdt:PROVIDER:NAME or kernel:FUNCTION",
     pk_parse_texts, FIELD(probes)},
    {0},
};
