#include "reporters/view/table/batch_printer.h"

#include <sched.h>
#include <sys/stat.h>

enum {
    FEW_RECORDS = 4096
};

static size_t print_records(const struct pk_share *share)
{
    /* Copies, since the two threads' originals share cache lines. */
    const struct pk_share mine = *share;
    struct pk_record_printer *original = share->context, printer = *original;
    while (printer.at.order < mine.first)
        pk_batch_iter_advance(&printer.at, printer.batch);
    for (; printer.at.order < mine.end && !pk_share_is_full(&mine);
         pk_batch_iter_advance(&printer.at, printer.batch))
        printer.print(printer.context, printer.batch, &printer.at);
    original->at = printer.at;
    return printer.at.order;
}

/* A pipe's reader needs a core too. A set too small for the machine makes the call fail. */
static bool has_spare_core(int fd)
{
    cpu_set_t cpus;
    struct stat status;
    int busy = 1 + (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
    return sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > busy;
}

void pk_batch_printer_init(struct pk_batch_printer *printer, struct pk_record_printer own,
                           struct pk_record_printer other)
{
    *printer = (struct pk_batch_printer){
        own, other,
        .split = {.own = {print_records, &printer->own, .out = own.out},
                  .other = {print_records, &printer->other, .out = other.out}},
        .has_spare_core = has_spare_core(own.out->fd)};
}

void pk_batch_printer_deinit(struct pk_batch_printer *printer)
{
    pk_split_deinit(&printer->split);
}

bool pk_batch_printer_should_split(const struct pk_batch_printer *printer,
                                   const struct pk_batch *batch)
{
    return printer->has_spare_core && batch->order_count > FEW_RECORDS;
}

void pk_batch_printer_print(struct pk_batch_printer *printer, const struct pk_batch *batch,
                            bool split)
{
    printer->own.batch = printer->other.batch = batch;
    printer->own.at = printer->other.at = (struct pk_batch_iter){0};
    if (split)
        pk_split_print(&printer->split, batch->order_count);
    else
        pk_split_print_alone(&printer->split, batch->order_count);
}
