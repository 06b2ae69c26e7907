#include "readers/perf/file/features.h"

#include <inttypes.h>

#include "format/command/output.h"
#include "readers/perf/file/simpleperf.h"

enum {
    BUILD_ID_FIELD_SIZE = 24,
    BUILD_ID_SIZE = 20,
    MISC_BUILD_ID_SIZE = 1 << 15, /* the byte after the ID holds its size */
};

static const char *take_string(struct pk_perf_header *header, struct pk_cursor *input)
{
    return pk_perf_header_text(header, input, pk_cursor_u32(input));
}

/* Before its size was recorded, a short ID was padded with zeros. Linkers make 8, 16 and 20. */
static size_t unpadded_size(const char *id)
{
    size_t used = BUILD_ID_SIZE;
    while (used && !id[used - 1])
        used--;
    return !used ? 0 : used <= 8 ? 8 : used <= 16 ? 16 : BUILD_ID_SIZE;
}

void pk_perf_read_build_id(struct pk_perf_header *header, struct pk_perf_record *record)
{
    unsigned mode = pk_perf_record_mode(record);
    pk_cursor_u32(&record->body);
    const char *id = pk_cursor_take(&record->body, BUILD_ID_FIELD_SIZE);
    if (!id || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    size_t size = record->misc & MISC_BUILD_ID_SIZE
                      ? PK_MIN((size_t)(uint8_t)id[BUILD_ID_SIZE], (size_t)BUILD_ID_SIZE)
                      : unpadded_size(id);
    struct pk_perf_build_id entry = {
        .path = pk_perf_header_text(header, &record->body, pk_cursor_left(&record->body)),
        .id = {pk_arena_copy(&header->arena, id, size), size},
    };
    /* perf lists the kernel under the path of its vmlinux when it has found one. */
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(basename(entry.path), "vmlinu"))
        entry.path = PK_KERNEL_PATH;
    pk_vec_push(&header->build_ids, entry);
}

static void read_build_ids(struct pk_perf_header *header, struct pk_cursor *input)
{
    while (pk_cursor_left(input)) {
        struct pk_perf_record record = pk_perf_record_take(input);
        pk_perf_read_build_id(header, &record);
    }
}

static void read_host(struct pk_perf_header *header, struct pk_cursor *input)
{
    header->host = take_string(header, input);
}

static void read_kernel(struct pk_perf_header *header, struct pk_cursor *input)
{
    header->kernel = take_string(header, input);
    pk_perf_header_add_fact(header, PK_FACT_KERNEL, header->kernel);
}

static void read_version(struct pk_perf_header *header, struct pk_cursor *input)
{
    pk_perf_header_add_fact(header, "perf_version", take_string(header, input));
}

static void read_arch(struct pk_perf_header *header, struct pk_cursor *input)
{
    header->arch = take_string(header, input);
    pk_perf_header_add_fact(header, PK_FACT_ARCH, header->arch);
}

static void read_cpu_count(struct pk_perf_header *header, struct pk_cursor *input)
{
    /* Those available and those online, in an order that changed; online is never the greater. */
    uint32_t first = pk_cursor_u32(input);
    uint32_t second = pk_cursor_u32(input);
    PK_AUTO_FREE char *text = pk_format("%" PRIu32, PK_MIN(first, second));
    pk_perf_header_add_fact(header, PK_FACT_CPU_COUNT, text);
}

static void read_cpu_model(struct pk_perf_header *header, struct pk_cursor *input)
{
    pk_perf_header_add_fact(header, PK_FACT_CPU, take_string(header, input));
}

static void read_command(struct pk_perf_header *header, struct pk_cursor *input)
{
    PK_CLEANUP(pk_output_deinit) struct pk_output line = PK_OUTPUT_IN_MEMORY;
    for (uint32_t left = pk_cursor_u32(input); left && !input->failed; left--) {
        pk_output_text(&line, take_string(header, input));
        pk_output_repeat(&line, ' ', left > 1);
    }
    pk_perf_header_add_fact(header, PK_FACT_COMMAND, pk_output_string(&line));
}

/* The entries follow the order of the attributes. */
static void read_event_names(struct pk_perf_header *header, struct pk_cursor *input)
{
    uint32_t count = pk_cursor_u32(input);
    uint32_t attr_size = pk_cursor_u32(input);
    for (uint32_t event = 0; event < count && event < PK_MAX_EVENTS && !input->failed; event++) {
        pk_cursor_take(input, attr_size);
        uint32_t id_count = pk_cursor_u32(input);
        const char *name = take_string(header, input);
        pk_cursor_array(input, id_count, sizeof(uint64_t));
        pk_vec_extend(&header->event_names, event + (size_t)1);
        header->event_names.items[event] = name;
    }
}

static void read_pmu_capabilities(struct pk_perf_header *header, struct pk_cursor *input)
{
    for (uint32_t left = pk_cursor_u32(input); left && !input->failed; left--) {
        const char *name = take_string(header, input);
        const char *value = take_string(header, input);
        if (!strcmp(name, "branches"))
            header->branch_depth = (uint32_t)strtoul(value, NULL, 10);
    }
}

static void read_clock(struct pk_perf_header *header, struct pk_cursor *input)
{
    pk_cursor_u64(input); /* version and clock id */
    header->wall_ns = pk_cursor_u64(input);
    header->clock_ns = pk_cursor_u64(input);
}

struct pk_error *pk_perf_read_tracing_data(struct pk_perf_header *header, struct pk_cursor *input)
{
    struct pk_bytes data = {(const char *)input->at, pk_cursor_left(input)};
    return pk_trace_catalog_read(header->catalog, data, pk_cursor_offset(input));
}

static void read_tracing_data(struct pk_perf_header *header, struct pk_cursor *input)
{
    pk_perf_header_add_damage(header, pk_perf_read_tracing_data(header, input));
}

static void (*const readers[])(struct pk_perf_header *, struct pk_cursor *) = {
    [PK_FEATURE_TRACING_DATA] = read_tracing_data,
    [PK_FEATURE_BUILD_IDS] = read_build_ids,
    [PK_FEATURE_HOSTNAME] = read_host,
    [PK_FEATURE_KERNEL] = read_kernel,
    [PK_FEATURE_VERSION] = read_version,
    [PK_FEATURE_ARCH] = read_arch,
    [PK_FEATURE_CPU_COUNT] = read_cpu_count,
    [PK_FEATURE_CPU_MODEL] = read_cpu_model,
    [PK_FEATURE_COMMAND] = read_command,
    [PK_FEATURE_EVENT_NAMES] = read_event_names,
    [PK_FEATURE_PMU_CAPABILITIES] = read_pmu_capabilities,
    [PK_FEATURE_CLOCK] = read_clock,
    [PK_FEATURE_SIMPLEPERF_FILES] = pk_simpleperf_read_files,
    [PK_FEATURE_SIMPLEPERF_FACTS] = pk_simpleperf_read_facts,
    [PK_FEATURE_SIMPLEPERF_FILES_2] = pk_simpleperf_read_file_messages,
};

bool pk_perf_feature_is_read(uint64_t feature)
{
    return feature < PK_COUNT(readers) && readers[feature];
}

struct pk_error *pk_perf_feature_read(struct pk_perf_header *header, uint64_t feature,
                                      struct pk_cursor *input)
{
    /* perf writes an empty section for what it could not find out. */
    if (!pk_perf_feature_is_read(feature) || !pk_cursor_left(input))
        return NULL;
    readers[feature](header, input);
    return pk_cursor_check(input, "a header section");
}
