#include "reporters/model/blocks/annotation.h"

#include "format/command/library.h"
#include "readers/elf/demangle.h"

void pk_annotation_deinit(struct pk_annotation *annotation)
{
    pk_vec_each(function, &annotation->functions)
        pk_vec_free(&function->listing);
    pk_vec_free(&annotation->functions);
    pk_vec_each(costs, &annotation->events)
        pk_vec_free(costs);
    pk_vec_free(&annotation->events);
    pk_vec_each(tally, &annotation->tallies)
        pk_block_tally_deinit(tally);
    pk_vec_free(&annotation->tallies);
    pk_blocks_deinit(&annotation->blocks);
    pk_rows_deinit(&annotation->locations);
    pk_arena_deinit(&annotation->arena);
    pk_scan_close(annotation->scan);
    pk_map_deinit(&annotation->function_numbers);
    pk_vec_free(&annotation->location_of_insn);
    pk_vec_free(&annotation->kept_locations);
}

bool pk_annotation_is_inlined_at(const struct pk_annotation *annotation, uint32_t location)
{
    while (location) {
        struct pk_location link = pk_annotation_location(annotation, location);
        if (link.function &&
            pk_name_matches(pk_annotation_text(annotation, link.function), annotation->name))
            return true;
        location = link.caller;
    }
    return false;
}

/* Callers have lower ids, so one pass in order finds each caller already kept. */
static void keep_locations(struct pk_annotation *annotation, const struct pk_dictionary *dictionary)
{
    struct pk_named_frames *named_frames = &annotation->blocks.insns.named_frames;
    pk_u32_vec *kept = &annotation->kept_locations;
    kept->count = 0;
    pk_vec_push(kept, 0);
    for (uint32_t id = 1; id < dictionary->location_count; id++) {
        struct pk_location link = dictionary->locations[id];
        link.function = pk_named_frames_string(named_frames, dictionary, link.function);
        link.file = pk_named_frames_string(named_frames, dictionary, link.file);
        link.caller = kept->items[link.caller];
        pk_vec_push(kept, pk_rows_intern(&annotation->locations, &link, sizeof link));
    }
}

static void find_code(struct pk_annotation *annotation, struct pk_annotated_function *function,
                      const struct pk_code_index *code, uint32_t symbol)
{
    struct pk_error *error =
        pk_listing_decode(&function->listing, code, symbol, &annotation->arena);
    if (error)
        function->problem = pk_arena_strdup(&annotation->arena, error->message);
    pk_error_ignore(error);
    function->has_code = function->listing.count > 0;
    pk_vec_each(instruction, &function->listing)
        instruction->location = annotation->kept_locations.items[instruction->location];
}

static bool is_runtimes_own(const struct pk_dictionary *dictionary, uint32_t symbol)
{
    for (uint32_t frame = 0; !dictionary->symbols[symbol].size && frame < dictionary->frame_count;
         frame++)
        if (dictionary->frames[frame].symbol == symbol)
            return pk_frame_language(dictionary, frame) != PK_LANGUAGE_NATIVE;
    return false;
}

static struct pk_annotated_function *add_function(struct pk_annotation *annotation,
                                                  const struct pk_step *step, uint32_t symbol,
                                                  bool is_host)
{
    const struct pk_dictionary *dictionary = step->dictionary;
    struct pk_named_insns *insns = &annotation->blocks.insns;
    uint32_t first = pk_named_insns_add(insns, dictionary, symbol, 0, 0);
    struct pk_named_insn entry = insns->insns.items[first];
    uint64_t number = pk_map_get(&annotation->function_numbers, entry.function);
    if (number)
        return &annotation->functions.items[number - 1];
    const struct pk_object *object = &dictionary->objects[dictionary->symbols[symbol].object];
    struct pk_annotated_function function = {
        .entry = entry,
        .path = pk_arena_strdup(&annotation->arena, pk_string(dictionary, object->path)),
        .address = entry.symbol_offset + object->link_bias,
        .run_index = step->run_index,
        .is_file = object->kind == PK_OBJECT_FILE,
        .is_runtimes_own = is_runtimes_own(dictionary, symbol),
        .is_host = is_host,
    };
    pk_vec_push(&annotation->functions, function);
    pk_map_put(&annotation->function_numbers, entry.function, annotation->functions.count);
    return &annotation->functions.items[annotation->functions.count - 1];
}

/* For each symbol, whether its name or an alias is the one wanted. */
static bool *find_named(const struct pk_annotation *annotation,
                        const struct pk_dictionary *dictionary)
{
    bool *is_named = pk_alloc(dictionary->symbol_count, sizeof *is_named);
    for (uint32_t id = 1; id < dictionary->symbol_count; id++)
        is_named[id] =
            pk_name_matches(pk_string(dictionary, dictionary->symbols[id].name), annotation->name);
    for (uint32_t id = 1; id < dictionary->attachment_count; id++) {
        struct pk_alias alias = pk_attachment_alias(dictionary, id);
        is_named[alias.symbol] |=
            pk_name_matches(pk_string(dictionary, alias.name), annotation->name);
    }
    return is_named;
}

static bool may_be_shown(const struct pk_annotation *annotation,
                         const struct pk_dictionary *dictionary, uint32_t symbol)
{
    const struct pk_symbol *row = &dictionary->symbols[symbol];
    return *pk_string(dictionary, row->name) &&
           (!annotation->dso || !strcmp(pk_object_name(dictionary, row->object), annotation->dso));
}

/* Keeps the samples of every function: a later segment may show that the name is inlined in it. */
static void keep_frames(struct pk_annotation *annotation, const struct pk_dictionary *dictionary,
                        bool *is_host)
{
    for (uint32_t frame = 0; frame < dictionary->frame_count; frame++) {
        if (dictionary->frames[frame].flags & PK_FRAME_RETURN)
            continue;
        uint32_t insn = pk_named_insns_add_frame(&annotation->blocks.insns, dictionary, frame);
        uint32_t location =
            annotation->kept_locations.items[pk_frame_detail(dictionary, frame).location];
        pk_vec_extend(&annotation->location_of_insn, (size_t)insn + 1);
        if (location)
            annotation->location_of_insn.items[insn] = location;
        is_host[dictionary->frames[frame].symbol] |=
            pk_annotation_is_inlined_at(annotation, location);
    }
}

static void keep_samples(struct pk_annotation *annotation, const struct pk_dictionary *dictionary,
                         size_t event)
{
    struct pk_block_tally *tally = &annotation->tallies.items[event];
    pk_sample_costs *costs = &annotation->events.items[event];
    for (uint32_t frame = 0; frame < tally->frames.count; frame++) {
        struct pk_frame_tally cost = tally->frames.items[frame];
        if (!cost.samples)
            continue;
        uint32_t insn = pk_named_insns_add_frame(&annotation->blocks.insns, dictionary, frame);
        pk_vec_extend(costs, (size_t)insn + 1);
        costs->items[insn].period += cost.period;
        costs->items[insn].samples += cost.samples;
    }
    pk_block_tally_clear(tally);
}

static void end_segment(struct pk_annotation *annotation, const struct pk_step *step)
{
    const struct pk_dictionary *dictionary = step->dictionary;
    PK_AUTO_FREE bool *is_host = pk_alloc(dictionary->symbol_count, sizeof *is_host);
    PK_AUTO_FREE bool *is_named = find_named(annotation, dictionary);
    keep_locations(annotation, dictionary);
    keep_frames(annotation, dictionary, is_host);
    for (size_t event = 0; event < annotation->events.count; event++)
        keep_samples(annotation, dictionary, event);
    PK_CLEANUP(pk_code_index_deinit) struct pk_code_index code;
    pk_code_index_init(&code, dictionary);
    for (uint32_t symbol = 1; symbol < dictionary->symbol_count; symbol++) {
        if (!(is_named[symbol] || is_host[symbol]) || !may_be_shown(annotation, dictionary, symbol))
            continue;
        struct pk_annotated_function *function =
            add_function(annotation, step, symbol, !is_named[symbol]);
        if (!function->has_code)
            find_code(annotation, function, &code, symbol);
    }
}

static void add_batch(struct pk_annotation *annotation, const struct pk_step *step)
{
    const struct pk_samples *samples = &step->batch->samples;
    for (size_t i = 0; i < samples->count; i++)
        pk_block_tally_add_sample(&annotation->tallies.items[step->events[samples->event[i]]],
                                  step->dictionary->stacks[samples->stack[i]].frame,
                                  samples->period[i]);
}

/* Lists the addresses that the recording has seen, in the functions whose code it lacks. */
static void list_addresses(struct pk_annotation *annotation)
{
    const struct pk_named_insns *insns = &annotation->blocks.insns;
    pk_vec_extend(&annotation->location_of_insn, insns->insns.count);
    for (size_t id = 1; id < insns->insns.count; id++) {
        const struct pk_named_insn *insn = &insns->insns.items[id];
        uint64_t number = pk_map_get(&annotation->function_numbers, insn->function);
        if (number && insn->offset != PK_NO_OFFSET &&
            !annotation->functions.items[number - 1].has_code)
            pk_vec_push(&annotation->functions.items[number - 1].listing,
                        {.offset = insn->offset,
                         .target_offset = PK_NO_OFFSET,
                         .location = annotation->location_of_insn.items[id]});
    }
    pk_vec_each(function, &annotation->functions)
        pk_listing_sort(&function->listing);
}

struct pk_error *pk_annotation_read(struct pk_annotation *annotation,
                                    const struct pk_scan_options *options)
{
    struct pk_scan_options with_code = *options;
    with_code.want = PK_BLOCKS_WANT | PK_BLOCKS_WANT_SAMPLES;
    with_code.input.naming.code = true;
    with_code.input.naming.code_for = annotation->name;
    annotation->blocks.with_loops = true;
    PK_TRY(pk_scan_open(&with_code, &annotation->scan));
    struct pk_step step;
    do {
        PK_TRY(pk_scan_next(annotation->scan, &step));
        size_t event_count = pk_scan_summary(annotation->scan)->events.count;
        pk_vec_extend(&annotation->events, event_count);
        pk_vec_extend(&annotation->tallies, event_count);
        if (step.kind == PK_STEP_BATCH)
            add_batch(annotation, &step);
        else if (step.kind == PK_STEP_SEGMENT_END)
            end_segment(annotation, &step);
        pk_blocks_add(&annotation->blocks, annotation->scan, &step);
    } while (step.kind != PK_STEP_END);
    list_addresses(annotation);
    return NULL;
}
