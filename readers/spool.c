#include "readers/spool.h"

#include <errno.h>

struct pk_error *pk_spool(struct pk_source *source, int *fd)
{
    PK_AUTO_CLOSE int spool = -1;
    PK_TRY(pk_temporary_file(&spool));
    PK_TRY(pk_source_drain(source, spool));
    if (lseek(spool, 0, SEEK_SET) < 0)
        return pk_fail_errno(errno, "cannot rewind a temporary file");
    *fd = spool;
    spool = -1;
    return NULL;
}
