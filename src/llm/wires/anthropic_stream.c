/* Joins Anthropic's stream events into the answer that an unstreamed request would get, so that
 * anthropic.c decodes both. wire.c calls it for a streamed request. The pieces are content
 * blocks. */
#include "base/memory.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/streams.h"

static void take_text(const oa__stream_assembler *assembler, oa__piece *piece,
                      const oa_value *source) {
    const oa_value *text = oa_value_get(source, "text");
    const oa_value *thinking = oa_value_get(source, "thinking");
    oa__buffer_append_text(&piece->text, text);
    oa__buffer_append_text(&piece->text, thinking);
    oa__buffer_append_text(&piece->text, oa_value_get(source, "partial_json"));
    oa__map_put_ref(&piece->record, "signature", oa__field_text(source, "signature"));
    oa_llm_attempt_emit(assembler->call->attempt, OA_DELTA_REASONING, thinking);
    oa_llm_attempt_emit(assembler->call->attempt, OA_DELTA_CONTENT, text);
}

/* The counts are running totals, and those that have not changed may be null. */
static void take_ending(oa__stream_assembler *assembler, const oa_value *event) {
    const oa_value *known = oa_value_get(assembler->outer, "usage");
    oa_value *usage =
        oa_value_kind(known) == OA_KIND_MAP ? oa_value_ref(known) : oa_value_new_map();
    oa__stream_assembler_merge(&usage, oa_value_get(event, "usage"), NULL);
    oa__stream_assembler_merge(&assembler->outer, oa_value_get(event, "delta"), NULL);
    oa__map_put(&assembler->outer, "usage", usage);
}

static oa_status take_event(void *data, const oa_value *event, bool *finished, oa_error **err) {
    oa__stream_assembler *assembler = data;
    int64_t index = oa_value_int(oa_value_get(event, "index"));
    if (oa__field_is(event, "type", "message_start")) {
        oa__stream_assembler_merge(&assembler->outer, oa_value_get(event, "message"), NULL);
    } else if (oa__field_is(event, "type", "content_block_start")) {
        oa__piece *piece = NULL;
        OA_TRY(oa__stream_assembler_add(assembler, index, oa_value_get(event, "content_block"),
                                        &piece, err));
        take_text(assembler, piece, oa_value_get(event, "content_block"));
    } else if (oa__field_is(event, "type", "content_block_delta")) {
        oa__piece *piece = oa__stream_assembler_find(assembler, index);
        if (!piece)
            return oa__wire_malformed("continues a block that it never began", err);
        take_text(assembler, piece, oa_value_get(event, "delta"));
    } else if (oa__field_is(event, "type", "message_delta")) {
        take_ending(assembler, event);
        if (oa__field_text(oa_value_get(event, "delta"), "stop_reason"))
            *finished = true;
    }
    return OA_OK;
}

static oa_value *finish_block(const oa__piece *piece) {
    oa_value *block = oa_value_ref(piece->record);
    const oa__buffer *text = &piece->text;
    if (oa__field_is(block, "type", "text"))
        oa__map_put(&block, "text", oa__buffer_value(text));
    else if (oa__field_is(block, "type", "thinking"))
        oa__map_put(&block, "thinking", oa__buffer_value(text));
    else if (text->length > 0 || text->failed)
        oa__map_put(&block, "input",
                    text->failed ? NULL : oa__json_or_null(text->bytes, text->length));
    return block;
}

oa_status oa__anthropic_stream(const oa__wire_call *call, const oa__exchange *exchange,
                               oa_value **raw, oa_error **err) {
    OA__STREAM_ASSEMBLER(assembler, call);
    OA_TRY(oa__endpoint_stream(call->endpoint, exchange,
                               &(oa__stream_reader){take_event, &assembler}, raw, err));
    if (*raw)
        return OA_OK;
    oa__map_put(&assembler.outer, "content", oa__stream_assembler_pieces(&assembler, finish_block));
    *raw = OA_MOVE(assembler.outer);
    return oa__made(*raw, err);
}
