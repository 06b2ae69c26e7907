/* The CPU time that the kernel charged, less the time that samples stand for. */
#pragma once

#include "format/support/intern.h"
#include "recorder/rings/queue.h"

/* A living thread has one. What it leaves unpaid goes to an account shared by its name. */
struct pk_account {
    struct pk_unsampled_time owed; /* `ns` is negative where samples have run ahead */
    uint64_t exits; /* of processes with this name, since time was last shared by them */
};

/* Zeroed but for `period_ns`, it is empty. */
struct pk_accounts {
    uint64_t period_ns; /* of a sample */
    uint64_t charged_ns;
    int64_t owed_ns; /* by all accounts together, and by samples that have none */
    uint64_t births;
    uint64_t collected_at_ns; /* charged_ns at the last collection */
    uint64_t estimated_ns;    /* offered since then */
    uint64_t excess_ns;       /* of estimates, still to be refused */
    struct pk_strings names;
    PK_VEC(struct pk_account) by_name;
};

typedef PK_VEC(struct pk_account *) pk_account_vec;

void pk_accounts_deinit(struct pk_accounts *accounts);

static inline void pk_accounts_charge(struct pk_accounts *accounts, struct pk_account *account,
                                      uint64_t ns)
{
    accounts->charged_ns += ns;
    accounts->owed_ns += (int64_t)ns;
    account->owed.ns += (int64_t)ns;
}

/* `account` may be NULL. */
static inline void pk_accounts_pay(struct pk_accounts *accounts, struct pk_account *account,
                                   uint64_t ns)
{
    accounts->owed_ns -= (int64_t)ns;
    if (account)
        account->owed.ns -= (int64_t)ns;
}

/* Whether to take a sample that only estimates its time. Those may not outrun the charges. */
bool pk_accounts_admit_estimate(struct pk_accounts *accounts, uint64_t ns);

/* Moves what a thread's account holds to that of its name, as it ends or is renamed. */
void pk_accounts_close(struct pk_accounts *accounts, struct pk_account *account);

/* Charges time that processes took as they ended, by the `exits` of each name. */
void pk_accounts_charge_exits(struct pk_accounts *accounts, uint64_t ns);

/*
 * Adds to `out` what is owed beyond doubt, shared among `threads` and the names, and counts it as
 * paid. With `last`, no sample is still to come.
 */
void pk_accounts_collect(struct pk_accounts *accounts, const pk_account_vec *threads, bool last,
                         pk_unsampled_time_vec *out);
