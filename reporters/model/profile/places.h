/*
 * Names that outlast segments. A place is a function of an object, perhaps down to a line or an
 * address; equal places have equal ids, whichever segment or run they came from.
 */
#pragma once

#include "format/command/output.h"
#include "format/support/intern.h"
#include "format/support/map.h"

/* How finely frames are told apart. */
enum pk_grain {
    PK_GRAIN_INLINES = 1U << 0,   /* a frame becomes its function and those inlined into it */
    PK_GRAIN_LINES = 1U << 1,     /* places have files and lines */
    PK_GRAIN_ADDRESSES = 1U << 2, /* places have offsets */
};

enum pk_place_flag {
    PK_PLACE_INLINED = 1U << 0,
    PK_PLACE_NAMELESS = 1U << 1,  /* see pk_is_made_up_name() */
    PK_PLACE_UNMAPPED = 1U << 2,  /* in no object; the flag keeps such a frame from being place 0 */
    PK_PLACE_UNSAMPLED = 1U << 3, /* see pk_places_unsampled() */
};

/* Members marked "text" are for pk_places_text(); 0 is unknown. */
struct pk_place {
    uint64_t offset;   /* in the object */
    uint32_t dso;      /* text: the object's base name; 0 for a marker such as [truncated] */
    uint32_t path;     /* text */
    uint32_t build_id; /* text */
    uint32_t kind;     /* enum pk_object_kind */
    uint32_t symbol;   /* text */
    uint32_t file;     /* text */
    uint32_t line;
    uint32_t flags; /* enum pk_place_flag */
};

struct pk_stored_chain {
    uint32_t count; /* 0 until the frame is named */
    uint32_t first; /* the one place; of several, their index in `long_chains` */
};

/* A further name of the function `symbol` of `dso`. All three are texts. */
struct pk_place_alias {
    uint32_t dso, symbol, name;
    uint32_t folded; /* it is another function, with the same code */
};

/* Zeroed but for `grain`, it is empty. Place 0 is all unknown. */
struct pk_places {
    uint32_t grain; /* enum pk_grain */
    struct pk_rows rows;
    struct pk_strings texts;
    struct pk_map problem_of_dso; /* texts: why an object of that name could not be named */
    struct pk_rows aliases;       /* struct pk_place_alias */

    /* For the open segment. */
    pk_u32_vec text_of_string, dso_of_object, place_of_symbol;
    PK_VEC(struct pk_stored_chain) chain_of_frame;
    pk_u32_vec long_chains;
    uint32_t attachments_seen;
};

void pk_places_deinit(struct pk_places *places);

/* What to ask a scan for, to name frames at this grain once their segment ends. */
uint32_t pk_grain_wants(uint32_t grain);

/* Ids are below this. */
static inline size_t pk_places_count(const struct pk_places *places)
{
    return PK_MAX(places->rows.count, 1U);
}

struct pk_place pk_places_get(const struct pk_places *places, uint32_t place);
uint32_t pk_places_intern(struct pk_places *places, const struct pk_place *place);

/* The place "[unsampled] COMM" of the object "[unsampled]". `comm` may be NULL. */
uint32_t pk_places_unsampled(struct pk_places *places, const char *comm);

/* Add a text or a place of `source` to `places`. */
uint32_t pk_places_copy_text(struct pk_places *places, const struct pk_places *source,
                             uint32_t text);
uint32_t pk_places_copy(struct pk_places *places, const struct pk_places *source, uint32_t place);

/* `id` is from 1, and below the count of `aliases`. */
static inline struct pk_place_alias pk_places_alias(const struct pk_places *places, size_t id)
{
    return ((const struct pk_place_alias *)places->aliases.items)[id];
}

/* NULL for 0. The bytes last as long as `places`. */
static inline const char *pk_places_text(const struct pk_places *places, uint32_t text)
{
    return text ? pk_strings_get(&places->texts, text).data : NULL;
}

/* One name for a stack's frame, unescaped: the symbol, else "[libx.so]", else "[unknown]". */
void pk_places_label(const struct pk_places *places, uint32_t place, struct pk_output *out);

/* A frame's function, then each function inlined into the one before. At least one. */
struct pk_chain {
    const uint32_t *places; /* until the next pk_places_of_frame() */
    uint32_t count;
};

/* Most frames are no more than their symbol, and symbols are far fewer. */
static inline bool pk_places_is_plain(const struct pk_places *places,
                                      const struct pk_dictionary *dictionary, uint32_t frame)
{
    return !places->grain ||
           (places->grain == PK_GRAIN_INLINES &&
            !dictionary->locations[pk_frame_detail(dictionary, frame).location].caller);
}

/* The slow halves of the two functions below. */
struct pk_chain pk_places_name_frame(struct pk_places *places,
                                     const struct pk_dictionary *dictionary, uint32_t frame);
uint32_t pk_places_name_leaf(struct pk_places *places, const struct pk_dictionary *dictionary,
                             uint32_t frame);

/* The place of a plain frame whose symbol has been named; else NULL. */
static inline const uint32_t *pk_places_known(const struct pk_places *places,
                                              const struct pk_dictionary *dictionary,
                                              uint32_t frame)
{
    uint32_t symbol = dictionary->frames[frame].symbol;
    return pk_places_is_plain(places, dictionary, frame) &&
                   symbol < places->place_of_symbol.count && places->place_of_symbol.items[symbol]
               ? &places->place_of_symbol.items[symbol]
               : NULL;
}

/* Names each frame once. Call it at a segment's end, or any time under PK_WANT_SETTLED. */
static inline struct pk_chain
pk_places_of_frame(struct pk_places *places, const struct pk_dictionary *dictionary, uint32_t frame)
{
    const uint32_t *known = pk_places_known(places, dictionary, frame);
    return known ? (struct pk_chain){known, 1} : pk_places_name_frame(places, dictionary, frame);
}

/* The last place of the frame's chain. Call it when pk_places_of_frame() may be called. */
static inline uint32_t pk_places_of_leaf(struct pk_places *places,
                                         const struct pk_dictionary *dictionary, uint32_t frame)
{
    const uint32_t *known = pk_places_known(places, dictionary, frame);
    return known ? *known : pk_places_name_leaf(places, dictionary, frame);
}

/* The text of a string of the open segment. */
uint32_t pk_places_string(struct pk_places *places, const struct pk_dictionary *dictionary,
                          uint32_t string);

static inline uint32_t pk_places_symbol_name(struct pk_places *places,
                                             const struct pk_dictionary *dictionary,
                                             uint32_t symbol)
{
    return pk_places_string(places, dictionary, dictionary->symbols[symbol].name);
}

/* Forgets the segment's ids. */
void pk_places_end_segment(struct pk_places *places);
