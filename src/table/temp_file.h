/* Temporary files, which have no name and so cannot outlast the process. */
#ifndef OA_TABLE_TEMP_FILE_H
#define OA_TABLE_TEMP_FILE_H

#include <openarmature/value.h>

/* Makes one in TMPDIR, or else in /tmp. */
OA_CHECKED oa_status oa__temp_file_open(FILE **out, oa_error **err);
/* The failure of one, from errno. */
OA_CHECKED oa_status oa__temp_file_failed(oa_error **err);

#endif
