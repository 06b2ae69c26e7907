#include "readers/runtimes/runtime.h"

#include "readers/symbols/binaries.h"

void pk_runtime_explain_absence(const struct pk_runtime *runtime, struct pk_runtime_target *target,
                                const struct pk_binary *binary, const char *reason)
{
    PK_AUTO_FREE char *warning = pk_format("%s has native frames only, not %s's: %s",
                                           basename(binary->path), runtime->language, reason);
    pk_writer_fact(target->writer, PK_FACT_WARNING, warning);
}
