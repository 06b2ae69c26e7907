#include "filters/select/matcher.h"

#include <fnmatch.h>

#include "filters/select/summary.h"
#include "filters/spans/runtime_code.h"
#include "format/reader/inline_chain.h"
#include "readers/elf/demangle.h"

void pk_matcher_deinit(struct pk_matcher *matcher)
{
    pk_matcher_forget(matcher);
    pk_vec_free(&matcher->events);
}

void pk_matcher_forget(struct pk_matcher *matcher)
{
    pk_vec_free(&matcher->threads);
    pk_vec_free(&matcher->stacks);
    pk_vec_free(&matcher->wait_stacks);
    pk_vec_free(&matcher->objects);
    pk_vec_free(&matcher->names);
    pk_vec_free(&matcher->aliased);
    matcher->attachments_seen = 0;
}

static bool is_same(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

/* The kernel keeps 15 bytes of a thread's name. */
static bool is_comm(const char *comm, const char *wanted)
{
    return is_same(comm, wanted) ||
           (strlen(comm) == 15 && strncmp(comm, wanted, 15) == 0 && !strchr(wanted, ','));
}

static bool is_path(const char *path, const char *wanted)
{
    const char *slash = strrchr(path, '/');
    return is_same(path, wanted) || (slash && is_same(slash + 1, wanted));
}

static bool is_event(const char *name, const char *wanted)
{
    const char *colon = strchr(name, ':');
    const char *wanted_colon = strchr(wanted, ':');
    size_t length = strlen(wanted);
    if (is_same(name, wanted) || fnmatch(wanted, name, 0) == 0)
        return true;
    /* Reports call a function_graph trace's entries and returns by their tracer's name. */
    if (is_same(wanted, "function_graph"))
        return pk_event_is_graph(name);
    /* "cycles" means "cycles:u" and "cycles/period=9/" too, and "sched" all of "sched:". */
    if (strncmp(name, wanted, length) == 0 && strchr(":/", name[length]))
        return true;
    /* On a hybrid CPU it is "cpu_core/cycles/". */
    const char *slash = strchr(name, '/');
    if (slash && strncmp(slash + 1, wanted, length) == 0 && strchr(":/,", slash[1 + length]))
        return true;
    if (colon)
        return !wanted_colon && fnmatch(wanted, colon + 1, 0) == 0;
    /* Text names no system, so there "sched:*" can only mean the names that begin with it. */
    if (wanted_colon && is_same(wanted_colon, ":*"))
        return strncmp(name, wanted, (size_t)(wanted_colon - wanted)) == 0;
    return wanted_colon && fnmatch(wanted_colon + 1, name, 0) == 0;
}

static bool ids_accept(const pk_u32_vec *ids, uint64_t id)
{
    pk_vec_each(wanted, ids)
        if (*wanted == id)
            return true;
    return !ids->count;
}

bool pk_matcher_accepts_path(const struct pk_matcher *matcher, const char *path)
{
    return pk_lists_accept(&matcher->selection->dsos, path, is_path);
}

bool pk_matcher_accepts_run(const struct pk_matcher *matcher, const struct pk_run *run,
                            uint64_t number)
{
    return ids_accept(&matcher->selection->runs, number) &&
           pk_lists_accept(&matcher->selection->hosts, run->host, is_same);
}

void pk_matcher_judge_events(struct pk_matcher *matcher, const struct pk_run *run)
{
    matcher->events.count = 0;
    for (size_t i = 0; i < run->event_count; i++)
        pk_vec_push(&matcher->events,
                    pk_lists_accept(&matcher->selection->events, run->events[i].name, is_event));
}

uint8_t pk_selection_match_thread(const struct pk_selection *selection, int32_t pid, int32_t tid,
                                  const char *comm)
{
    return (uint8_t)((ids_accept(&selection->pids, (uint32_t)pid) ? PK_MATCH_PID : 0) |
                     (ids_accept(&selection->tids, (uint32_t)tid) ? PK_MATCH_TID : 0) |
                     (pk_lists_accept(&selection->comms, comm, is_comm) ? PK_MATCH_COMM : 0));
}

static uint8_t judge_thread(const struct pk_selection *selection,
                            const struct pk_dictionary *dictionary, uint32_t id)
{
    /* Row 0 stands for no thread, not for the idle one. */
    struct pk_thread thread =
        id ? dictionary->threads[id] : (struct pk_thread){PK_NO_PID, PK_NO_PID, 0, 0};
    return pk_selection_match_thread(selection, thread.pid, thread.tid,
                                     pk_string(dictionary, thread.comm));
}

static bool object_matches(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                           uint32_t id)
{
    uint8_t *known = &matcher->objects.items[id];
    if (*known == PK_UNJUDGED) {
        bool matches =
            pk_matcher_accepts_path(matcher, pk_string(dictionary, dictionary->objects[id].path)) ||
            pk_matcher_accepts_path(matcher, pk_object_name(dictionary, id));
        *known = matches ? PK_MATCHES : PK_DIFFERS;
    }
    return *known == PK_MATCHES;
}

static bool name_matches(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                         uint32_t string)
{
    uint8_t *known = &matcher->names.items[string];
    const char *name = string ? pk_string(dictionary, string) : "[unknown]";
    if (*known == PK_UNJUDGED)
        *known = pk_lists_accept(&matcher->selection->symbols, name, pk_name_matches) ? PK_MATCHES
                                                                                      : PK_DIFFERS;
    return *known == PK_MATCHES;
}

static void judge_aliases(struct pk_matcher *matcher, const struct pk_dictionary *dictionary)
{
    pk_vec_extend(&matcher->aliased, dictionary->symbol_count);
    while (matcher->attachments_seen < dictionary->attachment_count) {
        struct pk_alias alias = pk_attachment_alias(dictionary, matcher->attachments_seen++);
        if (alias.symbol && name_matches(matcher, dictionary, alias.name))
            matcher->aliased.items[alias.symbol] = true;
    }
}

/* A function matches where it is the frame's own, and where it was inlined there. */
static bool frame_matches(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                          uint32_t frame)
{
    const struct pk_symbol *symbol = &dictionary->symbols[dictionary->frames[frame].symbol];
    if (!object_matches(matcher, dictionary, symbol->object))
        return false;
    struct pk_frame_level level = pk_frame_first_level(dictionary, frame, true);
    do {
        if (name_matches(matcher, dictionary, level.function))
            return true;
    } while (pk_frame_next_level(dictionary, frame, &level));
    return matcher->aliased.items[dictionary->frames[frame].symbol];
}

void pk_matcher_judge_threads(struct pk_matcher *matcher, const struct pk_dictionary *dictionary)
{
    const struct pk_selection *selection = matcher->selection;
    for (uint32_t id = (uint32_t)matcher->threads.count; id < dictionary->thread_count; id++)
        pk_vec_push(&matcher->threads, judge_thread(selection, dictionary, id));
}

void pk_matcher_judge_stacks(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                             const struct pk_samples *samples)
{
    pk_vec_extend(&matcher->objects, dictionary->object_count);
    pk_vec_extend(&matcher->names, dictionary->string_count);
    pk_vec_extend(&matcher->stacks, dictionary->stack_count);
    judge_aliases(matcher, dictionary);
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t stack = samples->stack[i];
        if (matcher->stacks.items[stack] == PK_UNJUDGED)
            matcher->stacks.items[stack] =
                frame_matches(matcher, dictionary, dictionary->stacks[stack].frame) ? PK_MATCHES
                                                                                    : PK_DIFFERS;
    }
}

static bool is_programs_own(const struct pk_dictionary *dictionary, uint32_t frame)
{
    uint32_t object = dictionary->symbols[dictionary->frames[frame].symbol].object;
    uint32_t kind = dictionary->objects[object].kind;
    if (kind == PK_OBJECT_KERNEL || kind == PK_OBJECT_MODULE || kind == PK_OBJECT_MARKER)
        return false;
    struct pk_frame_level level = pk_frame_first_level(dictionary, frame, true);
    do {
        if (!pk_is_runtime_code(pk_object_name(dictionary, object),
                                pk_string(dictionary, level.function)))
            return true;
    } while (pk_frame_next_level(dictionary, frame, &level));
    return false;
}

static bool wait_matches(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                         uint32_t stack)
{
    for (;; stack = dictionary->stacks[stack].caller) {
        struct pk_stack node = dictionary->stacks[stack];
        if (frame_matches(matcher, dictionary, node.frame))
            return true;
        if (!node.caller || is_programs_own(dictionary, node.frame))
            return false;
    }
}

bool pk_matcher_accepts_wait(struct pk_matcher *matcher, const struct pk_dictionary *dictionary,
                             uint32_t stack)
{
    pk_vec_extend(&matcher->wait_stacks, dictionary->stack_count);
    uint8_t *known = &matcher->wait_stacks.items[stack];
    if (*known == PK_UNJUDGED)
        *known = wait_matches(matcher, dictionary, stack) ? PK_MATCHES : PK_DIFFERS;
    return *known == PK_MATCHES;
}
