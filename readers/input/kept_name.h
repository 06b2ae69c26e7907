/* The name of a file in a pkkeep folder, such as 0000000042-20270102T140210Z.pkd. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PK_KEPT_STEM_FORM "0000000000-00000000T000000Z"
#define PK_KEPT_OPEN_ENDING ".open.pkd"
#define PK_KEPT_LAST_NUMBER 9999999999U

struct pk_kept_name {
    uint64_t number;
    char stem[sizeof PK_KEPT_STEM_FORM]; /* all but the ending. Stems sort as numbers do */
    bool is_open;                        /* it has the ending of a file that is not finished */
};

struct pk_kept_name_text {
    char text[sizeof PK_KEPT_STEM_FORM PK_KEPT_OPEN_ENDING];
};

/* That of an open file whose first record has this Unix time. */
struct pk_kept_name pk_kept_name_make(uint64_t number, uint64_t unix_ns);

bool pk_kept_name_parse(const char *text, struct pk_kept_name *name);
struct pk_kept_name_text pk_kept_name_text(const struct pk_kept_name *name);

/* The second of the first record. */
uint64_t pk_kept_name_unix_ns(const struct pk_kept_name *name);
