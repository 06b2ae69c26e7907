#include "recorder/target/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "recorder/events/kernel.h"
#include "recorder/system/slow_close.h"
#include "recorder/system/system_files.h"
#include "recorder/target/descendants.h"

enum {
    /* Threads that are born faster than they are found have mostly inherited their events. */
    MOST_ATTACH_PASSES = 8,
    LARGEST_GROUP_READ = 16 << 10,
};

static const struct pk_request *request_of(const struct pk_counters *counters,
                                           const struct pk_counter *counter)
{
    return &counters->plan->requests.items[counter->request];
}

static int open_event(struct pk_request *request, struct pk_scope scope, int group)
{
    int fd = pk_event_open(&request->attr, scope, group);
    while (fd < 0 && errno != ESRCH && request->most_precise && request->attr.precise_ip) {
        request->attr.precise_ip--;
        fd = pk_event_open(&request->attr, scope, group);
    }
    /* Apple's cores cannot count in guests, and want to be told not to. */
    if (fd < 0 && errno == EOPNOTSUPP && !request->attr.exclude_guest &&
        !request->attr.exclude_host) {
        request->attr.exclude_guest = 1;
        fd = pk_event_open(&request->attr, scope, group);
        request->attr.exclude_guest = fd >= 0;
    }
    return fd;
}

static uint64_t read_lost(const struct pk_request *request, int fd)
{
    /* Alone: count, lost. In a group: size, then count, id and lost of the leader and the rest. */
    uint64_t values[LARGEST_GROUP_READ / sizeof(uint64_t)];
    bool grouped = request->attr.read_format & PERF_FORMAT_GROUP;
    if (!(request->attr.read_format & PERF_FORMAT_LOST) || (grouped && request->member))
        return 0;
    return read(fd, values, sizeof values) > 0 ? values[grouped ? 3 : 1] : 0;
}

/* The counter that the CPU had before it went off line, or NULL. */
static struct pk_counter *predecessor_of(struct pk_counters *counters,
                                         const struct pk_counter *counter)
{
    if (counter->is_of_cpu && counters->is_open)
        pk_vec_each(old, &counters->open)
            if (old->is_of_cpu && old->ring == counter->ring && old->request == counter->request)
                return old;
    return NULL;
}

static void remember(struct pk_counters *counters, struct pk_counter *counter)
{
    const struct pk_request *request = request_of(counters, counter);
    struct pk_counter *old = predecessor_of(counters, counter);
    if (old) {
        old->ring->kernel_lost += read_lost(request, old->fd);
        /* Another thread may be about to use the old descriptor. */
        dup3(counter->fd, old->fd, O_CLOEXEC);
        close(counter->fd);
        counter->fd = old->fd;
    }
    PK_LOCKED(&counters->lock);
    if (old)
        *old = *counter;
    else
        pk_vec_push(&counters->open, *counter);
    pk_map_put_pointer(&counters->request_of_id, counter->id, request);
    counters->last_id = PK_MAX(counters->last_id, counter->id);
}

struct pk_ring *pk_counters_ring(const struct pk_counters *counters, enum pk_ring_use use,
                                 uint32_t cpu)
{
    return pk_map_get_pointer(&counters->ring_of, pk_pair(use, cpu));
}

static void index_rings(struct pk_counters *counters)
{
    pk_vec_each(ring, &counters->rings)
        pk_map_put_pointer(&counters->ring_of, pk_pair(ring->use, ring->cpu), ring);
}

/* A tracepoint takes a program at any time, and the filter of pids runs the hook by itself. */
static bool takes_hook(const struct pk_plan *plan, const struct pk_request *request)
{
    return plan->hook && request->attr.sample_stack_user &&
           request->attr.type != PERF_TYPE_TRACEPOINT &&
           !(request == plan->free_clock && plan->pid_filter);
}

/* Takes `*fd`, and gives the number that it has from now on. */
static struct pk_error *add_counter(struct pk_counters *counters, const struct pk_request *request,
                                    int tid, uint32_t cpu, int *given_fd)
{
    enum pk_ring_use use = request->tracking                       ? PK_RING_TRACKING
                           : request->trace == PK_TRACE_STACK_ONLY ? PK_RING_STACKS
                                                                   : PK_RING_SAMPLES;
    int fd = *given_fd;
    struct pk_counter counter = {.fd = fd,
                                 .request = (uint32_t)(request - counters->plan->requests.items),
                                 .ring = pk_counters_ring(counters, use, cpu),
                                 .is_of_cpu = tid < 0};
    int errnum = 0;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &counter.id) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, counter.ring->fd) < 0)
        errnum = errno;
    remember(counters, &counter);
    *given_fd = fd = counter.fd;
    if (errnum)
        return pk_fail_errno(errnum, "cannot give the event %s a ring", request->name);
    if (!counter.ring->event_id)
        counter.ring->event_id = counter.id;
    if (takes_hook(counters->plan, request))
        ioctl(fd, PERF_EVENT_IOC_SET_BPF, counters->plan->hook->program_fd);
    else if (request == counters->plan->free_clock && counters->filter_fd)
        ioctl(fd, PERF_EVENT_IOC_SET_BPF, counters->filter_fd);
    if (request->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, request->filter) < 0)
        return pk_fail("the kernel refuses the filter '%s' for %s; use the fields of its format, "
                       "as in 'prev_pid == 1'",
                       request->filter, request->name);
    return NULL;
}

static bool runs_on(const struct pk_request *request, uint32_t cpu)
{
    return !request->cpus.count || pk_ranges_contain(&request->cpus, cpu);
}

static struct pk_scope scope_of(const struct pk_target *target, const struct pk_request *request,
                                int tid, uint32_t cpu)
{
    /* A process may map its files before it joins the cgroup. */
    bool in_cgroup = target->cgroup_fd >= 0 && !request->tracking;
    return (struct pk_scope){in_cgroup ? target->cgroup_fd : tid, (int)cpu, in_cgroup};
}

static struct pk_error *open_on_cpu(struct pk_counters *counters, int tid, uint32_t cpu)
{
    const struct pk_target *target = counters->target;
    /* Of a target of tasks, only the free clock and some traced events watch whole CPUs. */
    bool is_target = tid >= 0 || target->kind == PK_TARGET_CPUS;
    bool listed = is_target && pk_target_lists_thread(target, (uint32_t)tid);
    bool sampled = pk_target_samples_cpu(target, cpu);
    const bool wanted[] = {
        [PK_DUTY_SAMPLING] = listed && sampled,
        [PK_DUTY_TRACKING] = is_target,
        [PK_DUTY_BLOCKING] = listed,
        [PK_DUTY_FREE_CLOCK] = sampled && is_target == !counters->plan->pid_filter,
    };
    int leader = -1;
    pk_vec_each(request, &counters->plan->requests) {
        if (!request->member)
            leader = -1;
        if (request->duty == PK_DUTY_TRACKING && !runs_on(request, cpu))
            return pk_fail("%s does not run on CPU %u, so it cannot track; leave out "
                           "--tracking-event",
                           request->name, cpu);
        bool is_wanted = request->cpu_wide ? tid < 0 : wanted[request->duty];
        if (!is_wanted || !runs_on(request, cpu) || (request->member && leader < 0))
            continue;
        if (pk_syscall_rings_id(counters->syscalls, request)) {
            if (tid >= 0)
                pk_syscall_rings_add_thread(counters->syscalls, (uint32_t)tid);
            continue;
        }
        struct pk_scope scope = scope_of(target, request, tid, cpu);
        int fd = open_event(request, scope, leader);
        if (fd < 0 && errno == ENODEV && counters->is_open)
            return pk_fail_errno(ENODEV, "CPU %u takes no events", cpu);
        if (fd < 0) /* ESRCH: the thread has just ended */
            return errno == ESRCH ? NULL : pk_explain_refusal(request, scope, errno);
        PK_TRY(add_counter(counters, request, tid, cpu, &fd));
        if (!request->member)
            leader = fd;
    }
    return NULL;
}

/* `tid` is -1 for every thread. */
static struct pk_error *open_on_thread(struct pk_counters *counters, int tid)
{
    pk_vec_each(cpu, &counters->cpus)
        PK_TRY(open_on_cpu(counters, tid, *cpu));
    return NULL;
}

static void expect_duplicates(struct pk_counters *counters)
{
    uint32_t request_count = (uint32_t)counters->plan->requests.count;
    PK_LOCKED(&counters->dedup.lock);
    pk_vec_each(counter, &counters->open)
        pk_dedup_add_event(&counters->dedup, counter->id,
                           1 + counter->ring->cpu * request_count + counter->request);
}

/* With --tid a new thread is only tracked, and with --no-inherit it is not wanted at all. */
static bool follows_new_threads(const struct pk_counters *counters)
{
    pk_vec_each(request, &counters->plan->requests)
        if (!request->attr.inherit && !request->cpu_wide)
            return counters->target->kind == PK_TARGET_THREADS;
    return true;
}

static void note_if_busy(struct pk_counters *counters, uint32_t tid)
{
    struct pk_proc_stat task;
    if (counters->attach_passes < MOST_ATTACH_PASSES && pk_proc_stat_read(tid, tid, &task) &&
        task.busy)
        pk_vec_push(&counters->parents, {tid, task.cpu_ticks});
}

/* Opens events on the threads that are new since the last call. */
static struct pk_error *attach_new(struct pk_counters *counters, bool *found)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_target_find_threads(counters->target, &tids);
    *found = false;
    pk_vec_each(tid, &tids) {
        if (pk_map_get(&counters->attached, *tid))
            continue;
        *found = true;
        pk_map_put(&counters->attached, *tid, true);
        PK_TRY(open_on_thread(counters, (int)*tid));
        if (follows_new_threads(counters))
            note_if_busy(counters, *tid);
    }
    counters->attach_passes += *found;
    return NULL;
}

/* Looks again until no thread is new: one may be born of a thread that had no events yet. */
static struct pk_error *attach(struct pk_counters *counters)
{
    for (bool found = true; found && counters->attach_passes < MOST_ATTACH_PASSES;) {
        pk_target_add_descendants(counters->target);
        PK_TRY(attach_new(counters, &found));
    }
    if (counters->attach_passes > 1)
        expect_duplicates(counters);
    return counters->open.count ? NULL : pk_fail("the process has already exited");
}

/* A birth is over once the parent has slept, or has run for a whole clock tick. */
static void forget_finished_parents(struct pk_counters *counters)
{
    size_t kept = 0;
    struct pk_proc_stat task;
    pk_vec_each(parent, &counters->parents)
        if (pk_proc_stat_read(parent->tid, parent->tid, &task) && task.busy &&
            task.cpu_ticks <= parent->cpu_ticks + 1)
            counters->parents.items[kept++] = *parent;
    counters->parents.count = kept;
}

void pk_counters_catch_up(struct pk_counters *counters)
{
    if (!counters->parents.count)
        return;
    forget_finished_parents(counters);
    bool found;
    /* Most new threads have inherited their events, so a refusal need not end the recording. */
    pk_error_free(attach_new(counters, &found));
    if (found)
        expect_duplicates(counters);
}

struct pk_error *pk_counters_open(struct pk_counters *counters, pid_t command_pid,
                                  size_t ring_bytes)
{
    const struct pk_target *target = counters->target;
    PK_TRY(pk_rings_map(&counters->rings, counters->plan, &target->online_cpus, ring_bytes,
                        &counters->ring_sizes));
    pk_vec_append(&counters->cpus, target->online_cpus.items, target->online_cpus.count);
    pk_vec_reserve(&counters->rings, PK_RING_USES * target->possible_cpus.count);
    index_rings(counters);
    pk_hotplug_init(&counters->hotplug, &counters->cpus);
    if (target->cgroup_fd < 0 && !target->options->cpus.count)
        counters->syscalls =
            pk_syscall_rings_create(counters->plan, &target->online_cpus,
                                    ring_bytes ?: pk_syscall_ring_bytes(target->online_cpus.count),
                                    target->kind == PK_TARGET_CPUS);
    PK_TRY(pk_target_is_attached(target)
               ? attach(counters)
               : open_on_thread(counters, target->kind == PK_TARGET_COMMAND ? command_pid : -1));
    if (target->kind != PK_TARGET_CPUS)
        PK_TRY(open_on_thread(counters, -1));
    counters->is_open = true;
    return NULL;
}

static struct pk_error *add_rings(struct pk_counters *counters, uint32_t cpu)
{
    PK_CLEANUP(pk_rings_deinit) pk_ring_vec added = {0};
    int errnum = 0;
    pk_vec_each(model, &counters->rings)
        if (model->cpu == counters->cpus.items[0] && !errnum &&
            !(errnum = pk_rings_add(&added, cpu, model->size, model->wake_bytes)))
            added.items[added.count - 1].use = model->use;
    if (errnum || counters->rings.count + added.count > counters->rings.capacity)
        return pk_fail_errno(errnum ?: ERANGE, "cannot map its rings");
    PK_LOCKED(&counters->dedup.lock);
    pk_vec_append(&counters->rings, added.items, added.count);
    added.count = 0;
    index_rings(counters);
    pk_vec_push(&counters->cpus, cpu);
    return NULL;
}

struct pk_error *pk_counters_follow_cpu(struct pk_counters *counters, uint32_t cpu,
                                        const pk_u32_vec *tids)
{
    /* A thread's events outlast the CPU's time off line. */
    if (!pk_counters_ring(counters, PK_RING_TRACKING, cpu)) {
        PK_TRY(add_rings(counters, cpu));
        pk_vec_each(tid, tids)
            PK_TRY(open_on_cpu(counters, (int)*tid, cpu));
    }
    return open_on_cpu(counters, -1, cpu);
}

struct pk_error *pk_counters_reattach(struct pk_counters *counters, uint32_t pid)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec tids = {0};
    pk_system_ids(&tids, "/proc/%u/task", pid);
    pk_vec_each(tid, &tids)
        PK_TRY(open_on_thread(counters, (int)*tid));
    return NULL;
}

/* One event of each tracepoint is kept for last, as only the last is slow to close. */
static void close_all(const struct pk_counters *counters)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map seen = {0};
    PK_CLEANUP(pk_vec_free) PK_VEC(int) slow = {0};
    pk_vec_each(counter, &counters->open) {
        if (request_of(counters, counter)->is_static && !pk_map_get(&seen, counter->request)) {
            pk_map_put(&seen, counter->request, true);
            pk_vec_push(&slow, counter->fd);
        } else {
            close(counter->fd);
        }
    }
    pk_close_in_background(slow.items, slow.count);
}

void pk_counters_deinit(struct pk_counters *counters)
{
    pk_syscall_rings_destroy(counters->syscalls);
    close_all(counters);
    if (counters->filter_fd)
        close(counters->filter_fd);
    pk_vec_free(&counters->open);
    pk_map_deinit(&counters->request_of_id);
    pk_map_deinit(&counters->attached);
    pk_map_deinit(&counters->ring_of);
    pk_vec_free(&counters->cpus);
    pk_hotplug_deinit(&counters->hotplug);
    pk_vec_free(&counters->parents);
    pk_rings_deinit(&counters->rings);
    pk_dedup_deinit(&counters->dedup);
}

bool pk_counters_control(struct pk_counters *counters, enum pk_duty duty, unsigned long command,
                         uintptr_t argument)
{
    bool done = true;
    /* An ioctl can wait for other CPUs, and the drain must not wait with it. */
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&counters->lock);
        struct pk_counter counter =
            i < counters->open.count ? counters->open.items[i] : (struct pk_counter){.fd = -1};
        pthread_mutex_unlock(&counters->lock);
        if (counter.fd < 0)
            return done;
        const struct pk_request *request = request_of(counters, &counter);
        if (!request->member && request->duty == duty)
            done &= ioctl(counter.fd, command, argument) == 0;
    }
}

void pk_counters_turn(struct pk_counters *counters, enum pk_duty duty, bool on)
{
    if (counters->syscalls && duty == PK_DUTY_SAMPLING)
        pk_syscall_rings_turn(counters->syscalls, on);
    pk_counters_control(counters, duty, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool pk_counters_filter_free_clock(struct pk_counters *counters, int program_fd)
{
    bool done = pk_counters_control(counters, PK_DUTY_FREE_CLOCK, PERF_EVENT_IOC_SET_BPF,
                                    (uintptr_t)program_fd);
    counters->filter_fd = program_fd;
    return done;
}

const struct pk_request *pk_counters_request(struct pk_counters *counters, uint64_t id)
{
    PK_LOCKED(&counters->lock);
    return pk_map_get_pointer(&counters->request_of_id, id);
}

uint64_t pk_counters_clock_ns(const struct pk_counters *counters)
{
    const struct pk_request *clock = counters->plan->clock;
    /* After a second pass, a thread may have its own counter as well as an inherited one. */
    if (!clock || clock->attr.read_format & PERF_FORMAT_GROUP || counters->attach_passes > 1)
        return 0;
    uint64_t total_ns = 0, values[2]; /* count, lost */
    pk_vec_each(counter, &counters->open)
        if (request_of(counters, counter) == clock && read(counter->fd, values, sizeof values) > 0)
            total_ns += values[0];
    return total_ns;
}

void pk_counters_stop(struct pk_counters *counters)
{
    pk_counters_turn(counters, PK_DUTY_SAMPLING, false);
    pk_counters_turn(counters, PK_DUTY_FREE_CLOCK, false);
    pk_counters_turn(counters, PK_DUTY_BLOCKING, false);
    pk_counters_turn(counters, PK_DUTY_TRACKING, false);
    pk_vec_each(counter, &counters->open)
        counter->ring->kernel_lost += read_lost(request_of(counters, counter), counter->fd);
}
