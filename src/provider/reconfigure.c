/* Swaps one model's config for another's in a request, for the spares of a pipeline file's
 * `fallback`. It assumes that the request's config is the first model's, with a node's over it. */
#include "provider/reconfigure.h"

#include "base/value/builders.h"
#include "provider/model_call.h"

/* Gives {config, extras}. */
static oa_status split(const oa__model_call *call, const oa_value *config, oa_value **out,
                       oa_error **err) {
    *out = oa_value_pack("{s:{}, s:{}}", "config", "extras");
    OA_TRY(oa__made(*out, err));
    return call->kind->configure(call, out, config, err);
}

static oa_status swap(oa_value **request, const char *part, const oa_value *first,
                      const oa_value *own, bool inherits, oa_error **err) {
    const oa_value *given = oa_value_get(*request, part);
    OA_AUTO(oa_value) settings = oa_value_ref(oa_value_get(own, part));
    for (size_t i = 0; i < oa_value_count(given); i++) {
        const oa_value *key = oa_value_key_at(given, i);
        const oa_value *value = oa_value_at(given, i);
        const oa_value *firsts = oa_value_find(oa_value_get(first, part), key);
        bool is_firsts = firsts && oa_value_equal(firsts, value);
        if (!is_firsts || (inherits && !oa_value_find(settings, key)))
            OA_TRY(oa_value_put(&settings, key, value, err));
    }
    return oa_value_set(request, part, settings, err);
}

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    OA_AUTO(oa_value) first = NULL;
    OA_AUTO(oa_value) own = NULL;
    OA_TRY(split(call, oa_value_at(self->data, 0), &first, err));
    OA_TRY(split(call, oa_value_at(self->data, 1), &own, err));
    const oa_value *given = call->request;
    OA_AUTO(oa_value) request = oa_value_ref(given);
    OA_TRY(swap(&request, "config", first, own, true, err));
    OA_TRY(swap(&request, "extras", first, own, false, err));
    call->request = request;
    oa_status status = oa__model_layer_ask(self->next, call, err);
    call->request = given;
    return status;
}

static void free_configs(void *configs) {
    oa_value_free(configs);
}

oa_status oa__reconfigure(oa__model_layer *next, const oa_value *first, const oa_value *own,
                          oa__model_layer **out, oa_error **err) {
    oa_value *configs = oa_value_pack("[v, v]", first, own);
    OA_TRY(oa__made(configs, err));
    return oa__model_layer_wrap(next, answer, configs, free_configs, out, err);
}
