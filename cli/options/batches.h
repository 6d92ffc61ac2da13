/* The options that `oa batch` and `oa eval` share. */
#ifndef CLI_BATCHES_H
#define CLI_BATCHES_H

#include "options/arguments.h"

/* clang-format off */
#define CLI_COLUMN_OPTIONS \
    {"sheet", "NAME", "Read this sheet of a workbook (default: the first)"}, \
    {"column", "COLUMN=FIELD", "Fill a field from a column of another name", CLI_REPEATED}, \
    {"meta-column", "COLUMN[=KEY]", "Give each row metadata from a column", CLI_REPEATED}
#define CLI_QUEUE_OPTIONS \
    {"queue", "URL", "Have `oa worker`s run the rows, through this nats:// server"}, \
    {"lease", "SECONDS", "How long a silent worker keeps its rows (default: 30)"}
/* clang-format on */

oa_switch cli_read_switch(const cli_arguments *arguments, const char *option);
/* Sets `budget` and `has_budget` from --budget. */
OA_CHECKED oa_status cli_read_budget(const cli_arguments *arguments, oa_batch_options *options,
                                     oa_error **err);
/* Reads each value of a repeated option into a list, which stays NULL if there is none. */
OA_CHECKED oa_status cli_read_list(const cli_arguments *arguments, const char *option,
                                   oa_value **list, oa_error **err);
/* Reads each COLUMN=TARGET, or COLUMN alone for both, into a map from the target to the column. */
OA_CHECKED oa_status cli_read_columns(const cli_arguments *arguments, const char *option,
                                      oa_value **columns, oa_error **err);
/* Opens the server that CLI_QUEUE_OPTIONS name. */
OA_CHECKED oa_status cli_open_cluster(const cli_arguments *arguments, oa_cluster **out,
                                      oa_error **err);

#endif
