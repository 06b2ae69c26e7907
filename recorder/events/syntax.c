#include "recorder/events/syntax.h"

#include "recorder/events/lookup.h"
#include "recorder/events/pmu.h"
#include "recorder/events/terms.h"

/* Cuts off the text up to the next comma that is in no {group} and no /terms/. */
static char *next_item(char **rest)
{
    char *item = *rest + strspn(*rest, " "), *at = item;
    if (*item == '{')
        at = strchrnul(item, '}');
    /* The one slash of a breakpoint comes before its length. */
    for (bool in_terms = false; *at && (*at != ',' || in_terms); at++)
        in_terms ^= *at == '/' && !pk_names_breakpoint(item);
    *rest = *at ? at + 1 : NULL;
    *at = '\0';
    return item;
}

struct event_parts {
    char *name;
    const char *terms; /* or NULL */
    const char *modifiers;
};

static struct pk_error *split_event(char *text, struct event_parts *parts)
{
    *parts = (struct event_parts){.name = text, .modifiers = ""};
    char *colon = strrchr(text, ':');
    if (strchr(text, '/') && !pk_names_breakpoint(text)) {
        strsep(&text, "/");
        parts->terms = strsep(&text, "/");
        if (!text)
            return pk_fail_usage("the terms need a closing /, as in cpu/event=0x3c/");
        parts->modifiers = text + (*text == ':');
    } else if (colon && pk_is_modifiers(colon + 1)) {
        *colon = '\0';
        parts->modifiers = colon + 1;
    }
    if (!*parts->name || strpbrk(parts->name, "{}"))
        return pk_fail_usage("expected an event's name; a group is {a,b}");
    return NULL;
}

static struct pk_error *parse_event(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                    const char *text)
{
    PK_AUTO_FREE char *copy = pk_strdup(text);
    struct event_parts parts;
    PK_TRY(split_event(copy, &parts));
    size_t first = requests->count;
    const char *pmu =
        parts.terms && pk_pmu_add(parts.name, parts.name, requests) ? parts.name : NULL;
    if (!pmu)
        PK_TRY(pk_requests_look_up(requests, catalog, parts.name));
    for (size_t i = first; i < requests->count; i++) {
        struct pk_request *request = &requests->items[i];
        PK_AUTO_FREE char *bare = request->name;
        request->name = pk_format("%s%s", bare, text + strlen(parts.name));
        PK_TRY(pk_request_apply_terms(request, pmu, parts.terms ? parts.terms : ""));
        PK_TRY(pk_request_apply_modifiers(request, parts.modifiers));
    }
    return NULL;
}

/* `text` is what follows the opening brace. */
static struct pk_error *parse_group(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                    char *text)
{
    char *members = strsep(&text, "}");
    if (!text)
        return pk_fail_usage("the group needs a closing }");
    size_t first = requests->count;
    while (members)
        PK_TRY(parse_event(requests, catalog, next_item(&members)));
    for (size_t i = first; i < requests->count; i++) {
        requests->items[i].member = i > first;
        PK_TRY(pk_request_apply_modifiers(&requests->items[i], text + (*text == ':')));
    }
    return NULL;
}

struct pk_error *pk_requests_parse(pk_request_vec *requests, struct pk_trace_catalog *catalog,
                                   const char *text)
{
    PK_AUTO_FREE char *copy = pk_strdup(text);
    for (char *rest = copy; rest;) {
        char *item = next_item(&rest);
        size_t first = requests->count;
        struct pk_error *error = *item == '{' ? parse_group(requests, catalog, item + 1)
                                              : parse_event(requests, catalog, item);
        PK_TRY(pk_error_wrap(error, "-e %s", text));
        PK_TRY(pk_error_wrap(pk_pmu_split_hybrid(requests, first), "-e %s", text));
    }
    return NULL;
}
