#include "format/support/escape.h"

struct dialect {
    const char *const *replacements; /* for ASCII characters, or NULL where they stand as is */
    const char *bad_byte;            /* before the two digits of a byte that is not UTF-8 */
    bool json_controls;
    bool xml; /* which cannot hold U+FFFE or U+FFFF */
};

/* The length of the multi-byte UTF-8 character at `at`, or 0 when it is not valid (RFC 3629). */
static size_t character_length(const uint8_t *at, size_t left)
{
    uint8_t lead = at[0];
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > left)
        return 0;
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < low || at[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static void write_code(struct pk_output *out, const char *prefix, uint8_t byte)
{
    pk_output_text(out, prefix);
    pk_output_hex(out, byte, 2, '0');
}

/* Writes the character at `at`, which is not plain ASCII, and returns how many bytes it took. */
static size_t write_special(struct pk_output *out, const uint8_t *at, size_t left,
                            const struct dialect *dialect)
{
    if (*at < 0x80) {
        if (dialect->replacements[*at])
            pk_output_text(out, dialect->replacements[*at]);
        else
            write_code(out, dialect->json_controls ? "\\u00" : "\\x", *at);
        return 1;
    }
    size_t length = character_length(at, left);
    bool c1_control = length == 2 && at[0] == 0xc2 && at[1] < 0xa0;
    bool forbidden = dialect->xml && length == 3 && at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe;
    if (c1_control && dialect->json_controls) {
        write_code(out, "\\u00", at[1]);
    } else if (length && !c1_control && !forbidden) {
        pk_output_bytes(out, at, length);
    } else {
        write_code(out, dialect->bad_byte, *at);
        return 1;
    }
    return length;
}

static void escape(struct pk_output *out, const char *text, size_t size,
                   const struct dialect *dialect)
{
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t at = 0; at < size;) {
        size_t start = at;
        while (at < size && bytes[at] >= ' ' && bytes[at] < 0x7f &&
               !dialect->replacements[bytes[at]])
            at++;
        pk_output_bytes(out, text + start, at - start);
        if (at < size)
            at += write_special(out, bytes + at, size - at, dialect);
    }
}

void pk_escape_plain(struct pk_output *out, const char *text, size_t size)
{
    static const char *const replacements[128];
    escape(out, text, size, &(struct dialect){replacements, .bad_byte = "\\x"});
}

void pk_escape_json(struct pk_output *out, const char *text, size_t size)
{
    static const char *const replacements[128] = {
        ['"'] = "\\\"", ['\\'] = "\\\\", ['\n'] = "\\n", ['\t'] = "\\t", ['<'] = "\\u003c"};
    pk_output_char(out, '"');
    escape(out, text, size, &(struct dialect){replacements, "\\\\x", .json_controls = true});
    pk_output_char(out, '"');
}

void pk_escape_markup(struct pk_output *out, const char *text, size_t size)
{
    static const char *const replacements[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
    escape(out, text, size, &(struct dialect){replacements, "\\x", .xml = true});
}

void pk_escape_csv(struct pk_output *out, const char *text, size_t size, bool raw)
{
    static const char *const replacements[128] = {['"'] = "\"\"", ['\n'] = "\n"};
    /* Some importers trim blanks, take ' as a quote or split at ; unless the field is quoted. */
    bool quoted = size && (text[0] == ' ' || text[0] == '\'' || text[size - 1] == ' ');
    for (size_t i = 0; i < size && !quoted; i++)
        quoted = text[i] == '"' || text[i] == ',' || text[i] == '\n' || text[i] == ';';
    if (quoted)
        pk_output_char(out, '"');
    if (!raw && size && text[0] && strchr("=+-@", text[0]))
        pk_output_char(out, '\'');
    escape(out, text, size, &(struct dialect){replacements, .bad_byte = "\\x"});
    if (quoted)
        pk_output_char(out, '"');
}
