/* The page's functions, with the names by which --focus and --hide know them. */
#include "readers/elf/demangle.h"
#include "readers/elf/short_name.h"
#include "reporters/view/json/json.h"
#include "reporters/view/page/flame.h"
#include "reporters/view/page/sections.h"

enum {
    LEAST_SAVING = 12 /* characters that are worth a second name */
};

/* Or NULL. Made-up names differ only at their ends, which a narrow column would cut off. */
static char *brief_name(const struct pk_flame_function *function)
{
    const char *name = function->name;
    if (function->is_marker)
        return NULL;
    if (pk_is_made_up_name(name)) {
        const char *offset = strrchr(name, '+');
        size_t stem = PK_MIN(strcspn(name, "."), (size_t)(offset - name));
        return pk_format("%.*s%s", (int)stem, name, offset);
    }
    return strpbrk(name, "<(") ? pk_name_without_lists(name) : NULL;
}

static void write_function(struct pk_output *out, const struct pk_flame_function *function)
{
    struct pk_flame_color color = pk_flame_function_color(function);
    pk_section_name(pk_json_begin_item(out, true, "name"), function->name);
    PK_AUTO_FREE char *brief = brief_name(function);
    if (brief && *brief && strlen(brief) + LEAST_SAVING < strlen(function->name))
        pk_section_shown(pk_json_key(out, "brief"), brief);
    pk_section_shown(pk_json_key(out, "dso"), function->dso);
    pk_json_u64_member(out, "hue", function->style == PK_CODE_OTHER ? UINT64_MAX : color.hue);
    pk_json_u64_member(out, "shade", color.shade);
    if (function->style > PK_CODE_OTHER)
        pk_json_word(pk_json_key(out, "language"), pk_code_styles[function->style].name);
    if (function->is_marker)
        pk_json_word(pk_json_key(out, "kind"), function->is_process ? "process" : "marker");
    pk_output_char(out, '}');
}

struct other_names {
    struct pk_output *out;
    const struct pk_flame_functions *functions;
    struct pk_strings texts; /* the functions' own names first */
    uint32_t own_count;
    struct pk_map written; /* by function and text */
};

static void add_name(struct other_names *names, uint32_t function, const char *name, bool is_alias)
{
    uint32_t text = pk_strings_intern_text(&names->texts, name);
    uint64_t key = pk_pair(function, text);
    /* The page builds patterns only from the names that it shows. */
    if (!function || (is_alias && text > names->own_count) || pk_map_get(&names->written, key) ||
        strcmp(name, names->functions->list.items[function].name) == 0)
        return;
    pk_output_u64(pk_json_begin_item(names->out, !names->written.count, "func"), function);
    pk_section_raw(pk_json_key(names->out, "name"), name);
    pk_json_flag_member(names->out, "alias", is_alias);
    pk_output_char(names->out, '}');
    pk_map_put(&names->written, key, true);
}

static void add_names_of_side(struct other_names *names, const struct pk_flame_side *side,
                              bool is_paired)
{
    const struct pk_named_frames *frames = &side->timeline.tree.named_frames;
    PK_CLEANUP(pk_output_deinit) struct pk_output label = PK_OUTPUT_IN_MEMORY;
    for (uint32_t id = 0; id < pk_named_frames_count(frames); id++) {
        struct pk_named_frame frame = pk_named_frames_get(frames, id);
        uint32_t function = side->function_of_named_frame.items[id];
        if (!frame.symbol)
            add_name(names, function, "[unknown]", true);
        if (!is_paired)
            continue;
        label.text.count = 0;
        pk_named_frames_label(frames, id, &label);
        add_name(names, function, pk_output_string(&label), false);
    }
    for (size_t id = 1; id < frames->aliases.count; id++) {
        struct pk_named_frame_alias alias = pk_named_frames_alias(frames, id);
        add_name(names,
                 pk_flame_functions_find(names->functions, pk_named_frames_text(frames, alias.dso),
                                         pk_named_frames_text(frames, alias.symbol)),
                 pk_named_frames_text(frames, alias.name) ?: "", true);
    }
}

static void write_other_names(const struct pk_flame *flame, struct pk_output *out)
{
    struct other_names names = {.out = out, .functions = &flame->functions};
    pk_vec_each(function, &flame->functions.list) {
        uint32_t text = pk_strings_intern_text(&names.texts, function->name);
        names.own_count = PK_MAX(names.own_count, text);
    }
    pk_section_begin_json(out, "otherNames");
    pk_output_char(out, '[');
    for (size_t side = 0; side < flame->side_count; side++)
        add_names_of_side(&names, &flame->sides[side], flame->side_count > 1);
    pk_output_char(out, ']');
    pk_section_end(out);
    pk_strings_deinit(&names.texts);
    pk_map_deinit(&names.written);
}

void pk_flame_write_functions(const struct pk_flame *flame, struct pk_output *out)
{
    const struct pk_flame_functions *functions = &flame->functions;
    pk_section_begin_json(out, "functions");
    PK_JSON_ARRAY(out, ",", functions->list.count, i,
                  write_function(out, &functions->list.items[i]));
    pk_section_end(out);
    write_other_names(flame, out);
}
