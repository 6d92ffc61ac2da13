/* Joins Gemini's stream, where each event is a small answer of its own, into one answer for
 * gemini.c to decode. wire.c calls it for a streamed request. The pieces are parts, and
 * neighbouring text of one kind becomes one part. */
#include "base/memory.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/vendors.h"

static bool is_thought(const oa_value *part) {
    return oa_value_bool(oa_value_get(part, "thought"));
}

/* Google forbids joining a signed part with any other. */
static bool continues(const oa__piece *last, const oa_value *part) {
    return last && oa__field(last->record, "text") && oa__field(part, "text") &&
           is_thought(last->record) == is_thought(part) &&
           !oa__field(last->record, "thoughtSignature") && !oa__field(part, "thoughtSignature");
}

static oa_status take_part(oa__stream_assembler *assembler, const oa_value *part, oa_error **err) {
    const oa_value *text = oa_value_get(part, "text");
    oa__piece *piece = oa__stream_assembler_last(assembler);
    if (continues(piece, part))
        oa__stream_assembler_merge(&piece->record, part, "text");
    else
        OA_TRY(oa__stream_assembler_add(assembler, 0, part, &piece, err));
    oa__buffer_append_text(&piece->text, text);
    oa_llm_attempt_emit(assembler->call->attempt,
                        is_thought(part) ? OA_DELTA_REASONING : OA_DELTA_CONTENT, text);
    return OA_OK;
}

static oa_status take_event(void *data, const oa_value *event, bool *finished, oa_error **err) {
    oa__stream_assembler *assembler = data;
    const oa_value *candidate = oa_value_at(oa_value_get(event, "candidates"), 0);
    oa__stream_assembler_merge(&assembler->outer, event, "candidates");
    if (oa_value_int(oa_value_get(candidate, "index")) != 0)
        return OA_OK;
    oa__stream_assembler_merge(&assembler->choice, candidate, "content");
    if (oa__field_text(candidate, "finishReason") ||
        oa__field(oa_value_get(event, "promptFeedback"), "blockReason"))
        *finished = true;
    const oa_value *parts = oa_value_get(oa_value_get(candidate, "content"), "parts");
    for (size_t i = 0; oa_value_at(parts, i); i++)
        OA_TRY(take_part(assembler, oa_value_at(parts, i), err));
    return OA_OK;
}

static oa_value *finish_part(const oa__piece *piece) {
    oa_value *part = oa_value_ref(piece->record);
    if (oa__field(part, "text"))
        oa__map_put(&part, "text", oa__buffer_value(&piece->text));
    return part;
}

oa_status oa__gemini_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err) {
    OA__STREAM_ASSEMBLER(assembler, call);
    OA_TRY(oa__endpoint_stream(call->endpoint, exchange,
                               &(oa__stream_reader){take_event, &assembler}, raw, err));
    if (*raw)
        return OA_OK;
    OA_TRY(oa__made(assembler.choice, err));
    if (oa__field(assembler.choice, "finishReason")) { /* a blocked prompt has no candidate */
        oa__map_put(&assembler.choice, "content",
                    oa_value_pack("{s:s, s:t}", "role", "model", "parts",
                                  oa__stream_assembler_pieces(&assembler, finish_part)));
        oa__map_put(&assembler.outer, "candidates",
                    oa_value_pack("[t]", OA_MOVE(assembler.choice)));
    }
    *raw = OA_MOVE(assembler.outer);
    return oa__made(*raw, err);
}
