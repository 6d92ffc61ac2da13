/* Opens Langfuse as a pipeline's telemetry does, and has src/telemetry map and send the scores of
 * the runs that were traced there. src/eval calls it. A replay sends nothing. */
#include "pipeline/eval/send_scores.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/calls/replaying.h"
#include "pipeline/backends.h"
#include "telemetry/export/exporter.h"
#include "telemetry/mapping/langfuse_scores.h"

oa_status oa__scored_trace(const oa_value *record, const oa_value *checks, oa_value **out,
                           oa_error **err) {
    const oa_value *sent = oa_value_get(record, "sent");
    for (size_t i = oa_value_count(sent); i-- > 0;) {
        if (!oa__field_is(oa_value_at(sent, i), "backend", "langfuse"))
            continue;
        *out = oa_value_pack("{s:v, s:v, s:v, s:v}", "run_id", oa_value_get(record, "run_id"),
                             "trace_id", oa_value_get(oa_value_at(sent, i), "trace_id"), "at",
                             oa_value_get(record, "last_saved_at"), "checks", checks);
        return oa__made(*out, err);
    }
    return OA_OK;
}

oa_status oa__send_scores(const oa_pipeline *pipeline, const oa_value *traces,
                          const oa_cancel *cancel, oa_error **err) {
    const oa__backend *backend = &oa__backends[OA__LANGFUSE_BACKEND];
    const oa_value *settings = oa__backend_settings(backend, pipeline);
    if (!settings || oa_value_count(traces) == 0 || oa__graph_replays(oa_pipeline_graph(pipeline)))
        return OA_OK;
    /* The runs' own telemetry has said what is wrong with the variables. */
    OA_AUTO(oa_sink) exporter = NULL;
    if (backend->open(NULL, &exporter, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (!exporter)
        return OA_OK;
    oa_langfuse_options options = {0};
    OA_AUTO(oa_value) events = NULL;
    OA_TRY(oa_langfuse_options_read(settings, &options, err));
    OA_TRY(oa__langfuse_score_events(&options, traces, &events, err));
    return oa__export_scores(oa__exporter_settings(exporter), events, cancel, err);
}
