#include "recorder/cputime/accounts.h"

#include <math.h>

enum {
    /* The scheduler adds to a running thread's time only at its ticks. */
    DOUBT_PERIODS = 8,
    MOST_CHANCE_PERIODS = 100,
    LATE_CHARGES_NS = 10000000, /* /proc counts reaped children's time in steps of this */
    NEGLIGIBLE_PARTS = 200,     /* a last remainder under 1/200 of the whole is not worth a row */
};

void pk_accounts_deinit(struct pk_accounts *accounts)
{
    pk_strings_deinit(&accounts->names);
    pk_vec_free(&accounts->by_name);
}

bool pk_accounts_admit_estimate(struct pk_accounts *accounts, uint64_t ns)
{
    accounts->estimated_ns += ns;
    if (accounts->excess_ns < ns)
        return true;
    accounts->excess_ns -= ns;
    return false;
}

void pk_accounts_close(struct pk_accounts *accounts, struct pk_account *account)
{
    uint32_t name = pk_strings_intern_text(&accounts->names, account->owed.comm);
    pk_vec_extend(&accounts->by_name, name + (size_t)1);
    struct pk_account *shared = &accounts->by_name.items[name];
    if (!shared->owed.pid) {
        *shared = *account;
    } else {
        shared->owed.pid = shared->owed.pid == account->owed.pid ? shared->owed.pid : PK_NO_PID;
        shared->owed.tid = shared->owed.tid == account->owed.tid ? shared->owed.tid : PK_NO_PID;
        shared->owed.ns += account->owed.ns;
        shared->exits += account->exits;
    }
    account->owed.ns = 0;
    account->exits = 0;
}

void pk_accounts_charge_exits(struct pk_accounts *accounts, uint64_t ns)
{
    uint64_t exits = 0;
    pk_vec_each(account, &accounts->by_name)
        exits += account->exits;
    pk_vec_each(account, &accounts->by_name) {
        if (!account->exits)
            continue;
        uint64_t share_ns = (uint64_t)((double)ns * (double)account->exits / (double)exits);
        pk_accounts_charge(accounts, account, share_ns);
        /* Older exits fade, but are not forgotten: their parent may not have reaped them yet. */
        account->exits -= account->exits / 2;
    }
}

/* Whether a brief task is sampled is a matter of chance, and a debt of that size may yet be paid.
 */
static int64_t doubt_ns(const struct pk_accounts *accounts)
{
    double chance = fmin(sqrt((double)accounts->births), MOST_CHANCE_PERIODS);
    return (int64_t)((DOUBT_PERIODS + chance) * (double)accounts->period_ns);
}

static void collect_from(struct pk_accounts *accounts, struct pk_account *account, double fraction,
                         int64_t least_ns, pk_unsampled_time_vec *out)
{
    struct pk_unsampled_time share = account->owed;
    share.ns = (int64_t)((double)share.ns * fraction);
    if (share.ns < least_ns)
        return;
    pk_accounts_pay(accounts, account, (uint64_t)share.ns);
    pk_vec_push(out, share);
}

void pk_accounts_collect(struct pk_accounts *accounts, const pk_account_vec *threads, bool last,
                         pk_unsampled_time_vec *out)
{
    /* The samples of the latest charges may still be in the rings. */
    int64_t recent_ns = (int64_t)(accounts->charged_ns - accounts->collected_at_ns);
    int64_t due_ns = accounts->owed_ns - (last ? 0 : recent_ns + doubt_ns(accounts));
    int64_t ahead_ns = -accounts->owed_ns - LATE_CHARGES_NS;
    accounts->excess_ns = PK_MIN((uint64_t)PK_MAX(ahead_ns, 0), accounts->estimated_ns);
    accounts->estimated_ns = 0;
    accounts->collected_at_ns = accounts->charged_ns;
    if (due_ns <= (last ? (int64_t)accounts->charged_ns / NEGLIGIBLE_PARTS : 0))
        return;
    int64_t debts_ns = 1;
    pk_vec_each(account, threads)
        debts_ns += PK_MAX((*account)->owed.ns, 0);
    pk_vec_each(account, &accounts->by_name)
        debts_ns += PK_MAX(account->owed.ns, 0);
    double fraction = (double)due_ns / (double)debts_ns;
    /* So these never outnumber the samples that were due. */
    int64_t least_ns = last ? 1 : (int64_t)accounts->period_ns;
    pk_vec_each(account, threads)
        collect_from(accounts, *account, fraction, least_ns, out);
    pk_vec_each(account, &accounts->by_name)
        collect_from(accounts, account, fraction, least_ns, out);
}
