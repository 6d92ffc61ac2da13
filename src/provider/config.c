/* Splits a call's config into declared fields and extras, and adds the extras to a request's body.
 * Chat, embedding and rerank calls and their wires use it, each with its own table of fields. */
#include "provider/config.h"

#include "base/error.h"
#include "base/value/builders.h"

#define INVALID(err, ...) oa__fail_as(err, "provider_invalid_request", NULL, __VA_ARGS__)

static bool is_string_list(const oa_value *value) {
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (!oa_value_string(oa_value_at(value, i)))
            return false;
    return oa_value_kind(value) == OA_KIND_LIST;
}

static oa_status declare(const oa__config_field *field, const oa_value *value, oa_value **declared,
                         oa_error **err) {
    static const char *const expected[] = {[OA_KIND_BOOL] = "true or false",
                                           [OA_KIND_INT] = "an integer",
                                           [OA_KIND_FLOAT] = "a number",
                                           [OA_KIND_STRING] = "a string",
                                           [OA_KIND_LIST] = "a list of strings"};
    /* Telemetry types these as doubles, and 1 and 1.0 must give the same bytes. */
    if (field->kind == OA_KIND_FLOAT && oa_value_kind(value) == OA_KIND_INT)
        return oa_value_set_take(declared, field->name,
                                 OA_TEMP(oa_value_new_float(oa_value_float(value))), err);
    if (field->kind == OA_KIND_LIST ? !is_string_list(value) : oa_value_kind(value) != field->kind)
        return INVALID(err, "config: %s must be %s", field->name, expected[field->kind]);
    return oa_value_set(declared, field->name, value, err);
}

static oa_status apply(const oa_value *key, const oa_value *value, const oa__config_field *fields,
                       oa_value **declared, oa_value **extras, oa_error **err) {
    for (; fields->name; fields++)
        if (oa__value_is(key, fields->name))
            return declare(fields, value, declared, err);
    if (!oa__value_is(key, "extras"))
        return oa_value_put(extras, key, value, err);
    if (oa_value_kind(value) != OA_KIND_MAP)
        return INVALID(err, "config: extras must be a map");
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (oa__present(oa_value_at(value, i)))
            OA_TRY(oa_value_put(extras, oa_value_key_at(value, i), oa_value_at(value, i), err));
    return OA_OK;
}

oa_status oa__config_apply(oa_value **request, const oa_value *config,
                           const oa__config_field *fields, oa_error **err) {
    if (!oa__present(config))
        return OA_OK;
    if (oa_value_kind(config) != OA_KIND_MAP)
        return INVALID(err, "a config must be a map");
    if (oa__value_depth(config) > OA__MESSAGE_MAX_DEPTH)
        return INVALID(err, "a config may nest at most %d deep", OA__MESSAGE_MAX_DEPTH);
    OA_AUTO(oa_value) declared = oa_value_ref(oa_value_get(*request, "config"));
    OA_AUTO(oa_value) extras = oa_value_ref(oa_value_get(*request, "extras"));
    for (size_t i = 0; i < oa_value_count(config); i++)
        if (oa__present(oa_value_at(config, i)))
            OA_TRY(apply(oa_value_key_at(config, i), oa_value_at(config, i), fields, &declared,
                         &extras, err));
    OA_TRY(oa_value_set(request, "config", declared, err));
    return oa_value_set(request, "extras", extras, err);
}

oa_status oa__config_add_extra(oa_value **body, const oa_value *key, const oa_value *extra,
                               oa_error **err) {
    const oa_value *managed = oa_value_find(*body, key);
    if (!managed)
        return oa_value_put(body, key, extra, err);
    if (oa_value_equal(managed, extra))
        return OA_OK;
    return INVALID(err, "the extra \"%s\" conflicts with what the call itself sets",
                   oa_value_string(key));
}

oa_status oa__config_merge_extra(oa_value **body, const oa_value *key, const oa_value *extra,
                                 oa_error **err) {
    if (!is_string_list(extra))
        return OA_OK;
    OA_AUTO(oa_value) all = oa_value_ref(oa_value_find(*body, key));
    OA_TRY(oa_value_extend(&all, extra, err));
    OA_AUTO(oa_value) seen = NULL;
    OA_AUTO(oa_value) merged = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(all); i++) {
        const oa_value *item = oa_value_at(all, i);
        if (!oa_value_find(seen, item))
            OA_TRY(oa_value_append(&merged, item, err));
        OA_TRY(oa_value_put(&seen, item, item, err));
    }
    return oa_value_put(body, key, merged, err);
}
