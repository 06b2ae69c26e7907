#include "readers/foreign/units.h"

#include "format/support/vec.h"

const char *pk_unit_of_event(const char *name)
{
    static const struct {
        const char *name, *unit;
    } known[] = {
        {"cpu-clock", "ns"},           {"task-clock", "ns"}, {"off-cpu", "ns"},
        {PK_PERF_OFF_CPU_EVENT, "ns"}, {"cycles", "cycles"}, {"cpu-cycles", "cycles"},
        {"ref-cycles", "cycles"},
    };
    /* The event stands alone ("cycles:u", "cycles/period=9/") or in a PMU's ("cpu/cycles/"). */
    const char *slash = strchr(name, '/');
    const char *spellings[] = {name, slash ? slash + 1 : name};
    for (size_t i = 0; i < PK_COUNT(spellings); i++) {
        size_t size = strcspn(spellings[i], ":/,");
        for (size_t k = 0; k < PK_COUNT(known); k++)
            if (strlen(known[k].name) == size && !memcmp(known[k].name, spellings[i], size))
                return known[k].unit;
    }
    return "events";
}
