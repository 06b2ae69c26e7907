/*
 * What compilers learn from branch records, for one binary: AutoFDO's text profile, in file
 * offsets, llvm-profgen's unsymbolized one, in offsets from the first page of code, and BOLT's
 * pre-aggregated one, in link-time addresses.
 */
#include <inttypes.h>
#include <sys/mman.h>

#include "format/support/map.h"
#include "reporters/export/export.h"

/* One end of a branch that left the binary. */
#define OUTSIDE UINT64_MAX

enum kind {
    KIND_RANGE = 1, /* ran straight through, from a branch's target to the next branch */
    KIND_ADDRESS,   /* was sampled */
    KIND_BRANCH,
};

struct key {
    uint32_t binary;
    uint32_t kind; /* enum kind */
    uint64_t from, to;
};

struct count {
    uint64_t taken, mispredicted;
};

struct binary {
    const char *path;
    uint64_t link_bias, branches;
    uint64_t code_start; /* the file offset of its first page of code, or OUTSIDE if unknown */
    bool found;
};

struct tally {
    struct pk_strings paths, identities; /* an identity's id is its binary's */
    PK_VEC(struct binary) binaries;
    struct pk_rows keys;
    PK_VEC(struct count) counts;
    struct pk_map code_starts;   /* by identity: the lowest offset mapped as code, plus 1 */
    pk_u32_vec binary_of_object; /* for the open segment: plus 1 */
    bool met_filtered_branches;
};

struct point {
    uint32_t binary; /* 0 for code that is in no file */
    uint64_t offset;
};

struct line {
    struct key key;
    struct count count;
};

typedef PK_VEC(struct line) line_vec;

static void tally_deinit(struct tally *tally)
{
    pk_strings_deinit(&tally->paths);
    pk_strings_deinit(&tally->identities);
    pk_vec_free(&tally->binaries);
    pk_rows_deinit(&tally->keys);
    pk_vec_free(&tally->counts);
    pk_map_deinit(&tally->code_starts);
    pk_vec_free(&tally->binary_of_object);
}

static uint32_t identify(struct tally *tally, const char *path, const char *build_id)
{
    return pk_strings_intern_text(&tally->identities, *build_id ? build_id : path);
}

static uint32_t add_binary(struct tally *tally, const struct pk_dictionary *dictionary,
                           const struct pk_object *object)
{
    const char *path = pk_string(dictionary, object->path);
    const char *build_id = pk_string(dictionary, object->build_id);
    uint32_t id = object->kind == PK_OBJECT_FILE ? identify(tally, path, build_id) : 0;
    pk_vec_extend(&tally->binaries, id + 1);
    struct binary *binary = &tally->binaries.items[id];
    binary->path = pk_strings_get(&tally->paths, pk_strings_intern_text(&tally->paths, path)).data;
    if (object->naming != PK_NAMING_NONE) {
        binary->found = true;
        binary->link_bias = object->link_bias;
    }
    return id;
}

static struct point locate(struct tally *tally, const struct pk_dictionary *dictionary,
                           uint32_t frame)
{
    uint32_t object = dictionary->symbols[dictionary->frames[frame].symbol].object;
    pk_vec_extend(&tally->binary_of_object, (size_t)object + 1);
    uint32_t *known = &tally->binary_of_object.items[object];
    if (!*known)
        *known = add_binary(tally, dictionary, &dictionary->objects[object]) + 1;
    return (struct point){*known - 1, pk_frame_offset(dictionary, frame)};
}

static void count(struct tally *tally, struct key key, bool mispredicted)
{
    if (!key.binary)
        return;
    uint32_t id = pk_rows_intern(&tally->keys, &key, sizeof key);
    pk_vec_extend(&tally->counts, id + 1);
    tally->counts.items[id].taken++;
    tally->counts.items[id].mispredicted += mispredicted;
    tally->binaries.items[key.binary].branches += key.kind == KIND_BRANCH;
}

static void count_branch(struct tally *tally, struct point from, struct point to, bool mispredicted)
{
    bool within = from.binary == to.binary;
    count(tally, (struct key){from.binary, KIND_BRANCH, from.offset, within ? to.offset : OUTSIDE},
          mispredicted);
    if (!within)
        count(tally, (struct key){to.binary, KIND_BRANCH, OUTSIDE, to.offset}, mispredicted);
}

/* Entries are newest first, so what ran after one ends at the branch of the entry before it. */
static void count_branches(struct tally *tally, const struct pk_step *step, size_t first,
                           size_t end)
{
    const struct pk_branches *branches = &step->batch->branches;
    struct point next = {0};
    for (size_t i = first; i < end; i++) {
        struct pk_jump jump = step->dictionary->jumps[branches->jump[i]];
        struct point from = locate(tally, step->dictionary, jump.from);
        struct point to = locate(tally, step->dictionary, jump.to);
        count_branch(tally, from, to, branches->flags[i] & PK_BRANCH_MISPREDICTED);
        if (to.binary == next.binary && to.offset <= next.offset)
            count(tally, (struct key){to.binary, KIND_RANGE, to.offset, next.offset}, false);
        next = from;
    }
}

static void add_batch(struct tally *tally, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    for (size_t i = 0, first = 0; i < samples->count; first += samples->branch_count[i++]) {
        if (!samples->branch_count[i])
            continue;
        if (!(step->run->events[samples->event[i]].flags & PK_EVENT_ALL_BRANCHES)) {
            tally->met_filtered_branches = true;
            continue;
        }
        struct point sampled =
            locate(tally, step->dictionary, step->dictionary->stacks[samples->stack[i]].frame);
        count(tally, (struct key){sampled.binary, KIND_ADDRESS, sampled.offset, 0}, false);
        count_branches(tally, step, first, first + samples->branch_count[i]);
    }
}

static void add_mappings(struct tally *tally, const struct pk_step *step)
{
    for (size_t i = 0; i < step->batch->sideband_count; i++) {
        const struct pk_sideband *record = &step->batch->sideband[i];
        if (record->type != PK_SIDEBAND_MMAP || !(record->protection & PROT_EXEC))
            continue;
        uint32_t id = identify(tally, pk_string(step->dictionary, record->path),
                               pk_string(step->dictionary, record->build_id));
        if (record->file_offset < pk_map_get(&tally->code_starts, id) - 1)
            pk_map_put(&tally->code_starts, id, record->file_offset + 1);
    }
}

/* A mapping may lack the build ID that was later read from the file. */
static uint64_t code_start_of(struct tally *tally, const struct binary *binary)
{
    uint64_t start = pk_map_get(&tally->code_starts, (uint64_t)(binary - tally->binaries.items));
    return (start ?: pk_map_get(&tally->code_starts, identify(tally, binary->path, ""))) - 1;
}

static struct pk_error *read_tally(struct pk_export *job, struct tally *tally)
{
    PK_TRY(pk_export_open(job, PK_WANT_COST | PK_WANT_STACK | PK_WANT_BRANCHES | PK_WANT_NAMES |
                                   PK_WANT_SIDEBAND));
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(job->scan, &step));
        if (step.kind == PK_STEP_BATCH) {
            add_mappings(tally, &step);
            add_batch(tally, &step);
        } else if (step.kind == PK_STEP_SEGMENT_END) {
            tally->binary_of_object.count = 0;
        }
    } while (step.kind != PK_STEP_END);
    return NULL;
}

/* The one with the most branches, among those that `wanted` names if it is not NULL. */
static const struct binary *choose_binary(const struct tally *tally, const char *wanted)
{
    const struct binary *chosen = NULL;
    pk_vec_each(binary, &tally->binaries) {
        if (binary->branches > (chosen ? chosen->branches : 0) &&
            (!wanted || strcmp(basename(binary->path), basename(wanted)) == 0))
            chosen = binary;
    }
    return chosen;
}

static int compare_lines(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    if (a->kind != b->kind)
        return PK_COMPARE(a->kind, b->kind);
    return a->from != b->from ? PK_COMPARE(a->from, b->from) : PK_COMPARE(a->to, b->to);
}

static struct pk_error *read_lines(struct pk_export *job, struct tally *tally, line_vec *lines,
                                   struct binary *chosen)
{
    PK_TRY(read_tally(job, tally));
    const struct binary *binary = choose_binary(tally, job->options.binary);
    if (!binary && choose_binary(tally, NULL))
        return pk_fail("no branch is in %s; most are in %s", job->options.binary,
                       choose_binary(tally, NULL)->path);
    if (!binary)
        return pk_export_nothing(job,
                                 tally->met_filtered_branches
                                     ? "records of every kind of branch (use `pkrec -b`, not -j)"
                                     : "branch records (use `pkrec -b`)");
    if (!job->options.binary)
        pk_note("the profile is of %s; --binary picks another", binary->path);
    *chosen = *binary;
    chosen->code_start = code_start_of(tally, binary);
    const struct key *keys = tally->keys.items;
    for (size_t id = 1; id < tally->counts.count; id++)
        if (keys[id].binary == binary - tally->binaries.items)
            pk_vec_push(lines, (struct line){keys[id], tally->counts.items[id]});
    pk_vec_sort(lines, compare_lines);
    return NULL;
}

static bool is_within(const struct line *line, enum kind kind)
{
    return line->key.kind == kind && line->key.from != OUTSIDE && line->key.to != OUTSIDE;
}

/* `joint` stands between the two offsets; without one there is only the first. */
static void write_section(struct pk_output *out, const line_vec *lines, enum kind kind,
                          const char *joint)
{
    size_t total = 0;
    pk_vec_each(line, lines)
        total += is_within(line, kind);
    pk_output_printf(out, "%zu\n", total);
    pk_vec_each(line, lines) {
        if (!is_within(line, kind))
            continue;
        pk_output_hex(out, line->key.from, 0, '0');
        if (joint)
            pk_output_printf(out, "%s%" PRIx64, joint, line->key.to);
        pk_output_printf(out, ":%" PRIu64 "\n", line->count.taken);
    }
}

struct pk_error *pk_export_autofdo(struct pk_export *job)
{
    PK_CLEANUP(tally_deinit) struct tally tally = {0};
    PK_CLEANUP(pk_vec_free) line_vec lines = {0};
    struct binary binary;
    PK_TRY(read_lines(job, &tally, &lines, &binary));
    write_section(&job->out, &lines, KIND_RANGE, "-");
    write_section(&job->out, &lines, KIND_ADDRESS, NULL);
    write_section(&job->out, &lines, KIND_BRANCH, "->");
    return NULL;
}

struct pk_error *pk_export_llvm(struct pk_export *job)
{
    /* In no segment, and far from the values that LLVM's hash tables reserve. */
    const uint64_t outside_caller = UINT64_C(1) << 48;
    PK_CLEANUP(tally_deinit) struct tally tally = {0};
    PK_CLEANUP(pk_vec_free) line_vec lines = {0};
    struct binary binary = {0};
    PK_TRY(read_lines(job, &tally, &lines, &binary));
    if (binary.code_start == OUTSIDE)
        return pk_fail("llvm-profgen counts from where the code of %s was mapped, and the input "
                       "has no such mapping; export the recording that it was made from",
                       binary.path);
    pk_vec_each(line, &lines) {
        struct key *key = &line->key;
        /* A call from another binary counts as an entry to its function. */
        key->from = key->from == OUTSIDE ? outside_caller : key->from - binary.code_start;
        if (key->to != OUTSIDE)
            key->to -= binary.code_start;
    }
    write_section(&job->out, &lines, KIND_RANGE, "-");
    write_section(&job->out, &lines, KIND_BRANCH, "->");
    return NULL;
}

static uint64_t bolt_address(const struct binary *binary, uint64_t offset)
{
    return offset == OUTSIDE ? 0 : offset + binary->link_bias;
}

struct pk_error *pk_export_bolt(struct pk_export *job)
{
    PK_CLEANUP(tally_deinit) struct tally tally = {0};
    PK_CLEANUP(pk_vec_free) line_vec lines = {0};
    struct binary binary = {0};
    PK_TRY(read_lines(job, &tally, &lines, &binary));
    if (!binary.found)
        return pk_fail("BOLT needs the addresses that %s was linked at, and that file was not "
                       "found; say where it is with --symfs",
                       binary.path);
    pk_vec_each(line, &lines) {
        if (line->key.kind == KIND_ADDRESS)
            continue;
        bool is_branch = line->key.kind == KIND_BRANCH;
        pk_output_printf(&job->out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64, is_branch ? 'B' : 'F',
                         bolt_address(&binary, line->key.from), bolt_address(&binary, line->key.to),
                         line->count.taken);
        if (is_branch)
            pk_output_printf(&job->out, " %" PRIu64, line->count.mispredicted);
        pk_output_char(&job->out, '\n');
    }
    return NULL;
}
