#include "readers/runtimes/python/build.h"

#include "readers/elf/lookup.h"

#define BEFORE_3_11                                                                 \
    .interpreters_head = 32, .threads_head = 8, .thread_next = 8, .thread_id = 176, \
    .thread_frame = 24, .frame_size = 112, .frame_previous = 24, .frame_code = 32,  \
    .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,   \
    .ascii_text = 48, .wide_text = 72
#define SINCE_3_11 \
    .thread_next = 8, .frame_instruction = 56, .code_name = 128, .code_file = 112, .code_lines = 136
#define SINCE_3_12                                                                                \
    SINCE_3_11, .frame_previous = 8, .code_first_line = 68, .code_version = 92, .ascii_text = 40, \
                .wide_text = 56

/* For 64 bits, with the GIL. The releases of one minor version agree in these. */
static const struct pk_python_layout LAYOUTS[] = {
    {.minor = 9, BEFORE_3_11, .frame_instruction = 104},
    {.minor = 10, BEFORE_3_11, .frame_instruction = 96},
    {.minor = 11,
     SINCE_3_11,
     .interpreters_head = 40,
     .threads_head = 16,
     .thread_id = 152,
     .thread_frame = 56,
     .cframe_frame = 8,
     .cframe_previous = 16,
     .frame_size = 72,
     .frame_previous = 48,
     .frame_code = 32,
     .code_first_line = 72,
     .code_instructions = 184,
     .ascii_text = 48,
     .wide_text = 72},
    {.minor = 12,
     SINCE_3_12,
     .interpreters_head = 40,
     .threads_head = 72,
     .thread_id = 136,
     .thread_frame = 56,
     .cframe_previous = 8,
     .frame_size = 72,
     .frame_owner = 70,
     .code_instructions = 192},
    {.minor = 13, SINCE_3_12, .frame_size = 72, .frame_owner = 70, .code_instructions = 200},
    {.minor = 14, SINCE_3_12, .frame_size = 80, .frame_owner = 74, .code_instructions = 208},
    {.minor = 15, SINCE_3_12, .frame_size = 80, .frame_owner = 74, .code_instructions = 208},
};

/* From 3.13, _PyRuntime begins with offsets for debuggers. These are their places there. */
enum {
    FIRST_WITH_OFFSETS = 13,
    OFFSETS_WORDS = 64,
    FREE_THREADED = 2,
    INTERPRETERS_HEAD = 5,
    INTERPRETER_NEXT = 8,
    THREADS_HEAD = 9,
};

static const struct {
    uint8_t thread_frame, thread_id, frame_owner, code_instructions;
} PLACES[] = {{23, 24, 33, 43}, {26, 27, 36, 48}, {26, 30, 44, 56}};

const struct pk_python_layout *pk_python_layout_of(unsigned minor)
{
    size_t index = (size_t)minor - LAYOUTS->minor;
    return index < PK_COUNT(LAYOUTS) ? &LAYOUTS[index] : NULL;
}

static const char *take_stated_offsets(const struct pk_elf_file *file, uint64_t runtime,
                                       struct pk_python_layout *layout)
{
    uint64_t words[OFFSETS_WORDS];
    if (!pk_elf_file_read(file, runtime, words, sizeof words) ||
        memcmp(words, "xdebugpy", sizeof *words) != 0)
        return "its structures are not those of a release";
    if (words[FREE_THREADED])
        return "it is a free-threaded build";
    __auto_type places = PLACES[layout->minor - FIRST_WITH_OFFSETS];
    if (words[places.frame_owner] != layout->frame_owner ||
        words[places.code_instructions] != layout->code_instructions ||
        words[places.thread_id] > UINT8_MAX || words[places.thread_frame] > words[places.thread_id])
        return "its structures are not those of a release";
    layout->interpreters_head = (uint32_t)words[INTERPRETERS_HEAD];
    layout->interpreter_next = (uint32_t)words[INTERPRETER_NEXT];
    layout->threads_head = (uint32_t)words[THREADS_HEAD];
    layout->thread_frame = (uint8_t)words[places.thread_frame];
    layout->thread_id = (uint8_t)words[places.thread_id];
    return NULL;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pk_python_is_all_of(const char *path)
{
    return begins_with(basename(path), "python") || begins_with(basename(path), "libpython");
}

bool pk_python_may_be_in(const char *path)
{
    return *path == '/' && path[1] != '/' &&
           (!strstr(basename(path), ".so") || begins_with(basename(path), "libpython"));
}

enum symbol {
    LOOP,
    RUNTIME,
    CODE_TYPE,
    STRING_TYPE,
    BYTES_TYPE,
    VERSION,
    NEW_IN_3_10,
    NEW_IN_3_9,
    SYMBOLS,
};

/* 0 when it is older than 3.9, or not Python 3. */
static unsigned minor_of(const struct pk_elf_file *file, const struct pk_wanted_symbol *symbols)
{
    uint32_t version;
    if (!symbols[VERSION].address)
        return symbols[NEW_IN_3_10].address ? 10 : symbols[NEW_IN_3_9].address ? 9 : 0;
    return pk_elf_file_read(file, symbols[VERSION].address, &version, sizeof version) &&
                   version >> 24 == 3
               ? version >> 16 & UINT8_MAX
               : 0;
}

bool pk_python_build_find(const struct pk_elf_file *file, struct pk_python_build *build)
{
    struct pk_wanted_symbol symbols[SYMBOLS] = {
        [LOOP] = {.name = "_PyEval_EvalFrameDefault"}, [RUNTIME] = {.name = "_PyRuntime"},
        [CODE_TYPE] = {.name = "PyCode_Type"},         [STRING_TYPE] = {.name = "PyUnicode_Type"},
        [BYTES_TYPE] = {.name = "PyBytes_Type"},       [VERSION] = {.name = "Py_Version"},
        [NEW_IN_3_10] = {.name = "PyAIter_Check"},     [NEW_IN_3_9] = {.name = "PyCMethod_New"},
    };
    pk_elf_look_up(file, SHT_DYNSYM, symbols, SYMBOLS);
    if (!symbols[LOOP].address && pk_python_is_all_of(file->path))
        pk_elf_look_up(file, SHT_SYMTAB, symbols, SYMBOLS);
    uint64_t loop_offset;
    if (!symbols[LOOP].address || !pk_elf_file_offset(file, symbols[LOOP].address, &loop_offset))
        return false;
    *build = (struct pk_python_build){.process = {.runtime = symbols[RUNTIME].address,
                                                  .code_type = symbols[CODE_TYPE].address,
                                                  .string_type = symbols[STRING_TYPE].address,
                                                  .bytes_type = symbols[BYTES_TYPE].address},
                                      .loop_start = symbols[LOOP].address,
                                      .loop_size = symbols[LOOP].size,
                                      .link_bias = symbols[LOOP].address - loop_offset};
    const struct pk_python_layout *layout = pk_python_layout_of(minor_of(file, symbols));
    if (!layout || !build->process.runtime) {
        build->problem = "only versions 3.9 to 3.15 are known";
    } else if (file->header.e_ident[EI_CLASS] != ELFCLASS64) {
        build->problem = "it is a 32-bit build";
    } else {
        build->process.layout = *layout;
        if (layout->minor >= FIRST_WITH_OFFSETS)
            build->problem =
                take_stated_offsets(file, build->process.runtime, &build->process.layout);
    }
    return true;
}

struct pk_python_process pk_python_build_place(const struct pk_python_build *build, uint64_t bias)
{
    struct pk_python_process process = build->process;
    process.runtime += bias;
    process.code_type += bias;
    process.string_type += bias;
    process.bytes_type += bias;
    return process;
}
