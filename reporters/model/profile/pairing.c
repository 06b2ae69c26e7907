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
    struct pk_places *common;
    PK_VEC(struct pk_place) places[SIDES]; /* in the common texts, but for nameless symbols */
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

static uint32_t copy_text(struct matcher *matcher, const struct pk_places *source, uint32_t text)
{
    uint32_t *copy = &matcher->copies.items[text];
    return *copy ? *copy : (*copy = pk_places_copy_text(matcher->common, source, text));
}

static struct pk_place stable_place(struct matcher *matcher, const struct pk_places *source,
                                    uint32_t id)
{
    struct pk_strings *texts = &matcher->common->texts;
    struct pk_place place = pk_places_get(source, id);
    const char *symbol = pk_places_text(source, place.symbol);
    const char *file = pk_places_text(source, place.file);
    /* JIT code is named after its process, or by jitdump after each function. */
    bool is_jit = place.kind == PK_OBJECT_JIT ||
                  (place.dso && strncmp(pk_places_text(source, place.dso), "jitted-", 7) == 0);
    place.dso =
        is_jit ? pk_strings_intern_text(texts, "[JIT]") : copy_text(matcher, source, place.dso);
    place.build_id = copy_text(matcher, source, place.build_id);
    if (!(place.flags & PK_PLACE_NAMELESS))
        place.symbol = stable_text(matcher, symbol, pk_stable_function_name);
    place.file = file ? pk_strings_intern_text(texts, basename(file)) : 0;
    return place;
}

static void add_side(struct matcher *matcher, enum side side, const struct pk_places *source)
{
    matcher->copies.count = 0;
    pk_vec_extend(&matcher->copies, source->texts.rows.count + 1);
    pk_vec_reserve(&matcher->places[side], pk_places_count(source));
    for (uint32_t id = 0; id < pk_places_count(source); id++) {
        struct pk_place place = stable_place(matcher, source, id);
        pk_vec_push(&matcher->places[side], place);
        pk_vec_extend(&matcher->objects, place.dso + 1);
        struct object *object = &matcher->objects.items[place.dso];
        bool is_known = object->on_side[BASE] || object->on_side[NEW];
        object->mixes_builds |= is_known && object->build_id != place.build_id;
        object->build_id = place.build_id;
        object->on_side[side] = true;
        if (object->on_side[BASE] && object->on_side[NEW])
            object->partner = place.dso;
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
            uint32_t stem =
                stable_text(matcher, pk_places_text(matcher->common, dso), pk_stable_object_name);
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
        pk_vec_each(place, &matcher->places[side])
            if (place->symbol && !(place->flags & PK_PLACE_NAMELESS) &&
                is_single(matcher, place->dso, side))
                pk_rows_intern(functions, &(struct function){place->symbol, place->dso},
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

/* The one name of unsampled time that `side` has and the other lacks; 0 for none or several. */
static uint32_t lone_unsampled_name(const struct matcher *matcher, enum side side)
{
    PK_CLEANUP(pk_map_deinit) struct pk_map of_other = {0};
    pk_vec_each(place, &matcher->places[side == BASE ? NEW : BASE])
        if (place->flags & PK_PLACE_UNSAMPLED)
            pk_map_put(&of_other, place->symbol, true);
    uint32_t lone = 0;
    pk_vec_each(place, &matcher->places[side]) {
        if (!(place->flags & PK_PLACE_UNSAMPLED) || pk_map_get(&of_other, place->symbol))
            continue;
        if (lone && lone != place->symbol)
            return 0;
        lone = place->symbol;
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
    pk_vec_each(place, &matcher->places[BASE])
        if (place->symbol == base)
            place->symbol = newer;
}

/* A function known only by its offset in `dso`: that means nothing in another build. */
static uint32_t nameless_symbol(struct matcher *matcher, const char *symbol, uint32_t dso)
{
    if (matcher->objects.items[dso].mixes_builds)
        return 0;
    matcher->scratch.text.count = 0;
    pk_output_char(&matcher->scratch, '[');
    pk_output_text(&matcher->scratch, dso ? pk_places_text(matcher->common, dso) : "");
    pk_output_text(&matcher->scratch, strrchr(symbol, '+'));
    return intern_scratch(matcher);
}

static void map_side(struct matcher *matcher, enum side side, const struct pk_places *source,
                     pk_u32_vec *ids)
{
    pk_vec_each(place, &matcher->places[side]) {
        uint32_t partner = matcher->objects.items[place->dso].partner;
        struct pk_place common = {
            .offset = place->offset,
            .dso = partner ? partner : place->dso,
            .kind = place->kind,
            .symbol = place->symbol,
            .file = place->file,
            .line = place->line,
            .flags = place->flags & PK_PLACE_UNSAMPLED,
        };
        if (place->flags & PK_PLACE_NAMELESS)
            common.symbol =
                nameless_symbol(matcher, pk_places_text(source, place->symbol), common.dso);
        pk_vec_push(ids, pk_places_intern(matcher->common, &common));
    }
}

void pk_pairing_init(struct pk_pairing *pairing, const struct pk_places *base,
                     const struct pk_places *newer)
{
    *pairing = (struct pk_pairing){.places.grain = newer->grain};
    struct matcher matcher = {.common = &pairing->places, .scratch = PK_OUTPUT_IN_MEMORY};
    add_side(&matcher, BASE, base);
    add_side(&matcher, NEW, newer);
    pair_by_name(&matcher);
    pair_by_functions(&matcher);
    pair_unsampled_names(&matcher);
    map_side(&matcher, BASE, base, &pairing->of_base);
    map_side(&matcher, NEW, newer, &pairing->of_new);
    pk_vec_free(&matcher.places[BASE]);
    pk_vec_free(&matcher.places[NEW]);
    pk_vec_free(&matcher.objects);
    pk_vec_free(&matcher.copies);
    pk_output_deinit(&matcher.scratch);
}

void pk_pairing_deinit(struct pk_pairing *pairing)
{
    pk_places_deinit(&pairing->places);
    pk_vec_free(&pairing->of_base);
    pk_vec_free(&pairing->of_new);
}
