/* The outcome that oa_graph_invoke() gives its caller, and the same outcome read from a stored
 * record, which oa__record_check() must have passed. */
#include "graph/run/outcome.h"

#include "graph/durable/record.h"
#include "graph/durable/waits.h"
#include "graph/run/task.h"

oa_value *oa__outcome_suspension(const oa_value *suspension) {
    return oa_value_pack("{s:v, s:v, s:v, s:v}", "signal_id", oa_value_get(suspension, "signal_id"),
                         "metadata", oa_value_get(suspension, "metadata"), "node_name",
                         oa_value_get(suspension, "node_name"), "namespace",
                         oa_value_get(suspension, "namespace"));
}

oa_status oa__outcome_from_record(const oa_value *record, oa_outcome **out, oa_error **err) {
    OA_AUTO(oa_outcome) outcome = OA__NEW(oa_outcome);
    OA_TRY(oa__made(outcome, err));
    *outcome = (oa_outcome){.ending = OA_COMPLETED,
                            .run_id = oa_value_ref(oa_value_get(record, "run_id")),
                            .invocation_id = oa_value_ref(oa_value_get(record, "invocation_id")),
                            .correlation_id = oa_value_ref(oa_value_get(record, "correlation_id")),
                            .state = oa_value_ref(oa__record_outermost_state(record)),
                            .metadata = oa_value_ref(oa_value_get(record, "metadata")),
                            .labels = oa_value_ref(oa_value_get(record, "labels")),
                            .usage = oa_value_ref(oa_value_get(record, "usage"))};
    const char *trace_id = oa_value_string(oa_value_get(record, "trace_id"));
    (void)snprintf(outcome->trace_id, sizeof outcome->trace_id, "%s", trace_id ? trace_id : "");
    if (oa__record_status(record) == OA__RUN_SUSPENDED) {
        outcome->ending = OA_SUSPENDED;
        outcome->suspension = oa__outcome_suspension(oa_value_get(record, "suspension"));
        OA_TRY(oa__made(outcome->suspension, err));
        OA_TRY(oa__waits_list(record, &outcome->signals, err));
    }
    *out = OA_MOVE(outcome);
    return (*out)->suspension
               ? oa__task_suspended(&(oa__task){.suspension = (*out)->suspension}, err)
               : OA_OK;
}

void oa_outcome_free(oa_outcome *outcome) {
    if (!outcome)
        return;
    oa_value_free(outcome->run_id);
    oa_value_free(outcome->invocation_id);
    oa_value_free(outcome->correlation_id);
    oa_value_free(outcome->state);
    oa_value_free(outcome->metadata);
    oa_value_free(outcome->usage);
    oa_value_free(outcome->labels);
    oa_value_free(outcome->incomplete);
    oa_value_free(outcome->suspension);
    oa_value_free(outcome->signals);
    oa_error_free(outcome->error);
    oa__free(outcome);
}

oa_ending oa_outcome_ending(const oa_outcome *outcome) {
    return outcome ? outcome->ending : OA_FAILED;
}

const oa_value *oa_outcome_state(const oa_outcome *outcome) {
    return outcome ? outcome->state : NULL;
}

const char *oa_outcome_run_id(const oa_outcome *outcome) {
    return outcome ? oa_value_string(outcome->run_id) : NULL;
}

const char *oa_outcome_invocation_id(const oa_outcome *outcome) {
    return outcome ? oa_value_string(outcome->invocation_id) : NULL;
}

const char *oa_outcome_correlation_id(const oa_outcome *outcome) {
    return outcome ? oa_value_string(outcome->correlation_id) : NULL;
}

const char *oa_outcome_trace_id(const oa_outcome *outcome) {
    return outcome ? outcome->trace_id : NULL;
}

const oa_value *oa_outcome_metadata(const oa_outcome *outcome) {
    return outcome ? outcome->metadata : NULL;
}

const oa_value *oa_outcome_usage(const oa_outcome *outcome) {
    return outcome ? outcome->usage : NULL;
}

const oa_error *oa_outcome_error(const oa_outcome *outcome) {
    return outcome ? outcome->error : NULL;
}

const oa_value *oa_outcome_suspension(const oa_outcome *outcome) {
    return outcome ? outcome->suspension : NULL;
}

const oa_value *oa_outcome_signals(const oa_outcome *outcome) {
    return outcome ? outcome->signals : NULL;
}
