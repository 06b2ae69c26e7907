#include "format/support/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct pk_error no_memory = {PK_FAILED, ENOMEM, PK_NO_OFFSET, "out of memory"};

struct pk_error *pk_error_no_memory(void)
{
    return (struct pk_error *)&no_memory;
}

void pk_error_free(struct pk_error *error)
{
    if (error != &no_memory)
        free(error);
}

/* An error like `model` whose message is the formatted text, `joint` and `tail`. */
PK_PRINTF(4, 0)
static struct pk_error *compose(struct pk_error model, const char *joint, const char *tail,
                                const char *format, va_list arguments)
{
    char *head;
    if (vasprintf(&head, format, arguments) < 0)
        return pk_error_no_memory();
    size_t size = strlen(head) + strlen(joint) + strlen(tail) + 1;
    struct pk_error *error = malloc(sizeof *error + size);
    if (error) {
        char *message = (char *)(error + 1);
        snprintf(message, size, "%s%s%s", head, joint, tail);
        *error = model;
        error->message = message;
    }
    free(head);
    return error ? error : pk_error_no_memory();
}

#define COMPOSE(model, joint, tail, format)                                     \
    ({                                                                          \
        va_list arguments;                                                      \
        va_start(arguments, format);                                            \
        struct pk_error *made = compose(model, joint, tail, format, arguments); \
        va_end(arguments);                                                      \
        made;                                                                   \
    })

struct pk_error *pk_fail(const char *format, ...)
{
    struct pk_error model = {.status = PK_FAILED, .offset = PK_NO_OFFSET};
    return COMPOSE(model, "", "", format);
}

struct pk_error *pk_fail_usage(const char *format, ...)
{
    struct pk_error model = {.status = PK_USAGE, .offset = PK_NO_OFFSET};
    return COMPOSE(model, "", "", format);
}

struct pk_error *pk_fail_errno(int errnum, const char *format, ...)
{
    struct pk_error model = {.status = PK_FAILED, .errnum = errnum, .offset = PK_NO_OFFSET};
    return COMPOSE(model, ": ", strerror(errnum), format);
}

struct pk_error *pk_fail_damaged(uint64_t offset, const char *format, ...)
{
    struct pk_error model = {.status = PK_DAMAGED, .offset = offset};
    char numbers[32] = "";
    if (offset != PK_NO_OFFSET)
        snprintf(numbers, sizeof numbers, " at byte %" PRIu64, offset);
    return COMPOSE(model, "", numbers, format);
}

struct pk_error *pk_error_wrap(struct pk_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    struct pk_error *wrapped = COMPOSE(*error, ": ", error->message, format);
    pk_error_free(error);
    return wrapped;
}

struct pk_error *pk_error_copy(const struct pk_error *error)
{
    struct pk_error *copy = pk_fail("%s", error->message);
    if (copy != &no_memory) {
        copy->status = error->status;
        copy->errnum = error->errnum;
        copy->offset = error->offset;
    }
    return copy;
}

struct pk_error *pk_error_worst(struct pk_error *first, struct pk_error *second)
{
    bool second_wins =
        !first || (second && first->status == PK_DAMAGED && second->status != PK_DAMAGED);
    pk_error_free(second_wins ? first : second);
    return second_wins ? second : first;
}
