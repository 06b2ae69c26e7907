#include "reporters/view/script/printer.h"

#include <linux/perf_event.h>

enum {
    PHRASE_MEMORY_LIMIT = 16 << 20
};

void pk_phrases_make(struct pk_phrases *phrases, struct pk_printer *printer, uint32_t id,
                     pk_phrase_maker *make)
{
    if (phrases->text.text.count > PHRASE_MEMORY_LIMIT)
        pk_phrases_clear(phrases);
    phrases->text.fd = -1;
    pk_output_string(&phrases->text);
    size_t offset = phrases->text.text.count;
    make(printer, id, &phrases->text);
    pk_vec_reserve(&phrases->text.text, phrases->text.text.count + PK_SHORT_PHRASE);
    pk_vec_extend(&phrases->by_id, id + (size_t)1);
    phrases->by_id.items[id] =
        (struct pk_phrase){(uint32_t)offset, (uint32_t)(phrases->text.text.count - offset + 1)};
}

void pk_phrases_clear(struct pk_phrases *phrases)
{
    phrases->by_id.count = 0;
    phrases->text.text.count = 0;
}

void pk_phrases_deinit(struct pk_phrases *phrases)
{
    pk_vec_free(&phrases->by_id);
    pk_output_deinit(&phrases->text);
}

struct pk_bytes pk_frame_dso(const struct pk_dictionary *dictionary, uint32_t frame)
{
    uint32_t object = pk_frame_object(dictionary, frame);
    const struct pk_object *row = &dictionary->objects[object];
    bool known = row->path && row->kind != PK_OBJECT_MARKER;
    return pk_text_bytes(known ? pk_object_name(dictionary, object) : "");
}

struct pk_bytes pk_printer_event(const struct pk_printer *printer, uint32_t event)
{
    return pk_text_bytes(event < printer->run->event_count ? printer->run->events[event].name : "");
}

struct pk_thread pk_printer_thread(const struct pk_printer *printer, uint32_t thread)
{
    struct pk_thread row = printer->dictionary->threads[thread];
    if (!thread || printer->run->lacks & PK_FIELD_PID)
        row.pid = PK_NO_PID;
    if (!thread || printer->run->lacks & PK_FIELD_TID)
        row.tid = PK_NO_PID;
    return row;
}

void pk_printer_payload(struct pk_printer *printer, const struct pk_sample *sample,
                        struct pk_output *out)
{
    struct pk_trace_event event = pk_event_of_sample(printer->run, sample);
    pk_trace_print_fields(printer->traces, &event, out);
}
