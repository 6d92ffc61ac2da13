/* A run's history, as `oa show` prints it. */
#ifndef CLI_TRANSCRIPT_H
#define CLI_TRANSCRIPT_H

#include "terminal/page.h"

/* Takes what oa_history_load() gives. With CLI_WHOLE it prints only the steps. */
OA_CHECKED oa_status cli_print_transcript(const oa_value *history, cli_detail detail,
                                          oa_error **err);

#endif
