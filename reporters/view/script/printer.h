/* What the three output formats share. */
#pragma once

#include "format/command/escape.h"
#include "format/command/wall_clock.h"
#include "format/reader/inline_chain.h"
#include "readers/ftrace/events/decoder.h"
#include "reporters/view/script/script.h"

struct pk_printer;

struct pk_phrase {
    uint32_t offset;
    uint32_t size_and_1; /* 0 until it is made */
};

enum {
    PK_SHORT_PHRASE = 64 /* this many bytes may be read from the start of any phrase */
};

/* Text made once for each dictionary row. Zeroed, it is empty. */
struct pk_phrases {
    PK_VEC(struct pk_phrase) by_id;
    struct pk_output text;
};

typedef void pk_phrase_maker(struct pk_printer *printer, uint32_t id, struct pk_output *out);

void pk_phrases_make(struct pk_phrases *phrases, struct pk_printer *printer, uint32_t id,
                     pk_phrase_maker *make);
void pk_phrases_clear(struct pk_phrases *phrases);
void pk_phrases_deinit(struct pk_phrases *phrases);

/* Lasts until the next call with these phrases. */
static inline struct pk_bytes pk_phrase(struct pk_phrases *phrases, struct pk_printer *printer,
                                        uint32_t id, pk_phrase_maker *make)
{
    if (id >= phrases->by_id.count || !phrases->by_id.items[id].size_and_1)
        pk_phrases_make(phrases, printer, id, make);
    struct pk_phrase phrase = phrases->by_id.items[id];
    return (struct pk_bytes){phrases->text.text.items + phrase.offset, phrase.size_and_1 - 1};
}

/* The text of a number that seldom changes from one record to the next. */
struct pk_numeral {
    uint64_t value;
    size_t size; /* 0 until it is made */
    char text[24];
};

/* How one event's samples are printed. */
struct pk_event_style {
    uint32_t fields; /* enum pk_script_field */
    bool stacks;     /* one line for each frame */
    bool unwound;    /* the stacks come from stack copies */
    bool inlines;    /* a frame's inlined functions get lines too */
    struct pk_phrases threads, frames;
};

struct pk_printer {
    const struct pk_script_options *options;
    const struct pk_run *run;
    const struct pk_dictionary *dictionary;
    struct pk_trace_decoder *traces;
    struct pk_output out, scratch;

    struct pk_phrases events;             /* by index in the run */
    PK_VEC(struct pk_event_style) styles; /* distinct ones; the first is for other records */
    pk_u32_vec style_of_event;
    size_t event_width, data_source_width;  /* of the longest so far */
    struct pk_event_style *style;           /* of the record being printed */
    struct pk_phrases cpus, objects, jumps; /* each by its own id */
    struct pk_phrases names;                /* by string in text, by frame in CSV */
    struct pk_numeral seconds, period;
    struct pk_wall_clock wall_clock;
    uint64_t depth_limit; /* frames of a stack to print; at least 1 */
    uint64_t origin_ns;   /* of --reltime and --deltatime; 0 until known */
};

static inline struct pk_event_style *pk_printer_use_style(struct pk_printer *printer,
                                                          uint32_t event)
{
    bool known = event < printer->style_of_event.count;
    printer->style = &printer->styles.items[known ? printer->style_of_event.items[event] : 0];
    return printer->style;
}

/* Most phrases are short, and a copy of a fixed size takes no call and no branch. */
static inline void pk_write_phrase(struct pk_bytes phrase, struct pk_output *out)
{
    if (phrase.size > PK_SHORT_PHRASE) {
        pk_output_bytes(out, phrase.data, phrase.size);
        return;
    }
    memcpy(pk_output_claim(out, PK_SHORT_PHRASE), phrase.data, PK_SHORT_PHRASE);
    out->text.count -= PK_SHORT_PHRASE - phrase.size;
}

static inline void pk_printer_phrase(struct pk_printer *printer, struct pk_phrases *phrases,
                                     uint32_t id, pk_phrase_maker *make)
{
    pk_write_phrase(pk_phrase(phrases, printer, id, make), &printer->out);
}

struct pk_script_dialect {
    void (*begin_run)(struct pk_printer *printer, bool first); /* or NULL */
    void (*sample)(struct pk_printer *printer, const struct pk_sample *sample);
    void (*sideband)(struct pk_printer *printer, const struct pk_sideband *sideband);
    void (*trace)(struct pk_printer *printer, const struct pk_trace *trace);
    void (*loss)(struct pk_printer *printer, const struct pk_loss *loss);
};

extern const struct pk_script_dialect pk_text_dialect, pk_csv_dialect, pk_jsonl_dialect;

static inline uint32_t pk_frame_object(const struct pk_dictionary *dictionary, uint32_t frame)
{
    return dictionary->symbols[dictionary->frames[frame].symbol].object;
}

/* The base name of the frame's file; empty when it has none. */
struct pk_bytes pk_frame_dso(const struct pk_dictionary *dictionary, uint32_t frame);

/* The event's name; empty for PK_NO_EVENT. */
struct pk_bytes pk_printer_event(const struct pk_printer *printer, uint32_t event);

/* A tracepoint sample's fields, safe on a terminal. */
void pk_printer_payload(struct pk_printer *printer, const struct pk_sample *sample,
                        struct pk_output *out);

/* The thread's row, with PK_NO_PID for what is unknown. */
struct pk_thread pk_printer_thread(const struct pk_printer *printer, uint32_t thread);

/* Emptied, to gather text in. */
static inline struct pk_output *pk_printer_scratch(struct pk_printer *printer)
{
    printer->scratch.text.count = 0;
    pk_output_string(&printer->scratch);
    return &printer->scratch;
}

static inline struct pk_bytes pk_gathered(const struct pk_output *out)
{
    return (struct pk_bytes){out->text.items, out->text.count};
}

static inline struct pk_bytes pk_text_bytes(const char *text)
{
    return (struct pk_bytes){text, strlen(text)};
}
