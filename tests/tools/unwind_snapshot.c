/*
 * unwind_snapshot PROGRAM < SNAPSHOT: unwinds a static program that runs at its link-time
 * addresses. The snapshot is every register in perf's order, then the stack. Prints each frame's
 * function, then "whole" or "truncated".
 */
#include <stdio.h>

#include "format/stream.h"
#include "readers/elf/elf_file.h"
#include "readers/unwind/unwind.h"

static void map_segments(struct pk_space *space, const struct pk_elf_file *file,
                         struct pk_binary *binary)
{
    pk_vec_each(segment, &file->segments) {
        struct pk_mapping mapping = pk_mapping_at(segment->p_vaddr, segment->p_memsz);
        mapping.bias = segment->p_vaddr - segment->p_offset;
        mapping.binary = binary;
        mapping.executable = segment->p_flags & PF_X;
        pk_space_map(space, &mapping);
    }
}

static struct pk_user_state read_state(uint16_t machine, char *buffer, size_t capacity)
{
    size_t size = fread(buffer, 1, capacity, stdin);
    uint64_t mask = pk_unwind_register_mask(machine);
    size_t register_bytes = sizeof(uint64_t) * (size_t)__builtin_popcountll(mask);
    return (struct pk_user_state){
        machine, mask, buffer,
        .stack = {buffer + register_bytes, size - PK_MIN(size, register_bytes)}};
}

int main(int argc, char **argv)
{
    PK_CLEANUP(pk_writer_destroy_at) struct pk_writer *writer = NULL;
    if (argc != 2 || pk_writer_create(-1, NULL, &writer))
        return 2;
    pk_writer_describe(writer, &(struct pk_run){0});
    PK_CLEANUP(pk_namer_destroy_at)
    struct pk_namer *namer = pk_namer_create(writer, &(struct pk_naming_options){0}, NULL);
    PK_CLEANUP(pk_elf_file_close_at)
    struct pk_elf_file *file = pk_elf_file_open(argv[1], PK_FILE_MAPPED);
    if (!file)
        return 2;
    uint64_t bias;
    struct pk_binary *binary =
        pk_namer_binary(namer, &(struct pk_mapped_file){.path = argv[1]}, &bias);
    PK_CLEANUP(pk_space_deinit) struct pk_space space = {0};
    map_segments(&space, file, binary);

    char buffer[64 << 10] = {0};
    struct pk_user_state state = read_state(file->header.e_machine, buffer, sizeof buffer);
    PK_CLEANUP(pk_vec_free) pk_unwound_vec frames = {0};
    struct pk_walk_end end;
    pk_unwind(namer, &state, &space, &frames, &end);
    pk_vec_each(unwound, &frames) {
        struct pk_mapped_ip ip = {binary, .role = unwound->role};
        pk_elf_file_offset(file, unwound->address, &ip.offset);
        uint32_t frame = pk_namer_frame(namer, &ip, 0);
        const struct pk_dictionary *dictionary = pk_writer_dictionary(writer);
        puts(pk_string(dictionary, dictionary->symbols[dictionary->frames[frame].symbol].name));
    }
    puts(end.whole ? "whole" : "truncated");
    return 0;
}
