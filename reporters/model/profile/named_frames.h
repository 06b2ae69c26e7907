/*
 * Names that outlast segments. A named frame is a function of an object, perhaps down to a line or
 * an address; equal named frames have equal ids, whichever segment or run they came from.
 */
#pragma once

#include "format/command/output.h"
#include "format/reader/inline_chain.h"
#include "format/support/intern.h"
#include "format/support/map.h"

/* How finely frames are told apart. */
enum pk_granularity {
    PK_GRANULARITY_INLINES = 1U << 0,   /* a frame becomes its function and those inlined into it */
    PK_GRANULARITY_LINES = 1U << 1,     /* named frames have files and lines */
    PK_GRANULARITY_ADDRESSES = 1U << 2, /* named frames have offsets */
};

enum pk_named_frame_flag {
    PK_NAMED_FRAME_INLINED = 1U << 0,
    PK_NAMED_FRAME_NAMELESS = 1U << 1, /* see pk_is_made_up_name() */
    PK_NAMED_FRAME_UNMAPPED =
        1U << 2, /* in no object; the flag keeps such a frame from being named frame 0 */
    PK_NAMED_FRAME_UNSAMPLED = 1U << 3, /* see pk_named_frames_unsampled() */
};

/* Members marked "text" are for pk_named_frames_text(); 0 is unknown. */
struct pk_named_frame {
    uint64_t offset;   /* in the object */
    uint32_t dso;      /* text: the object's base name; 0 for a marker such as [truncated] */
    uint32_t path;     /* text */
    uint32_t build_id; /* text */
    uint32_t kind;     /* enum pk_object_kind */
    uint32_t symbol;   /* text */
    uint32_t file;     /* text */
    uint32_t line;
    uint32_t flags; /* enum pk_named_frame_flag */
};

struct pk_stored_chain {
    uint32_t count; /* 0 until the frame is named */
    uint32_t first; /* the one named frame; of several, their index in `long_chains` */
};

/* A further name of the function `symbol` of `dso`. All three are texts. */
struct pk_named_frame_alias {
    uint32_t dso, symbol, name;
    uint32_t folded; /* it is another function, with the same code */
};

/* Zeroed but for `granularity`, it is empty. Frame 0 is all unknown. */
struct pk_named_frames {
    uint32_t granularity; /* enum pk_granularity */
    struct pk_rows rows;
    struct pk_strings texts;
    struct pk_map problem_of_dso; /* texts: why an object of that name could not be named */
    struct pk_rows aliases;       /* struct pk_named_frame_alias */
    bool exact_only;              /* an approximate frame is only its own function */
    bool left_out_approximate;    /* that has made a difference */

    /* For the open segment. */
    pk_u32_vec text_of_string, dso_of_object, named_frame_of_symbol;
    pk_u32_vec plain_of_symbol; /* see struct pk_plain_frames */
    PK_VEC(struct pk_stored_chain) chain_of_frame;
    pk_u32_vec long_chains;
    uint32_t attachments_seen;
};

void pk_named_frames_deinit(struct pk_named_frames *named_frames);

/* What to ask a scan for, to name frames at this granularity once their segment ends. */
uint32_t pk_granularity_wants(uint32_t granularity);

/* Ids are below this. */
static inline size_t pk_named_frames_count(const struct pk_named_frames *named_frames)
{
    return PK_MAX(named_frames->rows.count, 1U);
}

struct pk_named_frame pk_named_frames_get(const struct pk_named_frames *named_frames,
                                          uint32_t named_frame);
uint32_t pk_named_frames_intern(struct pk_named_frames *named_frames,
                                const struct pk_named_frame *named_frame);

/* The named frame "[unsampled] COMM" of the object "[unsampled]". `comm` may be NULL. */
uint32_t pk_named_frames_unsampled(struct pk_named_frames *named_frames, const char *comm);

/* Add a text or a named frame of `source` to `named_frames`. */
uint32_t pk_named_frames_copy_text(struct pk_named_frames *named_frames,
                                   const struct pk_named_frames *source, uint32_t text);
uint32_t pk_named_frames_copy(struct pk_named_frames *named_frames,
                              const struct pk_named_frames *source, uint32_t named_frame);

/* `id` is from 1, and below the count of `aliases`. */
static inline struct pk_named_frame_alias
pk_named_frames_alias(const struct pk_named_frames *named_frames, size_t id)
{
    return ((const struct pk_named_frame_alias *)named_frames->aliases.items)[id];
}

/* NULL for 0. The bytes last as long as `named_frames`. */
static inline const char *pk_named_frames_text(const struct pk_named_frames *named_frames,
                                               uint32_t text)
{
    return text ? pk_strings_get(&named_frames->texts, text).data : NULL;
}

/* One name for a stack's frame, unescaped: the symbol, else "[libx.so]", else "[unknown]". */
void pk_named_frames_label(const struct pk_named_frames *named_frames, uint32_t named_frame,
                           struct pk_output *out);

/* A frame's function, then each function inlined into the one before. At least one. */
struct pk_chain {
    const uint32_t *named_frames; /* until the next pk_named_frames_of_frame() */
    uint32_t count;
};

/* The chain of a frame that is not plain; empty until the frame has been named. */
static inline struct pk_chain pk_named_frames_known(const struct pk_named_frames *named_frames,
                                                    uint32_t frame)
{
    if (frame >= named_frames->chain_of_frame.count)
        return (struct pk_chain){0};
    const struct pk_stored_chain *chain = &named_frames->chain_of_frame.items[frame];
    return (struct pk_chain){chain->count > 1 ? named_frames->long_chains.items + chain->first
                                              : &chain->first,
                             chain->count};
}

/* Names each frame once. Call it at a segment's end, or any time under PK_WANT_SETTLED. */
struct pk_chain pk_named_frames_of_frame(struct pk_named_frames *named_frames,
                                         const struct pk_dictionary *dictionary, uint32_t frame);

/*
 * Most frames are no more than their symbol, and symbols are far fewer. This is what a loop needs
 * to tell, until the dictionary grows.
 */
struct pk_plain_frames {
    const struct pk_frame *frames;
    const struct pk_detail *details;
    const struct pk_location *locations; /* NULL when any location tells frames apart */
    const uint32_t *of_symbol;           /* for frames without one; 0 until it is known */
    uint32_t detail_count;               /* 0 when none does */
};

static inline struct pk_plain_frames pk_plain_frames_of(struct pk_named_frames *named_frames,
                                                        const struct pk_dictionary *dictionary)
{
    uint32_t granularity = named_frames->granularity;
    if (named_frames->plain_of_symbol.count < dictionary->symbol_count)
        pk_vec_extend(&named_frames->plain_of_symbol, dictionary->symbol_count);
    return (struct pk_plain_frames){
        dictionary->frames, dictionary->details,
        granularity == PK_GRANULARITY_INLINES ? dictionary->locations : NULL,
        named_frames->plain_of_symbol.items, granularity ? dictionary->detail_count : 0};
}

static inline bool pk_frame_has_own_place(const struct pk_plain_frames *plain, uint32_t frame)
{
    uint32_t location = frame < plain->detail_count ? plain->details[frame].location : 0;
    return location && (!plain->locations || plain->locations[location].caller ||
                        plain->locations[location].function);
}

/* The named frame of a plain frame whose symbol has been met; else 0. */
static inline uint32_t pk_plain_frame(const struct pk_plain_frames *plain, uint32_t frame)
{
    return pk_frame_has_own_place(plain, frame) ? 0 : plain->of_symbol[plain->frames[frame].symbol];
}

/* The slow half of the function below. */
uint32_t pk_named_frames_name_leaf(struct pk_named_frames *named_frames,
                                   const struct pk_dictionary *dictionary, uint32_t frame);

/* The last named frame of the frame's chain. Call it when pk_named_frames_of_frame() may be. */
static inline uint32_t pk_named_frames_of_leaf(struct pk_named_frames *named_frames,
                                               const struct pk_dictionary *dictionary,
                                               uint32_t frame)
{
    struct pk_plain_frames plain = pk_plain_frames_of(named_frames, dictionary);
    return pk_plain_frame(&plain, frame)
               ?: pk_named_frames_name_leaf(named_frames, dictionary, frame);
}

/* The text of a string of the open segment. */
uint32_t pk_named_frames_string(struct pk_named_frames *named_frames,
                                const struct pk_dictionary *dictionary, uint32_t string);

static inline uint32_t pk_named_frames_symbol_name(struct pk_named_frames *named_frames,
                                                   const struct pk_dictionary *dictionary,
                                                   uint32_t symbol)
{
    return pk_named_frames_string(named_frames, dictionary, dictionary->symbols[symbol].name);
}

/* Forgets the segment's ids. */
void pk_named_frames_end_segment(struct pk_named_frames *named_frames);
