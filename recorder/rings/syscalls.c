#include "recorder/rings/syscalls.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "format/command/command.h"
#include "recorder/events/kernel.h"
#include "recorder/events/traced.h"
#include "recorder/rings/layout.h"
#include "recorder/rings/syscall_maps.h"
#include "recorder/system/libbpf.h"
#include "recorder/system/slow_close.h"

#define FIRST_ID (UINT64_MAX - 's') /* the kernel counts its own from 1 */

enum {
    BIRTH = PK_SYSCALL_SIDES,
    PROGRAMS,
    BATCH = 256,
    /* A loop of the cheapest calls fills a megabyte in a millisecond. */
    SMALLEST_RING = 4 << 20,
    LARGEST_RING = 16 << 20,
    ALL_RINGS = 128 << 20,
};

enum {
    STATE,
    RINGS,
    SLOTS,
    MAPS,
};

static _Alignas(uint64_t) const unsigned char OBJECT[] = {
#include "syscalls.bpf.inc"
};

#define SAMPLE_TYPE                                                                 \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)

/* As perf writes an entry. An exit ends after its one value and the padding. */
struct __attribute__((packed)) sample {
    struct perf_event_header header;
    uint64_t id, address;
    int32_t pid, tid;
    uint64_t time_ns, cpu, period;
    uint32_t payload_size;
    uint16_t type, flags;
    int32_t payload_tid;
    int64_t number;
    uint64_t values[PK_SYSCALL_ARGUMENTS];
    uint32_t padding;
};

/* Records that were lost and that the queue has not yet heard of. */
struct gap {
    uint64_t count, from_ns, to_ns;
};

struct pk_syscall_rings {
    struct pk_libbpf libbpf;
    const struct pk_request *requests[PK_SYSCALL_SIDES];
    struct bpf_object *object;
    int program_fds[PROGRAMS], event_fds[PROGRAMS];
    size_t event_count;
    struct mapped {
        void *start;
        size_t size;
    } maps[MAPS];
    struct pk_syscall_state *state;
    struct ring_buffer *bell;
    int bell_fd;
    PK_VEC(struct gap) gaps; /* one for each CPU that the machine could have */
    uint64_t skipped;        /* events on which the kernel ran no program, as far as told */
    uint64_t drained_ns;
};

/* ---- Setting up ---- */

size_t pk_syscall_ring_bytes(size_t cpu_count)
{
    size_t bytes = LARGEST_RING;
    while (bytes > SMALLEST_RING && bytes * cpu_count > ALL_RINGS)
        bytes /= 2;
    return bytes;
}

static int ignore_chime(void *context, void *data, size_t size)
{
    (void)context, (void)data, (void)size;
    return 0;
}

static bool load(struct pk_syscall_rings *rings, uint32_t online, uint32_t slots_a_ring)
{
    uint32_t possible = PK_MAX((uint32_t)get_nprocs_conf(), online);
    /* Room for CPUs that come later, but a virtual machine may claim hundreds. */
    uint32_t cpu_count = PK_MIN(possible, 2 * online);
    const struct {
        const char *name;
        size_t item_size;
        uint32_t length;
    } arrays[MAPS] = {
        [STATE] = {"states", sizeof(struct pk_syscall_state), 1},
        [RINGS] = {"rings", sizeof(struct pk_syscall_ring), possible},
        [SLOTS] = {"slots", sizeof(struct pk_syscall_slot), cpu_count * slots_a_ring},
    };
    struct pk_libbpf *libbpf = &rings->libbpf;
    if (!(rings->object = pk_libbpf_open(libbpf, OBJECT, sizeof OBJECT)))
        return false;
    struct bpf_map *maps[MAPS];
    for (size_t i = 0; i < MAPS; i++) {
        maps[i] = libbpf->bpf_object__find_map_by_name(rings->object, arrays[i].name);
        libbpf->bpf_map__set_max_entries(maps[i], arrays[i].length);
    }
    struct bpf_map *bell = libbpf->bpf_object__find_map_by_name(rings->object, "bell");
    libbpf->bpf_map__set_max_entries(bell, (uint32_t)getpagesize());
    if (libbpf->bpf_object__load(rings->object) < 0)
        return false;
    rings->bell_fd = libbpf->bpf_map__fd(bell);
    if (!(rings->bell = libbpf->ring_buffer__new(rings->bell_fd, ignore_chime, NULL, NULL)))
        return false;
    for (size_t i = 0; i < MAPS; i++) {
        size_t size = arrays[i].item_size * arrays[i].length;
        void *start =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, libbpf->bpf_map__fd(maps[i]), 0);
        if (start == MAP_FAILED)
            return false;
        rings->maps[i] = (struct mapped){start, size};
    }
    rings->state = rings->maps[STATE].start;
    pk_vec_extend(&rings->gaps, possible);
    return true;
}

static bool attach(struct pk_syscall_rings *rings, const char *name, uint64_t tracepoint)
{
    const struct pk_libbpf *libbpf = &rings->libbpf;
    int program_fd =
        libbpf->bpf_program__fd(libbpf->bpf_object__find_program_by_name(rings->object, name));
    int fd = pk_tracepoint_run_program(tracepoint, program_fd);
    rings->program_fds[rings->event_count] = program_fd;
    rings->event_fds[rings->event_count] = fd;
    rings->event_count += fd >= 0;
    return fd >= 0;
}

struct pk_syscall_rings *pk_syscall_rings_create(const struct pk_plan *plan, const pk_u32_vec *cpus,
                                                 size_t ring_bytes, bool all_tasks)
{
    if (!plan->birth_tracepoint)
        return NULL;
    const struct pk_request *entry = pk_plan_find_traced(plan, PK_TRACEPOINT_SYSCALL_ENTRY);
    const struct pk_request *exit = pk_plan_find_traced(plan, PK_TRACEPOINT_SYSCALL_EXIT);
    if (entry->attr.sample_type != SAMPLE_TYPE || entry->duty != PK_DUTY_SAMPLING ||
        exit->duty != PK_DUTY_SAMPLING)
        return NULL;
    struct pk_syscall_rings *rings = PK_NEW(struct pk_syscall_rings);
    rings->requests[PK_SYSCALL_ENTRY] = entry;
    rings->requests[PK_SYSCALL_EXIT] = exit;
    uint32_t slots_a_ring = (uint32_t)(ring_bytes / sizeof(struct sample));
    assert(slots_a_ring && !(slots_a_ring & (slots_a_ring - 1)));
    if (!load(rings, cpus->items[cpus->count - 1] + 1, slots_a_ring) ||
        !attach(rings, "on_entry", entry->attr.config) ||
        !attach(rings, "on_exit", exit->attr.config) ||
        !attach(rings, "on_birth", plan->birth_tracepoint)) {
        pk_syscall_rings_destroy(rings);
        return NULL;
    }
    rings->state->slots_a_ring = slots_a_ring;
    rings->drained_ns = pk_monotonic_ns();
    rings->state->takes_all = all_tasks;
    rings->state->inherits = entry->attr.inherit;
    pk_syscall_rings_turn(rings, !entry->attr.disabled);
    return rings;
}

void pk_syscall_rings_destroy(struct pk_syscall_rings *rings)
{
    if (!rings)
        return;
    if (rings->state)
        pk_syscall_rings_turn(rings, false);
    for (size_t i = 0; i < MAPS && rings->maps[i].start; i++)
        munmap(rings->maps[i].start, rings->maps[i].size);
    if (rings->bell)
        rings->libbpf.ring_buffer__free(rings->bell);
    if (rings->object)
        rings->libbpf.bpf_object__close(rings->object);
    pk_close_in_background(rings->event_fds, rings->event_count);
    pk_vec_free(&rings->gaps);
    free(rings);
}

uint64_t pk_syscall_rings_id(const struct pk_syscall_rings *rings, const struct pk_request *request)
{
    for (size_t side = 0; rings && side < PK_SYSCALL_SIDES; side++)
        if (rings->requests[side] == request)
            return FIRST_ID + side;
    return 0;
}

void pk_syscall_rings_add_thread(struct pk_syscall_rings *rings, uint32_t tid)
{
    assert(tid / 64 < PK_TID_WORDS);
    __atomic_fetch_or(&rings->state->tids[tid / 64], UINT64_C(1) << tid % 64, __ATOMIC_SEQ_CST);
}

void pk_syscall_rings_turn(struct pk_syscall_rings *rings, bool on)
{
    __atomic_store_n(&rings->state->is_on, on, __ATOMIC_SEQ_CST);
}

/* ---- Draining ---- */

int pk_syscall_rings_fd(const struct pk_syscall_rings *rings)
{
    return rings->bell_fd;
}

/* Returns the size. It writes a whole struct sample all the same. */
static size_t write_sample(const struct pk_syscall_rings *rings, const struct pk_syscall_slot *slot,
                           uint32_t cpu, struct sample *sample)
{
    bool is_exit = slot->side == PK_SYSCALL_EXIT;
    size_t size = sizeof *sample - is_exit * (sizeof slot->values - sizeof *slot->values);
    *sample = (struct sample){
        .header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, (uint16_t)size},
        .id = FIRST_ID + is_exit,
        .address = rings->state->address[is_exit],
        .pid = slot->pid,
        .tid = slot->tid,
        .time_ns = slot->time_ns,
        .cpu = cpu,
        .period = 1,
        .payload_size = (uint32_t)(size - offsetof(struct sample, type)),
        .type = (uint16_t)rings->requests[is_exit]->attr.config,
        .payload_tid = slot->tid,
        .number = slot->number,
        .values = {slot->values[0]},
    };
    if (!is_exit)
        memcpy(sample->values, slot->values, sizeof slot->values);
    return size;
}

static const struct pk_syscall_slot *slot_at(const struct pk_syscall_rings *rings, uint32_t cpu,
                                             uint64_t position)
{
    size_t length = rings->state->slots_a_ring;
    const struct pk_syscall_slot *slots = rings->maps[SLOTS].start;
    return &slots[cpu * length + (position & (length - 1))];
}

static bool queue_slots(const struct pk_syscall_rings *rings, struct pk_queue *queue, uint32_t cpu,
                        uint64_t from, uint64_t count)
{
    char samples[BATCH * sizeof(struct sample)];
    size_t size = 0;
    for (uint64_t at = from; at < from + count; at++)
        size += write_sample(rings, slot_at(rings, cpu, at), cpu, (void *)(samples + size));
    return pk_queue_add(queue, PK_PRIORITY_SAMPLE, &(struct pk_bytes){samples, size}, 1);
}

static struct pk_lost_record lost_record(uint32_t cpu, uint64_t time_ns, uint64_t count)
{
    /* With a mode in `misc`, it is ordered by its own time. */
    return (struct pk_lost_record){
        .header = {PERF_RECORD_LOST, PERF_RECORD_MISC_KERNEL, sizeof(struct pk_lost_record)},
        .id = FIRST_ID,
        .count = count,
        .trailer = {.time_ns = time_ns, .cpu = cpu, .id = FIRST_ID},
    };
}

/*
 * Returns how many losses it has told of. The clock's samples go on through a gap, so a record at
 * each end has to show where it lies.
 */
static uint64_t queue_gap(struct gap *gap, uint32_t cpu, struct pk_queue *queue, bool last)
{
    if (!gap->count)
        return 0;
    const struct pk_lost_record ends[] = {lost_record(cpu, gap->from_ns, 1),
                                          lost_record(cpu, gap->to_ns, gap->count - 1)};
    struct pk_bytes bytes = {(const char *)ends, gap->count > 1 ? sizeof ends : sizeof *ends};
    if (!pk_queue_add(queue, last ? PK_PRIORITY_FINAL : PK_PRIORITY_SAMPLE, &bytes, 1))
        return 0;
    uint64_t count = gap->count;
    gap->count = 0;
    return count;
}

static void widen(struct gap *gap, struct gap more)
{
    *gap =
        (struct gap){gap->count + more.count, gap->count ? gap->from_ns : more.from_ns, more.to_ns};
}

static void drain_ring(struct pk_syscall_rings *rings, uint32_t cpu, struct pk_queue *queue)
{
    struct pk_syscall_ring *ring = (struct pk_syscall_ring *)rings->maps[RINGS].start + cpu;
    struct gap *gap = &rings->gaps.items[cpu];
    bool overflowed = __atomic_load_n(&ring->lost, __ATOMIC_ACQUIRE);
    uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->tail, count; tail != head; tail += count) {
        count = PK_MIN(head - tail, (uint64_t)BATCH);
        if (gap->count || !queue_slots(rings, queue, cpu, tail, count))
            widen(gap, (struct gap){count, slot_at(rings, cpu, tail)->time_ns,
                                    slot_at(rings, cpu, tail + count - 1)->time_ns});
        __atomic_store_n(&ring->tail, tail + count, __ATOMIC_RELEASE);
    }
    if (!overflowed)
        return;
    struct gap lost = {.from_ns = ring->lost_since_ns, .to_ns = pk_monotonic_ns()};
    lost.count = __atomic_exchange_n(&ring->lost, 0, __ATOMIC_SEQ_CST);
    widen(gap, lost);
}

/* The kernel runs none on a CPU where a task was preempted in the midst of updating a BPF map. */
static uint64_t count_skipped(const struct pk_syscall_rings *rings)
{
    uint64_t count = 0;
    for (size_t i = 0; i < PROGRAMS; i++) {
        struct bpf_prog_info info = {0};
        rings->libbpf.bpf_obj_get_info_by_fd(rings->program_fds[i], &info,
                                             &(uint32_t){sizeof info});
        count += info.recursion_misses;
    }
    return count;
}

uint64_t pk_syscall_rings_drain(struct pk_syscall_rings *rings, struct pk_queue *queue, bool last)
{
    uint64_t lost = 0;
    rings->libbpf.ring_buffer__consume(rings->bell);
    for (uint32_t cpu = 0; cpu < rings->gaps.count; cpu++) {
        drain_ring(rings, cpu, queue);
        lost += queue_gap(&rings->gaps.items[cpu], cpu, queue, last);
    }
    uint64_t now_ns = pk_monotonic_ns();
    struct gap skipped = {count_skipped(rings) - rings->skipped, rings->drained_ns, now_ns};
    uint64_t told = queue_gap(&skipped, PK_NO_CPU, queue, last);
    rings->skipped += told;
    rings->drained_ns = now_ns;
    return lost + told;
}
