/* libbpf, which is loaded on demand, for the BPF programs that pkrec embeds. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "format/command/library.h"

#define PK_LIBBPF_FUNCTIONS(each)           \
    each(libbpf_set_print);                 \
    each(bpf_object__open_mem);             \
    each(bpf_object__load);                 \
    each(bpf_object__close);                \
    each(bpf_object__find_program_by_name); \
    each(bpf_object__find_map_by_name);     \
    each(bpf_program__set_autoload);        \
    each(bpf_program__fd);                  \
    each(bpf_map__set_max_entries);         \
    each(bpf_map__fd);                      \
    each(bpf_map_update_elem);              \
    each(bpf_map_delete_elem);              \
    each(bpf_obj_get_info_by_fd);           \
    each(ring_buffer__new);                 \
    each(ring_buffer__consume);             \
    each(ring_buffer__free)

struct pk_libbpf {
    PK_LIBBPF_FUNCTIONS(PK_IMPORTED);
};

/* Fills in `libbpf` and opens an embedded object, which is not yet loaded. NULL on any failure. */
struct bpf_object *pk_libbpf_open(struct pk_libbpf *libbpf, const void *bytes, size_t size);
