#include "readers/input/sniff.h"

#include "format/command/notes.h"
#include "readers/foreign/spool.h"

enum {
    MAGIC_SIZE = 12
};

static const struct pk_format *find_format(struct pk_bytes head, bool whole)
{
    static const struct pk_format *const formats[] = {
        &pk_perf_data_format,   &pk_trace_dat_format, &pk_ftrace_text_format,
        &pk_perf_script_format, &pk_folded_format,
    };
    for (size_t i = 0; i < PK_COUNT(formats); i++)
        if (formats[i]->matches(head, whole))
            return formats[i];
    return NULL;
}

static struct pk_error *refuse(const struct pk_sniffed *sniffed, struct pk_bytes head)
{
    struct pk_error *damage = pk_decompressor_damage(sniffed->decompressor);
    if (damage) {
        struct pk_error *error = pk_fail("%s, before anything that can be read", damage->message);
        pk_error_free(damage);
        return error;
    }
    if (!head.size)
        return pk_fail("it is empty; check that the command that should have written it succeeded");
    if (head.size >= 2 &&
        (memcmp(head.data, "\xff\xfe", 2) == 0 || memcmp(head.data, "\xfe\xff", 2) == 0))
        return pk_fail("it is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`");
    return pk_fail("it is not a recording; pk reads .pkd, perf.data, trace.dat, ftrace text, "
                   "`perf script` text and folded stacks");
}

static struct pk_error *identify(struct pk_sniffed *sniffed)
{
    struct pk_bytes head;
    for (size_t wanted = MAGIC_SIZE;; wanted = head.size + 1) {
        PK_TRY(pk_source_peek(sniffed->source, wanted, &head));
        bool whole = head.size < wanted || head.size >= PK_SNIFF_SIZE;
        head.size = PK_MIN(head.size, (size_t)PK_SNIFF_SIZE);
        if (pk_looks_like_pkd(head) || (sniffed->format = find_format(head, whole)))
            return NULL;
        if (whole)
            return pk_holds_pkd_chunk(head) ? NULL : refuse(sniffed, head);
    }
}

struct pk_error *pk_sniff(struct pk_sniffed *sniffed, int fd)
{
    *sniffed = (struct pk_sniffed){.source = &sniffed->raw};
    pk_source_init(&sniffed->raw, fd);
    sniffed->raw.on_progress = pk_note_progress;
    struct pk_bytes head;
    PK_TRY(pk_source_peek(sniffed->source, MAGIC_SIZE, &head));
    if (!pk_looks_like_pkd(head))
        sniffed->decompressor = pk_decompressor_create(&sniffed->raw, head);
    if (sniffed->decompressor)
        sniffed->source = pk_decompressor_source(sniffed->decompressor);

    return identify(sniffed);
}

struct pk_error *pk_sniff_and_spool(struct pk_source *source, int *fd)
{
    struct pk_bytes head;
    PK_TRY(pk_source_peek(source, MAGIC_SIZE, &head));
    struct pk_decompressor *decompressor = pk_decompressor_create(source, head);
    bool is_compressed = decompressor;
    pk_decompressor_destroy(decompressor);
    if (is_compressed)
        return pk_spool_in_memory(source, false, fd);
    struct pk_sniffed sniffed = {.source = source};
    PK_TRY(identify(&sniffed));
    bool has_copies = false;
    if (sniffed.format == &pk_perf_data_format)
        PK_TRY(pk_perf_data_may_copy_stacks(source, &has_copies));
    return has_copies ? pk_spool_in_memory(source, true, fd) : pk_spool(source, fd);
}

void pk_sniffed_deinit(struct pk_sniffed *sniffed)
{
    pk_decompressor_destroy(sniffed->decompressor);
    pk_source_deinit(&sniffed->raw);
    *sniffed = (struct pk_sniffed){0};
}
