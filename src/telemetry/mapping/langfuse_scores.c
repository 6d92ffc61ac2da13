/* Maps scores to Langfuse's events, for pipeline/eval/send_scores.c. It reads a check's name and
 * its number. The reason may quote a reply, so only the gate reads that. */
#include "telemetry/mapping/langfuse_scores.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "telemetry/mapping/gate.h"

#include <time.h>

/* Langfuse replaces a score that has the same id, name and date, so scoring again adds none. */
static oa_status add_event(const oa__gate *gate, const oa_value *trace, const oa_value *name,
                           const oa_value *entry, oa_value **events, oa_error **err) {
    OA__BUFFER(identity);
    oa__buffer_format(&identity, "%s %s", oa_value_string(oa_value_get(trace, "run_id")),
                      oa_value_string(name));
    OA_TRY(oa__buffer_check(&identity, err));
    uint8_t digest[OA__SHA256_BYTES];
    char score_id[OA__UUID_SIZE];
    char event_id[OA__UUID_SIZE];
    oa__sha256(identity.bytes, identity.length, digest);
    oa__uuid_format(digest, score_id);
    oa__uuid_new(event_id);
    char timestamp[sizeof "2000-01-01T00:00:00Z"] = "";
    time_t seconds = (time_t)oa_value_float(oa_value_get(trace, "at"));
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        (void)strftime(timestamp, sizeof timestamp, "%Y-%m-%dT%H:%M:%SZ", &parts);
    OA__ATTRIBUTES(memory);
    oa_datum comment = oa__gate_pass_reason(gate, entry, &memory);
    OA_TRY(oa__attributes_check(&memory, err));
    OA_AUTO(oa_value) body = oa_value_pack("{s:s, s:v, s:v, s:v, s:s}", "id", score_id, "traceId",
                                           oa_value_get(trace, "trace_id"), "name", name, "value",
                                           oa_value_get(entry, "score"), "dataType", "NUMERIC");
    if (comment.kind == OA_KIND_STRING)
        oa__map_put(&body, "comment", oa_value_new_text(comment.text, comment.count));
    oa_value *event = oa_value_pack("{s:s, s:s, s:s, s:t}", "id", event_id, "type", "score-create",
                                    "timestamp", timestamp, "body", OA_MOVE(body));
    return oa_value_append_take(events, &event, err);
}

oa_status oa__langfuse_score_events(const oa_langfuse_options *options, const oa_value *traces,
                                    oa_value **out, oa_error **err) {
    oa__gate gate;
    OA_TRY(oa__gate_for_langfuse(options, &gate, err));
    for (size_t i = 0; i < oa_value_count(traces); i++) {
        const oa_value *checks = oa_value_get(oa_value_at(traces, i), "checks");
        for (size_t j = 0; j < oa_value_count(checks); j++)
            if (!oa_value_get(oa_value_at(checks, j), "error"))
                OA_TRY(add_event(&gate, oa_value_at(traces, i), oa_value_key_at(checks, j),
                                 oa_value_at(checks, j), out, err));
    }
    return OA_OK;
}
