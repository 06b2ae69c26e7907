#include "reporters/export/firefox_markers.h"

#include "format/support/scanner.h"
#include "reporters/export/firefox_tables.h"
#include "reporters/model/profile/code_class.h"
#include "reporters/view/json/fields_json.h"
#include "reporters/view/json/json.h"

enum {
    PHASE_INTERVAL = 1 /* of a marker that has a start and an end */
};

void pk_firefox_markers_deinit(struct pk_firefox_markers *markers)
{
    pk_vec_free(&markers->rows);
    pk_vec_free(&markers->data);
}

/* The profiler gives some keys of a marker's data a meaning of its own. */
static uint32_t key_of(struct pk_firefox_schema *schema, struct pk_bytes name)
{
    static const char *const reserved[] = {"type", "cause", "stack", "innerWindowID"};
    for (size_t i = 0; i < PK_COUNT(reserved); i++) {
        if (pk_text_is(name, reserved[i])) {
            PK_AUTO_FREE char *key = pk_format(PK_FIELD_PREFIX "%s", reserved[i]);
            return pk_strings_intern_text(&schema->keys, key);
        }
    }
    return pk_strings_intern(&schema->keys, name.data, name.size);
}

static void write_data(struct pk_output *out, struct pk_firefox_schema *schema,
                       const struct pk_span *span, const pk_field_entry_vec *notes)
{
    pk_json_text(pk_json_begin_item(out, true, "type"), pk_span_kind_names[span->kind]);
    pk_vec_each(note, notes) {
        pk_output_text(out, ", ");
        pk_json_string(out, pk_strings_get(&schema->keys, key_of(schema, note->name)));
        /* Numbers go as text, since JavaScript would round an address. */
        bool is_text = note->value.kind == PK_VALUE_TEXT;
        pk_output_text(out, is_text ? ": " : ": \"");
        pk_json_field_value(out, &note->value);
        pk_output_text(out, is_text ? "" : "\"");
    }
    pk_output_char(out, '}');
}

void pk_firefox_add_marker(struct pk_firefox_markers *markers, struct pk_firefox_schema *schema,
                           struct pk_timeline_spans *spans, const struct pk_span *span,
                           uint64_t origin_ns)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output data = PK_OUTPUT_IN_MEMORY;
    write_data(&data, schema, span, pk_timeline_span_notes(spans, span));
    pk_vec_append(&markers->data, data.text.items, data.text.count);
    uint64_t end_ns = span->start_ns + span->duration_ns;
    pk_vec_push(&markers->rows,
                {span->start_ns - PK_MIN(span->start_ns, origin_ns),
                 end_ns - PK_MIN(end_ns, origin_ns), markers->data.count,
                 pk_strings_intern_text(&spans->options.timeline->tree.named_frames.texts,
                                        pk_timeline_span_label(spans, span))});
}

static void write_stored(struct pk_output *out, const struct pk_firefox_markers *markers,
                         size_t row)
{
    size_t start = row ? markers->rows.items[row - 1].data_end : 0;
    pk_output_bytes(out, markers->data.items + start, markers->rows.items[row].data_end - start);
}

void pk_firefox_write_markers(struct pk_output *out, const struct pk_firefox_markers *markers)
{
    const struct pk_firefox_marker *rows = markers->rows.items;
    size_t count = markers->rows.count;
    pk_firefox_begin_table(out, "markers", count);
    PK_JSON_COLUMN(out, "name", count, i, pk_output_u64(out, rows[i].name));
    PK_JSON_COLUMN(out, "data", count, i, write_stored(out, markers, i));
    PK_JSON_COLUMN(out, "startTime", count, i, pk_firefox_write_ms(out, rows[i].start_ns));
    PK_JSON_COLUMN(out, "endTime", count, i, pk_firefox_write_ms(out, rows[i].end_ns));
    PK_JSON_COLUMN(out, "phase", count, i, pk_output_u64(out, PHASE_INTERVAL));
    PK_JSON_COLUMN(out, "category", count, i, pk_output_u64(out, PK_CODE_OTHER));
    pk_output_char(out, '}');
}

static void write_field(struct pk_output *out, struct pk_bytes key)
{
    pk_json_string(pk_json_begin_item(out, true, "key"), key);
    pk_json_string(pk_json_key(out, "label"), key);
    pk_output_text(out, ", \"format\": \"string\"}");
}

static void write_kind(struct pk_output *out, const struct pk_firefox_schema *schema, size_t kind)
{
    pk_json_text(pk_json_begin_item(out, true, "name"), pk_span_kind_names[kind]);
    pk_output_text(out, ", \"display\": [\"marker-chart\", \"marker-table\"]");
    PK_JSON_COLUMN(out, "fields", PK_MAX(schema->keys.rows.count, 1U) - 1, i,
                   write_field(out, pk_strings_get(&schema->keys, (uint32_t)i + 1)));
    pk_output_char(out, '}');
}

void pk_firefox_write_schema(struct pk_output *out, const struct pk_firefox_schema *schema)
{
    PK_JSON_COLUMN(out, "markerSchema", PK_SPAN_KINDS, kind, write_kind(out, schema, kind));
}
