/* The broad sort of code that a named frame is in, which pictures show by colour. */
#pragma once

#include "reporters/model/profile/named_frames.h"

enum pk_code_class {
    PK_CODE_PROGRAM,
    PK_CODE_LIBRARY,
    PK_CODE_KERNEL,
    PK_CODE_JIT,
    PK_CODE_OTHER,
};

enum pk_code_class pk_code_class_of(const struct pk_named_frames *named_frames,
                                    uint32_t named_frame);

/*
 * Notes the enum pk_language of each named frame that the segment's frames have been given. Call it
 * at the segment's end, before its ids are forgotten. `languages` grows only as far as it must.
 */
void pk_find_languages(struct pk_named_frames *named_frames, const struct pk_dictionary *dictionary,
                       pk_u8_vec *languages);
