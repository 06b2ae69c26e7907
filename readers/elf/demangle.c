#include "readers/elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back-references let a short name expand exponentially. */
enum {
    MAX_LINKAGE_BYTES = 8 << 10,
    MAX_NAME_BYTES = 64 << 10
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

bool pk_demangle(const char *linkage, struct pk_output *out)
{
    if (linkage[0] != '_' || (linkage[1] != 'Z' && linkage[1] != 'R'))
        return false;
    char unversioned[MAX_LINKAGE_BYTES];
    size_t size = strcspn(linkage, "@");
    if (size >= sizeof unversioned)
        return false;
    *(char *)mempcpy(unversioned, linkage, size) = '\0';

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

bool pk_name_matches(const char *name, const char *wanted)
{
    size_t size = strlen(wanted);
    if (strncmp(name, wanted, size) != 0)
        return false;
    const char *rest = name + size;
    bool is_version = *rest == '@' && strcmp(rest, "@plt") != 0;
    bool is_hash = strncmp(rest, "::", 2) == 0 && starts_with_hash(rest + 2);
    return !*rest || is_version || is_hash || is_parameter_list(rest);
}

bool pk_is_made_up_name(const char *name)
{
    return *name == '[' && strstr(name, "+0x");
}
