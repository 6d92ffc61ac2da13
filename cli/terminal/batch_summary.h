/* Prints the summary of oa_batch_run() for a person, on standard error. */
#ifndef CLI_BATCH_SUMMARY_H
#define CLI_BATCH_SUMMARY_H

#include "options/arguments.h"

/* For a dry run: how many rows would run, and what they would cost. */
void cli_print_batch_estimate(const oa_value *summary);
/* Says how the batch stands, and which command to give next. */
void cli_print_batch_summary(const cli_arguments *arguments, const oa_value *summary);
/* Says why rows are pending, and how to continue. The summary includes it. */
void cli_print_batch_pause(const cli_arguments *arguments, const oa_value *summary);

#endif
