/* The formats of pkexport. */
#pragma once

#include "filters/select/scan.h"
#include "format/command/command.h"
#include "reporters/model/profile/named_frames.h"

struct pk_export_options {
    const char *label;  /* csv and pprof; or NULL */
    const char *binary; /* autofdo, llvm and bolt; or NULL */
    bool no_inline, no_stacks;
    bool raw;           /* csv */
    bool count_samples; /* folded */
    bool no_comm;       /* folded */
};

struct pk_export {
    struct pk_export_options options;
    struct pk_scan_options scan_options;
    struct pk_scan *scan; /* once it is open */
    struct pk_output out;
};

/* Opens the scan. What is written reaches the reader of the output whenever the input pauses. */
struct pk_error *pk_export_open(struct pk_export *job, uint32_t want);

/* `granularity`, and inlines unless they were turned off. */
uint32_t pk_export_granularity(const struct pk_export *job, uint32_t granularity);

/* For a format that has one space of thread ids: fails on a run from a second host. */
struct pk_error *pk_export_check_host(const struct pk_step *step, char **first_host);

/* The failure of a format that cannot be empty, after the scan has ended without any `what`. */
struct pk_error *pk_export_nothing(struct pk_export *job, const char *what);

/* For a format of samples alone, once the scan has ended: fails if it met only a trace. */
struct pk_error *pk_export_refuse_traces(struct pk_export *job);

/* The most that the kernel and perf.data have room for. */
#define PK_LONGEST_BUILD_ID 20U

/* The bytes of a build ID in hexadecimal. Returns how many: 0 for one that is too long. */
size_t pk_build_id_bytes(const char *digits, uint8_t bytes[PK_LONGEST_BUILD_ID]);

/* Each opens the scan, reads it to the end and writes to job->out. */
typedef struct pk_error *pk_exporter(struct pk_export *job);

pk_exporter pk_export_folded, pk_export_pprof, pk_export_firefox, pk_export_perfetto,
    pk_export_perf, pk_export_autofdo, pk_export_llvm, pk_export_bolt, pk_export_csv;
