#include "format/command/near_names.h"

#include <ctype.h>

enum {
    LONGEST = 255 /* of the wanted name, what is compared */
};

/* Of "app::Server::handle(int)", that of "handle". */
static size_t length_of_last_part(const char *name)
{
    size_t end = strcspn(name, "(<"), start = end;
    while (start && !strchr(":.", name[start - 1]))
        start--;
    return end - start;
}

/*
 * The fewest edits that make `wanted` a part of `name`, whatever their case; then how much their
 * last parts differ in length.
 */
static size_t distance_of(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, LONGEST), edits[LONGEST + 1], fewest = length;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (size_t at = 0; name[at]; at++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)wanted[i - 1]) !=
                                          tolower((unsigned char)name[at]));
            diagonal = edits[i];
            edits[i] = PK_MIN(replaced, PK_MIN(edits[i], edits[i - 1]) + 1);
        }
        fewest = PK_MIN(fewest, edits[length]);
    }
    size_t own = length_of_last_part(wanted), other = length_of_last_part(name);
    return fewest * (LONGEST + 1) +
           PK_MIN(PK_MAX(own, other) - PK_MIN(own, other), (size_t)LONGEST);
}

static int compare(struct pk_near_name a, struct pk_near_name b)
{
    return a.distance != b.distance ? PK_COMPARE(a.distance, b.distance) : strcmp(a.name, b.name);
}

void pk_near_names_offer(struct pk_near_names *near, const char *name)
{
    struct pk_near_name offered = {name, distance_of(near->wanted, name)};
    size_t at = 0;
    while (at < near->count && compare(near->nearest[at], offered) < 0)
        at++;
    if (at == PK_NEAR_NAMES || (at < near->count && !compare(near->nearest[at], offered)))
        return;
    near->count = PK_MIN(near->count + 1, (size_t)PK_NEAR_NAMES);
    memmove(near->nearest + at + 1, near->nearest + at, (near->count - 1 - at) * sizeof offered);
    near->nearest[at] = offered;
}

void pk_near_names_print(const struct pk_near_names *near, struct pk_output *out)
{
    for (size_t i = 0; i < near->count; i++)
        pk_output_printf(out, "%s%s", i ? ", " : "", near->nearest[i].name);
}
