/* Joins Anthropic's stream events into the answer that an unstreamed request would get, so that
 * anthropic.c decodes both. wire.c calls it for a streamed request. The pieces are content
 * blocks. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/vendors.h"

#include <string.h>

/* The text of a block that the mapping does not know is kept, but is no part of the message. */
static void take_text(const oa__stream_assembler *assembler, oa__piece *piece, const char *key,
                      const oa_value *source) {
    const oa_value *text = oa_value_get(source, key);
    oa__buffer_append_text(&piece->text, text);
    if (oa__field_is(piece->record, "type", key))
        oa_llm_attempt_emit(assembler->call->attempt,
                            strcmp(key, "thinking") == 0 ? OA_DELTA_REASONING : OA_DELTA_CONTENT,
                            text);
}

/* The key of the block that its deltas extend. */
static const char *growing_key(const oa_value *block) {
    if (oa__field_is(block, "type", "thinking"))
        return "thinking";
    return oa__field_is(block, "type", "tool_use") || oa_value_get(block, "input") ? "input"
                                                                                   : "text";
}

static oa_status add_citation(oa__piece *piece, const oa_value *citation, oa_error **err) {
    const oa_value *known = oa_value_get(piece->record, "citations");
    oa_value *citations =
        oa_value_kind(known) == OA_KIND_LIST ? oa_value_ref(known) : oa_value_new_list();
    oa__list_push(&citations, oa_value_pack("v", citation));
    oa__map_put(&piece->record, "citations", citations);
    return oa__made(piece->record, err);
}

static oa_status take_delta(const oa__stream_assembler *assembler, oa__piece *piece,
                            const oa_value *delta, oa_error **err) {
    const char *key = growing_key(piece->record);
    if (oa__field_is(delta, "type", "citations_delta"))
        return add_citation(piece, oa_value_get(delta, "citation"), err);
    if (oa__field_is(delta, "type", "signature_delta"))
        oa__map_put_ref(&piece->record, "signature", oa__field_text(delta, "signature"));
    else if (oa__field_is(delta, "type", "input_json_delta") && strcmp(key, "input") == 0)
        oa__buffer_append_text(&piece->text, oa_value_get(delta, "partial_json"));
    else if (oa__field_is(delta, "type", "text_delta") ||
             oa__field_is(delta, "type", "thinking_delta"))
        take_text(assembler, piece, key, delta);
    return OA_OK;
}

/* The counts are running totals, and those that have not changed may be null. */
static void take_ending(oa__stream_assembler *assembler, const oa_value *event) {
    const oa_value *known = oa_value_get(assembler->outer, "usage");
    oa_value *usage =
        oa_value_kind(known) == OA_KIND_MAP ? oa_value_ref(known) : oa_value_new_map();
    oa__stream_assembler_merge(&usage, oa_value_get(event, "usage"), NULL);
    OA_AUTO(oa_value) others = oa_value_ref(event);
    oa__map_drop(&others, "type");
    if (!others)
        oa__value_assign(&assembler->outer, NULL);
    oa__stream_assembler_merge(&assembler->outer, others, "delta");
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
        const char *key = growing_key(piece->record);
        if (strcmp(key, "input") != 0)
            oa__buffer_append_text(&piece->text, oa_value_get(piece->record, key));
    } else if (oa__field_is(event, "type", "content_block_delta")) {
        oa__piece *piece = oa__stream_assembler_find(assembler, index);
        if (!piece)
            return oa__wire_malformed("continues a block that it never began", err);
        return take_delta(assembler, piece, oa_value_get(event, "delta"), err);
    } else if (oa__field_is(event, "type", "message_delta")) {
        take_ending(assembler, event);
    } else if (oa__field_is(event, "type", "message_stop")) {
        *finished = true;
    }
    return OA_OK;
}

/* Input that is not JSON stays as its text. */
static oa_value *finish_block(const oa__piece *piece) {
    oa_value *block = oa_value_ref(piece->record);
    const oa__buffer *text = &piece->text;
    const char *key = growing_key(block);
    if (text->length == 0 && !text->failed)
        return block;
    OA_AUTO(oa_value) parsed = strcmp(key, "input") == 0
                                   ? oa__json_or_null(oa__buffer_text(text), text->length)
                                   : oa_value_new_null();
    bool stays_text = text->failed || (parsed && !oa__present(parsed));
    oa__map_put(&block, key, stays_text ? oa__buffer_value(text) : OA_MOVE(parsed));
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
