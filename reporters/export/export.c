#include "reporters/export/export.h"

static struct pk_error *flush_output(void *out)
{
    return pk_output_flush(out);
}

struct pk_error *pk_export_open(struct pk_export *job, uint32_t want)
{
    job->scan_options.want = want;
    PK_TRY(pk_scan_open(&job->scan_options, &job->scan));
    pk_input_on_idle(pk_scan_input(job->scan), flush_output, &job->out);
    return NULL;
}

uint32_t pk_export_granularity(const struct pk_export *job, uint32_t granularity)
{
    return granularity | (job->options.no_inline ? 0U : PK_GRANULARITY_INLINES);
}

struct pk_error *pk_export_check_host(const struct pk_step *step, char **first_host)
{
    if (!*first_host)
        *first_host = pk_strdup(step->run->host);
    if (strcmp(*first_host, step->run->host) != 0)
        return pk_fail("this format holds one host, and the input has '%s' and '%s'; "
                       "pick one with --host or --run",
                       *first_host, step->run->host);
    return NULL;
}

struct pk_error *pk_export_nothing(struct pk_export *job, const char *what)
{
    /* The scan may know why: a selection that matched nothing, or damage. */
    struct pk_error *damage = pk_scan_finish(job->scan);
    return damage ? damage
                  : pk_fail("%s has no %s to export", pk_scan_summary(job->scan)->name, what);
}

struct pk_error *pk_export_refuse_traces(struct pk_export *job)
{
    const struct pk_summary *summary = pk_scan_summary(job->scan);
    if (summary->samples || !summary->trace_records)
        return NULL;
    return pk_fail("%s has trace records and no samples, which this format needs; use --format "
                   "perfetto, pkreport or pktrace",
                   summary->name);
}

size_t pk_build_id_bytes(const char *digits, uint8_t bytes[PK_LONGEST_BUILD_ID])
{
    size_t size = strlen(digits) / 2;
    if (size > PK_LONGEST_BUILD_ID)
        return 0;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return size;
}
