#include "filters/select/span_selector.h"

#include "readers/elf/demangle.h"

struct pk_selection pk_selection_before_spans(const struct pk_selection *selection)
{
    struct pk_selection before = *selection;
    before.cpus = (pk_range_vec){0};
    before.pids = before.tids = (pk_u32_vec){0};
    before.comms = before.dsos = before.symbols = before.focus = before.ignore = (pk_text_vec){0};
    before.where = (struct pk_condition){0};
    before.where_is_private = false;
    return before;
}

static bool is_by_code(const struct pk_selection *selection)
{
    return selection->dsos.count || selection->symbols.count || selection->focus.count ||
           selection->ignore.count;
}

uint32_t pk_selection_span_details(const struct pk_selection *selection)
{
    return (is_by_code(selection) ? PK_DETAIL_STACKS : 0U) |
           pk_span_condition_details(&selection->where);
}

struct pk_error *pk_span_selector_init(struct pk_span_selector *selector,
                                       const struct pk_selection *selection, struct pk_spans *spans)
{
    *selector = (struct pk_span_selector){
        .selection = selection,
        .by_thread = selection->pids.count || selection->tids.count || selection->comms.count,
        .by_code = is_by_code(selection),
    };
    selector->takes_all = !selector->by_thread && !selector->by_code && !selection->cpus.count &&
                          !selection->where.terms.count;
    pk_span_condition_init(&selector->where, &selection->where, spans);
    PK_TRY(pk_patterns_init(&selector->focus, &selection->focus));
    return pk_patterns_init(&selector->ignore, &selection->ignore);
}

void pk_span_selector_deinit(struct pk_span_selector *selector)
{
    pk_span_condition_deinit(&selector->where);
    pk_patterns_deinit(&selector->focus);
    pk_patterns_deinit(&selector->ignore);
    pk_rows_deinit(&selector->threads);
    pk_rows_deinit(&selector->sites);
    pk_vec_free(&selector->thread_matches);
    pk_vec_free(&selector->site_matches);
}

/* The enum pk_match_result of a row, for the caller to fill in the first time. */
static uint8_t *match_of(struct pk_rows *rows, pk_u8_vec *matches, const void *row, size_t size)
{
    uint32_t id = pk_rows_intern(rows, row, size);
    pk_vec_extend(matches, (size_t)id + 1);
    return &matches->items[id];
}

bool pk_span_selector_has_thread(struct pk_span_selector *selector, struct pk_span_thread thread)
{
    if (!selector->by_thread)
        return true;
    uint8_t *known =
        match_of(&selector->threads, &selector->thread_matches, &thread, sizeof thread);
    if (*known == PK_UNJUDGED) {
        const char *comm = pk_spans_text(selector->where.reader.spans, thread.comm);
        uint8_t match =
            pk_selection_match_thread(selector->selection, thread.pid, thread.tid, comm);
        *known = match == PK_MATCH_THREAD ? PK_MATCHES : PK_DIFFERS;
    }
    return *known == PK_MATCHES;
}

/* All that the options about code look at. */
struct site {
    uint32_t function; /* text: the name of a call or a system call, which counts as a frame */
    uint32_t stack;
};

static bool has_match(const struct pk_patterns *patterns, const struct pk_spans *spans,
                      struct site site)
{
    bool found = site.function && pk_patterns_match(patterns, pk_spans_text(spans, site.function));
    for (struct pk_span_frame frame; !found && site.stack; site.stack = frame.caller) {
        frame = pk_spans_frame(spans, site.stack);
        found = frame.symbol && frame.kind != PK_OBJECT_MARKER &&
                pk_patterns_match(patterns, pk_spans_text(spans, frame.symbol));
    }
    return found;
}

/* As for a sample of a wait, any frame counts up to the program's function. */
static bool has_name(const struct pk_selection *selection, const struct pk_spans *spans,
                     struct site site, uint32_t own_frame)
{
    const struct pk_matcher matcher = {.selection = selection};
    struct pk_span_frame frame = {.symbol = site.function, .caller = site.stack};
    for (uint32_t stack = 0;; frame = pk_spans_frame(spans, stack)) {
        if (pk_matcher_accepts_path(&matcher, pk_spans_text(spans, frame.dso)) &&
            pk_lists_accept(&selection->symbols, pk_spans_text(spans, frame.symbol),
                            pk_name_matches))
            return true;
        if (!frame.caller || (stack && stack == own_frame))
            return false;
        stack = frame.caller;
    }
}

static bool accepts_code(struct pk_span_selector *selector, const struct pk_span *span)
{
    struct pk_span_reader *reader = &selector->where.reader;
    bool is_call = span->kind == PK_SPAN_CALL || span->kind == PK_SPAN_SYSCALL;
    struct site site = {is_call ? span->name : 0, pk_spans_stack(reader->spans, span->stack)};
    uint8_t *known = match_of(&selector->sites, &selector->site_matches, &site, sizeof site);
    if (*known == PK_UNJUDGED) {
        bool matches =
            (!selector->focus.count || has_match(&selector->focus, reader->spans, site)) &&
            !has_match(&selector->ignore, reader->spans, site) &&
            has_name(selector->selection, reader->spans, site, pk_span_own_frame(reader, span));
        *known = matches ? PK_MATCHES : PK_DIFFERS;
    }
    return *known == PK_MATCHES;
}

bool pk_span_selector_judge(struct pk_span_selector *selector, const struct pk_span *span)
{
    const pk_range_vec *cpus = &selector->selection->cpus;
    /* The condition sees every span, to know which fields there are. */
    return pk_span_condition_test(&selector->where, span) == PK_TRUE &&
           (!cpus->count || pk_ranges_contain(cpus, span->cpu)) &&
           pk_span_selector_has_thread(selector, span->thread) &&
           (!selector->by_code || accepts_code(selector, span));
}
