/* Keeps the OTel observer's spans in memory, under the default privacy flags. */
#ifndef CLI_SPAN_LOG_H
#define CLI_SPAN_LOG_H

#include "command.h"

/* Past this many, a span is only counted, unless it is the parent of one that was kept. */
#define CLI_MAX_LOGGED_SPANS 20000

typedef struct cli_span_log cli_span_log;

/* The log lasts as long as the observer. */
OA_CHECKED oa_status cli_span_log_open(cli_span_log **log, oa_observer **observer, oa_error **err);
/* Takes the spans so far: a list of what oa_span_describe() gives. Threads: any. */
oa_value *cli_span_log_take(cli_span_log *log, size_t *left_out);

#endif
