/*
 * Prints the .pkd on standard input as the canonical JSON of spec/vectors/README.md. It uses
 * libpkd's public header alone, and none of the library's own tables of columns.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/pkd.h"

struct printer {
    FILE *out;
    const char *separator;
    bool segment_has_rows;
};

static void begin(struct printer *printer, const char *name)
{
    fprintf(printer->out, "[\"%s\",{", name);
    printer->separator = "";
}

static void end(struct printer *printer)
{
    fputs("}]\n", printer->out);
}

static FILE *key(struct printer *printer, const char *name)
{
    fprintf(printer->out, "%s\"%s\":", printer->separator, name);
    printer->separator = ",";
    return printer->out;
}

static void put_unsigned(struct printer *printer, const char *name, uint64_t value)
{
    if (value)
        fprintf(key(printer, name), "%" PRIu64, value);
}

static void put_signed(struct printer *printer, const char *name, int32_t value)
{
    if (value)
        fprintf(key(printer, name), "%" PRId32, value);
}

static void put_character(FILE *out, unsigned char character)
{
    static const char escaped[] = "\"\\\b\f\n\r\t";
    const char *found = character ? strchr(escaped, character) : NULL;
    if (found)
        fprintf(out, "\\%c", "\"\\bfnrt"[found - escaped]);
    else if (character < ' ' || character > '~')
        fprintf(out, "\\u%04x", character);
    else
        putc_unlocked(character, out);
}

static void put_bytes(struct printer *printer, const char *name, struct pk_bytes value)
{
    if (!value.size)
        return;
    putc('"', key(printer, name));
    for (size_t i = 0; i < value.size; i++)
        put_character(printer->out, (unsigned char)value.data[i]);
    putc('"', printer->out);
}

static void put_text(struct printer *printer, const char *name, const char *value)
{
    put_bytes(printer, name, (struct pk_bytes){value, strlen(value)});
}

/* clang-format off */
#define PUT(name, value)                \
    _Generic((value),                   \
             int32_t: put_signed,       \
             const char *: put_text,    \
             struct pk_bytes: put_bytes,\
             default: put_unsigned)(printer, name, value)
/* clang-format on */
#define FIELD(name) PUT(#name, row->name)

/* Prints `source` as a row of `table`. The other arguments put its columns. */
#define ROW(table, source, ...)      \
    do {                             \
        __auto_type row = &(source); \
        begin(printer, table);       \
        __VA_ARGS__;                 \
        end(printer);                \
    } while (0)

#define DEFINITIONS(table, count, ...)                  \
    for (uint32_t id = 1; id < dictionary->count; id++) \
    ROW(#table, dictionary->table[id], printer->segment_has_rows = true, __VA_ARGS__)

static void print_names(struct printer *printer, const struct pk_dictionary *dictionary)
{
    DEFINITIONS(strings, string_count, PUT("bytes", *row));
    DEFINITIONS(objects, object_count, FIELD(path), FIELD(build_id), FIELD(kind), FIELD(naming),
                FIELD(problem), FIELD(machine), FIELD(link_bias), FIELD(instance));
    DEFINITIONS(symbols, symbol_count, FIELD(object), FIELD(name), FIELD(linkage), FIELD(offset),
                FIELD(size));
    DEFINITIONS(frames, frame_count, FIELD(symbol), FIELD(offset), FIELD(flags));
    DEFINITIONS(stacks, stack_count, FIELD(frame), FIELD(caller));
    DEFINITIONS(jumps, jump_count, FIELD(from), FIELD(to));
    DEFINITIONS(threads, thread_count, FIELD(pid), FIELD(tid), FIELD(comm), FIELD(space));
    DEFINITIONS(placements, placement_count, FIELD(space), FIELD(object), FIELD(bias));
}

static void print_details(struct printer *printer, const struct pk_dictionary *dictionary)
{
    DEFINITIONS(locations, location_count, FIELD(function), FIELD(file), FIELD(line),
                FIELD(caller));
    DEFINITIONS(blocks, block_count, FIELD(start_offset), FIELD(length), FIELD(start_location),
                FIELD(end_location));
    DEFINITIONS(details, detail_count, FIELD(location), FIELD(block));
    DEFINITIONS(code, code_count, FIELD(symbol), FIELD(offset), FIELD(bytes), FIELD(location));
    DEFINITIONS(attachments, attachment_count, FIELD(kind), FIELD(key), FIELD(name), FIELD(data));
}

static void print_mark(struct printer *printer, const char *name, bool incomplete)
{
    begin(printer, name);
    put_unsigned(printer, "incomplete", incomplete);
    end(printer);
}

static void print_segment(struct printer *printer, const struct pk_dictionary *dictionary)
{
    print_names(printer, dictionary);
    print_details(printer, dictionary);
    if (printer->segment_has_rows)
        print_mark(printer, "segment_end", false);
    printer->segment_has_rows = false;
}

static void print_run(struct printer *printer, const struct pk_run *run, bool complete)
{
    ROW("run", *run, PUT("id0", row->id[0]), PUT("id1", row->id[1]), FIELD(host), FIELD(clock),
        FIELD(start_ns), FIELD(wall_ns), FIELD(lacks));
    for (size_t i = 0; i < run->event_count; i++)
        ROW("events", run->events[i], FIELD(name), FIELD(unit), FIELD(type), FIELD(config),
            FIELD(period), FIELD(frequency_hz), FIELD(sample_type), FIELD(branch_filter),
            FIELD(flags));
    for (size_t i = 0; i < run->fact_count; i++)
        ROW("facts", run->facts[i], FIELD(key), FIELD(value));
    print_mark(printer, "run_end", !complete);
}

static void print_sample(struct printer *printer, const struct pk_batch *batch, size_t index,
                         size_t *next_branch)
{
    const struct pk_sample sample = pk_batch_sample(batch, index);
    ROW("samples", sample, FIELD(cpu), FIELD(thread), FIELD(time_ns), FIELD(event), FIELD(period),
        FIELD(flags), FIELD(stack), FIELD(branch_count), FIELD(data_address), FIELD(weight),
        FIELD(data_source), FIELD(payload));
    for (size_t stop = *next_branch + sample.branch_count; *next_branch < stop; ++*next_branch)
        ROW("branches", batch->branches, PUT("jump", row->jump[*next_branch]),
            PUT("cycles", row->cycles[*next_branch]), PUT("flags", row->flags[*next_branch]));
}

static void print_batch(struct printer *printer, const struct pk_batch *batch)
{
    size_t next[PK_RECORD_TYPES] = {0};
    size_t next_branch = 0;
    for (size_t i = 0; i < batch->order_count; i++) {
        enum pk_record_type type = batch->order[i];
        size_t index = next[type]++;
        printer->segment_has_rows = true;
        if (type == PK_RECORD_SAMPLE)
            print_sample(printer, batch, index, &next_branch);
        else if (type == PK_RECORD_SIDEBAND)
            ROW("sideband", batch->sideband[index], FIELD(cpu), FIELD(thread), FIELD(time_ns),
                FIELD(event), FIELD(type), FIELD(flags), FIELD(address), FIELD(length),
                FIELD(file_offset), FIELD(path), FIELD(build_id), FIELD(protection),
                FIELD(map_flags), FIELD(other_pid), FIELD(other_tid));
        else if (type == PK_RECORD_TRACE)
            ROW("traces", batch->traces[index], FIELD(cpu), FIELD(thread), FIELD(time_ns),
                FIELD(event), FIELD(flags), FIELD(payload));
        else
            ROW("losses", batch->losses[index], FIELD(cpu), FIELD(kind), FIELD(time_ns),
                FIELD(event), FIELD(since_ns), FIELD(count), FIELD(what));
    }
}

static struct pk_error *print_stream(struct printer *printer, struct pk_reader *reader)
{
    for (;;) {
        struct pk_item item;
        struct pk_batch *batch = NULL;
        struct pk_error *error = pk_reader_next(reader, &item);
        if (!error && item.kind == PK_ITEM_RECORDS)
            error = pk_reader_batch(reader, PK_WANT_RECORDS, &batch);
        if (error || item.kind == PK_ITEM_STREAM_END)
            return error ? error : pk_reader_damage(reader);
        if (batch)
            print_batch(printer, batch);
        else if (item.kind == PK_ITEM_SEGMENT_END)
            print_segment(printer, item.dictionary);
        else if (item.kind == PK_ITEM_RUN_END)
            print_run(printer, item.run, item.complete);
    }
}

int main(void)
{
    /* The text is held back, because a refusal stands alone. */
    char *text = NULL;
    size_t size = 0;
    struct printer printer = {.out = open_memstream(&text, &size)};
    if (!printer.out)
        abort();
    struct pk_reader *reader = NULL;
    struct pk_error *error = pk_reader_create(STDIN_FILENO, PK_WANT_VERIFIED, &reader);
    if (!error)
        error = print_stream(&printer, reader);
    fclose(printer.out);

    bool refused = error && error->status != PK_DAMAGED;
    fwrite(text, 1, refused ? 0 : size, stdout);
    printer.out = stdout;
    print_mark(&printer, refused ? "refused" : error ? "damaged" : "intact", false);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    pk_error_free(error);
    pk_reader_destroy(reader);
    free(text);
    return refused;
}
