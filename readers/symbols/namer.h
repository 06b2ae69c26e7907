/* The symboliser: turns an offset in a mapped file into a named frame of a writer's dictionary. */
#pragma once

#include "readers/files/mapped_file.h"
#include "readers/symbols/known_frames.h"

struct pk_namer;
struct pk_binary; /* one file, kernel, module or process's JIT code; the namer's */

struct pk_namer *pk_namer_create(struct pk_writer *writer, const struct pk_naming_options *options,
                                 const struct pk_origin *origin);
void pk_namer_destroy(struct pk_namer *namer);
PK_DEFINE_CLEANUP(struct pk_namer, pk_namer_destroy)

/* Says that the recording's clock showed `start_ns` no earlier than at this Unix time. */
void pk_namer_set_start(struct pk_namer *namer, uint64_t start_ns, uint64_t unix_ns);

/*
 * Live only, and safe on any thread: takes hold of the file at once, through the process's own
 * root, so that it can still be read once it is replaced or gone. It does not parse the file.
 */
void pk_namer_pin(struct pk_namer *namer, const struct pk_mapped_file *file);

/*
 * The binary behind a mapping; the same one for the same file. It is read only when a frame needs
 * it. `bias` is what to subtract from an address in this mapping to get its offset.
 */
struct pk_binary *pk_namer_binary(struct pk_namer *namer, const struct pk_mapped_file *file,
                                  uint64_t *bias);

/* Likewise for a mapping of code from inside an archive; NULL for any other. */
struct pk_binary *pk_namer_archived_binary(struct pk_namer *namer,
                                           const struct pk_mapped_file *file, uint64_t *bias);

/* The binary of addresses that no mapping holds, whose offsets are the addresses. */
struct pk_binary *pk_namer_unmapped(struct pk_namer *namer, bool kernel);

struct pk_kernel_symbol;

/* The listed symbol of the recorded kernel, code or data, that holds `address`. */
bool pk_namer_find_in_kernel(struct pk_namer *namer, uint64_t address,
                             struct pk_kernel_symbol *symbol);

/* Live, now and then. Returns whether modules have changed, and with them the kernel's frames. */
bool pk_namer_follow_modules(struct pk_namer *namer);

/* Declares kernel code that is in no file, such as a BPF program; or with NULL, its end. */
void pk_namer_kernel_symbol(struct pk_namer *namer, uint64_t address, uint32_t size,
                            const char *name);

/*
 * Declares a function that the recording itself carries, which wins over any file. Call it before
 * the first mapping of `path`. `offset` is a file offset, or for the kernel and its modules an
 * address. A `size` of 0 reaches to the next function. `name` may be mangled.
 */
void pk_namer_recorded_symbol(struct pk_namer *namer, const char *path, uint64_t offset,
                              uint64_t size, const char *name);

/* How a frame is used, which decides what is worth finding out about it. */
enum pk_frame_role {
    PK_ROLE_LEAF,   /* a sampled or interrupted address */
    PK_ROLE_RETURN, /* a caller's return address */
    PK_ROLE_BRANCH, /* one end of a branch */
};

struct pk_mapped_ip {
    struct pk_binary *binary;
    uint64_t offset;
    uint32_t instance; /* of pk_object */
    enum pk_frame_role role;
};

/* The offset of a byte of the instruction that names the address. */
static inline uint64_t pk_mapped_ip_inside(const struct pk_mapped_ip *ip)
{
    return ip->offset - (ip->role == PK_ROLE_RETURN);
}

/*
 * The address's frame in the writer's open segment; a hash look-up when it was seen before.
 * `time_ns` picks among JIT functions that reused an address, so their frames must not be cached. A
 * frame of the running kernel may get its row only at the writer's next flush.
 */
uint32_t pk_namer_frame(struct pk_namer *namer, const struct pk_mapped_ip *ip, uint64_t time_ns);

struct pk_runtime_frame;

/* Likewise for an interned frame of a runtime, which must last until the namer's last flush. */
uint32_t pk_namer_runtime_frame(struct pk_namer *namer, const struct pk_runtime_frame *frame);

/* Frames that pk_namer_frame() would give again for this instance. They last for the segment. */
const struct pk_known_frames *pk_namer_known_frames(struct pk_namer *namer,
                                                    struct pk_binary *binary, uint32_t instance);

/* The object that this binary's frames have in the open segment, for placements. */
uint32_t pk_namer_object(struct pk_namer *namer, struct pk_binary *binary, uint32_t instance);

/*
 * Gives the writer the details that are ready, or with `wait` all of them. Call it before each
 * flush, and with `wait` before a segment or run ends. Only those found beside are ever pending.
 */
void pk_namer_flush(struct pk_namer *namer, bool wait);
