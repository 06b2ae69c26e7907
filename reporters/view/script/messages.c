#include "reporters/view/script/messages.h"

#include <inttypes.h>
#include <sys/mman.h>

const char *pk_sideband_type_name(const struct pk_sideband *sideband)
{
    static const char *const names[] = {
        [PK_SIDEBAND_MMAP] = "mmap", [PK_SIDEBAND_COMM] = "comm",     [PK_SIDEBAND_FORK] = "fork",
        [PK_SIDEBAND_EXIT] = "exit", [PK_SIDEBAND_SWITCH] = "switch",
    };
    const char *name = sideband->type < PK_COUNT(names) ? names[sideband->type] : NULL;
    return name ? name : "unknown";
}

const char *pk_loss_type_name(const struct pk_loss *loss)
{
    return loss->kind == PK_LOSS_THROTTLE    ? "throttle"
           : loss->kind == PK_LOSS_UNDECODED ? "undecoded"
                                             : "lost";
}

void pk_write_permissions(const struct pk_sideband *mmap, struct pk_output *out)
{
    pk_output_char(out, mmap->protection & PROT_READ ? 'r' : '-');
    pk_output_char(out, mmap->protection & PROT_WRITE ? 'w' : '-');
    pk_output_char(out, mmap->protection & PROT_EXEC ? 'x' : '-');
    pk_output_char(out, mmap->map_flags & MAP_SHARED ? 's' : 'p');
}

static void write_mmap(const struct pk_dictionary *dictionary, const struct pk_sideband *mmap,
                       struct pk_output *out)
{
    const struct pk_thread *thread = &dictionary->threads[mmap->thread];
    bool kernel = mmap->flags & PK_SIDEBAND_KERNEL;
    pk_output_printf(out, "PERF_RECORD_MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
                     kernel ? "" : "2", kernel ? -1 : thread->pid, kernel ? 0 : thread->tid,
                     mmap->address, mmap->length, mmap->file_offset);
    if (kernel) {
        pk_output_text(out, "]: x");
    } else {
        if (mmap->build_id)
            pk_output_printf(out, " <%s>]: ", pk_string(dictionary, mmap->build_id));
        else
            pk_output_text(out, " 00:00 0 0]: ");
        pk_write_permissions(mmap, out);
    }
    pk_output_printf(out, " %s", pk_string(dictionary, mmap->path));
}

static void write_switch(const struct pk_sideband *sideband, struct pk_output *out)
{
    bool leaving = sideband->flags & PK_SIDEBAND_OUT;
    const char *direction = !leaving                                ? "IN"
                            : sideband->flags & PK_SIDEBAND_PREEMPT ? "OUT preempt"
                                                                    : "OUT";
    if (sideband->flags & PK_SIDEBAND_CPU_WIDE)
        pk_output_printf(out, "PERF_RECORD_SWITCH_CPU_WIDE %-11s  %s pid/tid: %5d/%-5d", direction,
                         leaving ? "next" : "prev", sideband->other_pid, sideband->other_tid);
    else
        pk_output_printf(out, "PERF_RECORD_SWITCH %-11s", direction);
}

void pk_write_sideband_message(const struct pk_dictionary *dictionary,
                               const struct pk_sideband *sideband, struct pk_output *out)
{
    const struct pk_thread *thread = &dictionary->threads[sideband->thread];
    if (sideband->type == PK_SIDEBAND_MMAP)
        write_mmap(dictionary, sideband, out);
    else if (sideband->type == PK_SIDEBAND_SWITCH)
        write_switch(sideband, out);
    else if (sideband->type == PK_SIDEBAND_COMM)
        pk_output_printf(out, "PERF_RECORD_COMM%s: %s:%d/%d",
                         sideband->flags & PK_SIDEBAND_EXEC ? " exec" : "",
                         pk_string(dictionary, thread->comm), thread->pid, thread->tid);
    else
        pk_output_printf(out, "PERF_RECORD_%s(%d:%d):(%d:%d)",
                         sideband->type == PK_SIDEBAND_FORK ? "FORK" : "EXIT", thread->pid,
                         thread->tid, sideband->other_pid, sideband->other_tid);
}

void pk_write_loss_message(const struct pk_loss *loss, struct pk_output *out)
{
    if (loss->kind == PK_LOSS_THROTTLE)
        pk_output_text(out, "PERF_RECORD_THROTTLE");
    else if (loss->kind == PK_LOSS_UNDECODED)
        pk_output_printf(out, "PERF_RECORD_UNDECODED %" PRIu64 " %s", loss->count,
                         loss->what ? loss->what : "records");
    else
        pk_output_printf(out, "PERF_RECORD_LOST%s lost %" PRIu64,
                         loss->kind == PK_LOSS_SAMPLES ? "_SAMPLES" : "", loss->count);
}
