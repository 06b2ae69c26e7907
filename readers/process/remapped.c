#include "readers/process/remapped.h"

#include "readers/process/linked.h"
#include "readers/process/memory.h"
#include "readers/symbols/namer_state.h"

enum {
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
    PIECES_COMPARED = 8,
    PIECE_BYTES = 128,
};

enum likeness {
    UNKNOWN, /* the process is gone, may not be read, or has not copied the code yet */
    SAME,
    DIFFERENT,
};

/* Where a copy of a file's code would be. */
struct candidate {
    const struct pk_elf_file *file;
    const GElf_Phdr *code;
    uint64_t bias;        /* address minus offset */
    uint64_t first, last; /* the addresses that both the copy and the segment have */
};

bool pk_may_hold_copy(const char *path)
{
    return pk_is_anonymous(path) || strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
           (strstr(path, "huge") && strstr(path, " (deleted)"));
}

static bool lies_in_image(const struct pk_elf_file *file, uint64_t load_bias,
                          const struct pk_mapping *copy)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    pk_vec_each(segment, &file->segments) {
        lowest = PK_MIN(lowest, load_bias + segment->p_vaddr);
        highest = PK_MAX(highest, load_bias + segment->p_vaddr + segment->p_memsz);
    }
    return copy->first >= (lowest & -(uint64_t)HUGE_PAGE_BYTES) &&
           copy->last <= (highest | (HUGE_PAGE_BYTES - 1));
}

static bool overlaps_code(struct candidate *candidate, uint64_t load_bias,
                          const struct pk_mapping *copy)
{
    pk_vec_each(code, &candidate->file->segments) {
        uint64_t start = load_bias + code->p_vaddr;
        *candidate = (struct candidate){candidate->file, code, start - code->p_offset,
                                        PK_MAX(start, copy->first),
                                        PK_MIN(start + code->p_filesz - 1, copy->last)};
        if (code->p_flags & PF_X && code->p_filesz && candidate->first <= candidate->last)
            return lies_in_image(candidate->file, load_bias, copy);
    }
    return false;
}

/* `known` is a mapping of the file itself, which says where it was loaded. */
static bool place(struct candidate *candidate, const struct pk_mapping *known,
                  const struct pk_mapping *copy)
{
    uint64_t offset = known->first - known->bias;
    pk_vec_each(segment, &candidate->file->segments) {
        bool holds = offset >= (segment->p_offset & -(uint64_t)PAGE_BYTES) &&
                     offset < segment->p_offset + segment->p_filesz;
        if (holds &&
            overlaps_code(candidate, known->bias + segment->p_offset - segment->p_vaddr, copy))
            return true;
    }
    return false;
}

/* Breakpoints and relocations change a few bytes of a true copy. */
static enum likeness compare(const struct candidate *candidate, int32_t pid)
{
    struct pk_memory memory = pk_memory_of_process(pid, SIZE_MAX);
    uint64_t length = candidate->last - candidate->first + 1;
    size_t size = PK_MIN(length, (uint64_t)PIECE_BYTES);
    size_t equal = 0;
    size_t unequal = 0;
    for (size_t piece = 0; piece < PIECES_COMPARED; piece++) {
        uint64_t address = candidate->first + (length - size) / PIECES_COMPARED * piece;
        uint64_t linked =
            address - candidate->bias - candidate->code->p_offset + candidate->code->p_vaddr;
        char in_file[PIECE_BYTES];
        char in_memory[PIECE_BYTES];
        if (!pk_elf_file_read(candidate->file, linked, in_file, size) ||
            !pk_memory_read(&memory, address, in_memory, size))
            continue;
        for (size_t i = 0; i < size; i++) {
            equal += in_memory[i] && in_memory[i] == in_file[i];
            unequal += in_memory[i] && in_memory[i] != in_file[i];
        }
    }
    return !equal && !unequal ? UNKNOWN : equal > 3 * unequal ? SAME : DIFFERENT;
}

static struct pk_mapping range_of(const struct pk_mapped_file *file)
{
    struct pk_mapping range = pk_mapping_at(file->address, file->length);
    range.bias = file->address - file->file_offset;
    return range;
}

bool pk_remapped_restore(struct pk_mapped_file *copy, const struct pk_mapped_file *neighbour)
{
    struct pk_found found = pk_reach_mapped_file(neighbour, PK_FILE_GLANCED);
    struct candidate candidate = {.file = found.file};
    struct pk_mapping known = range_of(neighbour);
    struct pk_mapping range = range_of(copy);
    bool is_copy = found.file && place(&candidate, &known, &range) &&
                   compare(&candidate, copy->pid) != DIFFERENT;
    if (is_copy) {
        *copy = *neighbour;
        copy->address = PK_MAX(range.first, candidate.bias);
        copy->length = range.last - copy->address + 1;
        copy->file_offset = copy->address - candidate.bias;
    }
    pk_elf_file_close(found.file);
    free(found.problem);
    return is_copy;
}

static bool cannot_be_unloaded(struct pk_namer *namer, const struct pk_process *process,
                               const struct pk_binary *binary)
{
    PK_CLEANUP(pk_vec_free) pk_binary_vec linked = {0};
    if (binary == process->activity.program)
        return true;
    pk_list_linked(namer, process, &linked);
    return pk_binary_is_among(&linked, binary);
}

/*
 * The kernel does not report unmapping, so a library that seems to be there may be gone, and a JIT
 * compiler may have its addresses. `coexist` says that both mappings were seen at one time.
 */
static bool adopt(struct pk_namer *namer, const struct pk_process *process,
                  const struct pk_mapping *known, bool coexist, struct pk_mapping *copy)
{
    if (!known->executable || known->stale || known->binary->kind != PK_OBJECT_FILE)
        return false;
    const struct pk_program *program = pk_binaries_load(&namer->binaries, known->binary);
    struct candidate candidate = {.file = program ? program->file : NULL};
    if (!program || !place(&candidate, known, copy))
        return false;
    enum likeness likeness = namer->options.live ? compare(&candidate, process->pid) : UNKNOWN;
    if (likeness == DIFFERENT ||
        (likeness == UNKNOWN && !coexist && !cannot_be_unloaded(namer, process, known->binary)))
        return false;
    *copy = (struct pk_mapping){copy->first, copy->last, candidate.bias, known->binary,
                                .executable = true};
    return true;
}

bool pk_remapped_find(struct pk_namer *namer, struct pk_process *process,
                      const struct pk_mapped_file *copy, struct pk_mapping *mapping)
{
    struct pk_mapping range = range_of(copy);
    bool was_there = !copy->time_ns;
    /* A loader may round the range out to huge pages, so that neither end is in the code. */
    const uint64_t tried[] = {range.first - was_there, range.first + copy->length / 2, range.last};
    for (size_t i = 0; i < PK_COUNT(tried); i++) {
        const struct pk_mapping *known = pk_space_find(&process->space, tried[i]);
        if (known && adopt(namer, process, known, was_there && known->last < range.first, &range)) {
            *mapping = range;
            return true;
        }
    }
    return false;
}

void pk_remapped_find_before(struct pk_namer *namer, struct pk_process *process,
                             const struct pk_mapping *neighbour)
{
    const struct pk_mapping *before = pk_space_find(&process->space, neighbour->first - 1);
    if (!before || !before->executable || before->binary->kind != PK_OBJECT_JIT)
        return;
    struct pk_mapping copy = *before;
    if (adopt(namer, process, neighbour, true, &copy))
        pk_space_map(&process->space, &copy);
}
