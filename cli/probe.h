/* One harmless span, to learn whether a backend takes what is sent. */
#ifndef CLI_PROBE_H
#define CLI_PROBE_H

#include "command.h"

/* Starts sending a span named "oa audit", which has nothing of any pipeline or run. */
OA_CHECKED oa_status cli_probe_send(oa_sink *exporter, oa_error **err);
/* Waits up to 10 seconds for the first answer, and prints it. */
OA_CHECKED oa_status cli_probe_report(oa_sink *exporter, const char *backend, bool *accepted,
                                      oa_error **err);

#endif
