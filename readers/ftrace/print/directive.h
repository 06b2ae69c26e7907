/* One % directive of the kernel's printf, and writing a value by it. What is written is escaped. */
#pragma once

#include "format/support/scanner.h"
#include "readers/ftrace/raw/raw_event.h"

enum pk_directive_kind {
    PK_DIRECTIVE_INVALID,
    PK_DIRECTIVE_PERCENT,
    PK_DIRECTIVE_INTEGER, /* also %c, and %p alone */
    PK_DIRECTIVE_STRING,
    PK_DIRECTIVE_SYMBOL,  /* %ps, %pS and their kin */
    PK_DIRECTIVE_POINTED, /* %pI4, %pM and others that show the bytes pointed at */
};

enum {
    PK_NOT_GIVEN = -1,
    PK_FROM_ARGUMENT = -2, /* a width or precision of "*" */
};

struct pk_directive {
    enum pk_directive_kind kind;
    char letter;
    char extension[7]; /* what follows %p */
    struct pk_integer_type type;
    int width, precision;
    bool left, zeros, alternate;
    char positive_sign; /* '+', ' ' or NUL */
};

/* Reads what follows a '%'. */
struct pk_directive pk_directive_parse(struct pk_scanner *format, struct pk_trace_abi abi);

/* Each fills in a PK_FROM_ARGUMENT. */
void pk_directive_set_width(struct pk_directive *directive, int32_t width);
void pk_directive_set_precision(struct pk_directive *directive, int32_t precision);

void pk_directive_write_integer(struct pk_output *out, const struct pk_directive *directive,
                                uint64_t value);
void pk_directive_write_string(struct pk_output *out, const struct pk_directive *directive,
                               struct pk_bytes text);
void pk_directive_write_symbol(struct pk_output *out, const struct pk_directive *directive,
                               uint64_t address, const struct pk_raw_event *event);
void pk_directive_write_pointed(struct pk_output *out, const struct pk_directive *directive,
                                struct pk_bytes bytes, const struct pk_raw_event *event);

/* The text between directives, in which newlines and tabs stand as they are. */
void pk_write_format_text(struct pk_output *out, struct pk_bytes text);
