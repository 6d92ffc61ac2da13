/* The exporters that the environment asks for, under the flags of the pipeline's file, and the
 * spans that the store keeps for `oa trace`. One serves any number of runs. */
#ifndef CLI_TELEMETRY_H
#define CLI_TELEMETRY_H

#include "backends.h"
#include "span_log.h"

typedef struct cli_telemetry {
    oa_graph *graph;
    oa_sink *sinks[CLI_BACKENDS]; /* NULL for one that is off */
    cli_span_log *span_log;
    oa_store *span_store; /* may be set before the start, in place of the graph's checkpointer */
    /* If set, then until this is cancelled, the 10 seconds start again with each delivery. */
    const oa_cancel *patient_until;
} cli_telemetry;

/* Declares one that is finished when it goes out of scope, which must be before the pipeline. */
#define CLI_TELEMETRY(name) __attribute__((cleanup(cli_telemetry_finish))) cli_telemetry name = {0}

/* Attaches the observers. A backend whose variables cannot be used gets a warning and stays off. */
OA_CHECKED oa_status cli_telemetry_start(cli_telemetry *telemetry, const oa_pipeline *pipeline,
                                         oa_error **err);
/* Drains the graph and flushes, in 10 seconds at most if a backend is on, and says on standard
 * error what was lost. Calling it again does nothing. */
void cli_telemetry_finish(cli_telemetry *telemetry);

#endif
