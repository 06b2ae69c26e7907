#include "reporters/view/report/perf_spellings.h"

#include <ctype.h>
#include <math.h>

#include "format/command/output.h"

static const char *field_of_figure(const char *word)
{
    if (strcmp(word, "overhead") == 0 || strcmp(word, "period") == 0)
        return "self";
    return strcmp(word, "sample") == 0 ? "samples" : NULL;
}

char *pk_sort_without_perf_figures(const char *sort, const char **figure)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output kept = PK_OUTPUT_IN_MEMORY;
    PK_AUTO_FREE char *list = sort ? pk_strdup(sort) : NULL;
    for (char *rest = list; rest;) {
        const char *word = strsep(&rest, ","), *field = field_of_figure(word);
        if (!field)
            pk_output_printf(&kept, ",%s", word);
        else if (!*figure)
            *figure = field;
    }
    return kept.text.count ? pk_strdup(pk_output_string(&kept) + 1) : NULL;
}

static const struct graph_word {
    const char *name;
    const char *instead; /* what to use, for a word that does not mean our tree */
} graph_words[] = {
    {"none", NULL},
    {"graph", NULL},
    {"fractal", NULL},
    {"caller", NULL},
    {"function", NULL},
    {"percent", NULL},
    {"period", NULL},
    {"count", "-g -n"},
    {"callee", "--callers SYMBOL"},
    {"address", "--tree --sort srcline"},
    {"flat", "pkexport --format folded"},
    {"folded", "pkexport --format folded"},
};

/* The first word of a list with commas, or NULL when it is none of perf's. */
static const struct graph_word *find_graph_word(const char *list)
{
    size_t length = strcspn(list, ",");
    for (size_t i = 0; i < PK_COUNT(graph_words); i++)
        if (strlen(graph_words[i].name) == length &&
            strncmp(graph_words[i].name, list, length) == 0)
            return &graph_words[i];
    return NULL;
}

static struct pk_error *parse_graph_word(struct pk_call_graph *graph, const char *word)
{
    if (isdigit((unsigned char)*word) && isnan(graph->percent_limit))
        return pk_parse_percent(word, &graph->percent_limit);
    const struct graph_word *known = find_graph_word(word);
    if (!known)
        return pk_fail_usage("'%s' is not known; give none, or as in graph,0.5,caller", word);
    if (known->instead)
        return pk_fail_usage("for '%s', use %s", word, known->instead);
    graph->wants_tree &= strcmp(word, "none") != 0;
    return NULL;
}

struct pk_error *pk_parse_call_graph(const char *text, void *field)
{
    struct pk_call_graph *graph = field;
    *graph = (struct pk_call_graph){.wants_tree = true, .lacks_value = !text, .percent_limit = NAN};
    PK_AUTO_FREE char *list = text ? pk_strdup(text) : NULL;
    for (char *rest = list; rest;)
        PK_TRY(parse_graph_word(graph, strsep(&rest, ",")));
    return NULL;
}

static bool is_graph_value(const char *operand)
{
    size_t digits = strspn(operand, "0123456789.");
    bool is_number = digits && digits == strcspn(operand, ",");
    return (is_number || find_graph_word(operand)) && access(operand, F_OK) != 0;
}

struct pk_error *pk_call_graph_take_operand(struct pk_call_graph *graph,
                                            struct pk_operands *operands)
{
    for (size_t i = 0; graph->lacks_value && i < operands->count; i++) {
        const char *value = operands->items[i];
        if (!is_graph_value(value))
            continue;
        for (operands->count--; i <= operands->count; i++)
            operands->items[i] = operands->items[i + 1];
        return pk_error_wrap(pk_parse_call_graph(value, graph), "--call-graph");
    }
    return NULL;
}
