/* Accepts or refuses an invocation: chooses its ids, makes its first state, and claims the run in
 * the store. invoke.c calls it before any node runs, and the claim comes last, so a refusal changes
 * nothing. */
#include "graph/run/invoke.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "graph/calls/recording.h"
#include "graph/durable/child_tree.h"
#include "graph/durable/record.h"
#include "graph/durable/resume.h"
#include "graph/durable/run_files.h"
#include "graph/durable/session.h"
#include "graph/durable/waits.h"

#include <string.h>

#define MAX_ID_BYTES 512
#define MAX_TRACESTATE_BYTES 512

static oa_status check_id(const char *what, const char *id, oa_error **err) {
    static const char url_safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:@";
    size_t length = strspn(id, url_safe);
    if (id[length] != '\0')
        return oa_fail(err, OA_ERR_INVALID,
                       "the %s may hold only letters, digits and \"-._~:@\", unlike its byte %zu",
                       what, length + 1);
    if (length == 0 || length > MAX_ID_BYTES)
        return oa_fail(err, OA_ERR_INVALID, "the %s must have 1 to %d characters", what,
                       MAX_ID_BYTES);
    return OA_OK;
}

/* The stored id, or else the given one, or else a new UUID of the bytes that `draw` gives. */
static oa_status choose_id(const char *what, const oa_value *stored, const char *given,
                           void (*draw)(void *, size_t), oa_value **out, oa_error **err) {
    if (oa_value_string(stored)) {
        *out = oa_value_ref(stored);
        return OA_OK;
    }
    char minted[OA__UUID_SIZE];
    if (given) {
        OA_TRY(check_id(what, given, err));
    } else {
        uint8_t bytes[16];
        draw(bytes, sizeof bytes);
        oa__uuid_format(bytes, minted);
    }
    return oa__made(*out = oa_value_new_string(given ? given : minted), err);
}

oa_status oa__session_id_check(const char *id, oa_error **err) {
    size_t length = strnlen(id, MAX_ID_BYTES + 1);
    if (length == 0 || length > MAX_ID_BYTES || oa__utf8_valid_length(id, length) != length)
        return oa_fail(err, OA_ERR_INVALID, "the session id must be 1 to %d bytes of UTF-8",
                       MAX_ID_BYTES);
    return OA_OK;
}

static oa_status choose_session(const oa__invoke_call *self, oa_value **out, oa_error **err) {
    const char *given = self->options.session_id;
    const oa_value *stored = oa_value_get(self->stored, "session_id");
    if (oa_value_string(stored))
        *out = oa_value_ref(stored);
    if (self->options.resume || !given)
        return OA_OK;
    OA_TRY(oa__session_id_check(given, err));
    return oa__made(*out = oa_value_new_string(given), err);
}

/* It is sent on in a header, so one that could not have come in one is left out. */
static bool is_tracestate(const char *text) {
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return text[length] == '\0' && length > 0 && length <= MAX_TRACESTATE_BYTES;
}

static oa_status choose_ids(const oa__invoke_call *self, oa__identity *identity, oa_error **err) {
    const oa_invoke_options *options = &self->options;
    /* A signal continues the invocation that paused. Any other resume is a new one. */
    const oa_value *paused = self->answers ? oa_value_get(self->stored, "invocation_id") : NULL;
    OA_TRY(choose_id("invocation id", paused, options->resume ? NULL : options->invocation_id,
                     oa__random_bytes, &identity->invocation_id, err));
    OA_TRY(choose_id("correlation id", oa_value_get(self->stored, "correlation_id"),
                     options->correlation_id, oa__unique_bytes, &identity->correlation_id, err));
    const oa_value *run_id = oa_value_get(self->stored, "run_id");
    identity->run_id = oa_value_ref(run_id ? run_id : identity->invocation_id);
    if (identity->has_remote_parent && options->tracestate && is_tracestate(options->tracestate))
        OA_TRY(oa__made(identity->tracestate = oa_value_new_string(options->tracestate), err));
    return choose_session(self, &identity->session_id, err);
}

static oa_status choose_metadata(oa__invoke_call *self, oa_error **err) {
    const oa_value *given = self->options.metadata;
    const oa_value *stored = oa_value_get(self->stored, "metadata");
    oa_value **live = &self->task.metadata.live;
    if (oa_value_count(stored) == 0) {
        *live = given ? oa_value_ref(given) : oa_value_new_map();
        return OA_OK;
    }
    *live = oa_value_ref(stored);
    OA_TRY(oa_value_extend(live, given, err));
    /* A name may have become reserved since the run was saved. */
    return oa_metadata_check(*live, err);
}

oa_status oa__invoke_identify(oa__invoke_call *self, oa_error **err) {
    oa__invocation *invocation = &self->invocation;
    OA_TRY(oa__made(invocation->scope = oa__scope_new_root(self->options.traceparent), err));
    OA_TRY(choose_ids(self, invocation->scope->identity, err));
    OA_TRY(choose_metadata(self, err));
    invocation->labels = self->options.labels;
    invocation->budget = self->options.budget;
    invocation->keeps_tree = self->graph->keeps_tree || (self->stored && oa__tree_of(self->stored));
    const oa_value *usage = oa_value_get(self->stored, "usage");
    invocation->usage =
        oa_value_ref(oa_value_kind(usage) == OA_KIND_MAP ? usage : self->graph->no_usage);
    const oa_value *step = oa_value_get(self->stored, "step");
    const oa_value *positions = oa_value_get(self->stored, "completed_positions");
    invocation->next_step = step ? oa_value_int(step) : (int64_t)oa_value_count(positions);

    __attribute__((cleanup(oa__observer_list_clear))) oa__observer_list observers = {0};
    OA_TRY(oa__observer_list_gather(&observers, self->graph, &self->options, err));
    if (observers.count == 0)
        return OA_OK;
    for (size_t i = 0; self->graph->checkpointer && i < observers.count; i++) {
        const oa_observer *observer = observers.listeners[i].observer;
        if (observer->note_trace)
            OA_TRY(observer->note_trace(observer->data, invocation->scope, &self->sent, err));
    }
    const char *name = self->options.trace_name;
    invocation->scope->identity->trace_name =
        name && *name ? oa_value_new_string(name) : oa_value_ref(self->graph->entry->name);
    OA_TRY(oa__made(invocation->scope->identity->trace_name, err));
    invocation->scope->graph = self->graph;
    invocation->scope->graph_name = oa_value_ref(self->graph->name);
    invocation->scope->runs_agent = self->graph->is_agent;
    invocation->scope->step = invocation->next_step;
    invocation->queue = oa__queue_new(self->graph->queue_list,
                                      invocation->scope->identity->invocation_id, &observers);
    return oa__made(invocation->queue, err);
}

const oa_value *oa__invoke_first_span_id(const oa__invoke_call *self) {
    if (!self->answers)
        return NULL;
    const oa_value *first = oa_value_get(self->stored, "first_span_id");
    return oa_value_string(first) ? first : oa_value_get(self->stored, "span_id");
}

static oa_status first_record(const oa__invoke_call *self, oa_value **record, oa_error **err) {
    const oa_scope *scope = self->invocation.scope;
    const oa_graph *graph = self->graph;
    /* Whole microseconds, as in journal.c. */
    uint64_t started_us = scope->start_ns / 1000;
    if (self->options.resume)
        *record = oa_value_ref(self->stored);
    else
        OA_TRY(oa__record_new(scope->identity->run_id, graph->entry->name, self->frame.state,
                              (double)started_us / 1e6, record, err));
    if (!self->stored)
        OA_TRY(oa__record_name_given(record, self->given, err));
    if (self->options.fork)
        OA_TRY(oa__record_link_fork(record, self->stored, err));
    if (self->stored)
        OA_TRY(oa__resume_point_write(&self->point, record, err));
    OA_AUTO(oa_value) files = NULL;
    OA_TRY(oa__run_files_list(&self->invocation.files, scope->identity->run_id, &files, err));
    OA_TRY(oa__record_set_files(record, files, err));
    char trace_id[2 * OA_TRACE_ID_BYTES + 1];
    char span_id[2 * OA_SPAN_ID_BYTES + 1];
    oa__hex_encode(scope->trace_id, OA_TRACE_ID_BYTES, trace_id);
    oa__hex_encode(scope->span_id, OA_SPAN_ID_BYTES, span_id);
    oa__record_owner owner = {.invocation_id = scope->identity->invocation_id,
                              .correlation_id = scope->identity->correlation_id,
                              .session_id = scope->identity->session_id,
                              .session_owner = self->session.owner,
                              .session_base = self->session.base,
                              .sent = self->sent,
                              .graph = graph->name,
                              .fingerprint = oa_value_get(graph->description, "fingerprint"),
                              .schema_version = graph->schema_version,
                              .metadata = self->task.metadata.live,
                              .labels = self->options.labels,
                              .recorded_as = self->invocation.recorded_as,
                              .trace_id = trace_id,
                              .span_id = span_id,
                              .first_span_id = oa__invoke_first_span_id(self)};
    return oa__record_claim(record, &owner, err);
}

/* Says why the run's lease, or its claim, was not to be had. */
static oa_status refuse_run(const oa__invoke_call *self, const oa_value *run_id,
                            const oa_error *cause, oa_error **err) {
    oa_status status = oa_error_status(cause);
    if (status == OA_ERR_NOMEM || status == OA_ERR_CANCELLED)
        return oa__fail_again(err, cause);
    oa_error_options options = {.cause = cause};
    if (status != OA_ERR_CONFLICT) {
        options.category = "checkpoint_save_failed";
        return oa_fail_with(err, status, &options, "the run could not be saved: %s",
                            oa_error_summary(cause));
    }
    options.category = oa__brings_answers(&self->options) ? "suspension_record_invalid" : NULL;
    return oa_fail_with(err, status, &options, "run \"%s\" %s", oa_value_string(run_id),
                        self->options.resume
                            ? "is being continued by someone else"
                            : "is already in the store: resume it, or choose another id");
}

static oa_status take_lease(oa__invoke_call *self, const oa_value *run_id, bool queues,
                            oa_error **err) {
    oa_store *store = self->graph->checkpointer;
    const oa_cancel *cancel = self->options.cancel;
    OA_AUTO(oa_error) cause = NULL;
    if (queues ? oa__ownership_await(&self->ownership, store, run_id, cancel, &cause)
               : oa__ownership_take(&self->ownership, store, run_id, self->stored, cancel, &cause))
        return refuse_run(self, run_id, cause, err);
    return OA_OK;
}

static oa_status load_run(oa__invoke_call *self, oa_error **err) {
    oa_value_free(OA_MOVE(self->stored));
    OA_TRY(oa__resume_load(self->graph, &self->options, &self->stored, err));
    if (self->options.take_over == OA_ON && oa__record_status(self->stored) != OA__RUN_RUNNING &&
        !oa__waits_have_expired(self->stored))
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%.200s\" is not an interrupted run",
                       self->options.resume);
    return OA_OK;
}

/* Answers to different waits of one run take turns. Whoever comes second reads the run again, and
 * finds out whether its wait is still open. */
static oa_status queue_answers(oa__invoke_call *self, int64_t seen_epoch, oa_error **err) {
    OA_TRY(take_lease(self, oa_value_get(self->stored, "run_id"), true, err));
    OA_TRY(load_run(self, err));
    return oa__waits_answer(self->stored, &self->options, seen_epoch, &self->answers, err);
}

/* The run may be waiting again, even under the same id, but the caller has not seen that wait. */
static oa_status refuse_late(const oa__invoke_call *self, oa_error **err) {
    oa_error_options options = {
        .category = oa__brings_answers(&self->options) ? "suspension_record_invalid" : NULL};
    return oa_fail_with(err, OA_ERR_CONFLICT, &options,
                        "run \"%.200s\" was continued by someone else first", self->options.resume);
}

oa_status oa__invoke_hold_run(oa__invoke_call *self, oa_error **err) {
    OA_TRY(load_run(self, err));
    const oa_value *run_id = oa_value_get(self->stored, "run_id");
    int64_t epoch =
        self->options.seen_epoch ? self->options.seen_epoch : oa__record_epoch(self->stored);
    bool queues = false;
    OA_TRY(oa__waits_are_open(self->stored, &self->options, &queues, err));
    if (queues && oa_value_string(run_id))
        return queue_answers(self, epoch, err);
    OA_TRY(oa__waits_answer(self->stored, &self->options, epoch, &self->answers, err));
    if (oa__record_epoch(self->stored) > epoch)
        return refuse_late(self, err);
    /* Another implementation's record has no run yet: this invocation will begin one. */
    if (!oa_value_string(run_id) || (!self->answers && oa__record_has_outcome(self->stored)))
        return OA_OK;
    OA_TRY(take_lease(self, run_id, false, err));
    /* Its owner may have gone on until just now. A stopped run cannot have changed without a new
     * epoch, which the claim will meet. */
    if (oa__record_status(self->stored) == OA__RUN_RUNNING)
        OA_TRY(load_run(self, err));
    if (self->options.take_over != OA_ON)
        return OA_OK;
    return oa__ownership_judge(&self->ownership, self->stored, self->options.cancel, &self->verdict,
                               err);
}

static oa_status claim(oa__invoke_call *self, oa_error **err) {
    const oa_value *run_id = self->invocation.scope->identity->run_id;
    if (!self->ownership.run.store)
        OA_TRY(take_lease(self, run_id, false, err));
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) cause = NULL;
    OA_TRY(first_record(self, &record, err));
    /* Bytes are stored only for a run that exists, so that they can always be erased with it. A
     * signal is accepted only once its files are safe. */
    const oa__files *files = &self->invocation.files;
    oa_store *store = self->graph->checkpointer;
    if ((self->options.resume && oa__run_files_save(files, store, run_id, &cause)) ||
        oa__journal_open(&self->journal, &self->invocation, &self->ownership, record, &cause))
        return refuse_run(self, run_id, cause, err);
    if (!self->options.resume && oa__run_files_save(files, store, run_id, &cause))
        (void)refuse_run(self, run_id, cause, &self->verdict);
    return OA_OK;
}

/* The name alone is no reason to refuse, since a pipeline's comes from its file's. */
static void warn_of_other_graph(const oa__invoke_call *self) {
    const oa_value *name = oa_value_get(self->stored, "graph");
    if (oa_value_string(name) && oa_value_string(self->graph->name) &&
        !oa_value_equal(name, self->graph->name))
        oa__log(OA_LOG_WARNING, "run \"%s\" was saved by \"%s\", and goes on in \"%s\"",
                oa_value_string(self->invocation.scope->identity->run_id), oa_value_string(name),
                oa_value_string(self->graph->name));
}

static oa_status start_from_record(oa__invoke_call *self, const oa_value *input, oa_error **err) {
    const oa_value *changes = !self->options.fork ? NULL : input ? input : oa_value_new_map();
    oa__files *files = self->point.files = &self->invocation.files;
    oa_store *store = self->graph->checkpointer;
    OA_TRY(self->options.fork ? oa__run_files_load_copies(files, store, self->options.fork, err)
                              : oa__run_files_load(files, store, self->stored, err));
    OA_TRY(oa__resume_point_read(&self->point, self->graph, self->stored, changes, self->answers,
                                 &self->migrations_run, err));
    warn_of_other_graph(self);
    self->frame.state = oa_value_ref(oa_value_at(self->point.states, 0));
    self->frame.resume = &self->point;
    self->task.restored = oa_value_count(self->point.fan_outs) > 0;
    if (self->options.resume)
        return oa__session_open(&self->session, &self->frame, self->stored, err);
    OA_TRY(oa__session_open(&self->session, &self->frame, NULL, err));
    if (self->session.stored)
        return oa_fail(err, OA_ERR_CONFLICT,
                       "a fork would replace the turns of session \"%.200s\": choose a new session",
                       self->options.session_id);
    return OA_OK;
}

static oa_status start_from_input(oa__invoke_call *self, const oa_value *input, oa_error **err) {
    OA_TRY(oa__session_open(&self->session, &self->frame, NULL, err));
    const oa__fields *fields = &self->graph->fields;
    OA_AUTO(oa_value) entries = oa_value_ref(input);
    oa_status status =
        oa__state_change_files(fields, &entries, oa__files_admit, &self->invocation.files, err);
    if (status)
        return oa_error_wrap(err, status, "the input");
    OA_TRY(oa__session_input(&self->session, entries, &self->given, err));
    status = oa__state_new(fields, self->given, &self->frame.state, err);
    return status ? oa_error_wrap(err, status, "the input") : OA_OK;
}

oa_status oa__invoke_admit(oa__invoke_call *self, const oa_value *input, oa_error **err) {
    OA_TRY(self->stored ? start_from_record(self, input, err) : start_from_input(self, input, err));
    const oa_graph *graph = self->graph;
    if (graph->calls.cache == OA_ON &&
        (graph->calls.record == OA_OFF || !oa__store_keeps_calls(graph->checkpointer)))
        return oa_fail(err, OA_ERR_INVALID,
                       "the cache is a view of the record of calls, so it needs a built-in store "
                       "and `record` left on");
    OA_TRY(oa__recording_begin_run(&self->frame, self->stored, &self->options, err));
    return graph->checkpointer ? claim(self, err) : OA_OK;
}

oa_status oa_graph_check_input(const oa_graph *graph, const oa_value *input, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    OA_AUTO(oa_value) entries = oa_value_ref(input);
    OA_TRY(oa__state_change_files(&graph->fields, &entries, oa__file_stand_in, NULL, err));
    oa_status status = oa__state_new(&graph->fields, entries, &state, err);
    return status ? oa_error_wrap(err, status, "the input") : OA_OK;
}
