#include "filters/keep/survey.h"

#include "format/command/file_facts.h"
#include "format/reader/reader.h"
#include "format/support/scanner.h"

bool pk_survey_is_file(int fd, uint64_t number)
{
    PK_CLEANUP(pk_reader_destroy_at) struct pk_reader *reader = NULL;
    struct pk_item item = {0};
    struct pk_error *error = pk_reader_create(fd, 0, &reader) ?: pk_reader_next(reader, &item);
    bool has_run = !error && item.kind == PK_ITEM_RUN_BEGIN;
    pk_error_free(error);
    const char *fact = has_run ? pk_run_fact(item.run, PK_FACT_FILE) : NULL;
    uint64_t stated;
    return fact && pk_text_decimal(pk_text_of(fact), &stated) && stated == number;
}

bool pk_survey_is_stub(int fd)
{
    char head[sizeof PK_CHUNK_MAGIC - 1] = {0};
    ssize_t size = pread(fd, head, sizeof head, 0);
    if (size < 0 || (memcmp(head, PK_CHUNK_MAGIC, (size_t)size) != 0 &&
                     memcmp(head, "\0\0\0", sizeof head) != 0))
        return false;
    PK_CLEANUP(pk_survey_deinit) struct pk_survey survey = {0};
    pk_error_free(pk_survey_read(&survey, fd));
    return !survey.run;
}

struct pk_error *pk_survey_read(struct pk_survey *survey, int fd)
{
    PK_TRY(pk_reader_create(fd, PK_WANT_VERIFIED, &survey->reader));
    for (;;) {
        struct pk_item item;
        PK_TRY(pk_reader_next(survey->reader, &item));
        if (item.kind == PK_ITEM_SEGMENT_END)
            continue;
        if (item.kind == PK_ITEM_RUN_END || item.kind == PK_ITEM_STREAM_END) {
            survey->has_ended = item.kind == PK_ITEM_RUN_END && item.complete;
            return NULL;
        }
        const struct pk_chunk *chunk;
        PK_TRY(pk_reader_load(survey->reader, &chunk));
        struct pk_error *damage = pk_reader_damage(survey->reader);
        if (damage || !chunk) {
            pk_error_free(damage);
            return NULL;
        }
        survey->run = item.run;
        survey->whole_size = chunk->offset + chunk->header_size + chunk->stored_size;
        survey->next = chunk->numbers;
        survey->next.sequence++;
        if (item.kind == PK_ITEM_RECORDS && item.extent.last_ns != PK_NO_TIME)
            survey->last_ns = PK_MAX(survey->last_ns, item.extent.last_ns);
    }
}

void pk_survey_deinit(struct pk_survey *survey)
{
    pk_reader_destroy(survey->reader);
}
