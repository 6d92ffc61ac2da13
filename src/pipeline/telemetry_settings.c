/* Loads the `telemetry` key, for pipeline.c. The observers judge the settings, and this file finds
 * the place of a wrong one. It attaches nothing; telemetry.c does that. */
#include "pipeline/keys.h"

#include <openarmature/telemetry.h>

#define MAP_OR_SWITCH "{type: [object, boolean, string], pattern: '\\$\\{'}"

static const oa__key_rule otel_rules[] = {
    {"disable_provider_payload", OA__BOOL, OA__EXPANDED,
     .help = "Keep prompts, replies, tool data and provider error text out. On by default."},
    {"disable_exception_message", OA__BOOL, OA__EXPANDED,
     .help = "Also keep error text out of the exception event. Off by default."},
    {"disable_llm_spans", OA__BOOL, OA__EXPANDED, .help = "Leave out the model calls' own spans."},
    {"disable_genai_semconv", OA__BOOL, OA__EXPANDED,
     .help = "Leave out the `gen_ai.*` attributes."},
    {"enable_metrics", OA__BOOL, OA__EXPANDED, .help = "Also export metrics."},
    {"payload_byte_cap", OA__COUNTING, OA__EXPANDED,
     .help = "Where an allowed payload is cut: 65,536 bytes by default, and at least 256."},
    {0},
};
static const oa__key_map otel_map = {"otel", otel_rules, .keywords = MAP_OR_SWITCH};

static const oa__key_rule langfuse_rules[] = {
    {"disable_provider_payload", OA__BOOL, OA__EXPANDED,
     .help = "Keep prompts, replies, tool data and provider error text out. On by default."},
    {"disable_state_payload", OA__BOOL, OA__EXPANDED,
     .help = "Keep the state out of the trace's input and output. On by default."},
    {"disable_llm_spans", OA__BOOL, OA__EXPANDED, .help = "Leave out the model calls' own spans."},
    {"payload_byte_cap", OA__COUNTING, OA__EXPANDED,
     .help = "Where an allowed payload is cut: 65,536 bytes by default, and at least 256."},
    {0},
};
static const oa__key_map langfuse_map = {"langfuse", langfuse_rules, .keywords = MAP_OR_SWITCH};

static oa_status check_otel(const oa_value *settings, oa_error **err) {
    return oa_otel_options_read(settings, &(oa_otel_options){0}, err);
}

static oa_status check_langfuse(const oa_value *settings, oa_error **err) {
    return oa_langfuse_options_read(settings, &(oa_langfuse_options){0}, err);
}

static const struct observer {
    const char *key;
    const oa__key_rule *rules;
    oa_status (*check)(const oa_value *settings, oa_error **err);
} observers[] = {{"otel", otel_rules, check_otel}, {"langfuse", langfuse_rules, check_langfuse}};

static oa_status load_observer(const oa__part *part, const struct observer *observer,
                               oa__item *item, const oa_value *given, oa_value **all,
                               oa_error **err) {
    if (oa_value_kind(given) == OA_KIND_BOOL && !oa_value_bool(given))
        return oa_value_set(all, observer->key, given, err);
    const oa_value *settings = NULL;
    bool just_on = !given || oa_value_bool(given);
    OA_TRY(oa__read_keys(part, just_on ? NULL : item, observer->rules, &settings, err));
    oa_status status = observer->check(settings, err);
    if (status != OA_OK) {
        const char *key = oa__setting_text(oa_error_fields(*err), "key");
        return oa__locate_error(part->loader, key ? oa__yaml_get(item, key) : item, status, err);
    }
    return oa_value_set(all, observer->key, settings, err);
}

static const oa__key_rule rules[] = {
    {"otel", OA__ANY, OA__EXPANDED,
     .help = "The OpenTelemetry observer's flags, or `false` to switch it off.", .map = &otel_map},
    {"langfuse", OA__ANY, OA__EXPANDED,
     .help = "The Langfuse observer's flags, or `false` to switch it off.", .map = &langfuse_map},
    {0},
};
const oa__key_map oa__telemetry_map = {"telemetry", rules, .keywords = "{type: [object, boolean]}"};

oa_status oa__load_telemetry(oa__loader *loader, oa_value **out, oa_error **err) {
    oa__item *item = oa__given(loader->root, "telemetry");
    const oa_value *settings = NULL;
    bool all_off = oa__is(item, OA_KIND_BOOL) && !oa_value_bool(item->value);
    if (!all_off)
        OA_TRY(oa__read_keys(&loader->main, item, rules, &settings, err));
    for (size_t i = 0; i < OA__COUNT(observers); i++) {
        const char *key = observers[i].key;
        OA_TRY(load_observer(&loader->main, &observers[i], oa__given(item, key),
                             all_off ? item->value : oa_value_get(settings, key), out, err));
    }
    return OA_OK;
}
