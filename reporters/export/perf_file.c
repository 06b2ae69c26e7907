#include "reporters/export/perf_file.h"

#include <errno.h>

#include "format/support/scanner.h"
#include "format/support/source.h"
#include "readers/perf/file/features.h"
#include "reporters/export/export.h"
#include "reporters/model/summary/program_name.h"

enum {
    /* Older readers refuse longer attributes, and nothing that we set lies further on. */
    ATTR_SIZE = PERF_ATTR_SIZE_VER5,
    SECTION_SIZE = 2 * sizeof(uint64_t),
    HEADER_SIZE = 104,
    FEATURE_BITMAP_SIZE = 32,
    FEATURE_BRANCH_STACK = 15,
    MISC_BUILD_ID_SIZE = 1 << 15,
    TRACE_PAGE_SIZE = 4096,
};

/* The sections after the records, in the order of their numbers. */
struct features {
    uint64_t present;
    pk_u64_vec starts;
    struct pk_output bytes;
};

void pk_perf_file_deinit(struct pk_perf_file *file)
{
    pk_vec_free(&file->events);
    pk_strings_deinit(&file->texts);
    pk_vec_free(&file->binaries);
    pk_vec_free(&file->formats);
    pk_map_deinit(&file->listed_paths);
    pk_map_deinit(&file->listed_formats);
}

static const char *keep(struct pk_perf_file *file, const char *text)
{
    return pk_strings_get(&file->texts, pk_strings_intern_text(&file->texts, text)).data;
}

static struct perf_event_attr describe_event(const struct pk_event *event, uint64_t stamp_fields)
{
    const uint64_t optional_fields =
        PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC;
    struct perf_event_attr attr = {
        .size = ATTR_SIZE,
        .type = (uint32_t)event->type,
        .config = event->config,
        .sample_period = event->frequency_hz ? event->frequency_hz : PK_MAX(event->period, 1U),
        .freq = !!event->frequency_hz,
        .sample_type = stamp_fields | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
                       (event->sample_type & optional_fields),
        .exclude_kernel = !!(event->flags & PK_EVENT_NO_KERNEL),
        .exclude_user = !!(event->flags & PK_EVENT_NO_USER),
        .sample_id_all = true,
    };
    /* Of events that the kernel did not count, such as off-cpu, only the unit can be told. */
    if (!event->sample_type && strcmp(event->unit, "ns") == 0) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_TASK_CLOCK;
    }
    if (event->flags & PK_EVENT_STACKS)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (attr.type == PERF_TYPE_TRACEPOINT)
        attr.sample_type |= event->sample_type & PERF_SAMPLE_RAW;
    if (event->sample_type & PERF_SAMPLE_BRANCH_STACK &&
        !(event->branch_filter & PERF_SAMPLE_BRANCH_CALL_STACK)) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = event->branch_filter & (PERF_SAMPLE_BRANCH_HW_INDEX - 1);
    }
    return attr;
}

uint64_t pk_perf_file_add_event(struct pk_perf_file *file, const struct pk_event *recorded,
                                uint64_t stamp_fields)
{
    struct pk_perf_file_event event = {describe_event(recorded, stamp_fields),
                                       keep(file, recorded->name)};
    pk_vec_each(known, &file->events)
        if (known->name == event.name && known->attr.sample_type == event.attr.sample_type)
            return (uint64_t)(known - file->events.items) + 1;
    pk_vec_push(&file->events, event);
    return file->events.count;
}

void pk_perf_file_add_binary(struct pk_perf_file *file, struct pk_perf_file_binary binary)
{
    binary.path = keep(file, pk_is_kernel_path(binary.path) ? PK_KERNEL_PATH : binary.path);
    if (!*binary.build_id || pk_map_get(&file->listed_paths, (uintptr_t)binary.path))
        return;
    pk_map_put(&file->listed_paths, (uintptr_t)binary.path, true);
    binary.build_id = keep(file, binary.build_id);
    pk_vec_push(&file->binaries, binary);
}

void pk_perf_file_add_formats(struct pk_perf_file *file, const struct pk_dictionary *dictionary)
{
    for (uint32_t i = 1; i < dictionary->attachment_count; i++) {
        const struct pk_attachment *attachment = &dictionary->attachments[i];
        if (attachment->kind == PK_ATTACH_TRACE_ABI)
            file->trace_abi = attachment->key;
        if (attachment->kind != PK_ATTACH_TRACE_FORMAT ||
            pk_map_get(&file->listed_formats, attachment->key))
            continue;
        pk_map_put(&file->listed_formats, attachment->key, true);
        pk_vec_push(&file->formats, (struct pk_perf_file_format){
                                        keep(file, pk_string(dictionary, attachment->name)),
                                        keep(file, pk_string(dictionary, attachment->data))});
    }
}

/* perf refuses a whole file over one tracepoint without a format, but not over a raw event. */
static void put_attr(struct pk_output *out, const struct pk_perf_file *file,
                     struct perf_event_attr attr)
{
    if (attr.type == PERF_TYPE_TRACEPOINT && !pk_map_get(&file->listed_formats, attr.config))
        attr.type = PERF_TYPE_RAW;
    pk_output_bytes(out, &attr, ATTR_SIZE);
}

static struct pk_output *begin_feature(struct features *features, unsigned number)
{
    features->present |= UINT64_C(1) << number;
    pk_vec_push(&features->starts, features->bytes.text.count);
    return &features->bytes;
}

static void put_string(struct pk_output *out, const char *text)
{
    pk_put_u32(out, (uint32_t)pk_padded_size(text));
    pk_put_padded(out, text);
}

static void put_terminated(struct pk_output *out, const char *text)
{
    pk_output_bytes(out, text, strlen(text) + 1);
}

static void put_trace_file(struct pk_output *out, const char *text)
{
    pk_put_u64(out, strlen(text));
    pk_output_text(out, text);
}

/* perf insists on a layout of ring buffer pages, though it has no pages to read. */
static void put_tracing_data(struct pk_output *out, const struct pk_perf_file *file)
{
    pk_output_text(out, "\x17\x08\x44tracing");
    put_terminated(out, "0.6");
    pk_output_char(out, 0); /* little-endian */
    pk_output_char(out, (char)(file->trace_abi ? file->trace_abi & 0xff : sizeof(long)));
    pk_put_u32(out, TRACE_PAGE_SIZE);
    put_terminated(out, "header_page");
    put_trace_file(out, "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                        "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                        "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n");
    put_terminated(out, "header_event");
    put_trace_file(out, "\n");
    pk_put_u32(out, 0); /* ftrace's own events */
    pk_put_u32(out, (uint32_t)file->formats.count);
    pk_vec_each(format, &file->formats) {
        put_terminated(out, format->system);
        pk_put_u32(out, 1);
        put_trace_file(out, format->text);
    }
    pk_put_u32(out, 0);      /* kallsyms */
    pk_put_u32(out, 0);      /* printk formats */
    put_trace_file(out, ""); /* task names */
}

static void put_build_id(struct pk_output *out, const struct pk_perf_file_binary *binary)
{
    struct {
        struct perf_event_header header;
        int32_t pid;
        uint8_t id[PK_LONGEST_BUILD_ID], id_size, reserved[3];
    } entry = {.pid = -1};
    entry.id_size = (uint8_t)pk_build_id_bytes(binary->build_id, entry.id);
    entry.header.misc =
        MISC_BUILD_ID_SIZE | (binary->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    entry.header.size = (uint16_t)(sizeof entry + pk_padded_size(binary->path));
    pk_output_bytes(out, &entry, sizeof entry);
    pk_put_padded(out, binary->path);
}

static void put_event_names(struct pk_output *out, const struct pk_perf_file *file)
{
    pk_put_u32(out, (uint32_t)file->events.count);
    pk_put_u32(out, ATTR_SIZE);
    pk_vec_each(event, &file->events) {
        put_attr(out, file, event->attr);
        pk_put_u32(out, 1);
        put_string(out, event->name);
        pk_put_u64(out, (uint64_t)(event - file->events.items) + 1);
    }
}

static void add_text(struct features *features, unsigned number, const char *text)
{
    if (text && *text)
        put_string(begin_feature(features, number), text);
}

static void add_facts(struct features *features, const struct pk_run *run)
{
    add_text(features, PK_FEATURE_HOSTNAME, run->host);
    add_text(features, PK_FEATURE_KERNEL, pk_run_fact(run, PK_FACT_KERNEL));
    add_text(features, PK_FEATURE_ARCH, pk_run_fact(run, PK_FACT_ARCH));
    const char *cpus = pk_run_fact(run, PK_FACT_CPU_COUNT);
    uint64_t cpu_count;
    if (cpus && pk_text_decimal(pk_text_of(cpus), &cpu_count)) {
        struct pk_output *out = begin_feature(features, PK_FEATURE_CPU_COUNT);
        pk_put_u32(out, (uint32_t)cpu_count); /* available */
        pk_put_u32(out, (uint32_t)cpu_count); /* online */
    }
    add_text(features, PK_FEATURE_CPU_MODEL, pk_run_fact(run, PK_FACT_CPU));
    PK_AUTO_FREE char *program = pk_program_name(run);
    if (program) {
        pk_put_u32(begin_feature(features, PK_FEATURE_COMMAND), 1);
        put_string(&features->bytes, program);
    }
}

static void add_features(struct features *features, const struct pk_perf_file *file,
                         const struct pk_summary *summary)
{
    if (file->formats.count)
        put_tracing_data(begin_feature(features, PK_FEATURE_TRACING_DATA), file);
    if (file->binaries.count)
        begin_feature(features, PK_FEATURE_BUILD_IDS);
    pk_vec_each(binary, &file->binaries)
        put_build_id(&features->bytes, binary);
    if (summary->runs.count)
        add_facts(features, &summary->runs.items[0].run);
    put_event_names(begin_feature(features, PK_FEATURE_EVENT_NAMES), file);
    if (summary->branches)
        begin_feature(features, FEATURE_BRANCH_STACK);
}

static void put_section(struct pk_output *out, uint64_t offset, uint64_t size)
{
    pk_put_u64(out, offset);
    pk_put_u64(out, size);
}

/* The header, each event's id, then the attributes. Returns the offset of the records. */
static uint64_t put_head(struct pk_output *out, const struct pk_perf_file *file, uint64_t present,
                         uint64_t data_size)
{
    size_t count = file->events.count, entry_size = ATTR_SIZE + SECTION_SIZE;
    uint64_t attrs_offset = HEADER_SIZE + count * sizeof(uint64_t);
    uint64_t data_offset = attrs_offset + count * entry_size;
    pk_output_text(out, "PERFILE2");
    pk_put_u64(out, HEADER_SIZE);
    pk_put_u64(out, entry_size);
    put_section(out, attrs_offset, count * entry_size);
    put_section(out, data_offset, data_size);
    put_section(out, 0, 0); /* event types */
    pk_put_u64(out, present);
    pk_output_repeat(out, '\0', FEATURE_BITMAP_SIZE - sizeof present);
    for (size_t i = 0; i < count; i++)
        pk_put_u64(out, i + 1);
    for (size_t i = 0; i < count; i++) {
        put_attr(out, file, file->events.items[i].attr);
        put_section(out, HEADER_SIZE + i * sizeof(uint64_t), sizeof(uint64_t));
    }
    return data_offset;
}

static void put_features(struct pk_output *out, const struct features *features, uint64_t offset)
{
    const pk_u64_vec *starts = &features->starts;
    offset += starts->count * SECTION_SIZE;
    for (size_t i = 0; i < starts->count; i++) {
        uint64_t end = i + 1 < starts->count ? starts->items[i + 1] : features->bytes.text.count;
        put_section(out, offset + starts->items[i], end - starts->items[i]);
    }
    pk_output_bytes(out, features->bytes.text.items, features->bytes.text.count);
}

static struct pk_error *copy_records(int data_fd, struct pk_output *out)
{
    PK_TRY(pk_output_flush(out));
    if (lseek(data_fd, 0, SEEK_SET) < 0)
        return pk_fail_errno(errno, "cannot read back a temporary file");
    PK_CLEANUP(pk_source_deinit) struct pk_source source;
    pk_source_init(&source, data_fd);
    return pk_source_drain(&source, out->fd);
}

static void features_deinit(struct features *features)
{
    pk_vec_free(&features->starts);
    pk_output_deinit(&features->bytes);
}

struct pk_error *pk_perf_file_write(const struct pk_perf_file *file,
                                    const struct pk_summary *summary, int data_fd,
                                    uint64_t data_size, struct pk_output *out)
{
    PK_CLEANUP(features_deinit) struct features features = {.bytes = PK_OUTPUT_IN_MEMORY};
    add_features(&features, file, summary);
    uint64_t data_offset = put_head(out, file, features.present, data_size);
    PK_TRY(copy_records(data_fd, out));
    put_features(out, &features, data_offset + data_size);
    return NULL;
}
