#include <inttypes.h>

#include "format/command/escape.h"
#include "recorder/events/print.h"

/* In the order of their bits. */
#define SAMPLE_BITS                                                                       \
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER " \
    "STACK_USER WEIGHT DATA_SRC IDENTIFIER"
#define READ_BITS "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"
#define BRANCH_BITS                                                                         \
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK " \
    "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE"

struct field {
    const char *name;
    uint64_t value;
    const char *bit_names; /* or NULL */
    bool hexadecimal;
};

static void print_bits(struct pk_output *out, uint64_t bits, const char *names)
{
    for (; bits; bits >>= 1) {
        size_t length = strcspn(names, " ");
        if (bits & 1)
            pk_output_printf(out, "%.*s%s", (int)length, names, bits > 1 ? "|" : "");
        names += length + (names[length] == ' ');
    }
}

static void print_field(struct pk_output *out, const struct field *field)
{
    pk_output_printf(out, "  %-32s ", field->name);
    if (field->bit_names)
        print_bits(out, field->value, field->bit_names);
    else
        pk_output_printf(out, field->hexadecimal ? "%#" PRIx64 : "%" PRIu64, field->value);
    pk_output_char(out, '\n');
}

#define NUMBER(member)                               \
    {                                                \
#member, (uint64_t)attr->member, NULL, false \
    }
#define HEX(member)                       \
    {                                     \
#member, attr->member, NULL, true \
    }
#define BITS(member, names)                 \
    {                                       \
#member, attr->member, names, false \
    }

static void print_attr(struct pk_output *out, const struct perf_event_attr *attr)
{
    const struct field fields[] = {
        NUMBER(type),
        NUMBER(size),
        HEX(config),
        {"{ sample_period, sample_freq }", attr->sample_period, NULL, false},
        BITS(sample_type, SAMPLE_BITS),
        BITS(read_format, READ_BITS),
        NUMBER(disabled),
        NUMBER(inherit),
        NUMBER(pinned),
        NUMBER(exclusive),
        NUMBER(exclude_user),
        NUMBER(exclude_kernel),
        NUMBER(exclude_hv),
        NUMBER(exclude_idle),
        NUMBER(mmap),
        NUMBER(comm),
        NUMBER(freq),
        NUMBER(enable_on_exec),
        NUMBER(task),
        NUMBER(precise_ip),
        NUMBER(sample_id_all),
        NUMBER(exclude_host),
        NUMBER(exclude_guest),
        NUMBER(exclude_callchain_kernel),
        NUMBER(exclude_callchain_user),
        NUMBER(mmap2),
        NUMBER(comm_exec),
        NUMBER(use_clockid),
        NUMBER(context_switch),
        NUMBER(ksymbol),
        NUMBER(build_id),
        NUMBER(bp_type),
        {"{ bp_addr, config1 }", attr->config1, NULL, true},
        {"{ bp_len, config2 }", attr->config2, NULL, true},
        BITS(branch_sample_type, BRANCH_BITS),
        HEX(sample_regs_user),
        NUMBER(sample_stack_user),
        NUMBER(clockid),
    };
    for (size_t i = 0; i < PK_COUNT(fields); i++)
        if (fields[i].value)
            print_field(out, &fields[i]);
}

static void print_request(struct pk_output *out, const struct pk_request *request)
{
    pk_escape_plain(out, request->name, strlen(request->name));
    pk_output_text(out, request->tracking ? " (tracking)" : "");
    pk_output_text(out, request->member ? " (grouped with the event above)" : "");
    pk_vec_each(range, &request->cpus)
        pk_output_printf(out, "%s%" PRIu64 "-%" PRIu64,
                         range == request->cpus.items ? " on CPUs " : ",", range->first,
                         range->last);
    pk_output_char(out, '\n');
    print_attr(out, &request->attr);
}

void pk_print_plan(struct pk_output *out, const struct pk_plan *plan)
{
    pk_vec_each(request, &plan->requests)
        if (request != plan->free_clock)
            print_request(out, request);
}
