#include "reporters/view/script/fields.h"

#include <linux/perf_event.h>

/* In the order of their bits. */
static const char *const field_names[] = {
    "comm",  "pid",   "tid",      "cpu",     "misc",       "time",       "period", "event",
    "trace", "addr",  "data_src", "weight",  "ins_lat",    "ip",         "sym",    "symoff",
    "dso",   "dsoff", "srcline",  "brstack", "brstacksym", "brstackoff", "tod",    NULL,
};

static const char *const type_names[] = {"hw", "sw", "trace", "raw", NULL};

static struct pk_error *parse_list(char *list, struct pk_script_field_choice *choice)
{
    bool adjusts = *list == '+' || *list == '-';
    if (!adjusts)
        *choice = (struct pk_script_field_choice){.replaces = true};
    for (char *name = *list ? strsep(&list, ",") : NULL; name; name = strsep(&list, ",")) {
        if (adjusts != (*name == '+' || *name == '-'))
            return pk_fail_usage("give every field a + or -, or give none one");
        int index;
        PK_TRY(pk_parse_choice(name + adjusts, field_names, &index));
        uint32_t field = 1U << index;
        choice->added = *name == '-' ? choice->added & ~field : choice->added | field;
        choice->removed = *name == '-' ? choice->removed | field : choice->removed & ~field;
    }
    return NULL;
}

struct pk_error *pk_parse_script_fields(const char *text, void *field)
{
    struct pk_script_fields *fields = field;
    const char *colon = strchr(text, ':');
    int only_type = -1;
    if (colon) {
        PK_AUTO_FREE char *type = pk_format("%.*s", (int)(colon - text), text);
        PK_TRY(pk_parse_choice(type, type_names, &only_type));
    } else if (!*text) {
        return pk_fail_usage("name at least one field");
    }
    fields->given = true;
    for (int type = 0; type < PK_SCRIPT_EVENT_TYPES; type++) {
        PK_AUTO_FREE char *list = pk_strdup(colon ? colon + 1 : text);
        if (!colon || type == only_type)
            PK_TRY(parse_list(list, &fields->by_type[type]));
    }
    return NULL;
}

static size_t type_of(const struct pk_event *event)
{
    if (event->type == PERF_TYPE_HW_CACHE)
        return PERF_TYPE_HARDWARE;
    return PK_MIN(event->type, (uint64_t)PK_SCRIPT_EVENT_TYPES - 1);
}

static uint32_t default_fields(const struct pk_event *event)
{
    const uint32_t who = PK_SHOW_COMM | PK_SHOW_TID | PK_SHOW_CPU | PK_SHOW_TIME | PK_SHOW_EVENT;
    const uint32_t where = PK_SHOW_IP | PK_SHOW_SYM | PK_SHOW_SYMOFF | PK_SHOW_DSO;
    if (event->type == PERF_TYPE_TRACEPOINT)
        return who | PK_SHOW_TRACE | (event->flags & PK_EVENT_STACKS ? where : 0);
    uint32_t fields = who | PK_SHOW_PERIOD | where;
    if (event->type == PERF_TYPE_RAW)
        fields |= (event->sample_type & PERF_SAMPLE_ADDR ? PK_SHOW_ADDR : 0U) |
                  (event->sample_type & PERF_SAMPLE_DATA_SRC ? PK_SHOW_DATA_SRC : 0U) |
                  (event->sample_type & PERF_SAMPLE_WEIGHT_TYPE ? PK_SHOW_WEIGHT : 0U) |
                  (event->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? PK_SHOW_INS_LAT : 0U);
    return fields;
}

uint32_t pk_script_fields_of(const struct pk_script_fields *fields, const struct pk_event *event)
{
    const struct pk_script_field_choice *choice = &fields->by_type[type_of(event)];
    return ((choice->replaces ? 0 : default_fields(event)) | choice->added) & ~choice->removed;
}

uint32_t pk_script_fields_named(const struct pk_script_fields *fields)
{
    uint32_t named = 0;
    for (size_t type = 0; type < PK_SCRIPT_EVENT_TYPES; type++)
        named |= fields->by_type[type].added;
    return named;
}

struct pk_error *pk_script_fields_check(const struct pk_script_fields *fields,
                                        const struct pk_run *run)
{
    uint64_t recorded = 0;
    for (size_t i = 0; i < run->event_count; i++)
        recorded |= run->events[i].sample_type;
    uint32_t lacking = (run->lacks & PK_FIELD_TIME ? PK_SHOW_TIME | PK_SHOW_TOD : 0U) |
                       (run->lacks & PK_FIELD_CPU ? PK_SHOW_CPU : 0U) |
                       (recorded & PERF_SAMPLE_ADDR ? 0U : PK_SHOW_ADDR) |
                       (recorded & PERF_SAMPLE_DATA_SRC ? 0U : PK_SHOW_DATA_SRC) |
                       (recorded & PERF_SAMPLE_WEIGHT_TYPE ? 0U : PK_SHOW_WEIGHT) |
                       (recorded & PERF_SAMPLE_WEIGHT_STRUCT ? 0U : PK_SHOW_INS_LAT) |
                       (recorded & PERF_SAMPLE_BRANCH_STACK ? 0U : PK_SHOW_BRANCHES);
    lacking &= pk_script_fields_named(fields);
    if (!lacking)
        return NULL;
    return pk_fail("the recording has no '%s' field; leave it out of -F",
                   field_names[__builtin_ctz(lacking)]);
}
