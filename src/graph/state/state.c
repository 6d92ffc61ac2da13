/* A graph's table of fields, and states that fit it. The engine makes and changes every state here,
 * so a state has each field at its declared index. */
#include "graph/state/state.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/value/value.h"

#define UNDECLARED "the state does not declare it"

void oa__field_clear(oa__state_field *field) {
    oa_value_free(field->spelling);
    oa__type_free(field->type);
    oa_value_free(field->reduction.key);
}

void oa__fields_clear(oa__fields *fields) {
    for (size_t i = 0; i < fields->count; i++)
        oa__field_clear(&fields->items[i]);
    oa__free(fields->items);
    oa_value_free(fields->defaults);
}

size_t oa__fields_find(const oa__fields *fields, const oa_value *name) {
    if (oa_value_kind(name) != OA_KIND_STRING)
        return OA__NOT_FOUND;
    return oa__value_index_of(fields->defaults, oa_value_string(name), oa_value_count(name));
}

const oa_value *oa__fields_name(const oa__fields *fields, size_t field) {
    return oa_value_key_at(fields->defaults, field);
}

static oa_status invalid(const oa_value *name, const char *fault, oa_error **err) {
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v, s:[v]}", "field", name, "fields", name);
    OA_TRY(oa__made(facts, err));
    return oa__fail_as(err, "state_validation_error", &(oa_error_options){.fields = facts},
                       "field \"%.200s\": %s", oa_value_string(name), fault);
}

oa_status oa__state_undeclared(const oa_value *name, oa_error **err) {
    return invalid(name, UNDECLARED, err);
}

/* Names no field but the nearest, since a remote caller may read this. */
static oa_status misspelt(const oa__fields *fields, const oa_value *name, oa_error **err) {
    const char *near = oa__nearest_name(oa_value_string(name), fields->defaults);
    if (!near)
        return oa__state_undeclared(name, err);
    OA__BUFFER(fault);
    oa__buffer_format(&fault, UNDECLARED "; did you mean \"%.200s\"?", near);
    OA_TRY(oa__buffer_check(&fault, err));
    return invalid(name, oa__buffer_text(&fault), err);
}

oa_status oa__state_set(const oa__fields *fields, oa_value **state, size_t field,
                        const oa_value *value, oa_error **err) {
    const oa_value *known = oa_value_at(*state, field);
    if (oa_value_kind(known) == OA_KIND_NULL)
        known = NULL; /* it may only be holding the place of a required field */
    OA_AUTO(oa_error) mismatch = NULL;
    oa_status status =
        oa__value_depth(value) > OA__STATE_MAX_DEPTH
            ? oa_fail(&mismatch, OA_ERR_LIMIT, "it nests more than %d deep", OA__STATE_MAX_DEPTH)
            : oa__type_check(fields->items[field].type, value, known, &mismatch);
    /* Many writers of JSON put 1200.0 for 1200. */
    OA_AUTO(oa_value) whole = status == OA_ERR_INVALID ? oa_value_ref(value) : NULL;
    if (whole) {
        OA_TRY(oa__type_make_whole(fields->items[field].type, &whole, err));
        value = whole;
        status = oa__type_check(fields->items[field].type, value, known, &mismatch);
    }
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status)
        return invalid(oa__fields_name(fields, field), oa_error_summary(mismatch), err);
    return oa_value_set_at(state, field, value, err);
}

oa_status oa__state_overlay(const oa__fields *fields, oa_value **state, const oa_value *entries,
                            oa_error **err) {
    oa_kind kind = oa_value_kind(entries);
    if (kind != OA_KIND_MAP && kind != OA_KIND_NULL)
        return oa__fail_as(err, "state_validation_error", NULL, "expected a map of fields, got %s",
                           oa_kind_name(kind));
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *name = oa_value_key_at(entries, i);
        size_t field = oa__fields_find(fields, name);
        if (field == OA__NOT_FOUND)
            return misspelt(fields, name, err);
        OA_TRY(oa__state_set(fields, state, field, oa_value_at(entries, i), err));
    }
    return OA_OK;
}

oa_status oa__state_new(const oa__fields *fields, const oa_value *entries, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_value) state = oa_value_ref(fields->defaults);
    OA_TRY(oa__state_overlay(fields, &state, entries, err));
    for (size_t i = 0; i < fields->count; i++)
        if (fields->items[i].required && !oa_value_find(entries, oa__fields_name(fields, i)))
            return invalid(oa__fields_name(fields, i), "it is required and was not given", err);
    *out = OA_MOVE(state);
    return OA_OK;
}

oa_status oa__state_change_files(const oa__fields *fields, oa_value **entries,
                                 oa__given_file_fn change, void *data, oa_error **err) {
    for (size_t i = 0; i < fields->count; i++) {
        if (!oa__type_holds_file(fields->items[i].type))
            continue;
        const oa_value *name = oa__fields_name(fields, i);
        OA_AUTO(oa_value) value = oa_value_ref(oa_value_find(*entries, name));
        OA_AUTO(oa_error) fault = NULL;
        if (oa__type_change_files(fields->items[i].type, &value, change, data, &fault))
            return oa_error_status(fault) == OA_ERR_NOMEM
                       ? oa__nomem(err)
                       : invalid(name, oa_error_summary(fault), err);
        if (value)
            OA_TRY(oa_value_put(entries, name, value, err));
    }
    return OA_OK;
}

static oa_status reducer_failed(const oa__fields *fields, size_t field, const oa_error *cause,
                                oa_error **err) {
    if (oa_error_status(cause) == OA_ERR_NOMEM)
        return oa__nomem(err);
    const oa_value *name = oa__fields_name(fields, field);
    const char *reducer = fields->items[field].reduction.reducer->name;
    OA_AUTO(oa_value) facts = oa_value_pack("{s:v, s:s}", "field", name, "reducer", reducer);
    OA_TRY(oa__made(facts, err));
    return oa__fail_as(err, "reducer_error", &(oa_error_options){.fields = facts, .cause = cause},
                       "field \"%s\": reducer %s: %s", oa_value_string(name), reducer,
                       oa_error_summary(cause));
}

oa_status oa__state_reduce(const oa__fields *fields, oa_value **state, size_t field,
                           const oa_value *update, oa_error **err) {
    const oa__reduction *how = &fields->items[field].reduction;
    if (how->reducer == oa_reducer_last_write_wins())
        return oa__state_set(fields, state, field, update, err);
    OA_AUTO(oa_value) value = oa_value_ref(oa_value_at(*state, field));
    OA_AUTO(oa_error) cause = NULL;
    if (oa__reduction_apply(how, &value, update, &cause))
        return reducer_failed(fields, field, cause, err);
    return oa__state_set(fields, state, field, value, err);
}
