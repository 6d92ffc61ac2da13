#include "graph/run/invocation.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "graph/durable/resume.h"
#include "graph/durable/session.h"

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

/* The stored id, or else the given one, or else a new one. */
static oa_status choose_id(const char *what, const oa_value *stored, const char *given,
                           oa_value **out, oa_error **err) {
    if (oa_value_string(stored)) {
        *out = oa_value_ref(stored);
        return OA_OK;
    }
    char minted[OA__UUID_SIZE];
    if (given)
        OA_TRY(check_id(what, given, err));
    else
        oa__uuid_new(minted);
    return oa__made(*out = oa_value_new_string(given ? given : minted), err);
}

oa_status oa__session_id_check(const char *id, oa_error **err) {
    size_t length = strnlen(id, MAX_ID_BYTES + 1);
    if (length == 0 || length > MAX_ID_BYTES || oa__utf8_valid_length(id, length) != length)
        return oa_fail(err, OA_ERR_INVALID, "the session id must be 1 to %d bytes of UTF-8",
                       MAX_ID_BYTES);
    return OA_OK;
}

static oa_status choose_session(const oa__invocation *self, oa_value **out, oa_error **err) {
    const char *given = self->options.session_id;
    const oa_value *stored = oa_value_get(self->stored, "session_id");
    if (oa_value_string(stored))
        *out = oa_value_ref(stored);
    if (self->stored || !given)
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

static oa_status choose_ids(const oa__invocation *self, oa__identity *identity, oa_error **err) {
    const oa_invoke_options *options = &self->options;
    /* A signal continues the invocation that paused. Any other resume is a new one. */
    const oa_value *paused = options->signal ? oa_value_get(self->stored, "invocation_id") : NULL;
    OA_TRY(choose_id("invocation id", paused, self->stored ? NULL : options->invocation_id,
                     &identity->invocation_id, err));
    OA_TRY(choose_id("correlation id", oa_value_get(self->stored, "correlation_id"),
                     options->correlation_id, &identity->correlation_id, err));
    const oa_value *run_id = oa_value_get(self->stored, "run_id");
    identity->run_id = oa_value_ref(run_id ? run_id : identity->invocation_id);
    if (identity->has_remote_parent && options->tracestate && is_tracestate(options->tracestate))
        OA_TRY(oa__made(identity->tracestate = oa_value_new_string(options->tracestate), err));
    return choose_session(self, &identity->session_id, err);
}

static oa_status choose_metadata(oa__invocation *self, oa_error **err) {
    const oa_value *given = self->options.metadata;
    const oa_value *stored = oa_value_get(self->stored, "metadata");
    oa_value **live = &self->lane.metadata.live;
    if (oa_value_count(stored) == 0) {
        *live = given ? oa_value_ref(given) : oa_value_new_map();
        return OA_OK;
    }
    *live = oa_value_ref(stored);
    OA_TRY(oa_value_extend(live, given, err));
    /* A name may have become reserved since the run was saved. */
    return oa_metadata_check(*live, err);
}

oa_status oa__invocation_identify(oa__invocation *self, oa_error **err) {
    oa__run *run = &self->run;
    OA_TRY(oa__made(run->scope = oa__scope_new_root(self->options.traceparent), err));
    OA_TRY(choose_ids(self, run->scope->identity, err));
    OA_TRY(choose_metadata(self, err));
    const oa_value *usage = oa_value_get(self->stored, "usage");
    run->usage = oa_value_ref(oa_value_kind(usage) == OA_KIND_MAP ? usage : self->graph->no_usage);
    const oa_value *step = oa_value_get(self->stored, "step");
    const oa_value *positions = oa_value_get(self->stored, "completed_positions");
    run->next_step = step ? oa_value_int(step) : (int64_t)oa_value_count(positions);

    __attribute__((cleanup(oa__observer_list_clear))) oa__observer_list observers = {0};
    OA_TRY(oa__observer_list_gather(&observers, self->graph, &self->options, err));
    if (observers.count == 0)
        return OA_OK;
    const char *name = self->options.trace_name;
    run->scope->identity->trace_name =
        name && *name ? oa_value_new_string(name) : oa_value_ref(self->graph->entry->name);
    OA_TRY(oa__made(run->scope->identity->trace_name, err));
    run->scope->graph = self->graph;
    run->scope->graph_name = oa_value_ref(self->graph->name);
    run->scope->step = run->next_step;
    run->queue = oa__queue_new(self->graph->hub, run->scope->identity->invocation_id, &observers);
    return oa__made(run->queue, err);
}

static oa_value *hex_value(const uint8_t *id, size_t count) {
    char text[2 * OA_TRACE_ID_BYTES + 1];
    oa__hex_encode(id, count, text);
    return oa_value_new_string(text);
}

const oa_value *oa__invocation_first_span_id(const oa__invocation *self) {
    if (!self->options.signal)
        return NULL;
    const oa_value *first = oa_value_get(self->stored, "first_span_id");
    return oa_value_string(first) ? first : oa_value_get(self->stored, "span_id");
}

static oa_value *new_record(const oa__invocation *self) {
    double started_at = (double)self->run.scope->start_ns / (double)OA__NS_PER_S;
    return oa_value_pack("{s:v, s:v, s:f, s:v, s:[], s:[{s:v, s:s, s:i}], s:[], s:n, s:n}",
                         "run_id", self->run.scope->identity->run_id, "labels",
                         self->options.labels, "started_at", started_at, "state", self->frame.state,
                         "parent_states", "frames", "node", self->graph->entry->name, "at",
                         "before", "steps", 0, "completed_positions", "fan_out_progress", "signal");
}

static oa_status add_labels(const oa_value *given, oa_value **record, oa_error **err) {
    const oa_value *stored = oa_value_get(*record, "labels");
    OA_AUTO(oa_value) labels = oa_value_kind(stored) == OA_KIND_MAP ? oa_value_ref(stored) : NULL;
    OA_TRY(oa_value_extend(&labels, given, err));
    return oa_value_set(record, "labels", labels, err);
}

static oa_status first_record(const oa__invocation *self, oa_value **record, oa_error **err) {
    *record = self->stored ? oa_value_ref(self->stored) : new_record(self);
    OA_TRY(oa__made(*record, err));
    if (self->stored)
        OA_TRY(oa__resume_point_write(&self->point, record, err));
    if (self->stored && oa_value_count(self->options.labels) > 0)
        OA_TRY(add_labels(self->options.labels, record, err));
    const oa_scope *scope = self->run.scope;
    const oa_graph *graph = self->graph;
    OA_AUTO(oa_value) own = oa_value_pack(
        "{s:v, s:v, s:v, s:I, s:s, s:v, s:v, s:v, s:v, s:t, s:t, s:v, s:n, s:n}", "invocation_id",
        scope->identity->invocation_id, "correlation_id", scope->identity->correlation_id,
        "session_id", scope->identity->session_id, "epoch",
        oa_value_int(oa_value_get(self->stored, "epoch")) + 1, "status", "running", "graph",
        graph->name, "fingerprint", oa_value_get(graph->description, "fingerprint"),
        "schema_version", graph->schema_version, "metadata", self->lane.metadata.live, "trace_id",
        hex_value(scope->trace_id, OA_TRACE_ID_BYTES), "span_id",
        hex_value(scope->span_id, OA_SPAN_ID_BYTES), "first_span_id",
        oa__invocation_first_span_id(self), "error", "suspension");
    OA_TRY(oa__made(own, err));
    return oa_value_extend(record, own, err);
}

static oa_status claim(oa__invocation *self, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) cause = NULL;
    OA_TRY(first_record(self, &record, err));
    oa_status status = oa__journal_open(&self->journal, &self->run, record, &cause);
    if (status == OA_OK || status == OA_ERR_NOMEM)
        return status ? oa__nomem(err) : OA_OK;
    oa_error_options options = {.cause = cause};
    if (status != OA_ERR_CONFLICT) {
        options.category = "checkpoint_save_failed";
        return oa_fail_with(err, status, &options, "the run could not be saved: %s",
                            oa_error_summary(cause));
    }
    options.category = self->options.signal ? "suspension_record_invalid" : NULL;
    return oa_fail_with(err, status, &options, "run \"%s\" %s",
                        oa_value_string(self->run.scope->identity->run_id),
                        self->stored ? "is being continued by someone else"
                                     : "is already in the store: resume it, or choose another id");
}

/* The name alone is no reason to refuse, since a pipeline's comes from its file's. */
static void warn_of_other_graph(const oa__invocation *self) {
    const oa_value *name = oa_value_get(self->stored, "graph");
    if (oa_value_string(name) && oa_value_string(self->graph->name) &&
        !oa_value_equal(name, self->graph->name))
        oa__log(OA_LOG_WARNING, "run \"%s\" was saved by \"%s\", and goes on in \"%s\"",
                oa_value_string(self->run.scope->identity->run_id), oa_value_string(name),
                oa_value_string(self->graph->name));
}

static oa_status start_from_record(oa__invocation *self, oa_error **err) {
    OA_TRY(
        oa__resume_point_read(&self->point, self->graph, self->stored, &self->migrations_run, err));
    if (self->options.signal)
        OA_TRY(oa__resume_point_signal(&self->point, self->graph, self->stored,
                                       self->options.signal, err));
    warn_of_other_graph(self);
    self->frame.state = oa_value_ref(oa_value_at(self->point.states, 0));
    self->frame.resume = &self->point;
    return OA_OK;
}

static oa_status start_from_input(oa__invocation *self, const oa_value *input, oa_error **err) {
    OA_AUTO(oa_value) entries = NULL;
    OA_TRY(oa__session_load(self->graph, self->options.session_id, input, &entries, err));
    oa_status status = oa__state_new(&self->graph->fields, entries, &self->frame.state, err);
    return status ? oa_error_wrap(err, status, "the input") : OA_OK;
}

oa_status oa__invocation_admit(oa__invocation *self, const oa_value *input, oa_error **err) {
    OA_TRY(self->stored ? start_from_record(self, err) : start_from_input(self, input, err));
    return self->graph->checkpointer ? claim(self, err) : OA_OK;
}

oa_status oa_graph_check_input(const oa_graph *graph, const oa_value *input, oa_error **err) {
    OA_AUTO(oa_value) state = NULL;
    oa_status status = oa__state_new(&graph->fields, input, &state, err);
    return status ? oa_error_wrap(err, status, "the input") : OA_OK;
}
