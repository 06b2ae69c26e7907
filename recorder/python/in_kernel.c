#include "recorder/python/in_kernel.h"

#include <unistd.h>

#include "recorder/events/kernel.h"
#include "recorder/system/libbpf.h"

enum {
    LEAST_RING_BYTES = 2 << 20,
    RING_BYTES_A_CPU = 256 << 10, /* a round's worth of stacks that are 300 deep */
};

static _Alignas(uint64_t) const unsigned char OBJECT[] = {
#include "capture.bpf.inc"
};

struct pk_python_program {
    struct pk_libbpf libbpf;
    const struct pk_bpf_hook *hook;
    struct bpf_object *object;
    struct ring_buffer *ring;
    int processes_fd;
    PK_VEC(int) tracepoint_fds;
};

static bool is_stacked_tracepoint(const struct pk_request *request)
{
    return request->attr.type == PERF_TYPE_TRACEPOINT && request->attr.sample_stack_user;
}

static bool has_stacked_tracepoint(const struct pk_plan *plan)
{
    pk_vec_each(request, &plan->requests)
        if (is_stacked_tracepoint(request))
            return true;
    return false;
}

static void join_tracepoints(struct pk_python_program *program, const struct pk_plan *plan,
                             int program_fd)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map joined = {0};
    pk_vec_each(request, &plan->requests) {
        if (!is_stacked_tracepoint(request) || pk_map_get(&joined, request->attr.config))
            continue;
        pk_map_put(&joined, request->attr.config, true);
        int fd = pk_tracepoint_run_program(request->attr.config, program_fd);
        if (fd >= 0) /* a uprobe's refuses */
            pk_vec_push(&program->tracepoint_fds, fd);
    }
}

static uint32_t ring_bytes(const struct pk_counters *counters)
{
    uint32_t bytes = LEAST_RING_BYTES;
    while (bytes < counters->target->online_cpus.count * RING_BYTES_A_CPU && bytes < 1U << 30)
        bytes *= 2;
    return bytes;
}

static int take_capture(void *captures, void *data, size_t size)
{
    pk_python_captures_add(captures, data, size);
    return 0;
}

static bool load(struct pk_python_program *program, struct pk_counters *counters,
                 struct pk_python_captures *captures)
{
    struct pk_libbpf *libbpf = &program->libbpf;
    struct bpf_object *object = pk_libbpf_open(libbpf, OBJECT, sizeof OBJECT);
    if (!(program->object = object))
        return false;
    struct bpf_map *ring = libbpf->bpf_object__find_map_by_name(object, "captures");
    struct bpf_program *on_sample = libbpf->bpf_object__find_program_by_name(object, "on_sample");
    struct bpf_program *on_tracepoint =
        libbpf->bpf_object__find_program_by_name(object, "on_tracepoint");
    libbpf->bpf_program__set_autoload(on_tracepoint, has_stacked_tracepoint(counters->plan));
    libbpf->bpf_map__set_max_entries(ring, ring_bytes(counters));
    if (libbpf->bpf_object__load(object) < 0)
        return false;
    program->processes_fd =
        libbpf->bpf_map__fd(libbpf->bpf_object__find_map_by_name(object, "processes"));
    program->ring =
        libbpf->ring_buffer__new(libbpf->bpf_map__fd(ring), take_capture, captures, NULL);
    if (!program->ring || !pk_bpf_hook_set(program->hook, libbpf->bpf_program__fd(on_sample)))
        return false;
    join_tracepoints(program, counters->plan, libbpf->bpf_program__fd(on_tracepoint));
    return true;
}

struct pk_python_program *pk_python_program_load(struct pk_counters *counters,
                                                 struct pk_python_captures *captures)
{
    struct pk_python_program *program = PK_NEW(struct pk_python_program);
    program->hook = counters->plan->hook;
    if (load(program, counters, captures))
        return program;
    pk_python_program_destroy(program);
    return NULL;
}

void pk_python_program_destroy(struct pk_python_program *program)
{
    if (!program)
        return;
    pk_vec_each(fd, &program->tracepoint_fds)
        close(*fd);
    pk_vec_free(&program->tracepoint_fds);
    if (program->ring) {
        pk_bpf_hook_set(program->hook, -1);
        program->libbpf.ring_buffer__free(program->ring);
    }
    if (program->object)
        program->libbpf.bpf_object__close(program->object);
    free(program);
}

bool pk_python_program_add(struct pk_python_program *program, int32_t pid,
                           const struct pk_python_process *process)
{
    return program->libbpf.bpf_map_update_elem(program->processes_fd, &pid, process, BPF_ANY) == 0;
}

void pk_python_program_remove(struct pk_python_program *program, int32_t pid)
{
    program->libbpf.bpf_map_delete_elem(program->processes_fd, &pid);
}

void pk_python_program_collect(struct pk_python_program *program)
{
    program->libbpf.ring_buffer__consume(program->ring);
}
