/* Prints evaluations for a person, on standard output. */
#ifndef CLI_EVAL_REPORT_H
#define CLI_EVAL_REPORT_H

#include "options/arguments.h"

OA_CHECKED oa_status cli_print_evaluation(const cli_arguments *arguments,
                                          const oa_value *evaluation, oa_error **err);
/* `variants` has the list of overrides that made each of the ranked `evaluations`. */
OA_CHECKED oa_status cli_print_variants(const oa_value *evaluations, const oa_value *variants,
                                        oa_error **err);

#endif
