#include "recorder/stops/notice.h"

#include "format/command/command.h"
#include "readers/perf/decode/decoder.h"
#include "recorder/rings/layout.h"

void pk_stop_notice_queue(struct pk_queue *queue, const struct pk_stop *stop, uint64_t event_id)
{
    if (stop->hold)
        return;
    struct {
        struct perf_event_header header;
        uint64_t until_ns;
        struct pk_record_trailer trailer;
    } record = {
        {PERF_RECORD_SWITCH, PK_PERF_MISC_STOP, sizeof record},
        pk_monotonic_ns(),
        {(uint32_t)stop->pid, (uint32_t)stop->tid, stop->asked_ns, stop->cpu, .id = event_id},
    };
    pk_queue_add(queue, PK_PRIORITY_SAMPLE,
                 &(struct pk_bytes){(const char *)&record, sizeof record}, 1);
}
