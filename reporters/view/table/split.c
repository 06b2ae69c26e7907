#include "reporters/view/table/split.h"

#include <assert.h>

enum {
    FEW_ITEMS = 2048, /* in all, do not repay a thread */
    SHORTEST_STRIDE = 16,
    FIRST_STRIDE = 256,
    LONGEST_STRIDE = 4096,
    USUAL_SHARE_BYTES = 96 << 10,
    MOST_SHARE_BYTES = 1 << 20,
    SHARES_A_CORE = 3,
};

struct pk_share_job {
    struct pk_job job;
    const struct pk_split *split;
    size_t first, end, reached;
    struct pk_output text;
};

static size_t job_count(void)
{
    return SHARES_A_CORE * pk_cores();
}

void pk_split_deinit(struct pk_split *split)
{
    for (size_t i = 0; split->jobs && i < job_count(); i++)
        pk_output_deinit(&split->jobs[i].text);
    free(split->jobs);
}

bool pk_split_would_share(const struct pk_split *split, size_t count)
{
    return split->items_printed + count > FEW_ITEMS && count > (split->stride ?: FIRST_STRIDE) &&
           pk_cores() > 1;
}

static void print_share(struct pk_job *submitted, size_t core)
{
    struct pk_share_job *job = (struct pk_share_job *)submitted;
    /* A copy, since the jobs share cache lines. */
    struct pk_output text = job->text;
    struct pk_share share = {job->first, job->end, MOST_SHARE_BYTES, &text};
    job->reached = job->split->print(job->split->context, core, &share);
    job->text = text;
}

static void print_here(const struct pk_split *split, size_t first, size_t end,
                       struct pk_output *out)
{
    if (first < end)
        split->print(split->context, 0, &(struct pk_share){first, end, SIZE_MAX, out});
}

static void take_share(struct pk_split *split, struct pk_share_job *job, struct pk_output *out)
{
    pk_job_wait(&job->job);
    assert(job->reached > job->first && job->reached <= job->end);
    size_t fitting =
        (job->reached - job->first) * USUAL_SHARE_BYTES / PK_MAX(job->text.text.count, 1U);
    split->stride = PK_MIN(PK_MAX(fitting, (size_t)SHORTEST_STRIDE), (size_t)LONGEST_STRIDE);
    pk_output_take(out, &job->text);
    print_here(split, job->reached, job->end, out);
}

void pk_split_print(struct pk_split *split, size_t count, struct pk_output *out)
{
    bool shares = pk_split_would_share(split, count);
    split->items_printed += count;
    if (!shares) {
        print_here(split, 0, count, out);
        return;
    }
    size_t ring = job_count();
    assert(ring > 0);
    split->jobs = split->jobs ?: pk_alloc(ring, sizeof *split->jobs);
    for (size_t first = 0, submitted = 0, taken = 0; first < count || taken < submitted;) {
        for (; first < count && submitted < taken + ring; submitted++) {
            struct pk_share_job *job = &split->jobs[submitted % ring];
            size_t end = PK_MIN(first + (split->stride ?: FIRST_STRIDE), count);
            *job = (struct pk_share_job){
                {.run = print_share}, split, first, end, .text = {-1, .text = job->text.text}};
            pk_job_submit(&job->job);
            first = end;
        }
        take_share(split, &split->jobs[taken++ % ring], out);
    }
}
