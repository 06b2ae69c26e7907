#include "reporters/view/table/duet.h"

#include <sched.h>
#include <sys/stat.h>

enum {
    FEW_RECORDS = 4096,
    SHORTEST_TURN = 64,
    LONGEST_TURN = 8192,
    MOST_WAITING_BYTES = 2 << 20,
};

/* A stretch of records for one voice. It ends early if too much of its text waits in memory. */
struct turn {
    struct pk_voice voice;
    const struct pk_batch *batch;
    struct pk_batch_iter at;
    size_t end;
    size_t most_bytes;
};

static struct pk_error *take_turn(void *context)
{
    struct turn turn = *(struct turn *)context;
    for (; turn.at.order < turn.end && turn.voice.out->text.count <= turn.most_bytes;
         pk_batch_iter_advance(&turn.at, turn.batch))
        turn.voice.print(turn.voice.printer, turn.batch, &turn.at);
    ((struct turn *)context)->at = turn.at;
    return NULL;
}

/* A pipe's reader needs a core too. A set too small for the machine makes the call fail. */
static bool has_spare_core(int fd)
{
    cpu_set_t cpus;
    struct stat status;
    int busy = 1 + (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode));
    return sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > busy;
}

void pk_duet_init(struct pk_duet *duet, struct pk_voice first, struct pk_voice second)
{
    *duet = (struct pk_duet){first, second, .has_core = has_spare_core(first.out->fd),
                             .turn = LONGEST_TURN};
}

void pk_duet_deinit(struct pk_duet *duet)
{
    pk_task_deinit(&duet->task);
}

bool pk_duet_suits(const struct pk_duet *duet, const struct pk_batch *batch)
{
    return duet->has_core && batch->order_count > FEW_RECORDS;
}

void pk_duet_print(struct pk_duet *duet, const struct pk_batch *batch)
{
    struct pk_output *waiting = duet->second.out;
    for (struct pk_batch_iter at = {0}; at.order < batch->order_count;) {
        size_t count = PK_MIN(duet->turn, (batch->order_count - at.order + 1) / 2);
        struct turn first = {duet->first, batch, at, at.order + count, SIZE_MAX};
        while (at.order < first.end)
            pk_batch_iter_advance(&at, batch);
        struct turn second = {duet->second, batch, at, PK_MIN(at.order + count, batch->order_count),
                              MOST_WAITING_BYTES};
        pk_task_share(&duet->task, take_turn, &first, &second);
        size_t fitting = (second.at.order - at.order) * (MOST_WAITING_BYTES / 2) /
                         PK_MAX(waiting->text.count, 1U);
        duet->turn = PK_MIN(PK_MAX(fitting, (size_t)SHORTEST_TURN), (size_t)LONGEST_TURN);
        pk_output_take(duet->first.out, waiting);
        at = second.at;
    }
}

void pk_duet_print_alone(struct pk_duet *duet, const struct pk_batch *batch)
{
    take_turn(&(struct turn){duet->first, batch, {0}, batch->order_count, SIZE_MAX});
}
