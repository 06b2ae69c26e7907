#include "format/command/split.h"

#include <assert.h>

enum {
    SHORTEST_STRIDE = 64,
    LONGEST_STRIDE = 8192,
    MOST_WAITING_BYTES = 2 << 20,
};

void pk_split_deinit(struct pk_split *split)
{
    pk_worker_stop(&split->worker);
}

static void assign(struct pk_share *share, size_t first, size_t end, size_t most_bytes)
{
    share->first = first;
    share->end = end;
    share->most_bytes = most_bytes;
}

static struct pk_error *print_share(void *context)
{
    struct pk_share *share = context;
    share->end = share->print(share);
    return NULL;
}

void pk_split_print(struct pk_split *split, size_t count)
{
    struct pk_share *own = &split->own, *other = &split->other;
    assert(other->out->fd < 0 && !other->out->text.count);
    for (size_t first = 0; first < count; first = other->end) {
        size_t stride = PK_MIN(split->stride ?: LONGEST_STRIDE, (count - first + 1) / 2);
        assign(own, first, first + stride, SIZE_MAX);
        assign(other, own->end, PK_MIN(own->end + stride, count), MOST_WAITING_BYTES);
        pk_worker_run(&split->worker, print_share, other);
        print_share(own);
        pk_error_free(pk_worker_wait(&split->worker));
        assert(own->end == other->first);

        size_t fitting = (other->end - other->first) * (MOST_WAITING_BYTES / 2) /
                         PK_MAX(other->out->text.count, 1U);
        split->stride = PK_MIN(PK_MAX(fitting, (size_t)SHORTEST_STRIDE), (size_t)LONGEST_STRIDE);
        pk_output_take(own->out, other->out);
    }
}

void pk_split_print_alone(struct pk_split *split, size_t count)
{
    assign(&split->own, 0, count, SIZE_MAX);
    print_share(&split->own);
}
