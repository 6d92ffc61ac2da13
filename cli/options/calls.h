/* --cache, --record and --replay. */
#ifndef CLI_CALLS_H
#define CLI_CALLS_H

#include "options/arguments.h"

/* clang-format off */
#define CLI_CALL_OPTIONS \
    {"cache", NULL, "Answer a model call from the store if an equal one succeeded before"}, \
    {"record", "PATH", "Also write the model and tool calls to this file, for --replay"}, \
    {"replay", "PATH", "Answer model and tool calls from this file, and make none"}
/* clang-format on */

/* Sets `cache` and `recording`. The recording is borrowed until cli_finish_recording(). */
OA_CHECKED oa_status cli_read_call_options(const cli_arguments *arguments,
                                           oa_pipeline_options *options, oa_error **err);
/* Writes the file of --record, if there is one. main() calls it, however the command ended. */
OA_CHECKED oa_status cli_finish_recording(oa_error **err);

/* Writes those that were given, for a command that continues this one's work. */
void cli_put_call_options(const cli_arguments *arguments, FILE *stream);

#endif
