/* The files among a command's arguments, as paths in its environment (docs/tools.md). */
#ifndef OA_TOOL_COMMAND_FILES_H
#define OA_TOOL_COMMAND_FILES_H

#include "document/files.h"

typedef struct oa__command_files {
    oa__file_access access;
    oa_value *paths;       /* from a file's hash */
    oa_value *descriptors; /* which keep those of uploads valid */
} oa__command_files;

void oa__command_files_clear(oa__command_files *files);
/* Sets OA_FILE_NAME for each file of the run in `arguments`. The paths last until `files` is
 * cleared. */
OA_CHECKED oa_status oa__command_files_offer(oa__command_files *files, const oa_value *arguments,
                                             oa_value **env, oa_error **err);

#endif
