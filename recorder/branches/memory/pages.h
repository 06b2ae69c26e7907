/*
 * Private copies of a stopped thread's pages, made as they are first used. Only pages that are in
 * memory are read, so no fault handler runs, be it a driver's or the program's own. The kernel
 * refuses a device's registers.
 */
#pragma once

#include "recorder/branches/memory/burst_end.h"
#include "recorder/branches/memory/regions.h"
#include "recorder/stops/hold.h"

enum {
    PK_PAGE_SIZE = 4096,
    PK_MOST_PAGES = 192,
    PK_RECENT_PAGES = 256,
};

struct pk_page_copy {
    uint64_t address;
    uint8_t *bytes;
    unsigned rights;
};

/* Zeroed, it is closed. */
struct pk_pages {
    struct pk_page_copy recent[PK_RECENT_PAGES]; /* by the low bits of their numbers */
    int32_t tid;
    const struct pk_stop *stop; /* no page is copied once this is over; or NULL */
    int pagemap_fd;
    struct pk_regions regions;
    size_t group_count;
    struct pk_page_group {
        uint64_t number;
        uint32_t present; /* a bit for each page */
    } groups[PK_MOST_PAGES];
    size_t count;
    struct pk_held_page {
        struct pk_page_copy copy;
        uint64_t device, inode, file_offset; /* of a shared one, which may be mapped twice */
        uint8_t *unknown;                    /* a flag for each byte, or NULL if all are known */
    } held[PK_MOST_PAGES];
    uint8_t bytes[PK_MOST_PAGES][PK_PAGE_SIZE];
    uint8_t unknown[PK_MOST_PAGES][PK_PAGE_SIZE];
};

void pk_pages_open(struct pk_pages *pages, int32_t tid);
void pk_pages_close(struct pk_pages *pages);
void pk_pages_deinit(struct pk_pages *pages);

/* Copies to `buffer`, or from it if `right` is PK_MAY_WRITE. */
enum pk_burst_end pk_pages_access(struct pk_pages *pages, uint64_t address, void *buffer,
                                  size_t size, enum pk_right right);

/* Makes reading these bytes end a burst, until they are written again. Not for shared pages. */
bool pk_pages_forget(struct pk_pages *pages, uint64_t address, size_t size);

/* The bytes, if they lie in one page that was used lately; or NULL. */
static inline uint8_t *pk_pages_at_hand(const struct pk_pages *pages, uint64_t address, size_t size,
                                        enum pk_right right)
{
    const struct pk_page_copy *copy = &pages->recent[address / PK_PAGE_SIZE % PK_RECENT_PAGES];
    uint64_t offset = address - copy->address;
    return offset <= PK_PAGE_SIZE - size && copy->rights & right ? copy->bytes + offset : NULL;
}
