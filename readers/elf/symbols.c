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
    pk_spans_add(&symbols->spans, start, end, (uint32_t)symbols->entries.count);
    pk_vec_push(&symbols->entries, entry);
    symbols->sorted = false;
}

static int binding_rank(uint8_t binding)
{
    return binding == STB_GLOBAL ? 2 : binding != STB_WEAK;
}

/* Whether `later` is a better name than `earlier` for the address that they share. */
static bool is_better(const struct pk_symbol_entry *later, const struct pk_symbol_entry *earlier)
{
    if (later->is_unsized || earlier->is_unsized)
        return earlier->is_unsized;
    int order = PK_COMPARE(binding_rank(later->binding), binding_rank(earlier->binding));
    if (!order)
        order = PK_COMPARE(strspn(earlier->name, "_"), strspn(later->name, "_"));
    if (!order)
        order = PK_COMPARE(strlen(later->name), strlen(earlier->name));
    return order > 0;
}

static const struct pk_symbol_entry *entry_of(const struct pk_symbols *symbols,
                                              const struct pk_span *span)
{
    return &symbols->entries.items[span->value];
}

/* The best of the aliases that end at index `*end` and hold `address`. Moves `*end` before them. */
static const struct pk_span *best_alias(const struct pk_symbols *symbols, size_t *end,
                                        uint64_t address)
{
    const struct pk_span *spans = symbols->spans.items;
    const struct pk_span *last = &spans[*end - 1];
    const struct pk_span *best = NULL;
    bool has_size = false;
    while (*end && spans[*end - 1].start == last->start)
        --*end;
    for (const struct pk_span *alias = &spans[*end]; alias <= last; alias++) {
        has_size |= !entry_of(symbols, alias)->is_unsized;
        if (pk_span_holds(alias, address) &&
            (!best || is_better(entry_of(symbols, alias), entry_of(symbols, best))))
            best = alias;
    }
    return best && has_size && entry_of(symbols, best)->is_unsized ? NULL : best;
}

/* A sized function, starting before index `end`, that holds `address`. */
static const struct pk_span *enclosing(const struct pk_symbols *symbols, size_t end,
                                       uint64_t address)
{
    for (size_t at = end; at && end - at < PK_SPANS_NESTING; at--) {
        const struct pk_span *span = &symbols->spans.items[at - 1];
        if (pk_span_holds(span, address) && !entry_of(symbols, span)->is_unsized)
            return best_alias(symbols, &at, address);
    }
    return NULL;
}

struct pk_function pk_symbols_find(struct pk_symbols *symbols, uint64_t address)
{
    if (!symbols->sorted)
        pk_spans_sort(&symbols->spans);
    symbols->sorted = true;

    size_t next = pk_spans_rank(&symbols->spans, address);
    size_t before = next;
    const struct pk_span *span = next ? best_alias(symbols, &before, address) : NULL;
    if (!span || (entry_of(symbols, span)->is_label && entry_of(symbols, span)->is_unsized))
        span = enclosing(symbols, before, address) ?: span;
    if (!span)
        return (struct pk_function){0};

    const struct pk_symbol_entry *entry = entry_of(symbols, span);
    struct pk_function function = {span->start, span->size, entry->name,
                                   .is_unsized = entry->is_unsized};
    if (entry->is_unsized && next < symbols->spans.count)
        function.size =
            (uint32_t)PK_MIN(symbols->spans.items[next].start - span->start, span->size);
    return function;
}
