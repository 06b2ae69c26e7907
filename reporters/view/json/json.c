#include "reporters/view/json/json.h"

void pk_json_text(struct pk_output *out, const char *text)
{
    if (text)
        pk_escape_json(out, text, strlen(text));
    else
        pk_json_null(out);
}

void pk_json_string(struct pk_output *out, struct pk_bytes string)
{
    if (string.size)
        pk_escape_json(out, string.data, string.size);
    else
        pk_json_null(out);
}

static struct pk_output *write_key(struct pk_output *out, const char *before, const char *key)
{
    pk_output_text(out, before);
    pk_output_text(out, key);
    pk_output_text(out, "\": ");
    return out;
}

struct pk_output *pk_json_begin_item(struct pk_output *out, bool is_first, const char *key)
{
    return write_key(out, is_first ? "{\"" : ", {\"", key);
}

struct pk_output *pk_json_key(struct pk_output *out, const char *key)
{
    return write_key(out, ", \"", key);
}

struct pk_output *pk_json_line_key(struct pk_output *out, const char *key)
{
    return write_key(out, ",\n\"", key);
}

void pk_json_text_member(struct pk_output *out, const char *key, const char *text)
{
    pk_json_text(pk_json_key(out, key), text);
}

void pk_json_texts_member(struct pk_output *out, const char *key, const pk_text_vec *texts)
{
    pk_json_key(out, key);
    PK_JSON_ARRAY(out, ", ", texts->count, i, pk_json_text(out, texts->items[i]));
}

void pk_json_u64_member(struct pk_output *out, const char *key, uint64_t value)
{
    pk_json_number(pk_json_key(out, key), value, value != UINT64_MAX);
}

void pk_json_flag_member(struct pk_output *out, const char *key, bool value)
{
    pk_json_flag(pk_json_key(out, key), value);
}
