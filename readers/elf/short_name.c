#include "readers/elf/short_name.h"

#include <inttypes.h>
#include <string.h>

#include "format/support/hash.h"
#include "format/support/memory.h"

/* The length of the piece at `at`. Brackets within a longer piece open and close nothing. */
static size_t piece_length(const char *at)
{
    static const char word[] = "operator";
    if (strncmp(at, word, sizeof word - 1) == 0)
        return sizeof word - 1 + strspn(at + sizeof word - 1, "<>=-");
    return strncmp(at, "->", 2) == 0 ? 2 : 1;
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

/* Empties the lists that lie within `kept` others. Parameters become `instead`, of 3 bytes at most.
 */
static char *empty_lists(const char *name, size_t kept, const char *instead)
{
    PK_AUTO_FREE char *short_name = pk_alloc(2 * strlen(name) + 1, 1);
    char *end = short_name;
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t length = *at == 'o' || *at == '-' ? piece_length(at) : 1;
        bool was_hidden = depth > kept, is_hidden = was_hidden;
        if (depth && (*at == '>' || *at == ')'))
            is_hidden = --depth > kept;
        else if (depth ? *at == '<' || *at == '(' : opens_list(name, at))
            depth++;
        if (*at == ')' && was_hidden && !is_hidden && at[-1] != '(')
            end = stpcpy(end, instead);
        if (!is_hidden)
            end = mempcpy(end, at, length);
        at += length;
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
