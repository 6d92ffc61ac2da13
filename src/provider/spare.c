/* Swaps one model's config and retry for another's in a call, for the spares of a pipeline file's
 * `fallback`. It assumes that the request's config is the first model's, with a node's over it. */
#include "provider/spare.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "provider/model_call.h"

#include <string.h>

/* Each is {config, extras}. */
typedef struct configs {
    oa_value *first, *spare, *callers;
} configs;

static void configs_clear(configs *self) {
    oa_value_free(self->first);
    oa_value_free(self->spare);
    oa_value_free(self->callers);
}

static oa_status split(const oa__model_call *call, const oa_value *config, oa_value **out,
                       oa_error **err) {
    *out = oa_value_pack("{s:{}, s:{}}", "config", "extras");
    OA_TRY(oa__made(*out, err));
    return call->kind->configure(call, out, config, err);
}

static bool every_chat_api_has(const oa_value *key) {
    return oa__value_is(key, "temperature") || oa__value_is(key, "top_p") ||
           oa__value_is(key, "max_tokens") || oa__value_is(key, "stop_sequences");
}

/* Vectors and scores must mean the same from either model, so those keep the declared settings. */
static oa_status swap(const oa__spare *spare, const oa__model_call *call, const configs *all,
                      const char *part, oa_value **request, oa_error **err) {
    const oa_value *given = oa_value_get(*request, part);
    bool inherits = call->kind->scope != OA_SCOPE_LLM && strcmp(part, "config") == 0;
    OA_AUTO(oa_value) settings = oa_value_ref(oa_value_get(all->spare, part));
    for (size_t i = 0; i < oa_value_count(given); i++) {
        const oa_value *key = oa_value_key_at(given, i);
        const oa_value *value = oa_value_at(given, i);
        const oa_value *firsts = oa_value_find(oa_value_get(all->first, part), key);
        bool is_firsts = firsts && oa_value_equal(firsts, value) &&
                         !oa_value_find(oa_value_get(all->callers, part), key);
        if (is_firsts ? inherits && !oa_value_find(settings, key)
                      : inherits || spare->same_api || every_chat_api_has(key))
            OA_TRY(oa_value_put(&settings, key, value, err));
    }
    return oa_value_set(request, part, settings, err);
}

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    const oa__spare *spare = self->data;
    __attribute__((cleanup(configs_clear))) configs all = {0};
    OA_TRY(split(call, spare->first_config, &all.first, err));
    OA_TRY(split(call, spare->config, &all.spare, err));
    OA_TRY(split(call, call->callers_config, &all.callers, err));
    const oa_value *given = call->request;
    OA_AUTO(oa_value) request = oa_value_ref(given);
    OA_TRY(swap(spare, call, &all, "extras", &request, err));
    OA_TRY(swap(spare, call, &all, "config", &request, err));
    call->request = request;
    call->spares_retry = spare->retry;
    oa_status status = oa__model_layer_ask(self->next, call, err);
    call->request = given;
    return status;
}

oa_status oa__spare_wrap(oa__model_layer *next, const oa__spare *spare, oa__model_layer **out,
                         oa_error **err) {
    oa__spare *copy = OA__NEW(oa__spare);
    OA_TRY(oa__made(copy, err));
    *copy = *spare;
    return oa__model_layer_wrap(next, answer, copy, oa__free, out, err);
}
