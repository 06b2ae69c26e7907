#include "readers/jit/declared_code.h"

void pk_declared_code_deinit(pk_declared_code *code)
{
    pk_vec_each(function, code)
        free((char *)function->name);
    pk_vec_free(code);
}

static size_t first_ending_after(const pk_declared_code *code, uint64_t address)
{
    size_t low = 0;
    for (size_t count = code->count; count; count /= 2) {
        const struct pk_function *middle = &code->items[low + count / 2];
        low += middle->start + middle->size <= address ? count - count / 2 : 0;
    }
    return low;
}

void pk_declared_code_set(pk_declared_code *code, uint64_t start, uint32_t size, const char *name)
{
    if (start + size <= start)
        return;
    pk_vec_reserve(code, code->count + 1);
    size_t first = first_ending_after(code, start), end = first, added = name && *name;
    for (; end < code->count && code->items[end].start < start + size; end++)
        free((char *)code->items[end].name);
    memmove(code->items + first + added, code->items + end,
            (code->count - end) * sizeof *code->items);
    code->count += added - (end - first);
    if (added)
        code->items[first] = (struct pk_function){start, size, .name = pk_strdup(name)};
}

struct pk_function pk_declared_code_find(const pk_declared_code *code, uint64_t address)
{
    size_t at = first_ending_after(code, address);
    return at < code->count && code->items[at].start <= address ? code->items[at]
                                                                : (struct pk_function){0};
}
