/* Loads a session's fields into an invocation's input, and saves them at its end. admit.c and
 * invoke.c call it, on the invoking thread. */
#include "graph/durable/session.h"

#include <openarmature/store.h>

#include "base/clock.h"
#include "base/error.h"
#include "graph/run/invocation.h"

#include <string.h>

static oa_status blame(oa_status status, const char *category, const char *verb,
                       const char *session_id, const oa_error *cause, oa_error **err) {
    const char *own = oa_error_category(cause);
    if (status == OA_ERR_NOMEM || (own && strcmp(own, "session_write_conflict") == 0))
        return oa__fail_again(err, cause);
    return oa_fail_with(err, status, &(oa_error_options){.category = category, .cause = cause},
                        "session \"%.200s\" could not be %s: %s", session_id, verb,
                        oa_error_summary(cause));
}

static oa_status load_fields(const oa_graph *graph, const char *session_id, oa_value **out,
                             oa_error **err) {
    const oa__session_setup *setup = &graph->session;
    OA_AUTO(oa_value) record = NULL;
    OA_AUTO(oa_error) cause = NULL;
    oa_status status = oa_store_load_session(setup->store, session_id, &record, &cause);
    if (status)
        return blame(status, "session_load_failed", "loaded", session_id, cause, err);
    if (!record)
        return OA_OK;
    oa_migration subject = {.state = oa_value_ref(oa_value_get(record, "state"))};
    size_t migrations_run = 0;
    status = oa__migrations_run(&setup->migrations, oa_value_get(record, "schema_version"),
                                setup->schema_version, &subject, 1, &migrations_run, err);
    *out = subject.state;
    if (status)
        return status;
    OA_AUTO(oa_value) trial = oa_value_ref(graph->fields.defaults);
    status = oa__state_overlay(&graph->fields, &trial, *out, &cause);
    return status ? blame(status, "session_load_failed", "loaded", session_id, cause, err) : OA_OK;
}

static oa_status merge_input(const oa__fields *fields, oa_value **entries, const oa_value *name,
                             const oa_value *given, oa_error **err) {
    OA_AUTO(oa_value) value = oa_value_ref(oa_value_find(*entries, name));
    if (oa_value_kind(value) == OA_KIND_NULL)
        return oa_value_put(entries, name, given, err);
    const oa__field *field = &fields->items[oa__fields_find(fields, name)];
    oa_status status = oa__reduction_combine(&field->reduction, &value, given, err);
    if (status)
        return oa_error_wrap(err, status, "adding the input \"%s\" to the session's",
                             oa_value_string(name));
    return oa_value_put(entries, name, value, err);
}

oa_status oa__session_load(const oa_graph *graph, const char *session_id, const oa_value *input,
                           oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) entries = NULL;
    if (session_id && graph->session.store)
        OA_TRY(load_fields(graph, session_id, &entries, err));
    if (oa_value_count(entries) == 0 || (input && oa_value_kind(input) != OA_KIND_MAP)) {
        *out = oa_value_ref(input);
        return OA_OK;
    }
    for (size_t i = 0; i < oa_value_count(input); i++)
        OA_TRY(merge_input(&graph->fields, &entries, oa_value_key_at(input, i),
                           oa_value_at(input, i), err));
    *out = OA_MOVE(entries);
    return OA_OK;
}

oa_status oa__session_save(const oa_graph *graph, const oa_value *session_id, const oa_value *state,
                           oa_error **err) {
    const oa__session_setup *setup = &graph->session;
    if (!session_id || !setup->store)
        return OA_OK;
    OA_AUTO(oa_value) kept = setup->fields ? oa_value_new_map() : oa_value_ref(state);
    for (size_t i = 0; i < oa_value_count(setup->fields); i++) {
        const oa_value *name = oa_value_at(setup->fields, i);
        OA_TRY(oa_value_put(&kept, name, oa_value_find(state, name), err));
    }
    OA_AUTO(oa_value) record = oa_value_pack(
        "{s:v, s:v, s:v, s:f}", "session_id", session_id, "schema_version", setup->schema_version,
        "state", kept, "updated_at", (double)oa__wall_clock_ns() / (double)OA__NS_PER_S);
    OA_TRY(oa__made(record, err));
    OA_AUTO(oa_error) cause = NULL;
    oa_status status = oa_store_save_session(setup->store, record, &cause);
    if (status == OA_OK)
        return OA_OK;
    return blame(status, "session_save_failed", "saved", oa_value_string(session_id), cause, err);
}

oa_status oa_step_save_session(oa_step *step, oa_error **err) {
    if (!oa_step_session_id(step))
        return OA_OK;
    const oa__frame *frame = step->dispatch->frame;
    bool own_writes = !frame->parent && !step->dispatch->child_def;
    while (frame->parent)
        frame = frame->parent;
    OA_AUTO(oa_value) state = oa_value_ref(frame->state);
    if (own_writes)
        OA_TRY(oa__writes_merge(&step->writes, &frame->graph->fields, &state, err));
    return oa__session_save(frame->graph, frame->scope->identity->session_id, state, err);
}
