#include "readers/elf/symbols.h"

#include <elf.h>

void pk_symbols_deinit(struct pk_symbols *symbols)
{
    pk_vec_free(&symbols->spans);
    pk_vec_free(&symbols->entries);
}

void pk_symbols_add(struct pk_symbols *symbols, uint64_t start, uint64_t end,
                    struct pk_symbol_entry entry)
{
    pk_intervals_add(&symbols->spans, start, end, (uint32_t)symbols->entries.count);
    pk_vec_push(&symbols->entries, entry);
    symbols->sorted = false;
}

/* The vdso's prefix counts as none: it tells those functions from libc's, which call them. */
static size_t underscores(const char *name)
{
    return strncmp(name, "__vdso_", strlen("__vdso_")) == 0 ? 0 : strspn(name, "_");
}

/* Whether `later` is a better name than `earlier` for the address that they share. */
static bool is_better(const struct pk_symbol_entry *later, const struct pk_symbol_entry *earlier)
{
    if (later->is_unsized != earlier->is_unsized)
        return earlier->is_unsized;
    if (later->is_label && later->is_unsized)
        return earlier->is_label;
    bool is_exported = later->binding != STB_LOCAL;
    int order = PK_COMPARE(is_exported, earlier->binding != STB_LOCAL);
    if (!order)
        order = PK_COMPARE(underscores(earlier->name), underscores(later->name));
    if (!order)
        order = PK_COMPARE(earlier->is_obsolete, later->is_obsolete);
    if (!order)
        order = PK_COMPARE(earlier->binding == STB_WEAK, later->binding == STB_WEAK);
    if (order)
        return order > 0;
    /* People call open, not open64. Of internal names the longest says the most. */
    order = PK_COMPARE(strcspn(later->name, "@"), strcspn(earlier->name, "@"));
    if (!order && is_exported && *later->name != '_')
        order = strcmp(later->name, earlier->name); /* strtol, not strtoq */
    return is_exported ? order < 0 : order > 0;
}

static const struct pk_symbol_entry *entry_of(const struct pk_symbols *symbols,
                                              const struct pk_interval *span)
{
    return &symbols->entries.items[span->value];
}

/* The best of the aliases that end at index `*end` and hold `address`. Moves `*end` before them. */
static const struct pk_interval *best_alias(const struct pk_symbols *symbols, size_t *end,
                                            uint64_t address)
{
    const struct pk_interval *spans = symbols->spans.items;
    const struct pk_interval *last = &spans[*end - 1];
    const struct pk_interval *best = NULL;
    bool has_size = false;
    while (*end && spans[*end - 1].start == last->start)
        --*end;
    for (const struct pk_interval *alias = &spans[*end]; alias <= last; alias++) {
        has_size |= !entry_of(symbols, alias)->is_unsized;
        if (pk_interval_holds(alias, address) &&
            (!best || is_better(entry_of(symbols, alias), entry_of(symbols, best))))
            best = alias;
    }
    return best && has_size && entry_of(symbols, best)->is_unsized ? NULL : best;
}

/* A sized function, starting before index `end`, that holds `address`. */
static const struct pk_interval *enclosing(const struct pk_symbols *symbols, size_t end,
                                           uint64_t address)
{
    for (size_t at = end; at && end - at < PK_INTERVALS_NESTING; at--) {
        const struct pk_interval *span = &symbols->spans.items[at - 1];
        if (pk_interval_holds(span, address) && !entry_of(symbols, span)->is_unsized)
            return best_alias(symbols, &at, address);
    }
    return NULL;
}

struct pk_function pk_symbols_find(struct pk_symbols *symbols, uint64_t address)
{
    if (!symbols->sorted)
        pk_intervals_sort(&symbols->spans);
    symbols->sorted = true;

    size_t next = pk_intervals_rank(&symbols->spans, address);
    size_t before = next;
    const struct pk_interval *span = next ? best_alias(symbols, &before, address) : NULL;
    if (!span || (entry_of(symbols, span)->is_label && entry_of(symbols, span)->is_unsized))
        span = enclosing(symbols, before, address) ?: span;
    if (!span)
        return (struct pk_function){0};

    const struct pk_symbol_entry *entry = entry_of(symbols, span);
    struct pk_function function = {span->start, span->size, entry->name,
                                   .is_unsized = entry->is_unsized && !entry->is_measured};
    if (entry->is_unsized && next < symbols->spans.count)
        function.size =
            (uint32_t)PK_MIN(symbols->spans.items[next].start - span->start, span->size);
    return function;
}

void pk_symbols_set_size(struct pk_symbols *symbols, uint64_t start, uint32_t size)
{
    struct pk_interval *spans = symbols->spans.items;
    for (size_t end = pk_intervals_rank(&symbols->spans, start);
         end && spans[end - 1].start == start;) {
        spans[--end].size = size;
        symbols->entries.items[spans[end].value].is_measured = true;
    }
}

void pk_symbols_names(const struct pk_symbols *symbols, uint64_t start, pk_symbol_entry_vec *names)
{
    const struct pk_interval *spans = symbols->spans.items;
    for (size_t end = pk_intervals_rank(&symbols->spans, start);
         end && spans[end - 1].start == start;)
        pk_vec_push(names, *entry_of(symbols, &spans[--end]));
}
