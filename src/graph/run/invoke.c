/* oa_graph_invoke(): runs an invocation from its admission to its ending, tells observers of both,
 * saves how it ended, and makes the outcome. It runs on the calling thread. */
#include "graph/run/invoke.h"

#include "base/error.h"
#include "base/log.h"
#include "base/options.h"
#include "base/text.h"
#include "graph/calls/vendor_calls.h"
#include "graph/durable/record.h"
#include "graph/durable/resume.h"
#include "graph/durable/session.h"
#include "graph/durable/waits.h"
#include "graph/history/fork.h"
#include "graph/run/outcome.h"
#include "graph/run/task.h"

#define DEFAULT_MAX_STEPS 10000

static void invoke_call_clear(oa__invoke_call *self) {
    oa_value_free(self->frame.state);
    oa__metadata_clear(&self->task.metadata);
    oa_value_free(self->task.suspension);
    oa_value_free(self->task.calls.latest);
    oa_value_free(self->invocation.recorded_as);
    oa_value_free(self->invocation.replayed);
    oa_value_free(self->invocation.earlier_tools);
    oa_value_free(self->given);
    oa__files_clear(&self->invocation.files);
    oa_value_free(self->answers);
    oa_value_free(self->signals);
    oa__journal_clear(&self->journal);
    oa__ownership_end(&self->ownership);
    oa__session_clear(&self->session);
    oa_value_free(self->sent);
    oa_error_free(self->verdict);
    oa__queue_free(self->invocation.queue);
    oa_scope_free(self->invocation.scope);
    oa_value_free(self->invocation.usage);
    oa_value_free(self->invocation.incomplete);
    oa_error_free(self->invocation.fatal);
    pthread_mutex_destroy(&self->invocation.lock);
    oa__resume_point_clear(&self->point);
    oa_value_free(self->stored);
}

static oa_value *scope_fields(const oa__invoke_call *self, const oa__node *final_node) {
    const oa__identity *identity = self->invocation.scope->identity;
    const oa_value *trace_id = oa_value_get(self->stored, "trace_id");
    OA_AUTO(oa_value) earlier = trace_id
                                    ? oa_value_pack("{s:v, s:v}", "trace_id", trace_id, "span_id",
                                                    oa_value_get(self->stored, "span_id"))
                                    : NULL;
    return oa_value_pack("{s:v, s:v, s:s?, s:v?, s:v?, s:v?, s:v?}", "entry_node",
                         self->graph->entry->name, "run_id", identity->run_id, "trace_name",
                         self->options.trace_name, "tracestate", identity->tracestate,
                         "resumed_from", earlier, "first_span_id", oa__invoke_first_span_id(self),
                         "final_node", final_node ? final_node->name : NULL);
}

static void emit(const oa__invoke_call *self, oa_event event) {
    event.scope = self->invocation.scope;
    event.metadata = self->task.metadata.live;
    oa__queue_push(self->invocation.queue, event);
}

static void announce_start(const oa__invoke_call *self) {
    if (!self->invocation.queue)
        return;
    OA_AUTO(oa_value) fields = scope_fields(self, NULL);
    emit(self, (oa_event){.kind = OA_EVENT_SCOPE_OPENED,
                          .fields = fields,
                          .pre_state = self->frame.state});
    if (self->migrations_run == 0)
        return;
    OA_AUTO(oa_value) migration = oa_value_pack(
        "{s:v, s:v, s:I}", "from_version", oa_value_get(self->stored, "schema_version"),
        "to_version", self->graph->schema_version, "chain_length", (int64_t)self->migrations_run);
    emit(self, (oa_event){.kind = OA_EVENT_CHECKPOINT_MIGRATED, .fields = migration});
}

static void announce_end(const oa__invoke_call *self, const oa_value *first_state,
                         const oa_error *error) {
    if (!self->invocation.queue)
        return;
    OA_AUTO(oa_value) fields = scope_fields(self, self->frame.node);
    bool suspended = oa__task_add_descriptor(&self->task, &fields);
    emit(self, (oa_event){.kind = OA_EVENT_SCOPE_CLOSED,
                          .fields = fields,
                          .pre_state = first_state,
                          .post_state = self->frame.state,
                          .error = suspended ? NULL : error});
}

static oa_status save_session(oa__invoke_call *self, oa_error **err) {
    OA_AUTO(oa_error) cause = NULL;
    if (oa__session_finish(&self->session, &cause) == OA_OK)
        return OA_OK;
    if (!self->task.suspension)
        return oa__fail_again(err, cause);
    return oa__fail_as(err, "suspension_persistence_failed", &(oa_error_options){.cause = cause},
                       "the run could not pause: %s", oa_error_summary(cause));
}

/* Saves what the ending calls for. The session goes first, so that a paused record is never there
 * without it (suspension §8.6). */
static oa_status conclude(oa__invoke_call *self, oa_status status, oa_error **err) {
    oa__task *task = &self->task;
    if (self->invocation.fatal) {
        status = oa__fail_again(err, self->invocation.fatal);
        oa__value_assign(&task->suspension, NULL);
    }
    if (task->suspension &&
        oa__journal_note_waits(self->invocation.journal, task, &self->signals, err)) {
        status = oa_error_status(*err);
        oa__value_assign(&task->suspension, NULL);
    }
    if ((status == OA_OK || task->suspension) && save_session(self, err)) {
        status = oa_error_status(*err);
        oa__value_assign(&task->suspension, NULL);
    }
    OA_AUTO(oa_error) unsaved = NULL;
    if (!self->invocation.journal ||
        oa__journal_finish(self->invocation.journal, task, *err, &unsaved) == OA_OK)
        return status;
    if (status == OA_OK || task->suspension) {
        oa__value_assign(&task->suspension, NULL);
        return oa__fail_again(err, unsaved);
    }
    if (unsaved != *err)
        oa__log(OA_LOG_WARNING, "%s", oa_error_summary(unsaved));
    return status;
}

static void fill_outcome(oa__invoke_call *self, const oa_error *error, oa_outcome *outcome) {
    const oa__identity *identity = self->invocation.scope->identity;
    outcome->ending = self->task.suspension ? OA_SUSPENDED : error ? OA_FAILED : OA_COMPLETED;
    oa__hex_encode(self->invocation.scope->trace_id, OA_TRACE_ID_BYTES, outcome->trace_id);
    outcome->run_id = oa_value_ref(identity->run_id);
    outcome->invocation_id = oa_value_ref(identity->invocation_id);
    outcome->correlation_id = oa_value_ref(identity->correlation_id);
    outcome->state = OA_MOVE(self->frame.state);
    outcome->metadata = OA_MOVE(self->task.metadata.live);
    outcome->labels = oa_value_ref(oa_value_get(self->journal.record, "labels"));
    outcome->usage = OA_MOVE(self->invocation.usage);
    outcome->incomplete = OA_MOVE(self->invocation.incomplete);
    if (outcome->ending == OA_FAILED)
        outcome->error = oa_error_ref(error);
    if (outcome->ending != OA_SUSPENDED)
        return;
    outcome->signals = OA_MOVE(self->signals);
    /* The run is saved by now, so a lack of memory gives the larger map and not a failure. */
    outcome->suspension = oa__outcome_suspension(self->task.suspension);
    if (!outcome->suspension)
        outcome->suspension = OA_MOVE(self->task.suspension);
}

static oa_status run(oa__invoke_call *self, const oa_value *input, oa_outcome **out,
                     oa_error **err) {
    OA_AUTO(oa_outcome) outcome = OA__NEW(oa_outcome);
    OA_TRY(oa__made(outcome, err));
    OA_TRY(oa__invoke_identify(self, err));
    self->task.scope = self->frame.scope = self->invocation.scope;
    oa_status status = oa__invoke_admit(self, input, err);
    /* The ids are another caller's, whose trace is not to show this failure. */
    if (status == OA_ERR_CONFLICT)
        return status;
    announce_start(self);
    if (status) {
        announce_end(self, NULL, *err);
        return status;
    }
    const oa__identity *identity = self->invocation.scope->identity;
    oa__lease_name_holder(&self->ownership.run, identity->invocation_id);
    if (self->options.on_accepted)
        self->options.on_accepted(oa_value_string(identity->run_id),
                                  oa_value_string(identity->invocation_id), self->options.data);
    oa__inbox_push_acceptance(oa__queue_inbox(self->invocation.queue), self->invocation.scope,
                              self->task.metadata.live);

    if (self->first_state)
        *self->first_state = oa_value_ref(self->frame.state);
    OA_AUTO(oa_value) first_state = self->invocation.queue ? oa_value_ref(self->frame.state) : NULL;
    status = self->verdict ? oa__fail_again(err, self->verdict) : oa__frame_run(&self->frame, err);
    status = conclude(self, status, err);
    announce_end(self, first_state, *err);
    fill_outcome(self, *err, outcome);
    *out = OA_MOVE(outcome);
    return status;
}

/* A batch's row may have answers that are paid for, whoever resumes it. */
static oa_status resume_alone(oa__invoke_call *self, const oa_value *input, oa_outcome **out,
                              oa_error **err) {
    OA_TRY(oa__waits_check_personal(self->answers, err));
    __attribute__((cleanup(oa__vendor_queue_clear)))
    oa__vendor_queue queue = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(oa__vendor_queue_reopen(&queue, self->graph->checkpointer, self->stored, err));
    self->invocation.vendor_queue = queue.store ? &queue : NULL;
    oa_status status = run(self, input, out, err);
    self->invocation.vendor_queue = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (queue.store && *out && oa__vendor_queue_forget(&queue, *out, &failure))
        oa__log(OA_LOG_WARNING, "the run's batched answers stay in the store: %s",
                oa_error_summary(failure));
    return status;
}

static oa_status invoke(oa__invoke_call *self, const oa_value *input, oa_outcome **out,
                        oa_error **err) {
    const oa_invoke_options *options = &self->options;
    OA_TRY(oa_metadata_check(options->metadata, err));
    if (options->signals &&
        (options->signal || options->signal_id || !oa_value_key_at(options->signals, 0)))
        return oa_fail(err, OA_ERR_INVALID,
                       "the signals must be a map from ids to answers, with at least one, and come "
                       "without a single signal or its id");
    if (!options->resume && oa__brings_answers(options))
        return oa_fail(err, OA_ERR_INVALID, "a signal needs the id of a run to resume");
    if (options->take_over == OA_ON && (!options->resume || oa__brings_answers(options)))
        return oa_fail(err, OA_ERR_INVALID, "take_over needs the id of a run, and no signal");
    if (!options->fork != !options->fork_from || (options->fork && options->resume))
        return oa_fail(err, OA_ERR_INVALID, "a fork needs a run and a node, and no resume");
    if (options->fork)
        OA_TRY(oa__fork_origin(self->graph, options, &self->stored, err));
    if (options->resume) {
        OA_TRY(oa__invoke_hold_run(self, err));
        if (!self->answers && oa__record_has_outcome(self->stored))
            return oa__outcome_from_record(self->stored, out, err);
    }
    self->invocation.max_steps = options->max_steps ? options->max_steps : DEFAULT_MAX_STEPS;
    self->frame.cancel = options->cancel;
    if (options->resume && !self->invocation.vendor_queue)
        return resume_alone(self, input, out, err);
    return run(self, input, out, err);
}

oa_status oa__graph_invoke(oa_graph *graph, const oa_value *input, const oa_invoke_options *options,
                           struct oa__vendor_queue *vendor_queue, oa_value **first_state,
                           oa_outcome **out, oa_error **err) {
    *out = NULL;
    __attribute__((cleanup(invoke_call_clear))) oa__invoke_call self = {
        .graph = graph,
        .options = *options,
        .first_state = first_state,
        .invocation = {.graph = graph,
                       .vendor_queue = vendor_queue,
                       .files = {.allows_paths = options->allow_file_paths == OA_ON,
                                 .outer = oa__current_files.files,
                                 .lock = PTHREAD_MUTEX_INITIALIZER},
                       .lock = PTHREAD_MUTEX_INITIALIZER},
        .frame = {.invocation = &self.invocation, .task = &self.task, .graph = graph}};
    OA__USING_FILES(&self.invocation.files, options->cancel);
    /* The engine reads its errors back, so it always has somewhere to put them. */
    OA_AUTO(oa_error) error = NULL;
    return invoke(&self, input, out, &error) ? oa__fail_again(err, error) : OA_OK;
}

oa_status oa_graph_invoke_sized(oa_graph *graph, const oa_value *input,
                                const oa_invoke_options *options, size_t size, oa_outcome **out,
                                oa_error **err) {
    *out = NULL;
    oa_invoke_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    return oa__graph_invoke(graph, input, &known, NULL, NULL, out, err);
}
