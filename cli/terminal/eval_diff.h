/* Prints the result of oa_eval_diff() for a person, on standard output. */
#ifndef CLI_EVAL_DIFF_H
#define CLI_EVAL_DIFF_H

#include "command.h"

OA_CHECKED oa_status cli_print_diff(const oa_value *diff, oa_error **err);

#endif
