#include "readers/input/kept_name.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "format/support/scanner.h"

#define TIME_FORMAT "-%Y%m%dT%H%M%SZ"
#define ENDING ".pkd"
#define SECOND_NS UINT64_C(1000000000)

enum {
    NUMBER_DIGITS = 10
};

struct pk_kept_name pk_kept_name_make(uint64_t number, uint64_t unix_ns)
{
    assert(number <= PK_KEPT_LAST_NUMBER);
    struct pk_kept_name name = {number, .is_open = true};
    time_t unix_s = (time_t)(unix_ns / SECOND_NS);
    struct tm utc;
    snprintf(name.stem, sizeof name.stem, "%0*" PRIu64, NUMBER_DIGITS, number);
    strftime(name.stem + NUMBER_DIGITS, sizeof name.stem - NUMBER_DIGITS, TIME_FORMAT,
             gmtime_r(&unix_s, &utc));
    return name;
}

bool pk_kept_name_parse(const char *text, struct pk_kept_name *name)
{
    static const char form[] = PK_KEPT_STEM_FORM;
    size_t length = strlen(form);
    for (size_t i = 0; i < length; i++)
        if (form[i] == '0' ? !pk_is_digit(text[i]) : text[i] != form[i])
            return false;
    *name = (struct pk_kept_name){.is_open = strcmp(text + length, PK_KEPT_OPEN_ENDING) == 0};
    pk_text_decimal((struct pk_bytes){text, NUMBER_DIGITS}, &name->number);
    memcpy(name->stem, text, length);
    return name->is_open || strcmp(text + length, ENDING) == 0;
}

struct pk_kept_name_text pk_kept_name_text(const struct pk_kept_name *name)
{
    struct pk_kept_name_text result;
    stpcpy(stpcpy(result.text, name->stem), name->is_open ? PK_KEPT_OPEN_ENDING : ENDING);
    return result;
}

uint64_t pk_kept_name_unix_ns(const struct pk_kept_name *name)
{
    struct tm utc = {0};
    time_t unix_s = strptime(name->stem + NUMBER_DIGITS, TIME_FORMAT, &utc) ? timegm(&utc) : 0;
    return unix_s < 0 ? 0 : (uint64_t)unix_s * SECOND_NS;
}
