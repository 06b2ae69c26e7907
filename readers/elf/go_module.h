/* Finds the two structures through which Go's runtime reaches its own table of functions. */
#pragma once

#include "readers/elf/elf_file.h"

enum {
    PK_GO_MODULE_WORDS = 48
};

struct pk_go_module {
    struct pk_bytes table; /* from its header to the end of its section */
    size_t word_size;
    bool has_start_line;
    uint64_t words[PK_GO_MODULE_WORDS]; /* the start of runtime.moduledata, relocated */
};

/* False unless both are there, and point to each other as they should. */
bool pk_go_module_find(const struct pk_elf_file *file, struct pk_go_module *module);

/* The words of the table's header that follow its first eight bytes. */
enum pk_go_header_word {
    PK_GO_FUNCTION_COUNT,
    PK_GO_NAMES = 3,
    PK_GO_UNITS,
    PK_GO_FILES,
    PK_GO_VALUES,
    PK_GO_FUNCTIONS,
};

uint64_t pk_go_header_word(const struct pk_go_module *module, enum pk_go_header_word word);

/* The file's bytes from a link-time address to the end of its section; perhaps none. */
struct pk_bytes pk_go_bytes_at(const struct pk_elf_file *file, uint64_t address);
