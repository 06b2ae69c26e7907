#include "readers/elf/demangle.h"

#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "format/support/scanner.h"
#include "readers/elf/short_name.h"

/* Back-references let a short name expand exponentially. */
enum {
    MAX_LINKAGE_BYTES = 8 << 10,
    MAX_NAME_BYTES = 64 << 10,
    MAX_D_EXPANSION_BYTES = 4 << 20,
};

struct sink {
    struct pk_output *out;
    size_t start;
    jmp_buf too_long;
};

typedef int demangler(const char *, int, demangle_callbackref, void *);

static void append(const char *text, size_t size, void *context)
{
    struct sink *sink = context;
    if (sink->out->text.count - sink->start + size > MAX_NAME_BYTES)
        longjmp(sink->too_long, 1);
    pk_output_bytes(sink->out, text, size);
}

static bool attempt(demangler *demangle, int options, const char *linkage, struct pk_output *out)
{
    struct sink sink = {.out = out, .start = out->text.count};
    if (setjmp(sink.too_long) == 0 && demangle(linkage, options, append, &sink))
        return true;
    out->text.count = sink.start;
    return false;
}

/* Where the back-reference that begins with the "Q" at `at` points; `at` if it is none. */
static size_t d_reference_target(const char *linkage, size_t at)
{
    size_t distance = 0;
    const char *digit = linkage + at + 1;
    while (*digit >= 'A' && *digit <= 'Z' && distance <= at)
        distance = distance * 26 + (size_t)(*digit++ - 'A');
    distance = *digit >= 'a' && *digit <= 'z' ? distance * 26 + (size_t)(*digit - 'a') : 0;
    return distance <= at ? at - distance : at;
}

/*
 * libiberty's D demangler cannot be stopped once it runs. A reference to a type repeats at most
 * what lies between the two, which bounds what it may write.
 */
static bool d_expansion_is_bounded(const char *linkage, size_t size)
{
    PK_AUTO_FREE size_t *expanded = pk_alloc(size + 1, sizeof *expanded);
    for (size_t at = 0; at < size && expanded[at] <= MAX_D_EXPANSION_BYTES; at++) {
        size_t target = linkage[at] == 'Q' ? d_reference_target(linkage, at) : at;
        expanded[at + 1] =
            expanded[at] + 1 + (pk_is_digit(linkage[target]) ? 0 : expanded[at] - expanded[target]);
    }
    return expanded[size] && expanded[size] <= MAX_D_EXPANSION_BYTES;
}

static bool demangle_d(const char *linkage, struct pk_output *out)
{
    size_t size = strcspn(linkage, ".");
    PK_AUTO_FREE char *bare = pk_format("%.*s", (int)size, linkage);
    PK_AUTO_FREE char *name = d_expansion_is_bounded(bare, size) ? dlang_demangle(bare, 0) : NULL;
    if (!name || strlen(name) > MAX_NAME_BYTES)
        return false;
    pk_output_text(out, name);
    if (linkage[size])
        pk_output_printf(out, " [clone %s]", linkage + size);
    return true;
}

/* "camlStdlib__List__map_482", and since OCaml 5.1 "camlStdlib__List.map_482". */
static bool demangle_ocaml(const char *linkage, struct pk_output *out)
{
    const char *at = linkage + strlen("caml");
    if (*at < 'A' || *at > 'Z' || (!strstr(at, "__") && !strchr(at, '.')))
        return false;
    while (*at && *at != '@') {
        uint64_t code;
        if (at[0] == '_' && at[1] == '_') {
            pk_output_char(out, '.');
            at += 2;
        } else if (at[0] == '$' && at[1] && at[2] &&
                   pk_text_hex((struct pk_bytes){at + 1, 2}, &code) && code >= ' ') {
            pk_output_char(out, (char)code);
            at += 3;
        } else {
            pk_output_char(out, *at++);
        }
    }
    return true;
}

bool pk_demangle(const char *linkage, struct pk_output *out)
{
    if (strncmp(linkage, "caml", strlen("caml")) == 0)
        return demangle_ocaml(linkage, out);
    if (linkage[0] != '_' || (linkage[1] != 'Z' && linkage[1] != 'R' && linkage[1] != 'D'))
        return false;
    char unversioned[MAX_LINKAGE_BYTES];
    size_t size = strcspn(linkage, "@");
    if (size >= sizeof unversioned)
        return false;
    *(char *)mempcpy(unversioned, linkage, size) = '\0';
    if (linkage[1] == 'D')
        return demangle_d(unversioned, out);

    /* Legacy Rust names are valid C++ names too, so Rust is asked first. */
    const int cxx = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
    return attempt(rust_demangle_callback, 0, unversioned, out) ||
           attempt(cplus_demangle_v3_callback, cxx, unversioned, out);
}

static bool starts_with_hash(const char *text)
{
    return *text == 'h' && strspn(text + 1, "0123456789abcdef") == PK_RUST_HASH_SIZE - 1;
}

const char *pk_rust_hash(const char *linkage)
{
    if (strncmp(linkage, "_ZN", 3) != 0)
        return NULL;
    for (const char *at = linkage; (at = strstr(at, "17h")); at++)
        if (starts_with_hash(at + 2) && at[2 + PK_RUST_HASH_SIZE] == 'E')
            return at + 2;
    return NULL;
}

/* Whether `text` is one parameter list, followed at most by qualifiers and a clone's suffix. */
static bool is_parameter_list(const char *text)
{
    size_t depth = 0;
    do {
        if (!*text || (!depth && *text != '('))
            return false;
        depth += *text == '(';
        depth -= *text == ')';
        text++;
    } while (depth);
    return !strpbrk(text, "(:@");
}

/* Passes the template arguments or ABI tag that `text` starts with, if it does. */
static const char *past_arguments(const char *text)
{
    if (strncmp(text, "[abi:", strlen("[abi:")) == 0)
        return strchr(text, ']') ? strchr(text, ']') + 1 : text;
    const char *at = strncmp(text, "::<", 3) == 0 ? text + 2 : text;
    if (*at != '<')
        return text;
    for (size_t depth = 0; *at; at++) {
        depth += *at == '<';
        if (*at == '>' && at[-1] != '-' && --depth == 0)
            return at + 1;
    }
    return text;
}

/* The size of the first part of a suffix, such as ".isra" or ".0"; else 0. */
static size_t suffix_part_size(const char *text)
{
    static const char *const words[] = {"isra",        "constprop", "part",       "cold",
                                        "llvm",        "lto_priv",  "localalias", "__uniq",
                                        "specialized", "__part"};
    if (*text++ != '.')
        return 0;
    size_t size = strcspn(text, ".");
    bool known = size && strspn(text, "0123456789") == size;
    for (size_t i = 0; i < PK_COUNT(words); i++)
        known |= strlen(words[i]) == size && strncmp(text, words[i], size) == 0;
    return known ? size + 1 : 0;
}

bool pk_is_compiler_suffix(const char *text)
{
    for (size_t size; (size = suffix_part_size(text));)
        text += size;
    return !*text;
}

static bool may_be_left_off(const char *rest)
{
    bool is_version = *rest == '@' && strcmp(rest, "@plt") != 0;
    bool is_hash = strncmp(rest, "::", 2) == 0 && starts_with_hash(rest + 2);
    return is_version || is_hash || pk_is_compiler_suffix(rest) || is_parameter_list(rest);
}

static bool matches_from_start(const char *name, const char *wanted)
{
    for (const char *at = name;;) {
        if (*wanted && *at == *wanted) {
            at++;
            wanted++;
            continue;
        }
        if (!*wanted && may_be_left_off(at))
            return true;
        if (!*at && *wanted == '@') /* names are stored without their versions */
            return may_be_left_off(wanted) && !strchr(name, '@');
        const char *past = at == name ? at : past_arguments(at);
        if (past == at)
            return false;
        at = past;
    }
}

/* Passes one character, or all of the brackets that it opens. */
static const char *step(const char *at)
{
    size_t depth = 0;
    do {
        depth += *at == '(' || *at == '<' || *at == '[';
        depth -= depth && (*at == ')' || *at == ']' || (*at == '>' && at[-1] != '-'));
    } while (*++at && depth);
    return at;
}

/* What follows the next "::", "." or "/"; NULL when only a suffix or a source position is left. */
static const char *next_component(const char *name)
{
    for (const char *at = name; *at && *at != '@'; at = step(at)) {
        if (*at == ':')
            return at[1] == ':' ? at + 2 : NULL;
        if (*at == '.' || *at == '/')
            return suffix_part_size(at) && pk_is_compiler_suffix(at) ? NULL : at + 1;
    }
    return NULL;
}

/* Names have stars of their own: "f(char*)", "operator*", "main.(*T).F", "JS:*hot app.js:2". */
static bool is_glob(const char *wanted)
{
    if (strstr(wanted, ":*") && !strstr(wanted, "::") && strchr(wanted, ' '))
        return false;
    const char *product = strstr(wanted, "operator*");
    for (const char *at = wanted; *at && at != product; at = step(at))
        if (*at == '*' || *at == '?' || (*at == '[' && at > wanted))
            return true;
    return strstr(wanted, "<*");
}

static bool matches_glob(const char *name, const char *glob)
{
    if (fnmatch(glob, name, 0) == 0)
        return true;
    const char *end = name;
    while (*end && (end == name || !may_be_left_off(end)))
        end = step(end);
    PK_AUTO_FREE char *bare = pk_format("%.*s", (int)(end - name), name);
    return fnmatch(glob, bare, 0) == 0;
}

bool pk_name_matches(const char *name, const char *wanted)
{
    const char *tail = name;
    do
        if (matches_from_start(tail, wanted))
            return true;
    while ((tail = next_component(tail)));
    return pk_is_short_name_of(wanted, name) ||
           (strpbrk(wanted, "*?[") && is_glob(wanted) && matches_glob(name, wanted));
}

bool pk_is_made_up_name(const char *name)
{
    return *name == '[' && strstr(name, "+0x");
}
