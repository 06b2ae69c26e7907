#include "recorder/probes/probe.h"

void pk_probe_list_deinit(struct pk_probe_list *list)
{
    pk_vec_each(probe, &list->all) {
        if ((*probe)->kind == PK_PROBE_ENTRY)
            pk_map_deinit((*probe)->calls);
        pk_vec_free(&(*probe)->sites);
        pk_vec_free(&(*probe)->record);
        free(*probe);
    }
    pk_vec_each(code, &list->codes) {
        pk_vec_free(&(*code)->entries);
        pk_vec_free(&(*code)->parts);
        free(*code);
    }
    pk_vec_free(&list->all);
    pk_vec_free(&list->codes);
    pk_arena_deinit(&list->arena);
}

struct pk_probe *pk_probe_list_find(const struct pk_probe_list *list, enum pk_probe_kind kind,
                                    const char *system, const char *name)
{
    pk_vec_each(probe, &list->all)
        if ((*probe)->kind == kind && !strcmp((*probe)->system, system) &&
            !strcmp((*probe)->name, name))
            return *probe;
    return NULL;
}

struct pk_probe *pk_probe_list_get(struct pk_probe_list *list, enum pk_probe_kind kind,
                                   const char *system, const char *name)
{
    struct pk_probe *probe = pk_probe_list_find(list, kind, system, name);
    if (probe)
        return probe;
    probe = PK_NEW(struct pk_probe);
    *probe = (struct pk_probe){.kind = kind,
                               .system = pk_arena_strdup(&list->arena, system),
                               .name = pk_arena_strdup(&list->arena, name)};
    if (kind == PK_PROBE_ENTRY) {
        probe->calls = pk_arena_alloc(&list->arena, sizeof *probe->calls);
        *probe->calls = (struct pk_map){0};
    }
    pk_vec_push(&list->all, probe);
    return probe;
}

void pk_probe_add_site(struct pk_probe *probe, const struct pk_probe_site *site)
{
    pk_vec_each(other, &probe->sites)
        if (other->fd == site->fd && other->offset == site->offset)
            return;
    pk_vec_push(&probe->sites, *site);
}

const struct pk_interval *pk_probed_code_part(const struct pk_probed_code *code, uint64_t address)
{
    pk_vec_each(part, &code->parts)
        if (pk_interval_holds(part, address))
            return part;
    return NULL;
}

bool pk_probed_code_is_entry(const struct pk_probed_code *code, uint64_t address)
{
    pk_vec_each(entry, &code->entries)
        if (*entry == address)
            return true;
    return false;
}
