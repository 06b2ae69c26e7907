/* Why a burst of branches ended. */
#pragma once

enum pk_burst_end {
    PK_BURST_GOES_ON,
    PK_BURST_FULL,        /* it has all its branches */
    PK_BURST_LONG,        /* it has used all its instructions or pages */
    PK_BURST_SYSTEM_CALL, /* or another way into the kernel */
    PK_BURST_CLOCK,       /* or a random number, or which CPU this is */
    PK_BURST_ABSENT_PAGE, /* the kernel has yet to bring it in */
    PK_BURST_DEVICE,
    PK_BURST_FAULT, /* the thread is about to get a signal */
    PK_BURST_UNHANDLED,
    PK_BURST_UNKNOWN, /* it needs a register that a hold does not give */
    PK_BURST_RESUMED, /* a held thread ran before a page could be copied */
    PK_BURST_END_COUNT,
};
