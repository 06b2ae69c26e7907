#include "recorder/run/drain.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "format/command/command.h"
#include "format/command/jobs.h"
#include "format/command/thread.h"
#include "recorder/run/intake.h"
#include "recorder/system/threads.h"

enum {
    MS = 1000000,
    WAKE_BATCH = 64,
    /* Each time that a round has gone on for this much longer, one more thread joins it. */
    HELP_INTERVAL_NS = 1 * MS,
    MOST_HELPERS = 15,
    /* More copies than this are not queued while their rings have room. */
    QUEUED_COPY_BYTES = 12 << 20,
    /* Nor more than this in one round, whose end the decoder waits for. */
    ROUND_COPY_BYTES = 4 << 20,
    /* Of a ring of samples. Its wake-ups let it fill as far. */
    EIGHTHS_UNWATCHED = 3,
};

struct helper {
    struct pk_job job;
    struct pk_drain *drain;
    struct pk_intake_scratch scratch;
};

struct pk_drain {
    struct pk_intake intake;
    struct pk_worker worker;
    int epoll_fd, stop_fd;
    int urgent_epoll_fd;  /* lacks the rings of samples */
    bool is_busy;         /* the last round found many samples */
    size_t watched_count; /* of the rings, which a new CPU adds to */
    atomic_bool stopping;
    struct pk_intake_scratch scratch;
    struct helper *helpers[MOST_HELPERS]; /* NULL until needed */

    /* Of the round. */
    uint64_t time_ns;
    atomic_size_t next_ring;
};

static bool watch(const struct pk_drain *drain, int fd, struct pk_ring *ring)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.ptr = ring};
    return epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0 &&
           ((ring && ring->use == PK_RING_SAMPLES) ||
            epoll_ctl(drain->urgent_epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0);
}

static bool watch_new_rings(struct pk_drain *drain)
{
    const pk_ring_vec *rings = drain->intake.setup.rings;
    for (; drain->watched_count < rings->count; drain->watched_count++) {
        struct pk_ring *ring = &rings->items[drain->watched_count];
        if (!watch(drain, ring->fd, ring))
            return false;
    }
    return true;
}

/* ---- A round ---- */

/* Empties one ring of samples that no thread has claimed yet. False if there is none. */
static bool drain_next(struct pk_drain *drain, struct pk_intake_scratch *scratch)
{
    const pk_ring_vec *rings = drain->intake.setup.rings;
    for (size_t i; (i = drain->next_ring++) < rings->count;) {
        if (rings->items[i].use != PK_RING_TRACKING) {
            pk_intake_ring(&drain->intake, &rings->items[i], scratch);
            return true;
        }
    }
    return false;
}

static void help(struct pk_job *job, size_t core)
{
    (void)core;
    struct helper *helper = (struct helper *)job;
    pk_favor_this_thread();
    while (drain_next(helper->drain, &helper->scratch))
        continue;
}

static void call_helper(struct pk_drain *drain, size_t index)
{
    if (!drain->helpers[index]) {
        drain->helpers[index] = PK_NEW(struct helper);
        drain->helpers[index]->job.run = help;
        drain->helpers[index]->drain = drain;
    }
    pk_job_submit(&drain->helpers[index]->job);
}

static size_t copy_share(const struct pk_drain_setup *setup)
{
    size_t queued = PK_MIN(pk_queue_size(setup->queue), (size_t)QUEUED_COPY_BYTES), count = 0;
    pk_vec_each(ring, setup->rings)
        count += ring->use == PK_RING_SAMPLES;
    return PK_MIN(QUEUED_COPY_BYTES - queued, (size_t)ROUND_COPY_BYTES) / PK_MAX(count, (size_t)1);
}

/* A helper that gets no CPU in time is not waited for. */
static void drain_samples(struct pk_drain *drain)
{
    size_t called = 0, ring_count = drain->intake.setup.rings->count;
    uint64_t since_ns = pk_monotonic_ns();
    drain->intake.copy_share = copy_share(&drain->intake.setup);
    drain->next_ring = 0;
    while (drain_next(drain, &drain->scratch))
        if (drain->next_ring + 1 < ring_count && called < MOST_HELPERS &&
            pk_monotonic_ns() - since_ns > (called + 1) * HELP_INTERVAL_NS &&
            called + 1 < pk_cores())
            call_helper(drain, called++);
    while (called)
        pk_job_cancel(&drain->helpers[--called]->job);
}

/*
 * Code is mapped before it runs, and a task is born before it is sampled. So once the rings of
 * samples are marked, the tracking rings hold all that those samples depend on, from every CPU.
 */
static void drain_tracking(struct pk_drain *drain)
{
    const struct pk_drain_setup *setup = &drain->intake.setup;
    pk_vec_each(ring, setup->rings)
        if (ring->use != PK_RING_TRACKING)
            pk_ring_mark(ring);
    setup->rings->items->dropped += pk_interpreters_take_lost(setup->interpreters);
    pk_vec_each(ring, setup->rings) {
        if (ring->use == PK_RING_TRACKING) {
            pk_ring_mark(ring);
            pk_intake_ring(&drain->intake, ring, &drain->scratch);
        }
    }
    if (setup->meter)
        pk_meter_advance(setup->meter, drain->time_ns);
    pk_early_learn(setup->early);
}

static void drain_round(struct pk_drain *drain)
{
    const struct pk_drain_setup *setup = &drain->intake.setup;
    drain->intake.taken_ns = drain->time_ns = pk_monotonic_ns();
    PK_LOCKED(&setup->dedup->lock);
    watch_new_rings(drain);
    pk_dedup_age(setup->dedup, drain->time_ns);
    drain_tracking(drain);
    drain_samples(drain);
    if (setup->syscalls)
        drain->intake.counts.lost +=
            pk_syscall_rings_drain(setup->syscalls, setup->queue, drain->intake.is_last);
    pk_interpreters_end_round(setup->interpreters);
    pk_queue_end_round(setup->queue, drain->intake.taken_ns,
                       drain->time_ns - drain->intake.taken_ns);
}

/* ---- Between rounds ---- */

static uint64_t next_round_ns(const struct pk_drain *drain)
{
    const struct pk_intake *intake = &drain->intake;
    if (intake->taken_ns < drain->time_ns)
        return drain->time_ns + MS;
    bool hurried = pk_queue_is_hurried(intake->setup.queue, drain->time_ns);
    return drain->time_ns +
           (uint64_t)MS * (hurried ? PK_HURRIED_INTERVAL_MS : PK_ROUND_INTERVAL_MS);
}

static void wait_on(int epoll_fd, uint64_t until_ns)
{
    for (uint64_t now_ns; (now_ns = pk_monotonic_ns()) < until_ns;) {
        struct epoll_event woken[WAKE_BATCH];
        int count =
            epoll_wait(epoll_fd, woken, WAKE_BATCH, (int)((until_ns - now_ns - 1) / MS + 1));
        for (int i = 0; i < count; i++)
            if (!woken[i].data.ptr || pk_ring_wants_draining(woken[i].data.ptr))
                return;
    }
}

/* Whether some ring of samples holds an eighth of its room, or more. */
static bool has_samples(const struct pk_drain *drain)
{
    pk_vec_each(ring, drain->intake.setup.rings)
        if (ring->use == PK_RING_SAMPLES && pk_ring_wants_draining(ring))
            return true;
    return false;
}

/*
 * The kernel wakes us each time that so many bytes have been written to a ring, read or not. Where
 * only clocks fill the rings, one timer does for all of those wake-ups while they are busy.
 */
static void wait_for_records(struct pk_drain *drain)
{
    const struct pk_drain_setup *setup = &drain->intake.setup;
    uint64_t until_ns = next_round_ns(drain);
    uint64_t unwatched_ns = setup->least_fill_ns / 8 * EIGHTHS_UNWATCHED;
    bool is_paced = drain->is_busy && unwatched_ns > 2 * MS &&
                    !(setup->meter && pk_meter_adds_samples(setup->meter));
    if (is_paced)
        wait_on(drain->urgent_epoll_fd, PK_MIN(until_ns, drain->time_ns + unwatched_ns - MS));
    else
        wait_on(drain->epoll_fd, until_ns);
    drain->is_busy = has_samples(drain);
}

static struct pk_error *drain_until_stopped(void *context)
{
    struct pk_drain *drain = context;
    pk_favor_this_thread();
    drain->intake.taken_ns = drain->time_ns = pk_monotonic_ns();
    while (!drain->intake.is_last) {
        wait_for_records(drain);
        drain->intake.is_last = drain->stopping;
        drain_round(drain);
    }
    return NULL;
}

static void destroy(struct pk_drain *drain)
{
    pk_close_at(&drain->epoll_fd);
    pk_close_at(&drain->urgent_epoll_fd);
    pk_close_at(&drain->stop_fd);
    pk_vec_free(&drain->scratch.frames);
    for (size_t i = 0; i < MOST_HELPERS && drain->helpers[i]; i++) {
        pk_vec_free(&drain->helpers[i]->scratch.frames);
        free(drain->helpers[i]);
    }
    free(drain);
}

struct pk_error *pk_drain_start(const struct pk_drain_setup *setup, struct pk_drain **drain)
{
    struct pk_drain *made = PK_NEW(struct pk_drain);
    made->intake.setup = *setup;
    made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    made->urgent_epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    made->stop_fd = eventfd(0, EFD_CLOEXEC);
    bool watching = made->epoll_fd >= 0 && made->urgent_epoll_fd >= 0 && made->stop_fd >= 0 &&
                    watch(made, made->stop_fd, NULL) && watch_new_rings(made) &&
                    (!setup->syscalls || watch(made, pk_syscall_rings_fd(setup->syscalls), NULL));
    int errnum = watching ? pk_worker_start(&made->worker, drain_until_stopped, made) : errno;
    if (errnum) {
        destroy(made);
        return pk_fail_errno(errnum, "cannot start to drain the rings");
    }
    *drain = made;
    return NULL;
}

struct pk_drain_counts pk_drain_finish(struct pk_drain *drain)
{
    if (!drain)
        return (struct pk_drain_counts){0};
    drain->stopping = true;
    eventfd_write(drain->stop_fd, 1);
    pk_worker_stop(&drain->worker);
    struct pk_drain_counts counts = drain->intake.counts;
    destroy(drain);
    return counts;
}
