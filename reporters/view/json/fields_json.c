#include "reporters/view/json/fields_json.h"

#include "reporters/view/json/json.h"

static void write_number(struct pk_output *out, struct pk_field_value value)
{
    if (pk_value_is_negative(&value))
        pk_output_signed(out, (int64_t)value.number, 0);
    else
        pk_output_u64(out, value.number);
}

void pk_json_field_value(struct pk_output *out, const struct pk_field_value *value)
{
    if (value->kind == PK_VALUE_NUMBER) {
        write_number(out, *value);
    } else if (value->kind == PK_VALUE_TEXT) {
        pk_escape_json(out, value->bytes.data, value->bytes.size);
    } else {
        PK_JSON_ARRAY(out, ",", pk_value_length(value), i,
                      write_number(out, pk_value_element(value, i)));
    }
}

void pk_json_fields(struct pk_output *out, const pk_field_entry_vec *fields)
{
    pk_output_char(out, '{');
    pk_vec_each(field, fields) {
        if (field != fields->items)
            pk_output_char(out, ',');
        pk_escape_json(out, field->name.data, field->name.size);
        pk_output_char(out, ':');
        pk_json_field_value(out, &field->value);
    }
    pk_output_char(out, '}');
}
