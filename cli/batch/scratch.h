/* Temporary files, which have no name and so cannot outlast the process. */
#ifndef CLI_BATCH_SCRATCH_H
#define CLI_BATCH_SCRATCH_H

#include "command.h"

/* Makes one in TMPDIR, or else in /tmp. */
OA_CHECKED oa_status scratch_open(FILE **out, oa_error **err);
/* The failure of one, from errno. */
OA_CHECKED oa_status scratch_failed(oa_error **err);

#endif
