/* Whether a command's program is there, without starting it. */
#ifndef OA_TOOL_PROGRAM_H
#define OA_TOOL_PROGRAM_H

#include <openarmature/error.h>

/* Looks where starting it in `directory` would. The failure has the type `command_failed`, and says
 * what to do about it. */
OA_CHECKED oa_status oa__program_check(const char *program, const char *directory, oa_error **err);

#endif
