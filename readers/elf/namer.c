#include "readers/elf/namer_state.h"

#include <inttypes.h>

#include "format/stream.h"
#include "readers/elf/demangle.h"

struct pk_namer *pk_namer_create(struct pk_writer *writer, const struct pk_naming_options *options,
                                 const struct pk_origin *origin)
{
    struct pk_namer *namer = PK_NEW(struct pk_namer);
    namer->writer = writer;
    namer->options = *options;
    namer->details = pk_details_create(writer, options->live || options->beside);
    namer->generation = pk_writer_generation(writer);
    namer->scratch = PK_OUTPUT_IN_MEMORY;
    pk_binaries_init(&namer->binaries, namer->details, options, origin);
    return namer;
}

static void forget_frames(struct pk_view *view)
{
    pk_map_deinit(&view->frames[0]);
    pk_map_deinit(&view->frames[1]);
}

static void forget_ids(struct pk_namer *namer)
{
    pk_vec_each(item, &namer->views) {
        struct pk_view *view = *item;
        view->binary->views = NULL;
        forget_frames(view);
        pk_map_deinit(&view->symbols);
        free(view);
    }
    pk_vec_free(&namer->views);
    pk_map_deinit(&namer->symbols_with_code);
    namer->newest_frame = 0;
}

void pk_namer_destroy(struct pk_namer *namer)
{
    if (!namer)
        return;
    pk_details_destroy(namer->details);
    forget_ids(namer);
    pk_binaries_deinit(&namer->binaries);
    pk_output_deinit(&namer->scratch);
    free(namer);
}

/* ---- What the recording says ---- */

void pk_namer_pin(struct pk_namer *namer, const struct pk_mapped_file *file)
{
    pk_binaries_pin(&namer->binaries, file);
}

struct pk_binary *pk_namer_binary(struct pk_namer *namer, const struct pk_mapped_file *file,
                                  uint64_t *bias)
{
    struct pk_binary *binary = pk_binaries_get(&namer->binaries, file);
    *bias = binary->kind == PK_OBJECT_FILE   ? file->address - file->file_offset
            : binary->kind == PK_OBJECT_VDSO ? file->address
                                             : 0;
    return binary;
}

struct pk_binary *pk_namer_unmapped(struct pk_namer *namer, bool kernel)
{
    return pk_binaries_unmapped(&namer->binaries, kernel);
}

void pk_namer_kernel_symbol(struct pk_namer *namer, uint64_t address, uint64_t size,
                            const char *name)
{
    pk_code_history_add(&namer->binaries.kernel.declared, address, size,
                        (struct pk_bytes){name, strlen(name)}, 0);
    pk_vec_each(view, &namer->views)
        if ((*view)->binary->in_kernel)
            forget_frames(*view);
}

void pk_namer_recorded_symbol(struct pk_namer *namer, const char *path, uint64_t offset,
                              uint64_t size, const char *name)
{
    pk_binaries_record_symbol(&namer->binaries, path, offset, size, name);
}

void pk_namer_expect(struct pk_namer *namer, const struct pk_mapped_file *files, size_t count)
{
    struct pk_binaries *binaries = &namer->binaries;
    for (size_t i = 0; i < count; i++)
        if (strncmp(files[i].path, PK_KERNEL_PATH, strlen(PK_KERNEL_PATH)) == 0)
            pk_kernel_read_ahead(&binaries->kernel, &files[i]);
    /* The first sample is usually the kernel's, and would only wait. */
    for (size_t i = 0; i < count && pk_kernel_is_reading(&binaries->kernel); i++) {
        if (files[i].kernel || *files[i].path != '/')
            continue;
        struct pk_program *program =
            pk_binaries_load(binaries, pk_binaries_get(binaries, &files[i]));
        if (program && namer->options.lines)
            pk_inspect_source(program, 0);
    }
}

/* ---- Objects ---- */

void pk_namer_follow_writer(struct pk_namer *namer)
{
    uint32_t generation = pk_writer_generation(namer->writer);
    if (__builtin_expect(generation == namer->generation, 1))
        return;
    namer->generation = generation;
    forget_ids(namer);
    pk_binaries_sweep(&namer->binaries);
}

static inline struct pk_view *existing_view(const struct pk_binary *binary, uint32_t instance)
{
    struct pk_view *view = binary->views;
    while (view && view->instance != instance)
        view = view->next;
    return view;
}

static struct pk_view *view_of(struct pk_namer *namer, struct pk_binary *binary, uint32_t instance)
{
    struct pk_view *view = existing_view(binary, instance);
    if (view)
        return view;
    pk_binaries_load(&namer->binaries, binary);
    view = PK_NEW(struct pk_view);
    *view = (struct pk_view){.instance = instance, .binary = binary, .next = binary->views};
    binary->views = view;
    pk_vec_push(&namer->views, view);
    if (binary->kind == PK_OBJECT_UNKNOWN)
        return view;
    struct pk_object object = {binary->link_bias, .kind = binary->kind, .naming = binary->naming,
                               .machine = binary->machine, .instance = instance};
    object.path = pk_writer_string(namer->writer, binary->path);
    object.build_id = pk_writer_string(namer->writer, pk_build_id_text(&binary->build_id).text);
    object.problem = pk_writer_string(namer->writer, binary->problem);
    view->object = pk_writer_object(namer->writer, &object);
    return view;
}

uint32_t pk_namer_object(struct pk_namer *namer, struct pk_binary *binary, uint32_t instance)
{
    pk_namer_follow_writer(namer);
    return view_of(namer, binary, instance)->object;
}

/* ---- Symbols ---- */

/* Profile-guided optimisers need mangled names, and take their profiles from branch records. */
static bool keeps_linkage(const struct pk_namer *namer)
{
    const struct pk_run *run = pk_writer_run(namer->writer);
    for (size_t i = 0; run && i < run->event_count; i++)
        if (run->events[i].branch_filter)
            return true;
    return namer->options.linkage;
}

/* "[libsqlite3+0x1a2b0]": the address is the one that objdump shows. */
static void spell_nameless(const struct pk_resolution *found, struct pk_output *out)
{
    const char *file = basename(found->owner->path);
    file += *file == '[';
    const char *extension = strstr(file, ".so");
    size_t size = extension ? (size_t)(extension - file) : strcspn(file, "]");
    pk_output_printf(out, "[%.*s+0x%" PRIx64 "]", (int)size, file,
                     found->function.start + found->link_bias);
}

/* Returns whether the name was mangled. */
static bool spell(const struct pk_resolution *found, struct pk_output *out)
{
    const struct pk_function *function = &found->function;
    bool mangled = function->name && pk_demangle(function->name, out);
    if (!function->name && function->is_stub)
        pk_output_text(out, "[resolver]");
    else if (!function->name)
        spell_nameless(found, out);
    else if (!mangled)
        pk_output_bytes(out, function->name,
                        function->is_stub ? strcspn(function->name, "@") : strlen(function->name));
    else if (found->program && pk_program_has_other_instance(found->program, function->name))
        pk_output_printf(out, "::%.*s", PK_RUST_HASH_SIZE, pk_rust_hash(function->name));
    if (function->is_stub)
        pk_output_text(out, "@plt");
    return mangled;
}

uint32_t pk_namer_symbol(struct pk_namer *namer, const struct pk_resolution *found, uint32_t object)
{
    const struct pk_function *function = &found->function;
    struct pk_symbol symbol = {function->start, function->size, .object = object};
    if (function->size) {
        struct pk_output *name = &namer->scratch;
        name->text.count = 0;
        bool mangled = spell(found, name);
        symbol.name = pk_writer_string(namer->writer, pk_output_string(name));
        if (mangled && keeps_linkage(namer)) {
            name->text.count = 0;
            pk_output_printf(name, "%s%s", function->name, function->is_stub ? "@plt" : "");
            symbol.linkage = pk_writer_string(namer->writer, pk_output_string(name));
        }
    }
    return pk_writer_symbol(namer->writer, &symbol);
}

static uint32_t symbol_in_view(struct pk_namer *namer, const struct pk_resolution *found,
                               struct pk_view *view)
{
    const struct pk_function *function = &found->function;
    uint64_t key = pk_hash_u64(function->start) + function->size;
    if (view->binary->kind == PK_OBJECT_JIT || view->binary->in_kernel)
        key = pk_hash_u64(key) + (uintptr_t)function->name;
    uint32_t symbol = (uint32_t)pk_map_get(&view->symbols, key);
    if (!symbol && (symbol = pk_namer_symbol(namer, found, view->object)))
        pk_map_put(&view->symbols, key, symbol);
    return symbol;
}

/* ---- Frames ---- */

static struct pk_frame frame_row(const struct pk_site *site, uint32_t symbol,
                                 uint64_t symbol_offset)
{
    uint32_t flags = site->role == PK_ROLE_RETURN ? PK_FRAME_RETURN : 0;
    return (struct pk_frame){site->offset - symbol_offset, symbol, flags};
}

uint32_t pk_write_frame(struct pk_writer *writer, const struct pk_site *site, uint32_t symbol,
                        uint64_t symbol_offset)
{
    struct pk_frame row = frame_row(site, symbol, symbol_offset);
    return pk_writer_frame(writer, &row);
}

void pk_namer_describe(struct pk_namer *namer, const struct pk_resolution *found, uint32_t frame,
                       uint64_t offset, enum pk_frame_role role)
{
    if (!found->program)
        return;
    struct pk_detail_request request = {
        .frame = frame,
        .lines = namer->options.lines && found->program->with_dwarf,
        .block = namer->options.blocks && role != PK_ROLE_RETURN && found->function.size,
        .program = found->program,
        .function = found->function,
        .address = offset + found->link_bias,
    };
    request.function.start += found->link_bias;
    if (request.lines || request.block)
        pk_details_request(namer->details, &request);
}

static __attribute__((noinline)) uint32_t add_frame(struct pk_namer *namer,
                                                    const struct pk_site *site, uint64_t time_ns)
{
    bool is_return = site->role == PK_ROLE_RETURN;
    uint64_t inside = site->offset - is_return;
    struct pk_resolution found =
        pk_binaries_resolve(&namer->binaries, site->binary, inside, time_ns);
    struct pk_view *view = view_of(namer, site->binary, site->instance);
    uint32_t symbol = symbol_in_view(
        namer, &found, found.owner == site->binary ? view : view_of(namer, found.owner, 0));
    /* A file's view remembers its frames for the whole segment, so this one is new. */
    struct pk_frame row = frame_row(site, symbol, found.function.start);
    uint32_t frame = site->binary->kind == PK_OBJECT_FILE ? pk_writer_new_frame(namer->writer, &row)
                                                          : pk_writer_frame(namer->writer, &row);
    bool is_new = frame > namer->newest_frame;
    namer->newest_frame = PK_MAX(namer->newest_frame, frame);
    bool is_jit = site->binary->kind == PK_OBJECT_JIT;
    if (is_jit && is_new && !found.function.size && namer->options.live)
        pk_details_request_name(namer->details,
                                &(struct pk_late_name){frame, site->binary->mapped.pid,
                                                       namer->binaries.jit, inside, time_ns});
    if (!frame || is_jit)
        return frame;
    pk_map_put(&view->frames[is_return], site->offset, frame);
    pk_namer_describe(namer, &found, frame, inside, site->role);
    pk_namer_offer_code(namer, &found, symbol, inside, site->role);
    return frame;
}

uint32_t pk_namer_frame(struct pk_namer *namer, const struct pk_site *site, uint64_t time_ns)
{
    pk_namer_follow_writer(namer);
    const struct pk_binary *binary = site->binary;
    /* Walks along missing frame pointers give millions of these, and there is nothing to find. */
    if (binary->kind == PK_OBJECT_UNKNOWN && !binary->in_kernel)
        return pk_write_frame(namer->writer, site, 0, 0);
    const struct pk_view *view = existing_view(binary, site->instance);
    uint64_t frame =
        view ? pk_map_get(&view->frames[site->role == PK_ROLE_RETURN], site->offset) : 0;
    return frame ? (uint32_t)frame : add_frame(namer, site, time_ns);
}

void pk_namer_settle(struct pk_namer *namer, bool wait)
{
    pk_details_settle(namer->details, wait);
    if (!wait)
        pk_binaries_trim(&namer->binaries);
}
