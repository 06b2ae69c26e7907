#include "reporters/view/table/short_name.h"

#include <string.h>

#include "format/support/memory.h"

/* The length of the piece at `at`. Brackets within a longer piece open and close nothing. */
static size_t piece_length(const char *at)
{
    static const char word[] = "operator";
    if (strncmp(at, word, sizeof word - 1) == 0)
        return sizeof word - 1 + strspn(at + sizeof word - 1, "<>=-");
    return strncmp(at, "->", 2) == 0 ? 2 : 1;
}

/* What stands first is no list: "(anonymous namespace)::f", or Rust's "<T as Trait>::f". */
static bool opens_list(const char *name, const char *at)
{
    if (at == name || (*at != '<' && *at != '('))
        return false;
    return at[-1] != ':' && (at[-1] != ' ' || *at == '<');
}

char *pk_name_shorten(const char *name)
{
    PK_AUTO_FREE char *short_name = pk_strdup(name);
    char *end = short_name;
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t length = piece_length(at);
        bool is_hidden = depth > 0;
        if (depth && (*at == '>' || *at == ')'))
            is_hidden = --depth > 0;
        else if (depth ? *at == '<' || *at == '(' : opens_list(name, at))
            depth++;
        if (!is_hidden)
            end = mempcpy(end, at, length);
        at += length;
    }
    *end = '\0';
    return depth ? pk_strdup(name) : PK_TAKE(short_name);
}
