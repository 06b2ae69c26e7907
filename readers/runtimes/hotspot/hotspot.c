#include "readers/runtimes/hotspot/hotspot.h"

#include "format/command/facts.h"
#include "readers/elf/lookup.h"
#include "readers/files/proc.h"
#include "readers/runtimes/hotspot/code_cache.h"
#include "readers/runtimes/hotspot/walk.h"
#include "readers/symbols/namer_state.h"

/* The very last samples of a JVM are often unconfirmed, which deserves no warning. */
enum {
    TOLERATED_COUNT = 3,
    TOLERATED_PERCENT = 1,
};

enum stage {
    WAITING,  /* for a sample in generated code */
    STARTING, /* the layout is known */
    RUNNING,
    GIVEN_UP,
};

struct hotspot {
    struct pk_jvm jvm;
    const struct pk_binary *library;
    enum stage stage;
    uint64_t sample_count, unconfirmed_count;
    uint64_t sampled_ns, unconfirmed_ns; /* of the last that each counts */
    bool told_approximate, told_unconfirmed;
};

bool pk_is_jvm_library(const char *path)
{
    return strncmp(basename(path), "libjvm.so", strlen("libjvm.so")) == 0;
}

static bool recognises(struct pk_namer *namer, struct pk_binary *binary)
{
    (void)namer;
    return pk_is_jvm_library(binary->path);
}

void *pk_hotspot_create(const struct pk_binary *library, const struct pk_jvm_symbols *symbols)
{
    struct hotspot *hotspot = PK_NEW(struct hotspot);
    hotspot->library = library;
    hotspot->jvm.symbols = *symbols;
    return hotspot;
}

static void *attach(struct pk_runtime_target *target, const struct pk_mapping *mapping)
{
    if (!target->live)
        return NULL;
    const struct pk_program *program = pk_binaries_load(&target->namer->binaries, mapping->binary);
    struct pk_wanted_symbol tables[] = {{.name = "gHotSpotVMStructs"}, {.name = "gHotSpotVMTypes"}};
    struct pk_wanted_symbol stubs = {.name = "_ZN12StubCodeDesc5_listE"};
    if (program && program->file->header.e_machine == EM_X86_64)
        pk_elf_look_up(program->file, SHT_DYNSYM, tables, PK_COUNT(tables));
    if (!program || !tables[0].address || !tables[1].address) {
        pk_runtime_explain_absence(&pk_hotspot_runtime, target, mapping->binary,
                                   program ? "it is not HotSpot for x86-64" : "it cannot be read");
        return NULL;
    }
    pk_elf_look_up(program->debug ?: program->file, SHT_SYMTAB, &stubs, 1);
    uint64_t bias = mapping->bias - mapping->binary->link_bias;
    struct pk_jvm_symbols symbols = {tables[0].address + bias, tables[1].address + bias,
                                     stubs.address ? stubs.address + bias : 0};
    target->urgent_ns = target->time_ns;
    return pk_hotspot_create(mapping->binary, &symbols);
}

static void detach(void *state)
{
    struct hotspot *hotspot = state;
    pk_jvm_tidy(&hotspot->jvm, true);
    free(hotspot);
}

static void explain(const struct hotspot *hotspot, enum pk_jvm_support support)
{
    const struct pk_jvm *jvm = &hotspot->jvm;
    PK_AUTO_FREE char *unknown =
        pk_format("it is not laid out as HotSpot 11, 17, 21 or 25 is (its version is %u)",
                  jvm->layout.version);
    const char *unreadable = pk_proc_runs(jvm->target->pid)
                                 ? "its memory may not be read; record as root, or let pkrec start "
                                   "it (see kernel.yama.ptrace_scope)"
                                 : "its process ended before it could be read";
    pk_runtime_explain_absence(&pk_hotspot_runtime, jvm->target, hotspot->library,
                               support == PK_JVM_UNKNOWN ? unknown : unreadable);
}

static void start(struct hotspot *hotspot)
{
    struct pk_jvm *jvm = &hotspot->jvm;
    if (hotspot->stage == WAITING) {
        enum pk_jvm_support support =
            pk_jvm_layout_read(&jvm->layout, &jvm->target->memory, &jvm->symbols);
        hotspot->stage = support == PK_JVM_SUPPORTED ? STARTING : GIVEN_UP;
        if (support != PK_JVM_SUPPORTED)
            explain(hotspot, support);
    }
    if (hotspot->stage == STARTING && pk_jvm_start(jvm))
        hotspot->stage = RUNNING;
}

static void warn_once(const struct pk_runtime_target *target, bool *told, const char *warning)
{
    if (!*told)
        pk_writer_fact(target->writer, PK_FACT_WARNING, warning);
    *told = true;
}

static void count_unconfirmed(struct hotspot *hotspot)
{
    const struct pk_runtime_target *target = hotspot->jvm.target;
    hotspot->unconfirmed_count += hotspot->unconfirmed_ns != target->time_ns;
    hotspot->unconfirmed_ns = target->time_ns;
    if (hotspot->unconfirmed_count > TOLERATED_COUNT &&
        100 * hotspot->unconfirmed_count > TOLERATED_PERCENT * hotspot->sample_count)
        warn_once(target, &hotspot->told_unconfirmed,
                  "some Java frames are [unconfirmed]: the JVM unloaded code, or ended, before "
                  "they could be read");
}

static enum pk_walk_step step(void *state, struct pk_runtime_target *target, struct pk_walk *walk,
                              struct pk_unwound *frame)
{
    static const struct pk_runtime_frame unconfirmed = {"[java]", "[unconfirmed]",
                                                        .language = PK_LANGUAGE_JAVA};
    struct hotspot *hotspot = state;
    struct pk_jvm *jvm = &hotspot->jvm;
    jvm->target = target;
    if (hotspot->stage < RUNNING) {
        const struct pk_mapping *mapping = pk_space_find(target->space, frame->address);
        if (mapping && mapping->binary->kind == PK_OBJECT_JIT)
            start(hotspot);
    }
    if (hotspot->stage != RUNNING || !pk_jvm_has_code(jvm, frame->address))
        return PK_WALK_NATIVE;

    hotspot->sample_count += hotspot->sampled_ns != target->time_ns;
    hotspot->sampled_ns = target->urgent_ns = target->time_ns;
    enum pk_walk_step outcome = pk_jvm_step(jvm, walk, &frame->function);
    if (!frame->function) {
        frame->function = pk_runtime_frames_intern(target->frames, &unconfirmed);
        count_unconfirmed(hotspot);
    } else if (frame->function->approximate) {
        warn_once(target, &hotspot->told_approximate,
                  "Java lines and inlined methods are approximate; for exact ones, run java with "
                  "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
    }
    return outcome;
}

const struct pk_runtime pk_hotspot_runtime = {"Java", recognises, attach, detach, .step = step};
