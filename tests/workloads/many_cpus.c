/*
 * Preloaded into `pkrec --pid`, this plays the kernel of a larger machine whose CPUs are all busy.
 * It keeps the real samples of the process from pkrec until it has enough, and stops the process.
 * Then it lays them out in the ring of each made-up CPU, and releases them lap after lap at the
 * event's rate, with fresh times. So it copies nothing meanwhile: that is the sampled CPUs' work.
 * Tracking records are real, and so is all that pkrec does.
 *
 *   MANY_CPUS="CPUS SAMPLES_TO_KEEP MILLISECONDS_TO_PLAY MILLISECONDS_A_BURST"
 *
 * At the end it interrupts pkrec, and prints one line of JSON on standard error.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "recorder/rings/layout.h"

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum {
    MOST_CPUS = 1024,
    MOST_FDS = 1 << 16,
    ALLOWANCE_A_CPU = 516 << 10, /* kernel.perf_event_mlock_kb */
    MS = 1000000,
};

struct event {
    bool is_open, is_made_up;
    int cpu;
    uint32_t wake_bytes;
};

/* A CPU's ring for samples, as pkrec sees it, and the kernel's own if the CPU is real. */
struct ring {
    int fd;
    struct perf_event_mmap_page *shown, *real;
    size_t size;
    uint64_t next_wake;
};

static unsigned cpu_count, wanted, play_ms, burst_ms;
static cpu_set_t real_cpus;
static struct event events[MOST_FDS];
static struct ring rings[MOST_CPUS];
static void *mapped[2 * MOST_CPUS]; /* each CPU's two rings */
static size_t page_size, locked_bytes;
static uint64_t rate_hz, copy_bytes;
static pid_t target;
static pthread_t thread;
static _Atomic bool is_ending;
static struct pk_sample_head **kept;

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

static char *byte_at(const struct ring *ring, struct perf_event_mmap_page *control,
                     uint64_t position)
{
    return (char *)control + page_size + position % ring->size;
}

/* ---- Keeping real samples ---- */

static unsigned keep_from(const struct ring *ring, unsigned count)
{
    struct perf_event_mmap_page *real = ring->real;
    uint64_t tail = real->data_tail, head = __atomic_load_n(&real->data_head, __ATOMIC_ACQUIRE);
    for (size_t size; tail != head; tail += size) {
        const struct perf_event_header *record = (void *)byte_at(ring, real, tail);
        size = record->size;
        if (record->type != PERF_RECORD_SAMPLE || count == wanted)
            continue;
        char *copy = (char *)(kept[count++] = malloc(size));
        size_t before_end = ring->size - tail % ring->size;
        memcpy(copy, record, size < before_end ? size : before_end);
        if (size > before_end)
            memcpy(copy + before_end, byte_at(ring, real, 0), size - before_end);
    }
    __atomic_store_n(&real->data_tail, tail, __ATOMIC_RELEASE);
    return count;
}

/* ---- Playing ---- */

static void put(const struct ring *ring, uint64_t position, const void *record, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy(byte_at(ring, ring->shown, position + at), (const char *)record + at, 8);
}

/* An UNTHROTTLE record fills up the lap. */
static void lay_out(struct ring *ring, unsigned cpu, unsigned *next)
{
    static const size_t least_filler = sizeof(struct perf_event_header) + 64;
    uint64_t at = ring->shown->data_head, end = at + ring->size;
    for (; at + kept[*next]->header.size + least_filler <= end; *next = (*next + 1) % wanted) {
        kept[*next]->words[0] = cpu;
        put(ring, at, kept[*next], kept[*next]->header.size);
        at += kept[*next]->header.size;
    }
    struct perf_event_header filler = {PERF_RECORD_UNTHROTTLE, .size = (uint16_t)(end - at)};
    struct pk_record_trailer trailer = {.time_ns = now_ns(CLOCK_MONOTONIC), .id = kept[0]->id};
    put(ring, at, &filler, sizeof filler);
    put(ring, end - sizeof trailer, &trailer, sizeof trailer);
}

/* False if the ring has no room for its next sample. */
static bool release_sample(struct ring *ring, uint64_t time_ns)
{
    uint64_t head = ring->shown->data_head;
    const struct perf_event_header *record = (void *)byte_at(ring, ring->shown, head);
    if (record->type != PERF_RECORD_SAMPLE) {
        head += record->size;
        record = (void *)byte_at(ring, ring->shown, head);
    }
    uint64_t end = head + record->size;
    if (end - __atomic_load_n(&ring->shown->data_tail, __ATOMIC_ACQUIRE) > ring->size)
        return false;
    put(ring, head + offsetof(struct pk_sample_head, time_ns), &time_ns, sizeof time_ns);
    __atomic_store_n(&ring->shown->data_head, end, __ATOMIC_RELEASE);
    if (end > ring->next_wake + events[ring->fd].wake_bytes) {
        ring->next_wake += events[ring->fd].wake_bytes;
        eventfd_write(ring->fd, 1);
    }
    return true;
}

/* Time that this thread is kept from running is made up for in bursts, up to twice as long. */
static void play(void)
{
    uint64_t released = 0, overflowed = 0, each = rate_hz * play_ms / 1000;
    uint64_t start_ns = now_ns(CLOCK_MONOTONIC), most = 2 * (1 + rate_hz * burst_ms / 1000);
    uint64_t others_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - now_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t done = 0; done < each;) {
        usleep(burst_ms * 1000);
        uint64_t due = (now_ns(CLOCK_MONOTONIC) - start_ns) * rate_hz / 1000 / MS;
        for (uint64_t left = most; left && done < due && done < each; left--, done++)
            for (unsigned cpu = 0; cpu < cpu_count; cpu++)
                ++*(release_sample(&rings[cpu], now_ns(CLOCK_MONOTONIC)) ? &released : &overflowed);
    }
    others_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - now_ns(CLOCK_THREAD_CPUTIME_ID) - others_ns;
    fprintf(stderr,
            "{\"released\": %lu, \"overflowed\": %lu, \"played_ns\": %lu, \"cpu_ns\": %lu, "
            "\"ring_bytes\": %zu, \"copy_bytes\": %lu}\n",
            released, overflowed, now_ns(CLOCK_MONOTONIC) - start_ns, others_ns, rings->size,
            copy_bytes);
}

static void *run(void *unused)
{
    kept = calloc(wanted, sizeof *kept);
    for (unsigned count = 0; count < wanted; usleep(2000)) {
        if (is_ending)
            return unused;
        for (unsigned cpu = 0; cpu < cpu_count; cpu++)
            count = rings[cpu].real ? keep_from(&rings[cpu], count) : count;
    }
    kill(target, SIGSTOP);
    for (unsigned cpu = 0, next = 0; cpu < cpu_count; cpu++)
        lay_out(&rings[cpu], cpu, &next);
    play();
    kill(getpid(), SIGINT);
    return unused;
}

/* ---- What pkrec asks of the kernel ---- */

__attribute__((constructor)) static void read_settings(void)
{
    if (sscanf(getenv("MANY_CPUS"), "%u %u %u %u", &cpu_count, &wanted, &play_ms, &burst_ms) != 4)
        abort();
    sched_getaffinity(0, sizeof real_cpus, &real_cpus);
    page_size = (size_t)getpagesize();
}

/* Each of these takes all the arguments that any call may have. */
#define TAKE_ARGUMENTS(words, last)       \
    long words[6];                        \
    va_list list;                         \
    va_start(list, last);                 \
    for (size_t i_ = 0; i_ < 6; i_++)     \
        (words)[i_] = va_arg(list, long); \
    va_end(list)

int open(const char *path, int flags, ...)
{
    TAKE_ARGUMENTS(words, flags);
    if (strcmp(path, "/sys/devices/system/cpu/online") != 0)
        return NEXT(open)(path, flags, words[0]);
    int fd = memfd_create("online", MFD_CLOEXEC);
    dprintf(fd, "0-%u\n", cpu_count - 1);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

long syscall(long number, ...)
{
    TAKE_ARGUMENTS(words, number);
    bool is_event = number == SYS_perf_event_open;
    int cpu = (int)words[2];
    bool is_made_up = is_event && cpu >= 0 && !CPU_ISSET(cpu, &real_cpus);
    long fd = is_made_up ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)
                         : NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4],
                                         words[5]);
    if (!is_event || fd < 0 || fd >= MOST_FDS || cpu < 0)
        return fd;
    const struct perf_event_attr *attr = (const void *)words[0];
    events[fd] =
        (struct event){true, is_made_up, cpu, attr->watermark ? attr->wakeup_watermark : 0};
    if (attr->freq && !target) {
        rate_hz = attr->sample_freq;
        copy_bytes = attr->sample_stack_user;
        target = (pid_t)words[1];
        pthread_create(&thread, NULL, run, NULL);
    }
    return fd;
}

static const struct event *event_of(int fd)
{
    return fd >= 0 && fd < MOST_FDS && events[fd].is_open ? &events[fd] : NULL;
}

int close(int fd)
{
    if (event_of(fd))
        events[fd].is_open = false;
    return NEXT(close)(fd);
}

int ioctl(int fd, unsigned long request, ...)
{
    TAKE_ARGUMENTS(words, request);
    if (!event_of(fd) || !events[fd].is_made_up)
        return NEXT(ioctl)(fd, request, words[0]);
    if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)words[0] = UINT64_MAX - (uint64_t)fd;
    return 0;
}

static bool may_lock(size_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    size_t allowed = (size_t)cpu_count * ALLOWANCE_A_CPU, total = locked_bytes + size;
    return !geteuid() || total <= allowed || total - allowed <= limit.rlim_cur;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    const struct event *event = event_of(fd);
    if (!event)
        return NEXT(mmap)(address, size, protection, flags, fd, offset);
    if (!may_lock(size)) {
        errno = EPERM;
        return MAP_FAILED;
    }
    bool is_tracking = event->wake_bytes == 1;
    void *real = event->is_made_up ? NULL : NEXT(mmap)(NULL, size, protection, flags, fd, 0);
    if (real == MAP_FAILED)
        return real;
    void *shown = real && is_tracking
                      ? real
                      : NEXT(mmap)(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!is_tracking) {
        /* A lap begins just before the ring's end, so that a sample wraps. */
        struct ring *ring = &rings[event->cpu];
        *ring = (struct ring){fd, shown, real, size - page_size, size - 2 * page_size};
        ring->shown->data_head = ring->shown->data_tail = ring->next_wake;
    }
    locked_bytes += size;
    return mapped[2 * event->cpu + is_tracking] = shown;
}

int munmap(void *address, size_t size)
{
    for (unsigned i = 0; i < 2 * cpu_count; i++) {
        if (mapped[i] != address)
            continue;
        if (target && !is_ending) {
            is_ending = true;
            pthread_join(thread, NULL);
        }
        mapped[i] = NULL;
        locked_bytes -= size;
        if (i % 2 == 0 && rings[i / 2].real)
            NEXT(munmap)(rings[i / 2].real, size);
    }
    return NEXT(munmap)(address, size);
}
