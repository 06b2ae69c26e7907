#include "reporters/model/profile/stable_names.h"

#include "readers/elf/demangle.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

/* Whether the name proper ends here. */
static bool is_tail(const char *rest)
{
    const char *hash = after(rest, "::h");
    if (hash)
        return strspn(hash, HEX_DIGITS) == 16 && pk_is_compiler_suffix(hash + 16);
    if (*rest == '@')
        return rest[1] == '@' || after(rest, "@GLIBC") || after(rest, "@CXXABI");
    if (*rest == ' ')
        return after(rest, " [clone .") || after(rest, " (.");
    return *rest == '.' && pk_is_compiler_suffix(rest);
}

/* The length of a Rust crate's "[a1b2c3d4e5f6a7b8]" at `rest`, or 0. */
static size_t crate_hash_length(const char *rest)
{
    size_t digits = *rest == '[' ? strspn(rest + 1, HEX_DIGITS) : 0;
    return digits >= 12 && digits <= 16 && after(rest + 1 + digits, "]::") ? digits + 2 : 0;
}

/* V8 writes KIND:TIER NAME, a blank, and FILE:LINE:COLUMN. Returns false for any other name. */
static bool write_javascript_name(struct pk_output *out, const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    const char *rest = NULL;
    for (size_t i = 0; i < PK_COUNT(kinds) && !rest; i++)
        rest = after(name, kinds[i]);
    if (!rest || *rest == ':')
        return false;
    rest += strspn(rest, "*~^+'");
    const char *iter = strstr(rest, " /");
    iter = iter ? iter : strrchr(rest, ' ');
    pk_output_text(out, "JS:");
    if (iter && iter > rest) {
        pk_output_bytes(out, rest, (size_t)(iter - rest));
    } else {
        const char *slash = strrchr(rest, '/');
        pk_output_text(out, slash ? slash + 1 : rest);
    }
    return true;
}

void pk_stable_function_name(struct pk_output *out, const char *name)
{
    if (write_javascript_name(out, name))
        return;
    const char *tag = after(name, "bpf_prog_");
    if (tag && strspn(tag, HEX_DIGITS) == 16 && tag[16] == '_') {
        pk_output_text(out, "bpf_prog");
        name = tag + 16;
    }
    for (const char *rest = name; *rest && (rest == name || !is_tail(rest));) {
        size_t skipped = crate_hash_length(rest);
        size_t plain = skipped ? 0 : 1 + strcspn(rest + 1, ".:@ [");
        pk_output_bytes(out, rest, plain);
        rest += skipped + plain;
    }
}

void pk_stable_object_name(struct pk_output *out, const char *name)
{
    for (; *name; name++)
        if (!strchr(DIGITS ".-_", *name))
            pk_output_char(out, *name);
}
