#include "filters/select/patterns.h"

#include "filters/select/matcher.h"
#include "format/reader/inline_chain.h"

/* Other dialects give these escapes a meaning, and regcomp would take them for plain letters. */
static const char *foreign_escape(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (strchr("dDAzZQEpP", at[1]))
            return at;
    return NULL;
}

static struct pk_error *compile(regex_t *compiled, const char *text)
{
    if (!*text)
        return pk_fail_usage("the pattern is empty; give one such as '^std::'");
    const char *escape = foreign_escape(text);
    if (escape)
        return pk_fail_usage("'%s' has %.2s, which POSIX regular expressions lack; use [0-9] for a "
                             "digit, and ^ and $ for the ends",
                             text, escape);
    int status = regcomp(compiled, text, REG_EXTENDED);
    if (!status)
        return NULL;
    char reason[128];
    regerror(status, compiled, reason, sizeof reason);
    return pk_fail_usage("'%s' is not a regular expression (%s); write .* for any text, and \\ "
                         "before a literal ( [ { * + or ?",
                         text, reason);
}

struct pk_error *pk_parse_pattern(const char *text, void *field)
{
    regex_t compiled;
    PK_TRY(compile(&compiled, text));
    regfree(&compiled);
    return pk_parse_texts(text, field);
}

struct pk_error *pk_patterns_init(struct pk_patterns *patterns, const pk_text_vec *texts)
{
    *patterns = (struct pk_patterns){0};
    if (texts->count)
        patterns->compiled = pk_alloc(texts->count, sizeof *patterns->compiled);
    for (; patterns->count < texts->count; patterns->count++)
        PK_TRY(compile(&patterns->compiled[patterns->count], texts->items[patterns->count]));
    return NULL;
}

void pk_patterns_deinit(struct pk_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        regfree(&patterns->compiled[i]);
    free(patterns->compiled);
    pk_patterns_forget(patterns);
}

void pk_patterns_forget(struct pk_patterns *patterns)
{
    pk_vec_free(&patterns->strings);
    pk_vec_free(&patterns->symbols);
    patterns->attachments_seen = 0;
}

bool pk_patterns_match(const struct pk_patterns *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (regexec(&patterns->compiled[i], name, 0, NULL, 0) == 0)
            return true;
    return false;
}

static bool covers(const regex_t *compiled, const char *text)
{
    regmatch_t span;
    return regexec(compiled, text, 1, &span, 0) == 0 && !span.rm_so && !text[span.rm_eo];
}

/* Whoever asks for "run" does not mean [truncated]. */
static bool match_marker(const struct pk_patterns *patterns, const char *marker)
{
    const char *word = marker + (*marker == '[');
    PK_AUTO_FREE char *bare = pk_format("%.*s", (int)strcspn(word, "]"), word);
    for (size_t i = 0; i < patterns->count; i++)
        if (covers(&patterns->compiled[i], marker) || covers(&patterns->compiled[i], bare))
            return true;
    return false;
}

bool pk_patterns_match_string(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                              uint32_t string)
{
    uint8_t *known = &patterns->strings.items[string];
    if (*known == PK_UNJUDGED)
        *known = string && pk_patterns_match(patterns, pk_string(dictionary, string)) ? PK_MATCHES
                                                                                      : PK_DIFFERS;
    return *known == PK_MATCHES;
}

void pk_patterns_update(struct pk_patterns *patterns, const struct pk_dictionary *dictionary)
{
    pk_vec_extend(&patterns->strings, dictionary->string_count);
    pk_vec_extend(&patterns->symbols, dictionary->symbol_count);
    while (patterns->attachments_seen < dictionary->attachment_count) {
        struct pk_alias alias = pk_attachment_alias(dictionary, patterns->attachments_seen++);
        if (alias.symbol && pk_patterns_match_string(patterns, dictionary, alias.name))
            patterns->symbols.items[alias.symbol] = PK_MATCHES;
    }
}

/* Code without a name is "[unknown]" in tables, and "[libx.so]" in stacks. */
static bool match_unnamed(const struct pk_patterns *patterns,
                          const struct pk_dictionary *dictionary, uint32_t object)
{
    const char *name = pk_object_name(dictionary, object);
    PK_AUTO_FREE char *label = pk_format(*name == '[' ? "%s" : "[%s]", name);
    return match_marker(patterns, "[unknown]") ||
           (dictionary->objects[object].path && pk_patterns_match(patterns, label));
}

static bool judge_symbol(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                         const struct pk_symbol *symbol)
{
    if (dictionary->objects[symbol->object].kind == PK_OBJECT_MARKER)
        return match_marker(patterns, pk_string(dictionary, symbol->name));
    return symbol->name ? pk_patterns_match_string(patterns, dictionary, symbol->name)
                        : match_unnamed(patterns, dictionary, symbol->object);
}

bool pk_patterns_match_symbol(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                              uint32_t symbol)
{
    uint8_t *known = &patterns->symbols.items[symbol];
    if (*known == PK_UNJUDGED)
        *known = judge_symbol(patterns, dictionary, &dictionary->symbols[symbol]) ? PK_MATCHES
                                                                                  : PK_DIFFERS;
    return *known == PK_MATCHES;
}

bool pk_patterns_match_frame(struct pk_patterns *patterns, const struct pk_dictionary *dictionary,
                             uint32_t frame)
{
    if (!patterns->count)
        return false;
    for (struct pk_frame_level level = pk_frame_first_level(dictionary, frame, true); level.inlined;
         pk_frame_next_level(dictionary, frame, &level))
        if (pk_patterns_match_string(patterns, dictionary, level.function))
            return true;
    return pk_patterns_match_symbol(patterns, dictionary, dictionary->frames[frame].symbol);
}
