#include "readers/elf/short_name.h"

#include <inttypes.h>
#include <string.h>

#include "format/support/hash.h"
#include "format/support/memory.h"

/* The length of what lies before the next bracket. Those of "->" and "operator<" do not count. */
static size_t plain_length(const char *name, const char *start)
{
    static const char word[] = "operator";
    const size_t size = sizeof word - 1;
    for (const char *at = start;;) {
        at += strcspn(at, "<>()");
        if (*at == '>' && at > name && at[-1] == '-')
            at++;
        else if ((*at == '<' || *at == '>') && (size_t)(at - name) >= size &&
                 memcmp(at - size, word, size) == 0)
            at += strspn(at, "<>=");
        else
            return (size_t)(at - start);
    }
}

/* Rust's "f::<A, B>" has a list. "::<impl T>" and Python's "py::<module>" have names. */
static bool is_turbofish(const char *at)
{
    size_t word = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz0123456789");
    return *at == '<' && at[1 + word] != '>' && strncmp(at, "<impl ", strlen("<impl ")) != 0;
}

/* What starts a component is no list: "(anonymous namespace)::f", "<T as U>::f", "a.(*T).F". */
static bool opens_list(const char *name, const char *at)
{
    if (at == name || (*at != '<' && *at != '(') || at[-1] == '.')
        return false;
    return at[-1] == ':' ? is_turbofish(at) : at[-1] != ' ' || *at == '<';
}

/* Empties the lists within `kept` others. Parameters become `instead`, of 3 bytes at most. */
static char *empty_lists(const char *name, size_t kept, const char *instead)
{
    PK_AUTO_FREE char *short_name = pk_alloc(2 * strlen(name) + 1, 1);
    char *end = short_name;
    size_t depth = 0;
    for (const char *at = name;; at++) {
        size_t length = plain_length(name, at);
        bool was_hidden = depth > kept;
        if (!was_hidden)
            end = mempcpy(end, at, length);
        at += length;
        if (!*at)
            break;
        if (depth && (*at == '>' || *at == ')'))
            depth--;
        else if (depth || opens_list(name, at))
            depth++;
        if (was_hidden && depth > kept)
            continue;
        if (was_hidden && *at == ')' && at[-1] != '(')
            end = stpcpy(end, instead);
        *end++ = *at;
    }
    *end = '\0';
    return depth ? pk_strdup(name) : PK_TAKE(short_name);
}

char *pk_name_without_lists(const char *name)
{
    return empty_lists(name, 0, "");
}

/* "f()" would be the name of another overload. */
static char *empty_lists_visibly(const char *name, size_t kept)
{
    PK_AUTO_FREE char *short_name = empty_lists(name, kept, "");
    return strstr(short_name, "<>") ? PK_TAKE(short_name) : empty_lists(name, kept, "...");
}

char *pk_name_shorten(const char *name, enum pk_short_form form)
{
    PK_AUTO_FREE char *short_name = empty_lists_visibly(name, form == PK_SHORT_OUTER_LISTS);
    if (form < PK_SHORT_WITH_ID)
        return PK_TAKE(short_name);
    uint64_t id = XXH3_64bits(name, strlen(name));
    return form == PK_SHORT_WITH_ID ? pk_format("%s [id %04" PRIx64 "]", short_name, id >> 48)
                                    : pk_format("%s [id %016" PRIx64 "]", short_name, id);
}

bool pk_is_short_name_of(const char *text, const char *name)
{
    size_t head = strcspn(text, "<(");
    if (!text[head] || strncmp(text, name, head + 1) != 0)
        return false;
    for (enum pk_short_form form = 0; form < PK_SHORT_FORMS; form++) {
        PK_AUTO_FREE char *short_name = pk_name_shorten(name, form);
        if (strcmp(short_name, text) == 0)
            return true;
    }
    return false;
}
