/*
 * Writes the .pkd that tests/synthetic.py describes on standard input. Each line is a command, or
 * a table's name and one row's values in column order. Text is given as 'x' and hexadecimal bytes.
 */
#include <stdio.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "format/writer/writer.h"

static uint64_t take_number(char **line)
{
    return strtoull(strsep(line, " \n"), NULL, 10);
}

static struct pk_bytes take_bytes(char **line)
{
    char *word = strsep(line, " \n");
    size_t size = strlen(word) / 2;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)strtoul((char[]){word[2 * i + 1], word[2 * i + 2], '\0'}, NULL, 16);
    word[size] = '\0';
    return (struct pk_bytes){word, size};
}

static void take_row(char **line, const struct pk_schema_table *table, void *row)
{
    for (const struct pk_schema_column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        char *field = (char *)row + column->offset;
        if (column->type < PK_COLUMN_BYTES)
            memcpy(field, (uint64_t[]){take_number(line)}, pk_column_size(column));
        else
            memcpy(field, (struct pk_bytes[]){take_bytes(line)}, pk_column_size(column));
    }
}

static struct pk_error *add_sample(struct pk_writer *writer, char *line)
{
    static struct pk_branch branches[PK_MAX_BRANCHES];
    struct pk_sample sample = {.branches = branches};
    uint32_t *narrow[] = {&sample.cpu,   &sample.thread, &sample.event,
                          &sample.flags, &sample.stack,  &sample.branch_count};
    uint64_t *wide[] = {&sample.time_ns, &sample.period, &sample.data_address, &sample.weight,
                        &sample.data_source};
    for (size_t i = 0; i < PK_COUNT(narrow); i++)
        *narrow[i] = (uint32_t)take_number(&line);
    for (size_t i = 0; i < PK_COUNT(wide); i++)
        *wide[i] = take_number(&line);
    sample.payload = take_bytes(&line);
    for (size_t i = 0; i < sample.branch_count; i++) {
        branches[i].jump = (uint32_t)take_number(&line);
        branches[i].cycles = (uint32_t)take_number(&line);
        branches[i].flags = (uint32_t)take_number(&line);
    }
    return pk_writer_sample(writer, &sample);
}

static struct pk_error *add_row(struct pk_writer *writer, enum pk_table_id table, char *line)
{
    union {
        uint64_t zeros[16];
        struct pk_run run;
        struct pk_event event;
        struct pk_fact fact;
        struct pk_bytes string;
        struct pk_detail detail;
        struct pk_sideband sideband;
        struct pk_trace trace;
        struct pk_loss loss;
    } row = {0};
    take_row(&line, &pk_tables[table], &row);
    switch (table) {
    case PK_TABLE_RUN:
        pk_writer_describe(writer, &row.run);
        break;
    case PK_TABLE_EVENTS:
        pk_writer_event(writer, &row.event);
        break;
    case PK_TABLE_FACTS:
        pk_writer_fact(writer, row.fact.key, row.fact.value);
        break;
    case PK_TABLE_STRINGS:
        pk_writer_bytes(writer, row.string.data, row.string.size);
        break;
    case PK_TABLE_DETAILS:
        pk_writer_detail(writer, &row.detail);
        break;
    case PK_TABLE_SIDEBAND:
        return pk_writer_sideband(writer, &row.sideband);
    case PK_TABLE_TRACES:
        return pk_writer_trace(writer, &row.trace);
    case PK_TABLE_LOSSES:
        return pk_writer_loss(writer, &row.loss);
    default:
        pk_writer_row(writer, table, &row);
    }
    return NULL;
}

static struct pk_error *obey(struct pk_writer *writer, char *line)
{
    const char *word = strsep(&line, " \n");
    if (strcmp(word, "samples") == 0)
        return add_sample(writer, line);
    if (strcmp(word, "flush") == 0)
        return pk_writer_flush(writer);
    if (strcmp(word, "end_segment") == 0)
        return pk_writer_end_segment(writer);
    if (strcmp(word, "end_run") == 0) {
        struct pk_bytes damage = take_bytes(&line);
        return pk_writer_end_run(writer, damage.size ? damage.data : NULL);
    }
    for (unsigned table = PK_TABLE_RUN; table < PK_TABLES; table++)
        if (strcmp(word, pk_tables[table].name) == 0)
            return add_row(writer, table, line);
    return pk_fail("unknown command %s", word);
}

static struct pk_error *run(void)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    PK_TRY(pk_writer_create(STDOUT_FILENO, &(struct pk_writer_options){.late_details = true},
                            &writer));
    PK_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;)
        PK_TRY(obey(writer, line));
    return NULL;
}

int main(void)
{
    return pk_command_status(run());
}
