#include "recorder/tracing/buffers.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "format/command/command.h"
#include "format/command/thread.h"

enum {
    /* Looking at intervals spares the traced threads the cost of waking a reader. */
    INTERVAL_NS = 10000000,
    MAX_QUEUED_BYTES = 64 << 20,
    TEXT_PIECE_BYTES = 16 << 10, /* more than the kernel gives at once, so that no line is split */
};

struct piece {
    struct piece *next;
    size_t size;
    uint64_t data[]; /* a page begins with its time */
};

struct lane {
    int fd; /* -1 for a CPU that is offline */
    struct piece *first, *last;
    struct piece *lent;
};

struct pk_trace_buffers {
    PK_VEC(struct lane) lanes;
    size_t piece_bytes;
    bool as_text;

    struct pk_worker worker; /* its lock guards the rest, and the lanes and their files */
    struct piece *spare;
    size_t queued_bytes;
    int errnum;
};

static void recycle(struct pk_trace_buffers *buffers, struct piece *piece)
{
    piece->next = buffers->spare;
    buffers->spare = piece;
}

/* Queues the kernel's next piece and returns it, or NULL. */
static const struct piece *fetch(struct pk_trace_buffers *buffers, struct lane *lane)
{
    if (!buffers->spare)
        recycle(buffers, pk_alloc(1, sizeof(struct piece) + buffers->piece_bytes));
    struct piece *piece = buffers->spare;
    ssize_t size = lane->fd < 0 ? 0 : read(lane->fd, piece->data, buffers->piece_bytes);
    if (size < 0 && errno != EAGAIN && errno != EINTR && errno != ENODEV)
        buffers->errnum = errno;
    if (size <= 0)
        return NULL;
    buffers->spare = piece->next;
    *piece = (struct piece){.size = (size_t)size};
    *(lane->first ? &lane->last->next : &lane->first) = piece;
    lane->last = piece;
    buffers->queued_bytes += buffers->piece_bytes;
    return piece;
}

/* Reading may itself be traced, so a round ends once it has caught up with its own start. */
static bool fetch_older(struct pk_trace_buffers *buffers, struct lane *lane, uint64_t start_ns)
{
    pthread_mutex_lock(&buffers->worker.lock);
    const struct piece *piece =
        buffers->queued_bytes < MAX_QUEUED_BYTES && !buffers->worker.stopping ? fetch(buffers, lane)
                                                                              : NULL;
    bool more = piece &&
                (buffers->as_text ? piece->size > TEXT_PIECE_BYTES / 8 : piece->data[0] < start_ns);
    pthread_mutex_unlock(&buffers->worker.lock);
    return more;
}

static bool wait_until(struct pk_trace_buffers *buffers, uint64_t time_ns)
{
    struct timespec deadline = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
    pthread_mutex_lock(&buffers->worker.lock);
    if (!buffers->worker.stopping)
        pthread_cond_clockwait(&buffers->worker.changed, &buffers->worker.lock, CLOCK_MONOTONIC,
                               &deadline);
    bool open = !buffers->worker.stopping;
    pthread_mutex_unlock(&buffers->worker.lock);
    return open;
}

static struct pk_error *drain(void *context)
{
    struct pk_trace_buffers *buffers = context;
    uint64_t start_ns;
    do {
        start_ns = pk_monotonic_ns();
        pk_vec_each(lane, &buffers->lanes)
            while (fetch_older(buffers, lane, start_ns))
                continue;
    } while (wait_until(buffers, start_ns + INTERVAL_NS));
    return NULL;
}

struct pk_error *pk_trace_buffers_next(struct pk_trace_buffers *buffers, size_t index,
                                       struct pk_bytes *bytes)
{
    struct lane *lane = &buffers->lanes.items[index];
    pthread_mutex_lock(&buffers->worker.lock);
    if (lane->lent)
        recycle(buffers, lane->lent);
    if (!lane->first)
        fetch(buffers, lane);
    struct piece *piece = lane->lent = lane->first;
    if (piece) {
        lane->first = piece->next;
        piece->next = NULL;
        buffers->queued_bytes -= buffers->piece_bytes;
    }
    int errnum = buffers->errnum;
    pthread_mutex_unlock(&buffers->worker.lock);
    *bytes =
        piece ? (struct pk_bytes){(const char *)piece->data, piece->size} : (struct pk_bytes){0};
    return errnum ? pk_fail_errno(errnum, "cannot read the trace buffer") : NULL;
}

static struct pk_error *add_lane(struct pk_trace_buffers *buffers,
                                 struct tracefs_instance *instance, const char *file)
{
    int fd = tracefs_instance_file_open(instance, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENODEV)
        return pk_fail_errno(errno, "cannot open %s in tracefs", file);
    pk_vec_push(&buffers->lanes, (struct lane){.fd = fd});
    return NULL;
}

static struct pk_error *add_page_lanes(struct pk_trace_buffers *buffers,
                                       struct tracefs_instance *instance, const pk_u32_vec *cpus)
{
    long long page_kib;
    bool settable =
        !tracefs_instance_file_read_number(instance, "buffer_subbuf_size_kb", &page_kib);
    buffers->piece_bytes = settable ? (size_t)page_kib << 10 : (size_t)getpagesize();
    pk_vec_each(cpu, cpus) {
        PK_AUTO_FREE char *file = pk_format("per_cpu/cpu%u/trace_pipe_raw", *cpu);
        PK_TRY(add_lane(buffers, instance, file));
    }
    return NULL;
}

struct pk_error *pk_trace_buffers_open(struct tracefs_instance *instance, const pk_u32_vec *cpus,
                                       struct pk_trace_buffers **buffers)
{
    *buffers = PK_NEW(struct pk_trace_buffers);
    **buffers = (struct pk_trace_buffers){.piece_bytes = TEXT_PIECE_BYTES, .as_text = !cpus};
    PK_TRY(cpus ? add_page_lanes(*buffers, instance, cpus)
                : add_lane(*buffers, instance, "trace_pipe"));
    int errnum = pk_worker_start(&(*buffers)->worker, drain, *buffers);
    return errnum ? pk_fail_errno(errnum, "cannot start the thread that reads traces") : NULL;
}

static void free_pieces(struct piece *piece)
{
    while (piece) {
        struct piece *next = piece->next;
        free(piece);
        piece = next;
    }
}

void pk_trace_buffers_close(struct pk_trace_buffers *buffers)
{
    if (!buffers)
        return;
    pk_worker_stop(&buffers->worker);
    pk_vec_each(lane, &buffers->lanes) {
        pk_close_at(&lane->fd);
        free_pieces(lane->first);
        free_pieces(lane->lent);
    }
    free_pieces(buffers->spare);
    pk_vec_free(&buffers->lanes);
    free(buffers);
}
