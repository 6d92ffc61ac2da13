/* Turns an observer's options into its gate, reads options from a map, and describes what they let
 * out. The observers, the pipeline loader and the audit call it. A zeroed struct must withhold
 * payloads. */
#include "base/memory.h"
#include "base/options.h"
#include "base/value/value.h"
#include "telemetry/mapping/gate.h"
#include "telemetry/mapping/genai.h"

#include <inttypes.h>
#include <string.h>

#define CAP_NAME "payload_byte_cap"

_Static_assert(sizeof(oa_otel_options) == 8 + 6 * 4, "no implicit padding");
_Static_assert(sizeof(oa_langfuse_options) == 8 + 4 * 4 + 4 * sizeof(void *),
               "no implicit padding");

static oa_status resolve_cap(uint64_t given, size_t *cap, oa_error **err) {
    if (given != 0 && given < OA_MIN_PAYLOAD_BYTE_CAP)
        return oa_fail(err, OA_ERR_INVALID, CAP_NAME " is %" PRIu64 ", and must be at least %d",
                       given, OA_MIN_PAYLOAD_BYTE_CAP);
    *cap = given == 0 ? OA_DEFAULT_PAYLOAD_BYTE_CAP : given > PTRDIFF_MAX ? PTRDIFF_MAX : given;
    return OA_OK;
}

/* Only a plain OA_OFF opens a channel that is shut by default. */
static bool stays_on(oa_switch value) {
    return value != OA_OFF;
}

oa_status oa__gate_for_otel(const oa_otel_options *options, oa__gate *out, oa_error **err) {
    *out = (oa__gate){
        .backend = OA__OTEL,
        .disable_provider_payload = stays_on(options->disable_provider_payload),
        .disable_exception_message = oa__switch_is_on(options->disable_exception_message, false),
        .verbatim_exception_message = !stays_on(options->disable_exception_message),
        .disable_llm_spans = oa__switch_is_on(options->disable_llm_spans, false),
        .genai_latest =
            !oa__switch_is_on(options->disable_genai_semconv, false) && oa__genai_opted_in(),
    };
    return resolve_cap(options->payload_byte_cap, &out->cap, err);
}

oa_status oa__gate_for_langfuse(const oa_langfuse_options *options, oa__gate *out, oa_error **err) {
    *out = (oa__gate){
        .backend = OA__LANGFUSE,
        .disable_provider_payload = stays_on(options->disable_provider_payload),
        .disable_state_payload = stays_on(options->disable_state_payload),
        .disable_llm_spans = oa__switch_is_on(options->disable_llm_spans, false),
        .input_hook = options->trace_input_from_state,
        .output_hook = options->trace_output_from_state,
        .hook_data = options->data,
    };
    return resolve_cap(options->payload_byte_cap, &out->cap, err);
}

oa_status oa_otel_options_describe_sized(const oa_otel_options *options, size_t size,
                                         oa_value **out, oa_error **err) {
    *out = NULL;
    oa_otel_options known;
    oa__gate gate;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(oa__gate_for_otel(&known, &gate, err));
    return oa__gate_describe(&gate, out, err);
}

oa_status oa_langfuse_options_describe_sized(const oa_langfuse_options *options, size_t size,
                                             oa_value **out, oa_error **err) {
    *out = NULL;
    oa_langfuse_options known;
    oa__gate gate;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(oa__gate_for_langfuse(&known, &gate, err));
    return oa__gate_describe(&gate, out, err);
}

/* A list of them ends with an empty one. */
typedef struct flag {
    const char *name;
    oa_switch *value;
} flag;

#define FLAG(options, name) \
    { #name, &(options).name }

static oa_status refuse(const oa_value *key, const char *problem, oa_error **err) {
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "key", key);
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(err, OA_ERR_INVALID, &(oa_error_options){.fields = fields}, "\"%s\" %s",
                        oa_value_string(key), problem);
}

static oa_status refuse_unknown(const oa_value *key, const flag *flags, oa_error **err) {
    OA__BUFFER(problem);
    oa__buffer_append_string(&problem, "is not a setting of this observer, which has ");
    for (; flags->name; flags++)
        oa__buffer_format(&problem, "%s, ", flags->name);
    oa__buffer_append_string(&problem, CAP_NAME);
    OA_TRY(oa__buffer_check(&problem, err));
    return refuse(key, problem.bytes, err);
}

static oa_status read_setting(const oa_value *key, const oa_value *value, const flag *flags,
                              uint64_t *cap, oa_error **err) {
    if (oa__value_is(key, CAP_NAME)) {
        if (oa_value_kind(value) != OA_KIND_INT || oa_value_int(value) < OA_MIN_PAYLOAD_BYTE_CAP)
            return refuse(key, "must be a whole number of bytes, at least 256", err);
        *cap = (uint64_t)oa_value_int(value);
        return OA_OK;
    }
    const flag *named = flags;
    while (named->name && !oa__value_is(key, named->name))
        named++;
    if (!named->name)
        return refuse_unknown(key, flags, err);
    if (oa_value_kind(value) != OA_KIND_BOOL)
        return refuse(key, "must be true or false", err);
    *named->value = oa_value_bool(value) ? OA_ON : OA_OFF;
    return OA_OK;
}

static oa_status read_settings(const oa_value *settings, const flag *flags, uint64_t *cap,
                               oa_error **err) {
    oa_kind kind = oa_value_kind(settings);
    if (kind != OA_KIND_MAP && kind != OA_KIND_NULL)
        return oa_fail(err, OA_ERR_INVALID, "an observer's settings must be a map, not a %s",
                       oa_kind_name(kind));
    for (size_t i = 0; i < oa_value_count(settings); i++)
        OA_TRY(
            read_setting(oa_value_key_at(settings, i), oa_value_at(settings, i), flags, cap, err));
    return OA_OK;
}

oa_status oa_otel_options_read_sized(const oa_value *settings, oa_otel_options *options,
                                     size_t size, oa_error **err) {
    oa_otel_options known;
    const flag flags[] = {
        FLAG(known, disable_provider_payload), FLAG(known, disable_exception_message),
        FLAG(known, disable_llm_spans),        FLAG(known, disable_genai_semconv),
        FLAG(known, enable_metrics),           {0},
    };
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(read_settings(settings, flags, &known.payload_byte_cap, err));
    memcpy(options, &known, size < sizeof known ? size : sizeof known);
    return OA_OK;
}

oa_status oa_langfuse_options_read_sized(const oa_value *settings, oa_langfuse_options *options,
                                         size_t size, oa_error **err) {
    oa_langfuse_options known;
    const flag flags[] = {
        FLAG(known, disable_provider_payload),
        FLAG(known, disable_state_payload),
        FLAG(known, disable_llm_spans),
        {0},
    };
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    OA_TRY(read_settings(settings, flags, &known.payload_byte_cap, err));
    memcpy(options, &known, size < sizeof known ? size : sizeof known);
    return OA_OK;
}
