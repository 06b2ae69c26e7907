#include "reporters/view/table/short_names.h"

#include "readers/elf/short_name.h"
#include "reporters/view/table/cell.h"

enum {
    LONGEST_WHOLE = 60,      /* bytes of a name that is not shortened */
    LONGEST_WITH_LISTS = 120 /* past this, an id tells names apart better than their lists do */
};

static const char *const other_functions[] = {"to_symbol", "callee", "inlined", "wait"};

/* Name 0 is the row's own function. */
static const char *name_in(const struct pk_short_names *names, const struct pk_row *row,
                           size_t index)
{
    return index ? pk_cell_text(names->sources.items[index - 1], row) : row->symbol;
}

static void find_long_names(struct pk_short_names *names, const struct pk_table *table,
                            pk_text_vec *others)
{
    pk_vec_each(section, &table->sections) {
        for (size_t i = 0; i < (*section)->rows.count; i++) {
            for (size_t k = 0; k <= names->sources.count; k++) {
                const char *name = name_in(names, pk_section_row(*section, i), k);
                size_t length = name ? strlen(name) : 0;
                if (length <= LONGEST_WHOLE && length && strpbrk(name, "<("))
                    pk_vec_push(others, name);
                if (length > LONGEST_WHOLE && !pk_map_get(&names->long_name_at, (uintptr_t)name))
                    pk_map_put(&names->long_name_at, (uintptr_t)name,
                               pk_strings_intern(&names->long_names, name, length));
            }
        }
    }
}

/* `claims` counts the functions that each form would stand for. */
static uint32_t claim_form(struct pk_short_names *names, pk_u32_vec *claims, const char *form)
{
    uint32_t id = pk_strings_intern_text(&names->forms, form);
    pk_vec_extend(claims, (size_t)id + 1);
    claims->items[id]++;
    return id;
}

/* Gives each name that has no form of its own yet this one. */
static void try_form(struct pk_short_names *names, pk_u32_vec *claims, enum pk_short_form form)
{
    PK_CLEANUP(pk_vec_free) pk_u32_vec unsettled = {0};
    for (uint32_t id = 1; id < names->form_of_name.count; id++)
        if (!names->form_of_name.items[id] || claims->items[names->form_of_name.items[id]] > 1)
            pk_vec_push(&unsettled, id);
    pk_vec_each(id, &unsettled) {
        PK_AUTO_FREE char *text =
            pk_name_shorten(pk_strings_get(&names->long_names, *id).data, form);
        if (form != PK_SHORT_OUTER_LISTS || strlen(text) <= LONGEST_WITH_LISTS)
            names->form_of_name.items[*id] = claim_form(names, claims, text);
    }
}

void pk_short_names_init(struct pk_short_names *names, const struct pk_table *table)
{
    *names = (struct pk_short_names){0};
    for (size_t i = 0; i < PK_COUNT(other_functions); i++) {
        const struct pk_column *column = pk_table_column(table, other_functions[i]);
        if (column && column->type == PK_CELL_TEXT)
            pk_vec_push(&names->sources, column);
    }
    PK_CLEANUP(pk_vec_free) pk_text_vec others = {0};
    find_long_names(names, table, &others);
    if (!names->long_name_at.count)
        return;
    PK_CLEANUP(pk_vec_free) pk_u32_vec claims = {0};
    pk_vec_each(name, &others)
        claim_form(names, &claims, *name);
    pk_vec_extend(&names->form_of_name, names->long_names.rows.count);
    for (enum pk_short_form form = 0; form < PK_SHORT_FORMS; form++)
        try_form(names, &claims, form);
}

void pk_short_names_deinit(struct pk_short_names *names)
{
    pk_vec_free(&names->sources);
    pk_strings_deinit(&names->long_names);
    pk_strings_deinit(&names->forms);
    pk_map_deinit(&names->long_name_at);
    pk_vec_free(&names->form_of_name);
}

/* A cell is little longer than the name, so memmem() would spend its time preparing. */
static char *find(char *at, const char *end, struct pk_bytes name)
{
    for (; (size_t)(end - at) >= name.size; at++)
        if (*at == *name.data && memcmp(at, name.data, name.size) == 0)
            return at;
    return NULL;
}

/* A name that needed escaping is not found, and so stays whole and safe. */
static void replace(struct pk_output *cell, struct pk_bytes name, struct pk_bytes form)
{
    char *end = cell->text.items + cell->text.count;
    for (char *at = cell->text.items; form.size < name.size && (at = find(at, end, name));) {
        const char *rest = at + name.size;
        at = mempcpy(at, form.data, form.size);
        memmove(at, rest, (size_t)(end - rest));
        end -= name.size - form.size;
    }
    cell->text.count = (size_t)(end - cell->text.items);
}

static int compare_longest_first(const void *first, const void *second, void *names)
{
    return PK_COMPARE(pk_strings_get(names, *(const uint32_t *)second).size,
                      pk_strings_get(names, *(const uint32_t *)first).size);
}

void pk_short_names_apply(const struct pk_short_names *names, const struct pk_row *row,
                          struct pk_output *cell)
{
    if (cell->text.count <= LONGEST_WHOLE)
        return;
    uint32_t ids[1 + PK_COUNT(other_functions)];
    size_t count = 0;
    for (size_t k = 0; k <= names->sources.count; k++) {
        ids[count] = (uint32_t)pk_map_get(&names->long_name_at, (uintptr_t)name_in(names, row, k));
        count += ids[count] != 0;
    }
    /* A lambda's name holds that of the function around it. */
    if (count > 1)
        qsort_r(ids, count, sizeof *ids, compare_longest_first, (void *)&names->long_names);
    for (size_t i = 0; i < count; i++)
        replace(cell, pk_strings_get(&names->long_names, ids[i]),
                pk_strings_get(&names->forms, names->form_of_name.items[ids[i]]));
}
