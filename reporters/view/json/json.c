#include "reporters/view/json/json.h"

#include "format/command/escape.h"

static void write_key(struct pk_output *out, const char *before, const char *key)
{
    pk_output_text(out, before);
    pk_output_text(out, key);
    pk_output_text(out, "\": ");
}

void pk_json_begin_item(struct pk_output *out, bool is_first, const char *key)
{
    write_key(out, is_first ? "{\"" : ", {\"", key);
}

void pk_json_key(struct pk_output *out, const char *key)
{
    write_key(out, ", \"", key);
}

void pk_json_text(struct pk_output *out, const char *text)
{
    if (text)
        pk_escape_json(out, text, strlen(text));
    else
        pk_output_text(out, "null");
}

void pk_json_text_member(struct pk_output *out, const char *key, const char *text)
{
    pk_json_key(out, key);
    pk_json_text(out, text);
}

void pk_json_texts_member(struct pk_output *out, const char *key, const pk_text_vec *texts)
{
    pk_json_key(out, key);
    pk_output_char(out, '[');
    pk_vec_each(text, texts) {
        pk_output_text(out, text == texts->items ? "" : ", ");
        pk_json_text(out, *text);
    }
    pk_output_char(out, ']');
}

void pk_json_u64_member(struct pk_output *out, const char *key, uint64_t value)
{
    pk_json_key(out, key);
    if (value == UINT64_MAX)
        pk_output_text(out, "null");
    else
        pk_output_u64(out, value);
}

void pk_json_flag_member(struct pk_output *out, const char *key, bool value)
{
    pk_json_key(out, key);
    pk_output_text(out, value ? "true" : "false");
}
