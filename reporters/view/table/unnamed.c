#include "reporters/view/table/unnamed.h"

enum {
    MAX_NOTES = 3,
    SMALLEST_NOTED_PERCENT = 1,
};

struct unnamed {
    uint32_t dso;
    uint64_t samples;
};

typedef PK_VEC(struct unnamed) unnamed_vec;

static int compare_most_samples(const void *first, const void *second)
{
    const struct unnamed *a = first, *b = second;
    return a->samples != b->samples ? PK_COMPARE(b->samples, a->samples)
                                    : PK_COMPARE(a->dso, b->dso);
}

/* Lists the objects with a problem whose samples lack a name, and returns the count of all. */
static uint64_t count_unnamed(const struct pk_profile *profile, unnamed_vec *objects)
{
    const struct pk_places *places = &profile->tree.places;
    PK_AUTO_FREE uint64_t *of_place = pk_alloc(pk_places_count(places), sizeof *of_place);
    for (uint32_t node = 1; node < profile->self.count; node++)
        if (profile->self.items[node].samples)
            of_place[pk_call_tree_node(&profile->tree, node).place] +=
                profile->self.items[node].samples;

    PK_CLEANUP(pk_map_deinit) struct pk_map number_of_dso = {0};
    uint64_t all = 0;
    for (uint32_t id = 0; id < pk_places_count(places); id++) {
        struct pk_place place = pk_places_get(places, id);
        all += of_place[id];
        if (place.symbol || !pk_map_get(&places->problem_of_dso, place.dso))
            continue;
        if (!pk_map_get(&number_of_dso, place.dso)) {
            pk_vec_push(objects, (struct unnamed){.dso = place.dso});
            pk_map_put(&number_of_dso, place.dso, objects->count);
        }
        objects->items[pk_map_get(&number_of_dso, place.dso) - 1].samples += of_place[id];
    }
    return all;
}

void pk_note_unnamed_objects(struct pk_table *table, const struct pk_profile *profile)
{
    const struct pk_places *places = &profile->tree.places;
    if (!places->problem_of_dso.count)
        return;
    PK_CLEANUP(pk_vec_free) unnamed_vec objects = {0};
    uint64_t all = count_unnamed(profile, &objects);
    pk_vec_sort(&objects, compare_most_samples);
    for (size_t i = 0; i < PK_MIN(objects.count, (size_t)MAX_NOTES); i++) {
        struct unnamed object = objects.items[i];
        uint32_t problem = (uint32_t)pk_map_get(&places->problem_of_dso, object.dso);
        if (pk_percent((double)object.samples, (double)all) >= SMALLEST_NOTED_PERCENT)
            pk_table_note_once(table, pk_table_text(table, "No names in %s: %s",
                                                    pk_places_text(places, object.dso),
                                                    pk_places_text(places, problem)));
    }
}
