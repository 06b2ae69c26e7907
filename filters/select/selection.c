#include "filters/select/selection.h"

#include "filters/fields/dimensions.h"
#include "filters/select/patterns.h"
#include "filters/select/time_ranges.h"
#include "filters/where/where.h"
#include "format/command/output.h"

/* The next input's part of --time, or NULL. */
static const char *next_time_part(const char *part)
{
    part += pk_time_part_length(part);
    return *part ? part + 1 : NULL;
}

static struct pk_error *parse_time(const char *text, void *field)
{
    PK_CLEANUP(pk_vec_free) pk_time_ranges ranges = {0};
    for (const char *part = text; part; part = next_time_part(part))
        PK_TRY(pk_time_parse(part, &ranges));
    if (!ranges.count)
        return pk_fail_usage("the value is empty; give a range such as +0.5,+2");
    if (*(const char **)field)
        return pk_fail_usage("give it once, with spaces between the ranges: '1,2 5,6'");
    return pk_parse_text(text, field);
}

static struct pk_error *parse_names(const char *text, void *field)
{
    return *text ? pk_parse_texts(text, field) : pk_fail_usage("the list of names is empty");
}

static struct pk_error *parse_where(const char *text, void *field)
{
    struct pk_selection *selection = field;
    PK_TRY(pk_parse_condition(text, &selection->where));
    selection->where_is_private =
        pk_where_parts(&selection->where) & (PK_PART_THREAD | PK_PARTS_OF_FRAME);
    return NULL;
}

#define FIELD(name) offsetof(struct pk_selection, name)

const struct pk_option pk_selection_option_table[] = {
    {"cpu", 'C', "LIST", "only these CPUs: 0,2-3", pk_parse_cpus, FIELD(cpus)},
    {"pid", 0, "LIST", "only these processes", pk_parse_ids, FIELD(pids)},
    {"tid", 0, "LIST", "only these threads", pk_parse_ids, FIELD(tids)},
    {"comm", 0, "LIST", "only threads with these names", parse_names, FIELD(comms)},
    {"comms", 'c', "LIST", NULL, parse_names, FIELD(comms)},
    {"time", 0, "RANGES", "only these times: 12.5,13  +1s,+2s  -30s,  @14:02,@14:03  10%/2",
     parse_time, FIELD(time)},
    {"event", 0, "LIST", "only these events: cycles or 'sched:*'", parse_names, FIELD(events)},
    {"where", 0, "EXPR", "only records for which it holds: 'ret < 0 && comm ~ \"post*\"'",
     parse_where, 0},
    {"during", 0, "SPANS", "only what threads did in such spans: 'handle if duration_ns > 5000000'",
     pk_parse_during, FIELD(span_rules)},
    {"outside", 0, "SPANS", "only what they did outside such spans", pk_parse_outside,
     FIELD(span_rules)},
    {"dso", 'd', "LIST", "only samples in these objects", parse_names, FIELD(dsos)},
    {"dsos", 0, "LIST", NULL, parse_names, FIELD(dsos)},
    {"symbol", 'S', "LIST", "only samples in these functions", parse_names, FIELD(symbols)},
    {"symbols", 0, "LIST", NULL, parse_names, FIELD(symbols)},
    {"focus", 0, "REGEX", "only samples with such a function in their stack", pk_parse_pattern,
     FIELD(focus)},
    {"ignore", 0, "REGEX", "only samples with no such function in their stack", pk_parse_pattern,
     FIELD(ignore)},
    {"hide", 0, "REGEX", "give such functions' cost to their callers", pk_parse_pattern,
     FIELD(hide)},
    {"host", 0, "LIST", "only runs on these hosts", parse_names, FIELD(hosts)},
    {"run", 0, "LIST", "only these runs, counted from 1", pk_parse_ids, FIELD(runs)},
    {0},
};

void pk_selection_deinit(struct pk_selection *selection)
{
    void *vectors[] = {&selection->cpus,  &selection->pids,    &selection->tids,
                       &selection->runs,  &selection->comms,   &selection->events,
                       &selection->dsos,  &selection->symbols, &selection->hosts,
                       &selection->focus, &selection->ignore,  &selection->hide};
    for (size_t i = 0; i < PK_COUNT(vectors); i++)
        pk_vec_free(vectors[i]);
    pk_condition_deinit(&selection->where);
    pk_span_rules_deinit(&selection->span_rules);
}

bool pk_selection_is_private(const struct pk_selection *selection)
{
    return selection->pids.count || selection->tids.count || selection->comms.count ||
           selection->dsos.count || selection->symbols.count || selection->focus.count ||
           selection->ignore.count || selection->where_is_private;
}

bool pk_selection_has_patterns(const struct pk_selection *selection)
{
    return selection->focus.count || selection->ignore.count || selection->hide.count;
}

bool pk_selection_is_empty(const struct pk_selection *selection)
{
    return !pk_selection_is_private(selection) && !selection->cpus.count && !selection->time &&
           !selection->events.count && !selection->hosts.count && !selection->runs.count &&
           !selection->hide.count && !selection->where.terms.count && !selection->span_rules.count;
}

/* Up to the first comma outside brackets: a C++ name may hold commas. */
static size_t entry_length(const char *list)
{
    size_t length = 0;
    for (int depth = 0; list[length] && (list[length] != ',' || depth > 0); length++)
        depth += !!strchr("<([{", list[length]) - (depth > 0 && strchr(">)]}", list[length]));
    return length;
}

bool pk_lists_accept(const pk_text_vec *lists, const char *name,
                     bool (*accepts)(const char *name, const char *wanted))
{
    pk_vec_each(list, lists) {
        if (accepts(name, *list))
            return true;
        if (!strchr(*list, ','))
            continue;
        PK_AUTO_FREE char *entries = pk_strdup(*list);
        for (char *entry = entries, *end = entries + strlen(entries); entry < end;) {
            size_t length = entry_length(entry);
            entry[length] = '\0';
            if (length && accepts(name, entry))
                return true;
            entry += length + 1;
        }
    }
    return !lists->count;
}

struct pk_error *pk_selection_time(const struct pk_selection *selection, size_t index, size_t count,
                                   const char **time)
{
    *time = selection->time ? selection->time : "";
    size_t parts = 1;
    for (const char *part = *time; (part = next_time_part(part));)
        if (parts++ == index)
            *time = part;
    if (parts > 1 && parts != count)
        return pk_fail_usage("--time has %zu parts separated by ':', for %zu input%s; give one "
                             "part, or one for each",
                             parts, PK_MAX(count, 1U), count > 1 ? "s" : "");
    return NULL;
}

struct description {
    struct pk_output text;
    struct pk_arena *arena;
    pk_text_vec *filters;
};

/* Starts the option before its first entry, and separates the later ones. */
static void begin_entry(struct description *description, const char *option)
{
    pk_output_text(&description->text, description->text.text.count ? "," : option);
}

static void end_option(struct description *description)
{
    if (description->text.text.count)
        pk_vec_push(description->filters,
                    pk_arena_strdup(description->arena, pk_output_string(&description->text)));
    description->text.text.count = 0;
}

static void describe_ids(struct description *description, const char *option, const pk_u32_vec *ids)
{
    pk_vec_each(id, ids) {
        begin_entry(description, option);
        pk_output_u64(&description->text, *id);
    }
    end_option(description);
}

static void describe_names(struct description *description, const char *option,
                           const pk_text_vec *lists)
{
    pk_vec_each(list, lists) {
        begin_entry(description, option);
        pk_output_text(&description->text, *list);
    }
    end_option(description);
}

static void describe_patterns(struct description *description, const char *option,
                              const pk_text_vec *patterns)
{
    pk_vec_each(pattern, patterns)
        pk_output_printf(&description->text, "%s%s", pattern == patterns->items ? option : "|",
                         *pattern);
    end_option(description);
}

void pk_selection_describe(const struct pk_selection *selection, const char *time,
                           struct pk_arena *arena, pk_text_vec *filters)
{
    struct description description = {PK_OUTPUT_IN_MEMORY, arena, filters};
    pk_vec_each(range, &selection->cpus) {
        begin_entry(&description, "--cpu ");
        pk_output_u64(&description.text, range->first);
        if (range->last != range->first)
            pk_output_printf(&description.text, "-%u", (unsigned)range->last);
    }
    end_option(&description);
    describe_ids(&description, "--pid ", &selection->pids);
    describe_ids(&description, "--tid ", &selection->tids);
    describe_names(&description, "--comm ", &selection->comms);
    if (*time && *time != ':')
        pk_output_printf(&description.text, "--time %.*s", (int)pk_time_part_length(time), time);
    end_option(&description);
    describe_names(&description, "--event ", &selection->events);
    pk_vec_each(text, &selection->where.texts) {
        pk_output_printf(&description.text, "--where '%s'", *text);
        end_option(&description);
    }
    describe_names(&description, "--dso ", &selection->dsos);
    describe_names(&description, "--symbol ", &selection->symbols);
    describe_patterns(&description, "--focus ", &selection->focus);
    describe_patterns(&description, "--ignore ", &selection->ignore);
    describe_patterns(&description, "--hide ", &selection->hide);
    describe_names(&description, "--host ", &selection->hosts);
    describe_ids(&description, "--run ", &selection->runs);
    pk_output_deinit(&description.text);
}
