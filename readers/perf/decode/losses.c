/* What the kernel dropped, and what the decoder passed over. */
#include "readers/perf/decode/state.h"

enum {
    /* PERF_RECORD_MISC_LOST_SAMPLES_BPF: the user's own filter dropped them. */
    MISC_FILTERED = 1 << 15
};

void pk_perf_decoder_undecoded(struct pk_perf_decoder *decoder, const char *what, uint64_t count)
{
    pk_vec_each(tally, &decoder->undecoded) {
        if (!strcmp(tally->what, what)) {
            tally->count += count;
            return;
        }
    }
    pk_vec_push(&decoder->undecoded, (struct pk_perf_tally){what, count});
}

static uint64_t last_heard_ns(const struct pk_perf_decoder *decoder, uint32_t cpu)
{
    uint64_t seen_ns = cpu < decoder->cpu_seen_ns.count ? decoder->cpu_seen_ns.items[cpu] : 0;
    return seen_ns ? seen_ns : decoder->earliest_ns;
}

void pk_perf_pass_full_ring(struct pk_perf_decoder *decoder)
{
    uint64_t time_ns = decoder->full_rings.due_ns;
    if (pk_perf_full_rings_pass(&decoder->full_rings))
        pk_lost_mappings_add(&decoder->lost_mappings, (struct pk_lost_stretch){time_ns, time_ns});
}

struct pk_error *pk_perf_decode_loss(struct pk_perf_decoder *decoder, struct pk_perf_notice *notice)
{
    struct pk_perf_record *record = &notice->record;
    struct pk_loss loss = {
        .time_ns = notice->stamp.time_ns,
        .since_ns = PK_MIN(last_heard_ns(decoder, notice->stamp.cpu), notice->stamp.time_ns),
        .kind = record->type == PERF_RECORD_LOST ? PK_LOSS_RECORDS : PK_LOSS_SAMPLES,
        .cpu = notice->stamp.cpu,
        .event = notice->event->in_run,
    };
    if (record->type == PERF_RECORD_THROTTLE) {
        loss.kind = PK_LOSS_THROTTLE;
        loss.since_ns = loss.time_ns;
        loss.count = 1;
        return decoder->window_closed ? NULL : pk_writer_loss(decoder->writer, &loss);
    }
    if (record->type == PERF_RECORD_LOST) {
        pk_cursor_u64(&record->body);
        loss.event = PK_NO_EVENT; /* a ring's events lose together */
    }
    loss.count = pk_cursor_u64(&record->body);
    if (record->body.failed) {
        pk_perf_malformed(decoder, record);
        return NULL;
    }
    if (record->misc & MISC_FILTERED)
        return NULL;
    if (loss.kind == PK_LOSS_RECORDS) {
        struct pk_lost_mappings *lost = &decoder->lost_mappings;
        uint64_t until_ns = loss.time_ns == PK_NO_TIME ? 0 : loss.time_ns;
        uint64_t since_ns = loss.cpu == PK_NO_CPU ? decoder->full_rings.passed_ns : loss.since_ns;
        pk_lost_mappings_add(lost, (struct pk_lost_stretch){PK_MIN(since_ns, until_ns), until_ns});
        lost->full_rings += record->misc == PK_PERF_MISC_RING_FILLED;
        lost->full_rings -= record->misc == PK_PERF_MISC_RING_EMPTIED;
        if (record->misc & (PK_PERF_MISC_RING_FILLED | PK_PERF_MISC_RING_EMPTIED))
            return NULL;
    }
    /* As it exits, perf 6.1 and later states again, without a time, what each event lost. */
    if (loss.kind == PK_LOSS_SAMPLES && loss.time_ns == PK_NO_TIME &&
        notice->event->attr.read_format & PERF_FORMAT_LOST) {
        decoder->lost_total += loss.count;
        return NULL;
    }
    decoder->lost += loss.kind == PK_LOSS_RECORDS ? loss.count : 0;
    return pk_writer_loss(decoder->writer, &loss);
}

struct pk_error *pk_perf_write_last_losses(struct pk_perf_decoder *decoder)
{
    struct pk_loss loss = {
        .time_ns = decoder->latest_ns ? decoder->latest_ns : PK_NO_TIME,
        .since_ns = decoder->earliest_ns,
        .cpu = PK_NO_CPU,
        .event = PK_NO_EVENT,
    };
    /* The total also has missed timer ticks, and losses that no later record could report. */
    if (decoder->lost_total > decoder->lost) {
        loss.kind = PK_LOSS_SAMPLES;
        loss.count = decoder->lost_total - decoder->lost;
        PK_TRY(pk_writer_loss(decoder->writer, &loss));
    }
    pk_vec_each(tally, &decoder->undecoded) {
        loss.kind = PK_LOSS_UNDECODED;
        loss.count = tally->count;
        loss.what = tally->what;
        PK_TRY(pk_writer_loss(decoder->writer, &loss));
    }
    return NULL;
}
