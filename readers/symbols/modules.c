#include "readers/symbols/modules.h"

#include <fcntl.h>

#include "format/command/library.h"
#include "format/support/hash.h"
#include "format/support/scanner.h"
#include "format/support/source.h"

enum {
    CHECK_INTERVAL_NS = 20000000,  /* less than the time that a sample takes to be named */
    UNLOADED_KEPT_NS = 2000000000, /* more than that */
    MAX_LINE_BYTES = 64 << 10,
};

/* A line is NAME SIZE USE_COUNT USERS STATE ADDRESS. The third to fifth move no code. */
static uint64_t read_signature(const char *proc)
{
    PK_AUTO_FREE char *path = pk_format("%s/modules", proc);
    PK_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, fd);
    uint64_t signature = 0;
    struct pk_error *error;
    for (struct pk_bytes line;
         !(error = pk_source_line(&source, MAX_LINE_BYTES, &line)) && line.size;) {
        for (int field = 1; field <= 6; field++) {
            struct pk_bytes word = pk_text_take_field(&line);
            if (field < 3 || field > 5)
                signature = XXH3_64bits_withSeed(word.data, word.size, signature);
        }
    }
    pk_error_ignore(error);
    return signature;
}

void pk_modules_follow(struct pk_modules *modules, const char *proc)
{
    *modules = (struct pk_modules){proc, .signature = read_signature(proc)};
}

void pk_modules_deinit(struct pk_modules *modules)
{
    pk_vec_each(list, &modules->lists)
        pk_kallsyms_destroy(list->symbols);
    pk_vec_free(&modules->lists);
}

/* Those that pk_modules_list() has not given out for some time. */
static void drop_old_lists(struct pk_modules *modules, uint64_t now_ns)
{
    struct pk_module_list *lists = modules->lists.items;
    while (modules->lists.count > 1 && (now_ns - lists[1].read_ns) / 2 > UNLOADED_KEPT_NS) {
        pk_kallsyms_destroy(lists->symbols);
        memmove(lists, lists + 1, --modules->lists.count * sizeof *lists);
    }
}

void pk_modules_refresh(struct pk_modules *modules, uint64_t now_ns)
{
    if (!modules->proc || now_ns - modules->checked_ns < CHECK_INTERVAL_NS)
        return;
    modules->checked_ns = now_ns;
    drop_old_lists(modules, now_ns);
    uint64_t signature = read_signature(modules->proc);
    if (signature == modules->signature)
        return;
    PK_AUTO_FREE char *path = pk_format("%s/kallsyms", modules->proc);
    pk_vec_push(&modules->lists, (struct pk_module_list){pk_kallsyms_of_modules(path), now_ns});
    modules->signature = signature;
    modules->changes++;
}

struct pk_kallsyms *pk_modules_list(const struct pk_modules *modules, struct pk_kallsyms *first,
                                    uint64_t address)
{
    for (size_t i = modules->lists.count; i--;) {
        const struct pk_module_list *list = &modules->lists.items[i];
        /* Samples of a module that has just been unloaded may still be on their way. */
        if (modules->checked_ns - list->read_ns > UNLOADED_KEPT_NS ||
            pk_kallsyms_find(list->symbols, address, &(struct pk_kernel_symbol){0}))
            return list->symbols;
    }
    return first;
}
