#include "readers/ftrace/print/attachments.h"

enum {
    MAX_CACHED_ADDRESSES = 1 << 18
};

void pk_attachments_deinit(struct pk_attachments *attachments)
{
    for (size_t i = 0; i < attachments->formats.capacity; i++)
        pk_event_format_destroy((void *)(uintptr_t)attachments->formats.slots[i].value);
    pk_map_deinit(&attachments->formats);
    pk_map_deinit(&attachments->format_rows);
    pk_map_deinit(&attachments->string_rows);
    pk_map_deinit(&attachments->symbol_of_address);
    pk_vec_free(&attachments->symbols);
    *attachments = (struct pk_attachments){0};
}

static size_t count_symbols_up_to(struct pk_attachments *attachments, uint64_t address)
{
    size_t cached = pk_map_get(&attachments->symbol_of_address, address);
    if (cached)
        return cached - 1;
    size_t low = 0, high = attachments->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (attachments->symbols.items[middle].key <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (attachments->symbol_of_address.count < MAX_CACHED_ADDRESSES)
        pk_map_put(&attachments->symbol_of_address, address, low + 1);
    return low;
}

static bool find_symbol(void *context, uint64_t address, struct pk_traced_symbol *symbol)
{
    struct pk_attachments *attachments = context;
    size_t count = count_symbols_up_to(attachments, address);
    const struct pk_attachment *row = count ? &attachments->symbols.items[count - 1] : NULL;
    if (!row || !row->name)
        return false;
    *symbol = (struct pk_traced_symbol){
        .name = pk_string(attachments->dictionary, row->name),
        .module = pk_string(attachments->dictionary, row->data),
        .start = row->key,
        .size = count < attachments->symbols.count ? row[1].key - row->key : 0,
    };
    return true;
}

static const char *find_string(void *context, uint64_t address)
{
    const struct pk_attachments *attachments = context;
    const struct pk_dictionary *dictionary = attachments->dictionary;
    uint64_t row = pk_map_get(&attachments->string_rows, address);
    return row ? pk_string(dictionary, dictionary->attachments[row].data) : NULL;
}

/* The nameless row that ends one symbol comes before the symbol that begins there. */
static int compare_symbols(const void *left, const void *right)
{
    const struct pk_attachment *a = left, *b = right;
    return a->key != b->key ? PK_COMPARE(a->key, b->key) : PK_COMPARE(a->name, b->name);
}

static void index_row(struct pk_attachments *attachments, uint32_t id)
{
    const struct pk_attachment *row = &attachments->dictionary->attachments[id];
    if (row->kind == PK_ATTACH_TRACE_ABI)
        attachments->abi = (struct pk_trace_abi){.long_size = (uint8_t)row->key == 4 ? 4 : 8,
                                                 .big_endian = row->key & PK_ABI_KEY_BIG_ENDIAN};
    else if (row->kind == PK_ATTACH_TRACE_FORMAT)
        pk_map_put(&attachments->format_rows, row->key, id);
    else if (row->kind == PK_ATTACH_PRINTK_FORMAT)
        pk_map_put(&attachments->string_rows, row->key, id);
    else if (row->kind == PK_ATTACH_KERNEL_NAME)
        pk_vec_push(&attachments->symbols, *row);
}

void pk_attachments_update(struct pk_attachments *attachments,
                           const struct pk_dictionary *dictionary)
{
    if (!attachments->dictionary) {
        attachments->abi = PK_NATIVE_TRACE_ABI;
        attachments->kernel = (struct pk_kernel_view){find_symbol, find_string, attachments};
    }
    attachments->dictionary = dictionary;
    size_t symbol_count = attachments->symbols.count;
    while (attachments->indexed < dictionary->attachment_count)
        index_row(attachments, attachments->indexed++);
    if (attachments->symbols.count != symbol_count) {
        pk_vec_sort(&attachments->symbols, compare_symbols);
        pk_map_clear(&attachments->symbol_of_address);
    }
}

const struct pk_event_format *pk_attachments_format_of_id(struct pk_attachments *attachments,
                                                          uint64_t id)
{
    struct pk_event_format *format = pk_map_get_pointer(&attachments->formats, id);
    uint64_t row_id = format ? 0 : pk_map_get(&attachments->format_rows, id);
    if (row_id) {
        const struct pk_dictionary *dictionary = attachments->dictionary;
        const struct pk_attachment *row = &dictionary->attachments[row_id];
        format = pk_event_format_create(pk_string(dictionary, row->name),
                                        dictionary->strings[row->data], attachments->abi);
        pk_map_put_pointer(&attachments->formats, id, format);
    }
    return format;
}
