#include "recorder/branches/memory/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>

/* The kernel's struct procmap_query, of Linux 6.11. Its first three flags are enum pk_right. */
struct region_query {
    uint64_t size, query_flags, address;
    uint64_t start, end, flags, page_size, file_offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};

#define QUERY_REGION _IOWR('f', 17, struct region_query)

enum {
    QUERY_SHARED = 8,
    READ_SIZE = 16384,
};

void pk_regions_open(struct pk_regions *regions, int32_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", tid);
    regions->fd = open(path, O_RDONLY | O_CLOEXEC);
    regions->listed = false;
    regions->known.count = 0;
}

void pk_regions_close(struct pk_regions *regions)
{
    pk_close_at(&regions->fd);
}

void pk_regions_deinit(struct pk_regions *regions)
{
    pk_vec_free(&regions->known);
    pk_vec_free(&regions->text);
}

static bool names_clock(const char *name)
{
    return strncmp(name, "[vvar", strlen("[vvar")) == 0;
}

static bool query(struct pk_regions *regions, uint64_t address)
{
    char name[PATH_MAX];
    name[0] = '\0';
    struct region_query asked = {.size = sizeof asked,
                                 .address = address,
                                 .name_size = sizeof name,
                                 .name = (uintptr_t)name};
    if (ioctl(regions->fd, QUERY_REGION, &asked) < 0)
        return errno == ENOENT;
    pk_vec_push(&regions->known,
                {asked.start, asked.end, (uint64_t)asked.major << 32 | asked.minor, asked.inode,
                 asked.file_offset, asked.flags & (PK_MAY_READ | PK_MAY_WRITE | PK_MAY_EXECUTE),
                 asked.flags & QUERY_SHARED, names_clock(name)});
    return true;
}

/* As in "7f00-7f80 r-xp 00026000 fe:01 1234   /usr/lib/libc.so.6". */
static struct pk_region parse_line(char *at)
{
    struct pk_region region = {.start = strtoull(at, &at, 16)};
    region.end = strtoull(at + 1, &at, 16);
    region.rights = (at[1] == 'r' ? PK_MAY_READ : 0U) | (at[2] == 'w' ? PK_MAY_WRITE : 0U) |
                    (at[3] == 'x' ? PK_MAY_EXECUTE : 0U);
    region.shared = at[4] == 's';
    region.file_offset = strtoull(at + 5, &at, 16);
    region.device = strtoull(at, &at, 16) << 32;
    region.device |= strtoull(at + 1, &at, 16);
    region.inode = strtoull(at, &at, 10);
    region.is_clock = names_clock(at + strspn(at, " "));
    return region;
}

static void list_all(struct pk_regions *regions)
{
    regions->listed = true;
    regions->text.count = 0;
    for (ssize_t got = 1; got > 0; regions->text.count += (size_t)PK_MAX(got, 0)) {
        pk_vec_reserve(&regions->text, regions->text.count + READ_SIZE);
        got = read(regions->fd, regions->text.items + regions->text.count, READ_SIZE);
    }
    char *line = regions->text.items, *end = line + regions->text.count;
    for (char *next; (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1)
        pk_vec_push(&regions->known, parse_line(line));
}

static const struct pk_region *find_known(const struct pk_regions *regions, uint64_t address)
{
    pk_vec_each(region, &regions->known)
        if (address >= region->start && address < region->end)
            return region;
    return NULL;
}

const struct pk_region *pk_regions_find(struct pk_regions *regions, uint64_t address)
{
    const struct pk_region *region = find_known(regions, address);
    if (region || regions->listed)
        return region;
    /* The list costs a large program more than all the rest of a burst. */
    if (!query(regions, address))
        list_all(regions);
    return find_known(regions, address);
}
