#include "reporters/view/table/unnamed.h"

enum {
    MAX_NOTES = 3,
    SMALLEST_NOTED_PERCENT = 1,
    SMALLEST_STRIPPED_PERCENT = 10, /* most programs spend a little in some stripped library */
};

struct unnamed {
    uint32_t dso;
    uint32_t build_id;
    uint64_t samples;
};

typedef PK_VEC(struct unnamed) unnamed_vec;

static int compare_most_samples(const void *first, const void *second)
{
    const struct unnamed *a = first, *b = second;
    return a->samples != b->samples ? PK_COMPARE(b->samples, a->samples)
                                    : PK_COMPARE(a->dso, b->dso);
}

/* Its object has a problem, or is a file that was read and has no symbol there. */
static bool lacks_name(const struct pk_named_frames *named_frames, struct pk_named_frame frame)
{
    if (frame.symbol && !(frame.flags & PK_NAMED_FRAME_NAMELESS))
        return false;
    if (pk_map_get(&named_frames->problem_of_dso, frame.dso))
        return !frame.symbol;
    return frame.kind == PK_OBJECT_FILE && frame.dso;
}

/* Lists the objects whose samples lack a name, and returns the count of all. */
static uint64_t count_unnamed(const struct pk_profile *profile, unnamed_vec *objects)
{
    const struct pk_named_frames *named_frames = &profile->tree.named_frames;
    PK_AUTO_FREE uint64_t *of_named_frame =
        pk_alloc(pk_named_frames_count(named_frames), sizeof *of_named_frame);
    for (uint32_t node = 1; node < profile->self.count; node++)
        if (profile->self.items[node].samples)
            of_named_frame[pk_call_tree_node(&profile->tree, node).named_frame] +=
                profile->self.items[node].samples;

    PK_CLEANUP(pk_map_deinit) struct pk_map number_of_dso = {0};
    uint64_t all = 0;
    for (uint32_t id = 0; id < pk_named_frames_count(named_frames); id++) {
        struct pk_named_frame named_frame = pk_named_frames_get(named_frames, id);
        all += of_named_frame[id];
        if (!of_named_frame[id] || !lacks_name(named_frames, named_frame))
            continue;
        if (!pk_map_get(&number_of_dso, named_frame.dso)) {
            pk_vec_push(objects,
                        (struct unnamed){.dso = named_frame.dso, .build_id = named_frame.build_id});
            pk_map_put(&number_of_dso, named_frame.dso, objects->count);
        }
        objects->items[pk_map_get(&number_of_dso, named_frame.dso) - 1].samples +=
            of_named_frame[id];
    }
    return all;
}

/* Debug files are found by build ID. */
static const char *how_to_name(struct pk_table *table, const char *dso, bool has_build_id)
{
    return pk_table_text(
        table, "%s is stripped. For its names, %s", dso,
        has_build_id ? "install its debug package or set DEBUGINFOD_URLS, and pass the "
                       "recording through pksym; or give --symfs DIR with an unstripped copy"
                     : "record a build that keeps its symbols");
}

void pk_note_unnamed_objects(struct pk_table *table, const struct pk_profile *profile)
{
    const struct pk_named_frames *named_frames = &profile->tree.named_frames;
    PK_CLEANUP(pk_vec_free) unnamed_vec objects = {0};
    uint64_t all = count_unnamed(profile, &objects);
    pk_vec_sort(&objects, compare_most_samples);
    for (size_t i = 0; i < PK_MIN(objects.count, (size_t)MAX_NOTES); i++) {
        struct unnamed object = objects.items[i];
        uint32_t problem = (uint32_t)pk_map_get(&named_frames->problem_of_dso, object.dso);
        const char *dso = pk_named_frames_text(named_frames, object.dso);
        double percent = pk_percent((double)object.samples, (double)all);
        if (problem && percent >= SMALLEST_NOTED_PERCENT)
            pk_table_note_once(table, pk_table_text(table, "No names in %s: %s", dso,
                                                    pk_named_frames_text(named_frames, problem)));
        else if (percent >= SMALLEST_STRIPPED_PERCENT)
            pk_table_note_once(table, how_to_name(table, dso, object.build_id));
    }
}
