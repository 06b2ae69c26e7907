#include "recorder/branches/memory/pages.h"

#include <fcntl.h>
#include <stdio.h>

#include "readers/process/memory.h"

enum {
    GROUP_PAGES = 16,
    PRESENT_SHIFT = 63, /* in an entry of pagemap */
};

void pk_pages_open(struct pk_pages *pages, int32_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/pagemap", tid);
    pages->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
    pages->tid = tid;
    pages->group_count = 0;
    pk_regions_open(&pages->regions, tid);
}

static struct pk_page_copy *recent_slot(struct pk_pages *pages, uint64_t address)
{
    return &pages->recent[address / PK_PAGE_SIZE % PK_RECENT_PAGES];
}

void pk_pages_close(struct pk_pages *pages)
{
    while (pages->count)
        recent_slot(pages, pages->held[--pages->count].copy.address)->rights = 0;
    pk_close_at(&pages->pagemap_fd);
    pk_regions_close(&pages->regions);
}

void pk_pages_deinit(struct pk_pages *pages)
{
    pk_regions_deinit(&pages->regions);
}

/* Asking about a page's neighbours too costs little more, and they are often wanted next. */
static bool is_present(struct pk_pages *pages, uint64_t address)
{
    uint64_t page = address / PK_PAGE_SIZE, number = page / GROUP_PAGES;
    struct pk_page_group *group = pages->groups;
    while (group < pages->groups + pages->group_count && group->number != number)
        group++;
    if (group == pages->groups + PK_COUNT(pages->groups))
        return false;
    if (group == pages->groups + pages->group_count) {
        uint64_t entries[GROUP_PAGES] = {0};
        if (pread(pages->pagemap_fd, entries, sizeof entries, (off_t)(number * sizeof entries)) < 0)
            return false;
        pages->group_count++;
        *group = (struct pk_page_group){.number = number};
        for (size_t i = 0; i < GROUP_PAGES; i++)
            group->present |= (uint32_t)(entries[i] >> PRESENT_SHIFT) << i;
    }
    return group->present >> page % GROUP_PAGES & 1;
}

static enum pk_burst_end read_page(struct pk_pages *pages, uint64_t address, uint8_t *bytes)
{
    if (!is_present(pages, address))
        return PK_BURST_ABSENT_PAGE;
    struct pk_memory memory = pk_memory_of_process(pages->tid, SIZE_MAX);
    return pk_memory_read(&memory, address, bytes, PK_PAGE_SIZE) ? PK_BURST_GOES_ON
                                                                 : PK_BURST_DEVICE;
}

static uint8_t *find_alias(const struct pk_pages *pages, const struct pk_held_page *page)
{
    for (const struct pk_held_page *other = pages->held; page->inode && other < page; other++)
        if (other->inode == page->inode && other->device == page->device &&
            other->file_offset == page->file_offset)
            return other->copy.bytes;
    return NULL;
}

static enum pk_burst_end hold_page(struct pk_pages *pages, uint64_t address)
{
    const struct pk_region *region = pk_regions_find(&pages->regions, address);
    if (!region || !region->rights)
        return PK_BURST_FAULT;
    if (region->is_clock)
        return PK_BURST_CLOCK;
    if (pages->count == PK_MOST_PAGES)
        return PK_BURST_LONG;
    struct pk_held_page *page = &pages->held[pages->count];
    *page = (struct pk_held_page){{address, pages->bytes[pages->count], region->rights},
                                  region->device,
                                  region->shared ? region->inode : 0,
                                  .file_offset = region->file_offset + address - region->start};
    uint8_t *alias = find_alias(pages, page);
    enum pk_burst_end end = alias ? PK_BURST_GOES_ON : read_page(pages, address, page->copy.bytes);
    if (alias)
        page->copy.bytes = alias;
    pages->count += !end;
    return end;
}

static enum pk_burst_end find_page(struct pk_pages *pages, uint64_t address,
                                   struct pk_held_page **page)
{
    for (*page = pages->held; *page < pages->held + pages->count; ++*page)
        if ((*page)->copy.address == address)
            return PK_BURST_GOES_ON;
    enum pk_burst_end end = hold_page(pages, address);
    return pages->stop && !pk_stop_lasts(pages->stop) ? PK_BURST_RESUMED : end;
}

/* Within one page. A page with unknown bytes is never at hand, so that each access comes here. */
static enum pk_burst_end reach(struct pk_pages *pages, uint64_t address, size_t size,
                               enum pk_right right, uint8_t **bytes)
{
    size_t offset = address % PK_PAGE_SIZE;
    struct pk_held_page *page;
    enum pk_burst_end end = find_page(pages, address - offset, &page);
    if (end || !(page->copy.rights & right))
        return end ?: PK_BURST_FAULT;
    *bytes = page->copy.bytes + offset;
    if (!page->unknown)
        *recent_slot(pages, address) = page->copy;
    else if (right == PK_MAY_WRITE)
        memset(page->unknown + offset, false, size);
    else if (memchr(page->unknown + offset, true, size))
        return PK_BURST_UNKNOWN;
    return PK_BURST_GOES_ON;
}

enum pk_burst_end pk_pages_access(struct pk_pages *pages, uint64_t address, void *buffer,
                                  size_t size, enum pk_right right)
{
    for (uint8_t *part = buffer; size;) {
        size_t length = PK_MIN(size, PK_PAGE_SIZE - address % PK_PAGE_SIZE);
        uint8_t *bytes = pk_pages_at_hand(pages, address, length, right);
        enum pk_burst_end end =
            bytes ? PK_BURST_GOES_ON : reach(pages, address, length, right, &bytes);
        if (end)
            return end;
        memcpy(right == PK_MAY_WRITE ? bytes : part, right == PK_MAY_WRITE ? part : bytes, length);
        address += length;
        part += length;
        size -= length;
    }
    return PK_BURST_GOES_ON;
}

bool pk_pages_forget(struct pk_pages *pages, uint64_t address, size_t size)
{
    for (size_t length; size; address += length, size -= length) {
        size_t offset = address % PK_PAGE_SIZE;
        length = PK_MIN(size, PK_PAGE_SIZE - offset);
        struct pk_held_page *page;
        if (find_page(pages, address - offset, &page) || page->inode)
            return false;
        if (!page->unknown)
            page->unknown = memset(pages->unknown[page - pages->held], false, PK_PAGE_SIZE);
        memset(page->unknown + offset, true, length);
        recent_slot(pages, address)->rights = 0;
    }
    return true;
}
