/* Matches a server's refusal with a vendor's rules, and remembers the remedy for the model. wire.c
 * calls it. It assumes that a server names what it refuses, in its text or its code. */
#include "llm/wires/refusals.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "provider/failure.h"

#include <string.h>

static const struct {
    oa__remedy remedy;
    const char *key;
    const char *beside; /* if set, the key is left out only of requests that have this one too */
} settings[] = {{OA__NO_TEMPERATURE, "temperature"},
                {OA__NO_TOP_P, "top_p"},
                {OA__NO_TOP_K, "top_k"},
                {OA__NO_PENALTIES, "frequency_penalty"},
                {OA__NO_PENALTIES, "presence_penalty"},
                {OA__NO_TEMPERATURE_WITH_THINKING, "temperature", "thinking"},
                {OA__NO_TOP_P_WITH_THINKING, "top_p", "thinking"},
                {OA__NO_TOP_K_WITH_THINKING, "top_k", "thinking"},
                {OA__NO_TOP_P_WITH_TEMPERATURE, "top_p", "temperature"}};

static bool says(const oa_error *refusal, const char *words) {
    const char *text = oa_value_string(oa_error_message(refusal));
    const char *code = oa_error_type(refusal);
    return !words || (text && strcasestr(text, words)) || (code && strcasestr(code, words));
}

bool oa__refusal_matches(const oa__refusal_rule *rule, const oa_error *refusal, bool lenient) {
    bool of_request = oa__error_is(refusal, "provider_invalid_request") ||
                      (rule->advice && oa__error_is(refusal, "provider_invalid_model"));
    return of_request && (lenient || rule->remedy < OA__ALTERNATE_ROLES) &&
           says(refusal, rule->words[0]) && says(refusal, rule->words[1]);
}

unsigned oa__refusals_recall(oa__refusal_memory *memory, const oa_value *schema) {
    uint64_t hash = schema ? oa__value_hash(schema) : 0;
    bool refused = schema && atomic_load(&memory->schemas[hash % OA__REFUSED_SCHEMA_SLOTS]) == hash;
    return atomic_load(&memory->remedies) | (refused ? OA__NO_NATIVE_SCHEMA : 0);
}

void oa__refusals_remember(oa__refusal_memory *memory, unsigned remedies, const oa_value *schema,
                           const char *model) {
    if (remedies & OA__NO_NATIVE_SCHEMA) {
        uint64_t hash = oa__value_hash(schema);
        atomic_store(&memory->schemas[hash % OA__REFUSED_SCHEMA_SLOTS], hash);
    }
    unsigned lasting = remedies & ~(unsigned)(OA__NO_NATIVE_SCHEMA | OA__NO_OLD_REASONING);
    unsigned fresh = lasting ? lasting & ~atomic_fetch_or(&memory->remedies, lasting) : 0;
    for (size_t i = 0; i < OA__COUNT(settings); i++)
        if (fresh & settings[i].remedy)
            oa__log(OA_LOG_WARNING, "the model \"%s\" refuses %s%s%s, so its requests leave %s out",
                    model, settings[i].key, settings[i].beside ? " beside " : "",
                    settings[i].beside ? settings[i].beside : "", settings[i].key);
}

static void drop_from(oa_value **request, const char *part, const char *key) {
    if (!oa_value_get(oa_value_get(*request, part), key))
        return;
    oa_value *rest = oa_value_ref(oa_value_get(*request, part));
    oa__map_drop(&rest, key);
    oa__map_put(request, part, rest);
}

/* Claude's `thinking` may be there only to say that it is off. */
static bool has_setting(const oa_value *request, const char *key) {
    const oa_value *extra = oa_value_get(oa_value_get(request, "extras"), key);
    return extra ? !oa__field_is(extra, "type", "disabled")
                 : oa_value_get(oa_value_get(request, "config"), key) != NULL;
}

void oa__refusals_drop_settings(unsigned remedies, oa_value **request) {
    for (size_t i = 0; i < OA__COUNT(settings); i++) {
        if ((remedies & settings[i].remedy) &&
            (!settings[i].beside || has_setting(*request, settings[i].beside))) {
            drop_from(request, "config", settings[i].key);
            drop_from(request, "extras", settings[i].key);
        }
    }
}
