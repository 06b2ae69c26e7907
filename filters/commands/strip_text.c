#include "filters/commands/strip_text.h"

#include <ctype.h>
#include <string.h>

#include "format/support/memory.h"

#define BEFORE_PATH " \"'([<=:,@*~^"
#define AFTER_PATH "\"')]>,;"

enum {
    ADDRESS_DIGITS = 16
};

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether `name` begins with a file's name, and not with a Go function's or a Java method's. */
static bool is_file_name(const char *name)
{
    static const char *const extensions[] = {
        "c",  "cc",  "cjs",  "cpp", "cs", "erl", "ex",  "exs", "go",
        "h",  "hpp", "java", "jl",  "js", "jsx", "lua", "mjs", "php",
        "pl", "py",  "rb",   "rs",  "sh", "so",  "ts",  "tsx", "wasm",
    };
    size_t size = strcspn(name, AFTER_PATH " :?(");
    if (name[size] == ':' && isdigit((uint8_t)name[size + 1]))
        return true;
    const char *dot = memrchr(name, '.', size);
    for (size_t i = 0; dot && i < PK_COUNT(extensions); i++)
        if (dot + 1 + strlen(extensions[i]) == name + size && begins_with(dot + 1, extensions[i]))
            return true;
    return false;
}

/* Where the path that starts at `text` has its last slash, or NULL if none starts there. */
static const char *last_slash_of_path(const char *text)
{
    size_t word_size = strcspn(text, AFTER_PATH BEFORE_PATH);
    if (!memchr(text, '/', word_size) || (*text == '/' && isblank((uint8_t)text[1])))
        return NULL;
    /* A folder may have blanks in its name, so the path reaches as far as slashes follow. */
    const char *slash = memrchr(text, '/', strcspn(text, AFTER_PATH));
    bool is_path = *text == '/' || begins_with(text, "./") || begins_with(text, "../") ||
                   is_file_name(slash + 1);
    return is_path ? slash : NULL;
}

/* A 64-bit kernel's addresses begin with ff, even with five levels of page tables. */
static bool is_kernel_address(const char *text)
{
    return !strncasecmp(text, "ff", 2) && strspn(text, "0123456789abcdefABCDEF") == ADDRESS_DIGITS;
}

/* V8 names a compiled pattern "RegExp:" and the pattern, or has ".>" or ".<" before the colon. */
static bool is_pattern(const char *text)
{
    return begins_with(text, "RegExp:") || begins_with(text, "RegExp.>") ||
           begins_with(text, "RegExp.<");
}

const char *pk_strip_text(struct pk_arena *arena, const char *text)
{
    if (is_pattern(text))
        return "RegExp";
    if (!strchr(text, '/') && !strcasestr(text, "ff"))
        return text;
    char *copy = pk_arena_strdup(arena, text);
    /* CPython's "py::FUNCTION:PATH" ends in a path, whatever that looks like. */
    char *path = begins_with(copy, "py::") ? strchr(copy + strlen("py::"), ':') : NULL;
    if (path)
        memmove(path + 1, basename(path + 1), strlen(basename(path + 1)) + 1);
    char *end = copy;
    char before = ' ';
    for (const char *at = copy; *at;) {
        const char *slash = strchr(BEFORE_PATH, before) ? last_slash_of_path(at) : NULL;
        if (slash) {
            at = slash + 1;
            before = '/';
        } else if (!isxdigit((uint8_t)before) && is_kernel_address(at)) {
            at += ADDRESS_DIGITS;
            before = *end++ = '?';
        } else {
            before = *end++ = *at++;
        }
    }
    *end = '\0';
    return strcmp(copy, text) ? copy : text;
}
