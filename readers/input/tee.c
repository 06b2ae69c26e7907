#include "readers/input/tee.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

#include "format/support/error.h"

enum {
    PUNCH_STEP = 8 << 20
};

/* Bytes that one side has read and the other has not. */
struct block {
    struct block *next;
    size_t size, taken;
    bool is_spooled; /* its bytes are the next in the file, not in `bytes` */
    char bytes[];
};

struct side {
    struct pk_source source;
    struct pk_tee *tee;
};

struct pk_tee {
    struct pk_source *source;
    struct side sides[2];
    const struct side *behind; /* the one that the blocks are for */
    struct block *first, *last;
    size_t memory;
    int fd; /* -1 until it is needed */
    uint64_t written, read, punched;
};

static struct pk_error *spool_failure(struct pk_error *cause)
{
    return pk_error_wrap(cause, "over %u MiB of records wait for a span to end",
                         PK_TEE_MEMORY >> 20);
}

static struct pk_error *spool(struct pk_tee *tee, const void *bytes, size_t size)
{
    if (tee->fd < 0)
        PK_TRY(pk_temporary_file(&tee->fd));
    int errnum = pk_write_all(tee->fd, bytes, size);
    if (errnum)
        return pk_fail_errno(errnum, "cannot write a temporary file (TMPDIR chooses where)");
    tee->written += size;
    return NULL;
}

static struct pk_error *hold(struct pk_tee *tee, const void *bytes, size_t size)
{
    bool is_spooled = tee->memory + size > PK_TEE_MEMORY;
    if (is_spooled)
        PK_TRY(spool_failure(spool(tee, bytes, size)));
    if (is_spooled && tee->last && tee->last->is_spooled) {
        tee->last->size += size;
        return NULL;
    }
    size_t in_memory = is_spooled ? 0 : size;
    struct block *block = pk_alloc(sizeof *block + in_memory, 1);
    block->size = size;
    block->is_spooled = is_spooled;
    memcpy(block->bytes, bytes, in_memory);
    tee->memory += in_memory;
    *(tee->last ? &tee->last->next : &tee->first) = block;
    tee->last = block;
    return NULL;
}

static struct pk_error *read_spooled(struct pk_tee *tee, void *buffer, size_t *size)
{
    ssize_t got = pread(tee->fd, buffer, *size, (off_t)tee->read);
    if (got <= 0)
        return spool_failure(pk_fail_errno(got ? errno : EIO, "cannot read a temporary file"));
    *size = (size_t)got;
    tee->read += *size;
    /* Where holes cannot be made, the file only takes more room. */
    if (tee->read - tee->punched >= PUNCH_STEP) {
        (void)!fallocate(tee->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)tee->read);
        tee->punched = tee->read;
    }
    return NULL;
}

static void drop_first(struct pk_tee *tee)
{
    struct block *block = tee->first;
    assert(block);
    tee->memory -= block->is_spooled ? 0 : block->size;
    tee->first = block->next;
    if (!tee->first)
        tee->last = NULL;
    free(block);
}

static struct pk_error *take_held(struct pk_tee *tee, void *buffer, size_t capacity, size_t *got)
{
    struct block *block = tee->first;
    *got = PK_MIN(capacity, block->size - block->taken);
    if (block->is_spooled)
        PK_TRY(read_spooled(tee, buffer, got));
    else
        memcpy(buffer, block->bytes + block->taken, *got);
    block->taken += *got;
    if (block->taken == block->size)
        drop_first(tee);
    return NULL;
}

static struct pk_error *read_side(void *context, void *buffer, size_t capacity, size_t *got)
{
    struct side *side = context;
    struct pk_tee *tee = side->tee;
    if (tee->first && tee->behind == side)
        return take_held(tee, buffer, capacity, got);
    struct pk_bytes bytes;
    PK_TRY(pk_source_peek(tee->source, 1, &bytes));
    *got = PK_MIN(capacity, bytes.size);
    if (!*got)
        return NULL;
    memcpy(buffer, bytes.data, *got);
    pk_source_consume(tee->source, *got);
    tee->behind = &tee->sides[side == tee->sides];
    return hold(tee, buffer, *got);
}

struct pk_tee *pk_tee_create(struct pk_source *source)
{
    struct pk_tee *tee = PK_NEW(struct pk_tee);
    tee->source = source;
    tee->fd = -1;
    for (struct side *side = tee->sides; side < tee->sides + 2; side++) {
        side->tee = tee;
        pk_source_init(&side->source, source->seekable ? source->fd : -1);
        if (source->seekable) {
            side->source.origin = source->origin;
            side->source.size = source->size;
            side->source.is_growing = source->is_growing;
            pk_source_seek(&side->source, source->offset);
        } else {
            side->source.read = read_side;
            side->source.read_context = side;
        }
    }
    return tee;
}

void pk_tee_destroy(struct pk_tee *tee)
{
    if (!tee)
        return;
    while (tee->first)
        drop_first(tee);
    pk_source_deinit(&tee->sides[0].source);
    pk_source_deinit(&tee->sides[1].source);
    pk_close_at(&tee->fd);
    free(tee);
}

struct pk_source *pk_tee_side(struct pk_tee *tee, unsigned side)
{
    assert(side < PK_COUNT(tee->sides));
    return &tee->sides[side].source;
}
