#include "reporters/view/page/functions.h"

#include "format/support/hash.h"
#include "format/support/map.h"
#include "reporters/model/timeline/process_roots.h"

enum {
    HUE_SPREAD = 12,
    SHADES = 9,
};

const struct pk_code_style pk_code_styles[PK_FLAME_STYLE_COUNT] = {
    [PK_CODE_PROGRAM] = {"program", 22},   [PK_CODE_LIBRARY] = {"library", 44},
    [PK_CODE_KERNEL] = {"kernel", 205},    [PK_CODE_JIT] = {"JIT", 140},
    [PK_STYLE_OF_PYTHON] = {"Python", 92}, [PK_STYLE_OF_JAVA] = {"Java", 338},
    [PK_STYLE_OF_GO] = {"Go", 172},
};

/* A function, before its place in the order is known. */
struct candidate {
    struct pk_flame_function function;
    uint32_t arrival;
};

static const char *keep_text(struct pk_flame_functions *functions, const char *text)
{
    struct pk_strings *texts = &functions->texts;
    return text ? pk_strings_get(texts, pk_strings_intern_text(texts, text)).data : NULL;
}

static struct pk_flame_function describe(struct pk_flame_functions *functions,
                                         const struct pk_named_frames *named_frames, uint32_t id,
                                         struct pk_output *scratch)
{
    struct pk_named_frame named_frame = pk_named_frames_get(named_frames, id);
    scratch->text.count = 0;
    pk_named_frames_label(named_frames, id, scratch);
    struct pk_flame_function function = {
        .name = keep_text(functions, pk_output_string(scratch)),
        .dso = keep_text(functions, pk_named_frames_text(named_frames, named_frame.dso)),
        .style = pk_code_class_of(named_frames, id),
        .is_marker = named_frame.kind == PK_OBJECT_MARKER};
    function.is_process =
        function.is_marker && function.dso && strcmp(function.dso, PK_PROCESS_DSO) == 0;
    return function;
}

struct pk_flame_color pk_flame_function_color(const struct pk_flame_function *function)
{
    uint64_t hash = XXH3_64bits(function->name, strlen(function->name));
    unsigned hue = pk_code_styles[function->style].hue;
    return (struct pk_flame_color){hue ? hue - HUE_SPREAD / 2 + (unsigned)(hash >> 32) % HUE_SPREAD
                                       : 0,
                                   (unsigned)(hash % SHADES)};
}

static int compare_candidates(const void *left, const void *right)
{
    const struct pk_flame_function *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->dso ? a->dso : "", b->dso ? b->dso : "");
}

void pk_flame_functions_init(struct pk_flame_functions *functions,
                             const struct pk_named_frames *named_frames)
{
    *functions = (struct pk_flame_functions){0};
    PK_CLEANUP(pk_output_deinit) struct pk_output scratch = PK_OUTPUT_IN_MEMORY;
    PK_CLEANUP(pk_map_deinit) struct pk_map arrivals = {0};
    PK_CLEANUP(pk_vec_free) PK_VEC(struct candidate) candidates = {0};
    for (uint32_t id = 0; id < pk_named_frames_count(named_frames); id++) {
        struct pk_named_frame named_frame = pk_named_frames_get(named_frames, id);
        uint64_t key = pk_pair(named_frame.dso, named_frame.symbol);
        if (!pk_map_get(&arrivals, key)) {
            pk_vec_push(&candidates,
                        (struct candidate){describe(functions, named_frames, id, &scratch),
                                           (uint32_t)candidates.count + 1});
            pk_map_put(&arrivals, key, candidates.count);
        }
        pk_vec_push(&functions->of_named_frame, (uint32_t)pk_map_get(&arrivals, key));
    }

    pk_vec_sort(&candidates, compare_candidates);
    PK_AUTO_FREE uint32_t *rank = pk_alloc(candidates.count + 1, sizeof *rank);
    pk_vec_push(&functions->list,
                (struct pk_flame_function){.name = "all", .style = PK_CODE_OTHER});
    pk_vec_each(candidate, &candidates) {
        rank[candidate->arrival] = (uint32_t)functions->list.count;
        pk_vec_push(&functions->list, candidate->function);
    }
    pk_vec_each(function, &functions->of_named_frame)
        *function = rank[*function];
}

void pk_flame_functions_deinit(struct pk_flame_functions *functions)
{
    pk_vec_free(&functions->list);
    pk_vec_free(&functions->of_named_frame);
    pk_strings_deinit(&functions->texts);
}

uint32_t pk_flame_functions_find(const struct pk_flame_functions *functions, const char *dso,
                                 const char *symbol)
{
    PK_AUTO_FREE char *label =
        symbol ? NULL : pk_format(dso && *dso == '[' ? "%s" : "[%s]", dso ?: "unknown");
    struct pk_flame_function wanted = {.name = symbol ?: label, .dso = dso};
    const struct pk_flame_function *found =
        bsearch(&wanted, functions->list.items + 1, functions->list.count - 1, sizeof wanted,
                compare_candidates);
    return found ? (uint32_t)(found - functions->list.items) : 0;
}
