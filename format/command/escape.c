#include "format/command/escape.h"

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

static uint32_t code_point(const uint8_t *at, size_t length)
{
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (at[i] & 0x3fU);
    return code;
}

/* Controls, and characters that reorder or break a line, or that hide in it. Joiners are spelling.
 */
static bool is_control(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x80, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},     {0x180e, 0x180e},
        {0x200b, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202e},   {0x2060, 0x206f},
        {0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe007f},
    };
    for (size_t i = 0; i < PK_COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return false;
}

static void write_json_code(struct pk_output *out, uint32_t code)
{
    if (code > 0xffff) {
        write_json_code(out, 0xd800 | (code - 0x10000) >> 10);
        code = 0xdc00 | (code & 0x3ff);
    }
    pk_output_text(out, "\\u");
    pk_output_hex(out, code, 4, '0');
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
    uint32_t code = length ? code_point(at, length) : 0;
    bool control = is_control(code);
    bool forbidden = dialect->xml && (code == 0xfffe || code == 0xffff);
    if (control && dialect->json_controls) {
        write_json_code(out, code);
    } else if (length && !control && !forbidden) {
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

/* Whether all eight bytes at `text` are from the space to the tilde. */
static inline bool is_printable_word(const char *text)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return !((word | (word + ones) | (word - ' ' * ones)) & 0x80 * ones);
}

bool pk_is_printable(const char *text, size_t size)
{
    size_t at = 0;
    for (; size - at >= sizeof(uint64_t); at += sizeof(uint64_t))
        if (!is_printable_word(text + at))
            return false;
    if (at)
        return is_printable_word(text + size - sizeof(uint64_t));
    while (at < size && text[at] >= ' ' && text[at] <= '~')
        at++;
    return at == size;
}

void pk_escape_plain(struct pk_output *out, const char *text, size_t size)
{
    static const char *const replacements[128];
    if (size && pk_is_printable(text, size))
        pk_output_bytes(out, text, size);
    else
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
