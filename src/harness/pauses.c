/* Finds the suspended run that a signal is for, and cancels runs: the signal coordinator of harness
 * §6. harness.c and hosts call it. A paused record in the store is itself the subscription, so a
 * signal finds its run from any process and after any restart. */
#include "harness/harness.h"

#include <openarmature/store.h>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/durable/record.h"
#include "graph/durable/session_owner.h"
#include "graph/durable/waits.h"
#include "graph/run/isolation.h"
#include "graph/run/outcome.h"

/* From a session's key to the last of its runs that paused. */
#define PAUSED_SESSIONS "oa.paused_sessions"

static const oa_value *graph_name(const oa_harness *harness) {
    return oa_value_get(oa_graph_describe(harness->graph), "name");
}

/* A run of another graph in the same store is none of this harness's business. */
static oa_status load_run(const oa_harness *harness, const char *id, oa_value **out,
                          oa_error **err) {
    oa_store *store = oa_graph_checkpointer(harness->graph);
    if (store)
        OA_TRY(oa_store_load_run(store, id, out, err));
    const oa_value *graph = oa__field(*out, "graph");
    if (graph && !oa_value_equal(graph, graph_name(harness)))
        oa__value_assign(out, NULL);
    return OA_OK;
}

static oa_status no_such_run(const char *category, const char *id, oa_error **err) {
    return oa_fail_with(err, OA_ERR_NOT_FOUND, &(oa_error_options){.category = category},
                        "there is no run \"%.200s\"", id);
}

typedef struct search {
    oa_store *store;
    const char *signal_id;
    oa_value *found; /* summaries */
} search;

static void search_clear(search *self) {
    oa_value_free(self->found);
}

/* A summary names only the first of a run's waits. */
static bool may_await(const oa_value *summary, void *signal_id) {
    const oa_value *suspension = oa_value_get(summary, "suspension");
    return oa__field_is(suspension, "signal_id", signal_id) ||
           oa_value_int(oa_value_get(suspension, "waits")) > 1;
}

static oa_status collect(const oa_value *summary, void *data, oa_error **err) {
    search *self = data;
    if (oa_value_count(self->found) > 1)
        return OA_OK;
    bool awaits = oa__field_is(oa_value_get(summary, "suspension"), "signal_id", self->signal_id);
    OA_AUTO(oa_value) record = NULL;
    if (!awaits) {
        OA_TRY(oa_store_load_run(self->store, oa_value_string(oa_value_get(summary, "run_id")),
                                 &record, err));
        OA_TRY(oa__waits_include(record, self->signal_id, &awaits, err));
    }
    return awaits ? oa_value_append(&self->found, summary, err) : OA_OK;
}

static oa_status find_by_signal(const oa_harness *harness, const oa_invoke_options *options,
                                oa_value **run, oa_error **err) {
    oa_store *store = oa_graph_checkpointer(harness->graph);
    __attribute__((cleanup(search_clear))) search self = {store, options->signal_id};
    /* A signal that names a tenant is never for another's run, whose ids may be the same. */
    OA_AUTO(oa_value) tenant = NULL;
    OA_TRY(oa__isolation_values(harness->graph, options->metadata, &tenant, err));
    oa_run_filter filter = {.status = "suspended",
                            .metadata = tenant,
                            .graph = oa_value_string(graph_name(harness)),
                            .session_id = options->session_id,
                            .accept = may_await,
                            .data = (void *)options->signal_id};
    if (store)
        OA_TRY(oa_store_list(store, &filter, collect, &self, err));
    const oa_value *found = self.found;
    if (oa_value_count(found) == 1) {
        *run = oa_value_ref(oa_value_at(found, 0));
        return OA_OK;
    }
    return oa_fail_with(err, found ? OA_ERR_CONFLICT : OA_ERR_NOT_FOUND,
                        &(oa_error_options){.category = "harness_signal_correlation_failed"},
                        "%s for the signal \"%.200s\"",
                        found ? "name the run or the session, since several runs wait"
                              : "no run waits",
                        options->signal_id);
}

oa_status oa__pause_find(const oa_harness *harness, const oa_invoke_options *options,
                         oa_value **run, oa_error **err) {
    const char *category = "harness_signal_correlation_failed";
    if (!options->resume && options->signal_id && options->signal)
        return find_by_signal(harness, options, run, err);
    if (!options->resume)
        return oa__fail_as(err, category, NULL,
                           "continuing a run needs its id, or a signal with the signal's id");
    OA_TRY(load_run(harness, options->resume, run, err));
    if (*run)
        return OA_OK;
    return no_such_run(oa__brings_answers(options) ? category : "checkpoint_not_found",
                       options->resume, err);
}

oa_status oa_harness_cancel(oa_harness *harness, const char *run_id, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load_run(harness, run_id, &record, err));
    if (!record)
        return no_such_run("checkpoint_not_found", run_id, err);
    if (oa__record_status(record) == OA__RUN_CANCELLED)
        return OA_OK;
    bool completed = oa__record_status(record) == OA__RUN_COMPLETED;
    if (completed || oa__record_status(record) == OA__RUN_FAILED)
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%.200s\" has already %s", run_id,
                       completed ? "completed" : "failed");
    OA_AUTO(oa_error) reason = NULL;
    if (oa__fail_interrupted(&reason, OA_ERR_CANCELLED) != OA_ERR_CANCELLED)
        return oa__fail_again(err, reason);
    return oa__stored_run_abort(oa_graph_checkpointer(harness->graph), record, reason, err);
}

static oa_status note_pause(const oa_harness *harness, const oa_value *key, const char *run_id,
                            oa_error **err) {
    OA_AUTO(oa_value) document = oa_value_pack("{s:s}", oa_value_string(key), run_id);
    OA_TRY(oa__made(document, err));
    return oa_store_put(oa_graph_checkpointer(harness->graph), PAUSED_SESSIONS, document, run_id,
                        err);
}

static oa_status subscribe(const oa_harness *harness, const oa_turn *turn, oa_error **err) {
    if (turn->session_key) {
        oa_status status =
            note_pause(harness, turn->session_key, oa_outcome_run_id(turn->outcome), err);
        if (status && status != OA_ERR_UNSUPPORTED)
            return status;
    }
    const oa_harness_options *options = &harness->options;
    return options->on_suspended
               ? oa__error_settle(err, options->on_suspended(turn->outcome, options->data, err))
               : OA_OK;
}

static void fail_paused_run(const oa_harness *harness, oa_outcome *outcome, const oa_error *error) {
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) unsaved = NULL;
    if (load_run(harness, oa_outcome_run_id(outcome), &record, &unsaved) ||
        (oa__record_status(record) == OA__RUN_SUSPENDED &&
         oa__stored_run_abort(oa_graph_checkpointer(harness->graph), record, error, &unsaved)))
        oa__log(OA_LOG_WARNING, "run \"%s\" stays suspended: %s", oa_outcome_run_id(outcome),
                oa_error_summary(unsaved));
    outcome->ending = OA_FAILED;
    outcome->error = oa_error_ref(error);
    oa__value_assign(&outcome->suspension, NULL);
    oa__value_assign(&outcome->signals, NULL);
}

oa_status oa__pause_register(const oa_harness *harness, oa_turn *turn, oa_error **err) {
    OA_AUTO(oa_error) cause = NULL;
    if (subscribe(harness, turn, &cause) == OA_OK)
        return OA_OK;
    oa_status status =
        oa__fail_as(err, "harness_signal_subscription_failed", &(oa_error_options){.cause = cause},
                    "the run could not wait for its signal: %s", oa_error_summary(cause));
    fail_paused_run(harness, turn->outcome, *err);
    return status;
}

static oa_status check_note(const oa_harness *harness, const oa_turn *turn, const oa_value *key,
                            oa_error **err) {
    oa_store *store = oa_graph_checkpointer(harness->graph);
    OA_AUTO(oa_value) run_id = NULL;
    OA_AUTO(oa_error) problem = NULL;
    oa_status status =
        store ? oa_store_get(store, PAUSED_SESSIONS, oa_value_string(key), &run_id, &problem)
              : OA_OK;
    if (status && status != OA_ERR_UNSUPPORTED)
        return oa__fail_again(err, problem);
    if (!oa_value_string(run_id))
        return OA_OK;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(load_run(harness, oa_value_string(run_id), &record, err));
    if (record && oa__record_status(record) == OA__RUN_COMPLETED)
        return note_pause(harness, key, NULL, err);
    if (!record || oa__record_status(record) != OA__RUN_SUSPENDED)
        return OA_OK;
    OA_AUTO(oa_value) owner = NULL;
    OA_TRY(oa__session_owner(harness->graph, turn->session_id, record, NULL, &owner, err));
    if (!oa_value_equal(owner, turn->owner))
        return OA_OK;
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "run_id", run_id);
    OA_TRY(oa__made(fields, err));
    return oa__fail_as(err, "session_paused", &(oa_error_options){.fields = fields},
                       "the session is paused until run \"%s\" gets its signal or is cancelled",
                       oa_value_string(run_id));
}

/* A pause from before sessions had owners is noted under the plain id. */
oa_status oa__pause_check_session(const oa_harness *harness, const oa_turn *turn, oa_error **err) {
    OA_TRY(check_note(harness, turn, turn->session_key, err));
    return check_note(harness, turn, turn->session_id, err);
}
