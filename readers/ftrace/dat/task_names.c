#include "readers/ftrace/dat/task_names.h"

enum {
    MAX_NAME_BYTES = 64
};

void pk_task_names_deinit(struct pk_task_names *names)
{
    pk_map_deinit(&names->names);
    pk_map_deinit(&names->threads);
    pk_vec_free(&names->events);
    pk_arena_deinit(&names->arena);
}

static void add_name(struct pk_task_names *names, uint32_t tid, struct pk_bytes name)
{
    name.size = PK_MIN(name.size, MAX_NAME_BYTES);
    const char *known = pk_task_names_find(names, (int32_t)tid);
    if (known && pk_text_is(name, known))
        return;
    pk_map_put_pointer(&names->names, tid, pk_arena_copy(&names->arena, name.data, name.size));
    pk_map_remove(&names->threads, tid);
}

void pk_task_names_parse(struct pk_task_names *names, struct pk_bytes text)
{
    for (struct pk_scanner lines = pk_scanner_over(text); lines.at < lines.end;) {
        struct pk_scanner line = pk_scanner_over(pk_text_chomped(pk_scanner_line(&lines)));
        uint64_t tid;
        if (pk_scanner_digits(&line, 10, &tid) && pk_scanner_take(&line, " ") &&
            !pk_text_is(pk_scanner_rest(&line), "<...>"))
            add_name(names, (uint32_t)tid, pk_scanner_rest(&line));
    }
}

static void examine(struct pk_naming_fields *found, const struct pk_event_format *format)
{
    static const char *const pairs[][2] = {
        {"comm", "pid"}, {"prev_comm", "prev_pid"}, {"next_comm", "next_pid"}};
    found->examined = true;
    if (strcmp(format->name, "sched_switch") != 0 &&
        strncmp(format->name, "sched_wak", strlen("sched_wak")) != 0)
        return;
    for (size_t i = 0, count = 0; i < PK_COUNT(pairs) && count < PK_COUNT(found->tid); i++) {
        const struct pk_event_field *comm =
            pk_fields_find(&format->fields, pk_text_of(pairs[i][0]));
        const struct pk_event_field *tid = pk_fields_find(&format->fields, pk_text_of(pairs[i][1]));
        if (comm && tid) {
            found->comm[count] = comm;
            found->tid[count++] = tid;
        }
    }
}

void pk_task_names_learn(struct pk_task_names *names, const struct pk_event_format *format,
                         struct pk_bytes event, struct pk_trace_abi abi)
{
    if (!format)
        return;
    size_t id = pk_event_header(event, abi).id;
    pk_vec_extend(&names->events, id + 1);
    struct pk_naming_fields *fields = &names->events.items[id];
    if (!fields->examined)
        examine(fields, format);
    for (size_t i = 0; i < PK_COUNT(fields->tid) && fields->tid[i]; i++) {
        uint32_t tid = (uint32_t)pk_field_number(fields->tid[i], event, abi);
        if (names->follows_renames || !pk_map_get(&names->names, tid))
            add_name(names, tid, pk_text_until_nul(pk_field_bytes(fields->comm[i], event, abi)));
    }
}

uint32_t pk_task_names_thread(struct pk_task_names *names, struct pk_writer *writer, int32_t tid)
{
    uint64_t cached = pk_map_get(&names->threads, (uint32_t)tid);
    if (cached >> 32 == pk_writer_generation(writer))
        return (uint32_t)cached;
    const char *name = tid ? pk_task_names_find(names, tid) : "<idle>";
    uint32_t thread = pk_writer_thread(
        writer,
        &(struct pk_thread){.pid = PK_NO_PID, .tid = tid, .comm = pk_writer_string(writer, name)});
    pk_map_put(&names->threads, (uint32_t)tid, pk_pair(pk_writer_generation(writer), thread));
    return thread;
}
