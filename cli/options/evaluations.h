/* The options and operands that name evaluations, their variants and their files. */
#ifndef CLI_EVALUATIONS_H
#define CLI_EVALUATIONS_H

#include "options/arguments.h"

#define CLI_MAX_VARIANTS 64

/* Loads the stored evaluation of this name, or else the file. `store` may be NULL. */
OA_CHECKED oa_status cli_load_evaluation(oa_store *store, const char *name, oa_value **out,
                                         oa_error **err);
/* Gives a list of overrides for each combination of the values of --vary. Without that option, it
 * is one empty list. */
OA_CHECKED oa_status cli_read_variants(const cli_arguments *arguments, oa_value **out,
                                       oa_error **err);
/* Reads each --min into {CHECK: SCORE}. NULL if there is none. */
OA_CHECKED oa_status cli_read_minimums(const cli_arguments *arguments, oa_value **out,
                                       oa_error **err);

/* Refuses a report's path that is one of the command's operands. */
OA_CHECKED oa_status cli_check_report_path(const cli_arguments *arguments, const char *option,
                                           oa_error **err);
/* Writes a string to the file that the option names. */
OA_CHECKED oa_status cli_write_report(const cli_arguments *arguments, const char *option,
                                      const oa_value *text, oa_error **err);

#endif
