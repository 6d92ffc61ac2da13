/* The calls of step.h, with which a node or a middleware reads its state and writes. A step is used
 * by one thread at a time, and only until its function returns. */
#include "graph/run/attempt.h"

#include "base/random.h"
#include "base/text.h"
#include "graph/events/call.h"

#include <string.h>

void *oa_step_data(const oa_step *step) {
    return step->data;
}

const oa_value *oa_step_state(const oa_step *step) {
    return step->state;
}

const oa_value *oa__step_outer_state(const oa_step *step) {
    return step->dispatch->frame->parent->state;
}

oa_value *oa__step_swap_memo(const oa_step *step, oa_value *memo) {
    return step && step->dispatch ? atomic_exchange(&step->dispatch->frame->memo, memo) : memo;
}

const oa_value *oa_step_get(const oa_step *step, const char *field) {
    return oa_value_get(step->state, field);
}

const char *oa_step_node_name(const oa_step *step) {
    const oa__dispatch *dispatch = step->dispatch;
    if (!dispatch)
        return "";
    return oa_value_string(dispatch->node_name ? dispatch->node_name : dispatch->frame->node->name);
}

uint32_t oa_step_attempt_index(const oa_step *step) {
    return step->attempt;
}

static size_t find_field(const oa_step *step, const char *field, size_t length) {
    return step->dispatch ? oa__value_index_of(step->dispatch->fields->defaults, field, length)
                          : OA__NOT_FOUND;
}

static oa_status write_named(oa_step *step, const char *field, size_t length, oa_value *value,
                             oa_error **err) {
    size_t index = find_field(step, field, length);
    if (index != OA__NOT_FOUND)
        return oa__writes_add(&step->writes, index, value, err);
    oa_value_free(value);
    if (!step->writes.undeclared)
        step->writes.undeclared = oa_value_new_text(field, length);
    return oa__made(step->writes.undeclared, err);
}

oa_status oa_step_write(oa_step *step, const char *field, const oa_value *value, oa_error **err) {
    return write_named(step, field, strlen(field), oa_value_ref(value), err);
}

oa_status oa_step_write_take(oa_step *step, const char *field, oa_value **value, oa_error **err) {
    return write_named(step, field, strlen(field), OA_MOVE(*value), err);
}

oa_status oa_step_write_json(oa_step *step, const char *field, const char *json, oa_error **err) {
    oa_value *value = NULL;
    oa_status status = oa_value_parse_json(json, OA_TERMINATED, &value, err);
    if (status)
        return oa_error_wrap(err, status, "the write to \"%s\"", field);
    return oa_step_write_take(step, field, &value, err);
}

oa_status oa_step_write_all(oa_step *step, const oa_value *update, oa_error **err) {
    OA_TRY(oa__made(update, err));
    if (oa_value_kind(update) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "an update must be a map of fields, not %s",
                       oa_kind_name(oa_value_kind(update)));
    for (size_t i = 0; i < oa_value_count(update); i++) {
        const oa_value *name = oa_value_key_at(update, i);
        OA_TRY(write_named(step, oa_value_string(name), oa_value_count(name),
                           oa_value_ref(oa_value_at(update, i)), err));
    }
    return OA_OK;
}

const oa_value *oa_step_written(const oa_step *step, const char *field) {
    return oa__writes_last(&step->writes, find_field(step, field, strlen(field)));
}

void oa_step_discard(oa_step *step, const char *field) {
    if (!field)
        oa__writes_clear(&step->writes);
    else if (oa__value_is(step->writes.undeclared, field))
        oa__value_assign(&step->writes.undeclared, NULL);
    else
        oa__writes_discard(&step->writes, find_field(step, field, strlen(field)));
}

static const oa__identity *identity_of(const oa_step *step) {
    static const oa__identity none;
    return step && step->dispatch ? step->dispatch->scope->identity : &none;
}

const char *oa_step_run_id(const oa_step *step) {
    return oa_value_string(identity_of(step)->run_id);
}

const char *oa_step_invocation_id(const oa_step *step) {
    return oa_value_string(identity_of(step)->invocation_id);
}

const char *oa_step_correlation_id(const oa_step *step) {
    return oa_value_string(identity_of(step)->correlation_id);
}

const char *oa_step_session_id(const oa_step *step) {
    return oa_value_string(identity_of(step)->session_id);
}

const char *oa__step_tracestate(const oa_step *step) {
    return oa_value_string(identity_of(step)->tracestate);
}

const oa_cancel *oa_step_cancel(const oa_step *step) {
    return step ? step->cancel : NULL;
}

/* Replaces a digest with that of itself, a tag and a number. */
static void fold(uint8_t digest[OA__SHA256_BYTES], uint8_t tag, uint64_t number) {
    uint8_t block[OA__SHA256_BYTES + 1 + sizeof number];
    memcpy(block, digest, OA__SHA256_BYTES);
    block[OA__SHA256_BYTES] = tag;
    for (size_t i = 0; i < sizeof number; i++)
        block[OA__SHA256_BYTES + 1 + i] = (uint8_t)(number >> (8 * i));
    oa__sha256(block, sizeof block, digest);
}

void oa_step_idempotency_key(const oa_step *step, char key[OA_ID_SIZE]) {
    key[0] = '\0';
    const oa_value *run_id = identity_of(step)->run_id;
    if (!run_id)
        return;
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(oa_value_string(run_id), oa_value_count(run_id), digest);
    for (const oa__frame *frame = step->dispatch->frame; frame; frame = frame->parent)
        fold(digest, 'f', frame->steps);
    for (const oa__task *task = step->dispatch->task; task->parent; task = task->parent)
        fold(digest, 'l', task->index);
    oa__uuid_format(digest, key);
}

void oa_step_traceparent(const oa_step *step, char traceparent[OA_TRACEPARENT_SIZE]) {
    traceparent[0] = '\0';
    const oa__dispatch *dispatch = step ? step->dispatch : NULL;
    if (dispatch)
        oa__scope_traceparent(step->in_node && dispatch->open.scope ? dispatch->open.scope
                                                                    : dispatch->scope,
                              traceparent);
}

void oa_step_log(oa_step *step, oa_log_level level, const char *text, const oa_value *attributes) {
    oa__step_log_named(step, NULL, level, text, attributes);
}

void oa__step_log_named(oa_step *step, const char *event_name, oa_log_level level, const char *text,
                        const oa_value *attributes) {
    if (!step || !step->dispatch ||
        !oa__queue_wants(step->dispatch->frame->invocation->queue, OA_EVENT_LOG))
        return;
    oa__step_await_reader(step);
    OA_AUTO(oa_value) fields =
        oa_value_pack("{s:i, s:s, s:v?, s:s?}", "level", (int)level, "text", text ? text : "",
                      "attributes", attributes, "event_name", event_name);
    if (fields)
        oa__step_emit(step, (oa_event){.kind = OA_EVENT_LOG, .fields = fields});
}

oa_step *oa__step_view_new(const oa_step *step, void *data, uint32_t attempt_index) {
    oa_step *view = OA__NEW(oa_step);
    if (!view)
        return NULL;
    if (step)
        *view = (oa_step){.dispatch = step->dispatch,
                          .state = step->state,
                          .cancel = step->cancel,
                          .in_node = step->in_node};
    view->layer = SIZE_MAX; /* there is no chain below it */
    view->data = data;
    view->attempt = attempt_index;
    return view;
}

void oa__step_view_free(oa_step *view) {
    if (view)
        oa__writes_clear(&view->writes);
    oa__free(view);
}
