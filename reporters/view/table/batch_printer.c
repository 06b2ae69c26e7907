#include "reporters/view/table/batch_printer.h"

static struct pk_record_printer *printer_of(const struct pk_batch_printer *printer, size_t core)
{
    return (void *)(printer->printers + core * printer->printer_size);
}

static void swap_outputs(struct pk_output *one, struct pk_output *other)
{
    struct pk_output kept = *one;
    *one = *other;
    *other = kept;
}

static size_t print_records(void *context, size_t core, const struct pk_share *share)
{
    const struct pk_batch_printer *batches = context;
    struct pk_record_printer *printer = printer_of(batches, core);
    const struct pk_batch *batch = batches->batch;
    pk_print_record *print = batches->print;
    struct pk_batch_iter at =
        printer->at.order <= share->first ? printer->at : (struct pk_batch_iter){0};
    while (at.order < share->first)
        pk_batch_iter_advance(&at, batch);
    struct pk_share own = {share->first, share->end, share->most_bytes, printer->out};
    swap_outputs(own.out, share->out);
    for (; at.order < own.end && !pk_share_is_full(&own); pk_batch_iter_advance(&at, batch))
        print(printer, batch, &at);
    swap_outputs(own.out, share->out);
    printer->at = at;
    return at.order;
}

void pk_batch_printer_init(struct pk_batch_printer *printer, pk_print_record *print, void *printers,
                           size_t printer_size)
{
    *printer = (struct pk_batch_printer){print, printers, printer_size,
                                         .split = {print_records, .context = printer}};
}

void pk_batch_printer_deinit(struct pk_batch_printer *printer)
{
    pk_split_deinit(&printer->split);
}

size_t pk_batch_printer_cores(const struct pk_batch_printer *printer, const struct pk_batch *batch)
{
    return pk_split_would_share(&printer->split, batch->order_count) ? pk_cores() : 1;
}

void pk_batch_printer_print(struct pk_batch_printer *printer, const struct pk_batch *batch,
                            bool in_turn)
{
    struct pk_output *out = printer_of(printer, 0)->out;
    printer->batch = batch;
    for (size_t core = 0; core < pk_batch_printer_cores(printer, batch); core++)
        printer_of(printer, core)->at = (struct pk_batch_iter){0};
    if (in_turn)
        print_records(printer, 0, &(struct pk_share){0, batch->order_count, SIZE_MAX, out});
    else
        pk_split_print(&printer->split, batch->order_count, out);
}
