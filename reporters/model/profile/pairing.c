#include "reporters/model/profile/pairing.h"

#include "format/support/map.h"
#include "reporters/model/profile/stable_names.h"

enum side {
    BASE,
    NEW,
    SIDES,
};

enum {
    /* A function that more objects have, such as main, says nothing about which of them pair. */
    MAX_OWNERS = 8
};

/* What is known of one object name. Objects are indexed by the text of their name. */
struct object {
    bool on_side[SIDES];
    bool mixes_builds;
    uint32_t build_id;
    uint32_t partner; /* the object whose name it takes; 0 until it is paired */
    uint32_t function_count;
};

struct function {
    uint32_t symbol, dso;
};

struct matcher {
    struct pk_named_frames *common;
    /* In the common texts, but for nameless symbols. */
    PK_VEC(struct pk_named_frame) named_frames[SIDES];
    PK_VEC(struct object) objects;
    struct pk_output scratch;
    pk_u32_vec copies; /* of the texts of the side in hand */
};

static uint32_t intern_scratch(struct matcher *matcher)
{
    return pk_strings_intern(&matcher->common->texts, matcher->scratch.text.items,
                             matcher->scratch.text.count);
}

static uint32_t stable_text(struct matcher *matcher, const char *name,
                            void (*write)(struct pk_output *, const char *))
{
    if (!name)
        return 0;
    matcher->scratch.text.count = 0;
    write(&matcher->scratch, name);
    return intern_scratch(matcher);
}

static uint32_t copy_text(struct matcher *matcher, const struct pk_named_frames *source,
                          uint32_t text)
{
    uint32_t *copy = &matcher->copies.items[text];
    return *copy ? *copy : (*copy = pk_named_frames_copy_text(matcher->common, source, text));
}

static struct pk_named_frame stable_named_frame(struct matcher *matcher,
                                                const struct pk_named_frames *source, uint32_t id)
{
    struct pk_strings *texts = &matcher->common->texts;
    struct pk_named_frame named_frame = pk_named_frames_get(source, id);
    const char *symbol = pk_named_frames_text(source, named_frame.symbol);
    const char *file = pk_named_frames_text(source, named_frame.file);
    /* JIT code is named after its process, or by jitdump after each function. */
    bool is_jit = named_frame.kind == PK_OBJECT_JIT ||
                  (named_frame.dso &&
                   strncmp(pk_named_frames_text(source, named_frame.dso), "jitted-", 7) == 0);
    named_frame.dso = is_jit ? pk_strings_intern_text(texts, "[JIT]")
                             : copy_text(matcher, source, named_frame.dso);
    named_frame.build_id = copy_text(matcher, source, named_frame.build_id);
    if (!(named_frame.flags & PK_NAMED_FRAME_NAMELESS))
        named_frame.symbol = stable_text(matcher, symbol, pk_stable_function_name);
    named_frame.file = file ? pk_strings_intern_text(texts, basename(file)) : 0;
    return named_frame;
}

static void add_side(struct matcher *matcher, enum side side, const struct pk_named_frames *source)
{
    matcher->copies.count = 0;
    pk_vec_extend(&matcher->copies, source->texts.rows.count + 1);
    pk_vec_reserve(&matcher->named_frames[side], pk_named_frames_count(source));
    for (uint32_t id = 0; id < pk_named_frames_count(source); id++) {
        struct pk_named_frame named_frame = stable_named_frame(matcher, source, id);
        pk_vec_push(&matcher->named_frames[side], named_frame);
        pk_vec_extend(&matcher->objects, named_frame.dso + 1);
        struct object *object = &matcher->objects.items[named_frame.dso];
        bool is_known = object->on_side[BASE] || object->on_side[NEW];
        object->mixes_builds |= is_known && object->build_id != named_frame.build_id;
        object->build_id = named_frame.build_id;
        object->on_side[side] = true;
        if (object->on_side[BASE] && object->on_side[NEW])
            object->partner = named_frame.dso;
    }
}

static bool is_single(const struct matcher *matcher, uint32_t dso, enum side side)
{
    return dso && matcher->objects.items[dso].on_side[side] && !matcher->objects.items[dso].partner;
}

static void pair(struct matcher *matcher, uint32_t base, uint32_t newer)
{
    struct object *objects = matcher->objects.items;
    objects[base].partner = objects[newer].partner = newer;
    objects[newer].mixes_builds |= objects[base].mixes_builds || !objects[newer].build_id ||
                                   objects[base].build_id != objects[newer].build_id;
}

/* Pairs the objects whose names differ only in numbers, where each side has just one such. */
static void pair_by_name(struct matcher *matcher)
{
    const uint64_t ambiguous = UINT64_MAX;
    struct pk_map by_stem[SIDES] = {0};
    for (enum side side = BASE; side < SIDES; side++) {
        for (uint32_t dso = 0; dso < matcher->objects.count; dso++) {
            if (!is_single(matcher, dso, side))
                continue;
            uint32_t stem = stable_text(matcher, pk_named_frames_text(matcher->common, dso),
                                        pk_stable_object_name);
            pk_map_put(&by_stem[side], stem, pk_map_get(&by_stem[side], stem) ? ambiguous : dso);
        }
    }
    for (size_t i = 0; i < by_stem[BASE].capacity; i++) {
        struct pk_map_slot base = by_stem[BASE].slots[i];
        uint64_t newer = pk_map_get(&by_stem[NEW], base.key);
        if (base.value && newer && base.value != ambiguous && newer != ambiguous)
            pair(matcher, (uint32_t)base.value, (uint32_t)newer);
    }
    pk_map_deinit(&by_stem[BASE]);
    pk_map_deinit(&by_stem[NEW]);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return PK_COMPARE(pk_pair(a->symbol, a->dso), pk_pair(b->symbol, b->dso));
}

/* The distinct functions of the unpaired objects, from row 1 on, in order of their names. */
static void list_functions(struct matcher *matcher, struct pk_rows *functions)
{
    for (enum side side = BASE; side < SIDES; side++)
        pk_vec_each(named_frame, &matcher->named_frames[side])
            if (named_frame->symbol && !(named_frame->flags & PK_NAMED_FRAME_NAMELESS) &&
                is_single(matcher, named_frame->dso, side))
                pk_rows_intern(functions, &(struct function){named_frame->symbol, named_frame->dso},
                               sizeof(struct function));
    struct function *items = functions->items;
    for (size_t i = 1; i < functions->count; i++)
        matcher->objects.items[items[i].dso].function_count++;
    if (functions->count)
        qsort(items, functions->count, sizeof *items, compare_functions);
}

static void count_owners(const struct matcher *matcher, const struct function *owners, size_t count,
                         struct pk_map *shared)
{
    for (size_t base = 0; base < count; base++) {
        for (size_t newer = 0; newer < count; newer++) {
            uint64_t key = pk_pair(owners[base].dso, owners[newer].dso);
            if (is_single(matcher, owners[base].dso, BASE) &&
                is_single(matcher, owners[newer].dso, NEW))
                pk_map_put(shared, key, pk_map_get(shared, key) + 1);
        }
    }
}

/* For each pair of a base and a new object, how many function names they share. */
static void count_shared(struct matcher *matcher, struct pk_map *shared)
{
    PK_CLEANUP(pk_rows_deinit) struct pk_rows functions = {0};
    list_functions(matcher, &functions);
    const struct function *items = functions.items;
    for (size_t first = 1, end = 1; first < functions.count; first = end) {
        while (end < functions.count && items[end].symbol == items[first].symbol)
            end++;
        if (end - first <= MAX_OWNERS)
            count_owners(matcher, items + first, end - first, shared);
    }
}

static int compare_most_shared(const void *left, const void *right)
{
    const struct pk_map_slot *a = left, *b = right;
    return a->value != b->value ? PK_COMPARE(b->value, a->value) : PK_COMPARE(a->key, b->key);
}

/* Pairs objects of which the smaller shares a third of its functions, best matches first. */
static void pair_by_functions(struct matcher *matcher)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map shared = {0};
    count_shared(matcher, &shared);
    if (shared.count)
        qsort(shared.slots, shared.capacity, sizeof *shared.slots, compare_most_shared);
    const struct object *objects = matcher->objects.items;
    for (size_t i = 0; i < shared.count; i++) {
        uint32_t base = (uint32_t)(shared.slots[i].key >> 32),
                 newer = (uint32_t)shared.slots[i].key;
        uint32_t fewer = PK_MIN(objects[base].function_count, objects[newer].function_count);
        if (is_single(matcher, base, BASE) && is_single(matcher, newer, NEW) &&
            shared.slots[i].value * 3 >= fewer)
            pair(matcher, base, newer);
    }
}

static uint32_t paired_dso(const struct matcher *matcher, uint32_t dso)
{
    return dso < matcher->objects.count && matcher->objects.items[dso].partner
               ? matcher->objects.items[dso].partner
               : dso;
}

static uint32_t without_version(struct matcher *matcher, uint32_t symbol)
{
    const char *name = pk_named_frames_text(matcher->common, symbol);
    const char *version = strchr(name, '@');
    return version && strcmp(version, "@plt") != 0
               ? pk_strings_intern(&matcher->common->texts, name, (size_t)(version - name))
               : symbol;
}

/* A set of functions. Most names are of one object, and so never reach the hash table. */
struct sampled {
    uint32_t *first_dso; /* by symbol, plus 1 */
    size_t symbol_count;
    struct pk_map others;
};

static void sampled_deinit(struct sampled *sampled)
{
    free(sampled->first_dso);
    pk_map_deinit(&sampled->others);
}

static bool is_sampled(const struct sampled *sampled, uint32_t dso, uint32_t symbol)
{
    return (symbol < sampled->symbol_count && sampled->first_dso[symbol] == dso + 1) ||
           pk_map_get(&sampled->others, pk_pair(dso, symbol));
}

static void list_sampled(const struct matcher *matcher, enum side side, struct sampled *sampled)
{
    sampled->symbol_count = matcher->common->texts.rows.count + 1;
    sampled->first_dso = pk_alloc(sampled->symbol_count, sizeof *sampled->first_dso);
    pk_vec_each(named_frame, &matcher->named_frames[side]) {
        if (named_frame->flags & PK_NAMED_FRAME_NAMELESS)
            continue;
        uint32_t dso = paired_dso(matcher, named_frame->dso);
        if (!sampled->first_dso[named_frame->symbol])
            sampled->first_dso[named_frame->symbol] = dso + 1;
        else
            pk_map_put(&sampled->others, pk_pair(dso, named_frame->symbol), true);
    }
}

/*
 * The other side may know a function by one of the aliases that `source` lists for it, and then
 * takes the name that `side` shows. A name that both sides show means a function of its own.
 */
static void pair_by_aliases(struct matcher *matcher, enum side side,
                            const struct pk_named_frames *source)
{
    if (!source->aliases.count)
        return;
    PK_CLEANUP(sampled_deinit) struct sampled sampled = {0};
    PK_CLEANUP(pk_map_deinit) struct pk_map shown = {0};
    list_sampled(matcher, side, &sampled);
    for (size_t id = 1; id < source->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(source, id);
        uint32_t dso =
            paired_dso(matcher, pk_named_frames_copy_text(matcher->common, source, alias.dso));
        uint32_t symbol = stable_text(matcher, pk_named_frames_text(source, alias.symbol),
                                      pk_stable_function_name);
        uint32_t name =
            stable_text(matcher, pk_named_frames_text(source, alias.name), pk_stable_function_name);
        if (name && is_sampled(&sampled, dso, symbol) && !is_sampled(&sampled, dso, name))
            pk_map_put(&shown, pk_pair(dso, name), symbol);
    }
    pk_vec_each(named_frame, &matcher->named_frames[side == BASE ? NEW : BASE]) {
        if (named_frame->flags & PK_NAMED_FRAME_NAMELESS || !named_frame->symbol)
            continue;
        uint32_t dso = paired_dso(matcher, named_frame->dso);
        uint32_t name = without_version(matcher, named_frame->symbol);
        uint32_t symbol = (uint32_t)pk_map_get(&shown, pk_pair(dso, name));
        if (symbol || (name != named_frame->symbol && is_sampled(&sampled, dso, name)))
            named_frame->symbol = symbol ?: name;
    }
}

/* The one name of unsampled time that `side` has and the other lacks; 0 for none or several. */
static uint32_t lone_unsampled_name(const struct matcher *matcher, enum side side)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map of_other = {0};
    pk_vec_each(named_frame, &matcher->named_frames[side == BASE ? NEW : BASE])
        if (named_frame->flags & PK_NAMED_FRAME_UNSAMPLED)
            pk_map_put(&of_other, named_frame->symbol, true);
    uint32_t lone = 0;
    pk_vec_each(named_frame, &matcher->named_frames[side]) {
        if (!(named_frame->flags & PK_NAMED_FRAME_UNSAMPLED) ||
            pk_map_get(&of_other, named_frame->symbol))
            continue;
        if (lone && lone != named_frame->symbol)
            return 0;
        lone = named_frame->symbol;
    }
    return lone;
}

/* Two builds of a program often differ in name, and so do their threads. */
static void pair_unsampled_names(struct matcher *matcher)
{
    uint32_t base = lone_unsampled_name(matcher, BASE);
    uint32_t newer = base ? lone_unsampled_name(matcher, NEW) : 0;
    if (!newer)
        return;
    pk_vec_each(named_frame, &matcher->named_frames[BASE])
        if (named_frame->symbol == base)
            named_frame->symbol = newer;
}

/* A function known only by its offset in `dso`: that means nothing in another build. */
static uint32_t nameless_symbol(struct matcher *matcher, const char *symbol, uint32_t dso)
{
    if (matcher->objects.items[dso].mixes_builds)
        return 0;
    matcher->scratch.text.count = 0;
    pk_output_char(&matcher->scratch, '[');
    pk_output_text(&matcher->scratch, dso ? pk_named_frames_text(matcher->common, dso) : "");
    pk_output_text(&matcher->scratch, strrchr(symbol, '+'));
    return intern_scratch(matcher);
}

static void map_side(struct matcher *matcher, enum side side, const struct pk_named_frames *source,
                     pk_u32_vec *ids)
{
    pk_vec_each(named_frame, &matcher->named_frames[side]) {
        uint32_t partner = matcher->objects.items[named_frame->dso].partner;
        struct pk_named_frame common = {
            .offset = named_frame->offset,
            .dso = partner ? partner : named_frame->dso,
            .kind = named_frame->kind,
            .symbol = named_frame->symbol,
            .file = named_frame->file,
            .line = named_frame->line,
            .flags = named_frame->flags & PK_NAMED_FRAME_UNSAMPLED,
        };
        if (named_frame->flags & PK_NAMED_FRAME_NAMELESS)
            common.symbol = nameless_symbol(
                matcher, pk_named_frames_text(source, named_frame->symbol), common.dso);
        pk_vec_push(ids, pk_named_frames_intern(matcher->common, &common));
    }
}

void pk_pairing_init(struct pk_pairing *pairing, const struct pk_named_frames *base,
                     const struct pk_named_frames *newer)
{
    *pairing = (struct pk_pairing){.named_frames.granularity = newer->granularity};
    struct matcher matcher = {.common = &pairing->named_frames, .scratch = PK_OUTPUT_IN_MEMORY};
    add_side(&matcher, BASE, base);
    add_side(&matcher, NEW, newer);
    pair_by_name(&matcher);
    pair_by_functions(&matcher);
    pair_by_aliases(&matcher, NEW, newer);
    pair_by_aliases(&matcher, BASE, base);
    pair_unsampled_names(&matcher);
    map_side(&matcher, BASE, base, &pairing->of_base);
    map_side(&matcher, NEW, newer, &pairing->of_new);
    pk_vec_free(&matcher.named_frames[BASE]);
    pk_vec_free(&matcher.named_frames[NEW]);
    pk_vec_free(&matcher.objects);
    pk_vec_free(&matcher.copies);
    pk_output_deinit(&matcher.scratch);
}

void pk_pairing_deinit(struct pk_pairing *pairing)
{
    pk_named_frames_deinit(&pairing->named_frames);
    pk_vec_free(&pairing->of_base);
    pk_vec_free(&pairing->of_new);
}
