#include "readers/symbols/namer_state.h"

#include <inttypes.h>

#include "format/command/command.h"
#include "format/stream.h"
#include "readers/elf/demangle.h"
#include "readers/symbols/runtime_frames.h"

struct pk_namer *pk_namer_create(struct pk_writer *writer, const struct pk_naming_options *options,
                                 const struct pk_origin *origin)
{
    struct pk_namer *namer = PK_NEW(struct pk_namer);
    namer->writer = writer;
    namer->options = *options;
    namer->details = pk_details_create(writer, options);
    namer->generation = pk_writer_generation(writer);
    namer->scratch = PK_OUTPUT_IN_MEMORY;
    pk_binaries_init(&namer->binaries, namer->details, options, origin);
    return namer;
}

static void forget_ids(struct pk_namer *namer)
{
    pk_vec_each(item, &namer->views) {
        struct pk_binary_ids *view = *item;
        view->binary->views = NULL;
        pk_known_frames_deinit(&view->frames);
        pk_map_deinit(&view->symbols);
        free(view);
    }
    pk_vec_free(&namer->views);
    pk_map_deinit(&namer->symbols_with_code);
    pk_map_deinit(&namer->unwanted_symbols);
    pk_map_deinit(&namer->runtime_frames);
    namer->newest_jit_frame = 0;
}

void pk_namer_destroy(struct pk_namer *namer)
{
    if (!namer)
        return;
    if (namer->deferred.count)
        pk_writer_fill_frames(namer->writer);
    pk_details_destroy(namer->details);
    forget_ids(namer);
    pk_binaries_deinit(&namer->binaries);
    pk_output_deinit(&namer->scratch);
    free(namer);
}

/* ---- What the recording says ---- */

void pk_namer_set_start(struct pk_namer *namer, uint64_t start_ns, uint64_t unix_ns)
{
    namer->binaries.finder.start_ns = start_ns;
    namer->binaries.finder.start_unix_ns = unix_ns;
}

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

struct pk_binary *pk_namer_archived_binary(struct pk_namer *namer,
                                           const struct pk_mapped_file *file, uint64_t *bias)
{
    struct pk_binary *binary = pk_binaries_get_archived(&namer->binaries, file);
    if (binary)
        *bias = file->address - file->file_offset + binary->offset_in_archive;
    return binary;
}

struct pk_binary *pk_namer_unmapped(struct pk_namer *namer, bool kernel)
{
    return pk_binaries_unmapped(&namer->binaries, kernel);
}

bool pk_namer_find_in_kernel(struct pk_namer *namer, uint64_t address,
                             struct pk_kernel_symbol *symbol)
{
    return pk_kernel_find_listed(&namer->binaries.kernel, address, symbol);
}

static void forget_kernel_frames(struct pk_namer *namer)
{
    pk_vec_each(view, &namer->views)
        if ((*view)->binary->in_kernel)
            pk_known_frames_deinit(&(*view)->frames);
}

bool pk_namer_follow_modules(struct pk_namer *namer)
{
    struct pk_binaries *binaries = &namer->binaries;
    struct pk_modules *modules = &binaries->kernel.modules;
    if (binaries->kernel.ran_in_modules)
        pk_modules_refresh(modules, pk_monotonic_ns());
    if (namer->module_changes == modules->changes)
        return false;
    namer->module_changes = modules->changes;
    forget_kernel_frames(namer);
    /* One of them may be another build now. */
    for (size_t i = binaries->open.count; i--;)
        if (binaries->open.items[i]->kind == PK_OBJECT_MODULE)
            pk_binaries_close(binaries, binaries->open.items[i]);
    return true;
}

void pk_namer_kernel_symbol(struct pk_namer *namer, uint64_t address, uint32_t size,
                            const char *name)
{
    pk_writer_fill_frames(namer->writer);
    pk_declared_code_set(&namer->binaries.kernel.declared, address, size, name);
    forget_kernel_frames(namer);
}

void pk_namer_recorded_symbol(struct pk_namer *namer, const char *path, uint64_t offset,
                              uint64_t size, const char *name)
{
    pk_binaries_record_symbol(&namer->binaries, path, offset, size, name);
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

static struct pk_binary_ids *view_of(struct pk_namer *namer, struct pk_binary *binary,
                                     uint32_t instance)
{
    for (struct pk_binary_ids *view = binary->views; view; view = view->next)
        if (view->instance == instance)
            return view;
    struct pk_binary_ids *view = PK_NEW(struct pk_binary_ids);
    *view = (struct pk_binary_ids){.instance = instance, .binary = binary, .next = binary->views};
    binary->views = view;
    pk_vec_push(&namer->views, view);
    return view;
}

static uint32_t object_of(struct pk_namer *namer, struct pk_binary_ids *view)
{
    struct pk_binary *binary = view->binary;
    if (view->object || binary->kind == PK_OBJECT_UNKNOWN)
        return view->object;
    pk_binaries_load(&namer->binaries, binary);
    struct pk_object object = {binary->link_bias, .kind = binary->kind, .naming = binary->naming,
                               .machine = binary->machine, .instance = view->instance};
    object.path = pk_writer_string(namer->writer, binary->path);
    object.build_id = pk_writer_string(namer->writer, pk_build_id_text(&binary->build_id).text);
    object.problem = pk_writer_string(namer->writer, binary->problem);
    view->object = pk_writer_object(namer->writer, &object);
    return view->object;
}

uint32_t pk_namer_object(struct pk_namer *namer, struct pk_binary *binary, uint32_t instance)
{
    pk_namer_follow_writer(namer);
    return object_of(namer, view_of(namer, binary, instance));
}

const struct pk_known_frames *pk_namer_known_frames(struct pk_namer *namer,
                                                    struct pk_binary *binary, uint32_t instance)
{
    pk_namer_follow_writer(namer);
    return &view_of(namer, binary, instance)->frames;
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

bool pk_spell_function(const struct pk_resolution *found, struct pk_output *out)
{
    const struct pk_function *function = &found->function;
    bool mangled = function->name && pk_demangle(function->name, out);
    if (!function->name && function->is_stub)
        pk_output_text(out, "[resolver]");
    else if (!function->name)
        spell_nameless(found, out);
    else if (!mangled)
        pk_output_bytes(out, function->name,
                        found->program ? strcspn(function->name, "@") : strlen(function->name));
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
        bool mangled = pk_spell_function(found, name);
        symbol.name = pk_writer_string(namer->writer, pk_output_string(name));
        if (mangled && keeps_linkage(namer)) {
            name->text.count = 0;
            pk_output_printf(name, "%s%s", function->name, function->is_stub ? "@plt" : "");
            symbol.linkage = pk_writer_string(namer->writer, pk_output_string(name));
        }
    }
    uint32_t id = pk_writer_symbol(namer->writer, &symbol);
    pk_namer_write_aliases(namer, found, id);
    return id;
}

static uint32_t symbol_in_view(struct pk_namer *namer, const struct pk_resolution *found,
                               struct pk_binary_ids *view)
{
    const struct pk_function *function = &found->function;
    uint64_t key = pk_hash_u64(function->start) + function->size;
    if (view->binary->kind == PK_OBJECT_JIT || view->binary->in_kernel)
        key = pk_hash_u64(key) + (uintptr_t)function->name;
    uint32_t symbol = (uint32_t)pk_map_get(&view->symbols, key);
    if (!symbol && (symbol = pk_namer_symbol(namer, found, object_of(namer, view))))
        pk_map_put(&view->symbols, key, symbol);
    return symbol;
}

/* ---- Frames ---- */

static struct pk_frame frame_row(const struct pk_mapped_ip *ip, const struct pk_resolution *found,
                                 uint32_t symbol, uint64_t symbol_offset)
{
    uint32_t flags = ip->role == PK_ROLE_RETURN ? PK_FRAME_RETURN : 0;
    if (found && found->program &&
        pk_go_table_covers(found->program->go, found->function.start + found->link_bias))
        flags |= PK_LANGUAGE_GO << PK_FRAME_LANGUAGE_SHIFT;
    return (struct pk_frame){ip->offset - symbol_offset, symbol, flags};
}

uint32_t pk_write_frame(struct pk_writer *writer, const struct pk_mapped_ip *ip,
                        const struct pk_resolution *found, uint32_t symbol, uint64_t symbol_offset)
{
    struct pk_frame row = frame_row(ip, found, symbol, symbol_offset);
    return pk_writer_frame(writer, &row);
}

void pk_namer_describe(struct pk_namer *namer, const struct pk_resolution *found, uint32_t frame,
                       uint64_t offset, enum pk_frame_role role)
{
    if (!found->program)
        return;
    struct pk_detail_request request = {
        .frame = frame,
        .lines = namer->options.lines && pk_program_has_lines(found->program),
        .block = namer->options.blocks && role != PK_ROLE_RETURN && found->function.size,
        .program = found->program,
        .function = found->function,
        .address = offset + found->link_bias,
    };
    request.function.start += found->link_bias;
    if (request.lines || request.block)
        pk_details_request(namer->details, &request);
}

static struct pk_frame name_ip(struct pk_namer *namer, const struct pk_mapped_ip *ip,
                               const struct pk_resolution *found)
{
    struct pk_binary_ids *view =
        view_of(namer, found->owner, found->owner == ip->binary ? ip->instance : 0);
    return frame_row(ip, found, symbol_in_view(namer, found, view), found->function.start);
}

static uint32_t add_jit_frame(struct pk_namer *namer, const struct pk_mapped_ip *ip,
                              uint64_t time_ns)
{
    struct pk_resolution found =
        pk_binaries_resolve(&namer->binaries, ip->binary, pk_mapped_ip_inside(ip), time_ns);
    struct pk_frame row = name_ip(namer, ip, &found);
    uint32_t frame = pk_writer_frame(namer->writer, &row);
    bool is_new = frame > namer->newest_jit_frame;
    if (is_new && found.source && namer->options.lines)
        pk_details_give_source(namer->details, frame, found.source);
    if (is_new && !found.function.size && namer->options.live)
        pk_details_request_name(namer->details,
                                &(struct pk_late_name){frame, ip->binary->mapped.pid,
                                                       namer->binaries.jit, pk_mapped_ip_inside(ip),
                                                       time_ns});
    namer->newest_jit_frame = PK_MAX(namer->newest_jit_frame, frame);
    return frame;
}

static uint32_t remember(struct pk_binary_ids *view, const struct pk_mapped_ip *ip, uint32_t frame)
{
    if (frame)
        pk_map_put(&view->frames.exact[ip->role == PK_ROLE_RETURN], pk_mapped_ip_inside(ip), frame);
    return frame;
}

static bool needs_own_frame(const struct pk_namer *namer, const struct pk_program *program)
{
    const struct pk_naming_options *options = &namer->options;
    return !options->only_functions ||
           (program && (options->blocks || options->code ||
                        (options->lines && pk_program_has_lines(program))));
}

/* Remembers the frame for as many offsets as are sure to have it. */
static uint32_t add_function_frame(struct pk_namer *namer, struct pk_binary_ids *view,
                                   const struct pk_mapped_ip *ip, const struct pk_resolution *found)
{
    /* With an offset of 0, the frame of what is in no object would be the row for "none". */
    struct pk_frame row = name_ip(namer, ip, found);
    row.offset = 1;
    row.flags &= ~(uint32_t)PK_FRAME_RETURN;
    uint32_t frame = pk_writer_frame(namer->writer, &row);
    const struct pk_binary *binary = ip->binary;
    bool file_decides = !binary->in_kernel && !binary->recorded;
    struct pk_known_range range =
        pk_known_range_at(pk_mapped_ip_inside(ip), found->function.start, found->function.size);
    if (file_decides && !binary->program)
        return view->frames.everywhere = frame;
    if (!file_decides || !range.size ||
        !pk_program_is_uniform(found->program, range.start + found->link_bias, range.size))
        return remember(view, ip, frame);
    pk_known_frames_fill(&view->frames, range, frame);
    return frame;
}

static uint32_t add_frame(struct pk_namer *namer, struct pk_binary_ids *view,
                          const struct pk_mapped_ip *ip)
{
    uint64_t inside = pk_mapped_ip_inside(ip);
    struct pk_resolution found = pk_binaries_resolve(&namer->binaries, ip->binary, inside, 0);
    if (!needs_own_frame(namer, found.program))
        return add_function_frame(namer, view, ip, &found);
    struct pk_frame row = name_ip(namer, ip, &found);
    /* A file's view remembers its frames for the whole segment, so this one is new. */
    uint32_t frame = ip->binary->kind == PK_OBJECT_FILE ? pk_writer_new_frame(namer->writer, &row)
                                                        : pk_writer_frame(namer->writer, &row);
    if (!frame)
        return 0;
    pk_namer_describe(namer, &found, frame, inside, ip->role);
    pk_namer_offer_code(namer, &found, row.symbol, inside, ip->role);
    return remember(view, ip, frame);
}

static bool fill_deferred_frames(void *context, bool wait)
{
    struct pk_namer *namer = context;
    if (!wait && pk_kernel_would_wait(&namer->binaries.kernel))
        return false;
    pk_vec_each(deferred, &namer->deferred) {
        const struct pk_mapped_ip *ip = &deferred->ip;
        struct pk_resolution found =
            pk_binaries_resolve(&namer->binaries, ip->binary, pk_mapped_ip_inside(ip), 0);
        struct pk_frame row = name_ip(namer, ip, &found);
        pk_writer_set_frame(namer->writer, deferred->frame, &row);
    }
    pk_vec_free(&namer->deferred);
    return true;
}

static uint32_t defer_frame(struct pk_namer *namer, const struct pk_mapped_ip *ip)
{
    uint32_t frame = pk_writer_new_frame(namer->writer, &(struct pk_frame){0});
    pk_vec_push(&namer->deferred, (struct pk_deferred_frame){*ip, frame});
    pk_writer_defer_frames(namer->writer, fill_deferred_frames, namer);
    return frame;
}

uint32_t pk_namer_frame(struct pk_namer *namer, const struct pk_mapped_ip *ip, uint64_t time_ns)
{
    struct pk_binary *binary = ip->binary;
    /* Walks along missing frame pointers give millions of these, and there is nothing to find. */
    if (binary->kind == PK_OBJECT_UNKNOWN && !binary->in_kernel && !namer->options.only_functions)
        return pk_write_frame(namer->writer, ip, NULL, 0, 0);
    pk_namer_follow_writer(namer);
    if (binary->kind == PK_OBJECT_JIT)
        return add_jit_frame(namer, ip, time_ns);
    struct pk_binary_ids *view = view_of(namer, binary, ip->instance);
    uint32_t frame =
        pk_known_frame(&view->frames, pk_mapped_ip_inside(ip), ip->role == PK_ROLE_RETURN);
    if (frame)
        return frame;
    if (binary->in_kernel && pk_kernel_expect(&namer->binaries.kernel, pk_mapped_ip_inside(ip),
                                              binary->kind != PK_OBJECT_KERNEL))
        return remember(view, ip, defer_frame(namer, ip));
    return add_frame(namer, view, ip);
}

uint32_t pk_namer_runtime_frame(struct pk_namer *namer, const struct pk_runtime_frame *frame)
{
    pk_namer_follow_writer(namer);
    uint32_t id = (uint32_t)pk_map_get(&namer->runtime_frames, (uintptr_t)frame);
    if (id || !(id = pk_runtime_frame_write(frame, namer->writer)))
        return id;
    if (id > namer->newest_jit_frame && frame->source)
        pk_details_give_source(namer->details, id, frame->source);
    namer->newest_jit_frame = PK_MAX(namer->newest_jit_frame, id);
    pk_map_put(&namer->runtime_frames, (uintptr_t)frame, id);
    return id;
}

void pk_namer_flush(struct pk_namer *namer, bool wait)
{
    pk_details_flush(namer->details, wait);
    if (!wait)
        pk_binaries_trim(&namer->binaries);
}
