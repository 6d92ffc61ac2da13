/* Joins Chat Completions chunks into the answer that an unstreamed request would get, so that
 * openai.c decodes both (llm-provider §8.1.6). wire.c calls it for a streamed request. The pieces
 * are tool calls. */
#include "base/memory.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/streams.h"

static const struct {
    const char *key;
    oa_delta_kind kind;
} text_fields[] = {{"reasoning_content", OA_DELTA_REASONING},
                   {"reasoning", OA_DELTA_REASONING},
                   {"content", OA_DELTA_CONTENT},
                   {"refusal", OA_DELTA_CONTENT}};

typedef struct assembly {
    oa__stream_assembler *assembler;
    oa__buffer texts[OA__COUNT(text_fields)];
    oa_value *details; /* OpenRouter's `reasoning_details`, which arrive a few at a time */
} assembly;

static void assembly_clear(assembly *self) {
    for (size_t i = 0; i < OA__COUNT(self->texts); i++)
        oa__buffer_free(&self->texts[i]);
    oa_value_free(self->details);
}

/* Some servers leave the index out, and some give every call the same one. */
static oa__piece *continued_call(const oa__stream_assembler *assembler, const oa_value *delta) {
    const oa_value *index = oa__field(delta, "index");
    oa__piece *piece = index ? oa__stream_assembler_find(assembler, oa_value_int(index))
                             : oa__stream_assembler_last(assembler);
    if (!piece)
        return NULL;
    const oa_value *id = oa__field_text(delta, "id");
    const oa_value *known_id = oa__field_text(piece->record, "id");
    if (id && known_id)
        return oa_value_equal(id, known_id) ? piece : NULL;
    bool named_again = oa__field_text(oa_value_get(delta, "function"), "name") &&
                       oa__field_text(oa_value_get(piece->record, "function"), "name");
    return !index && named_again ? NULL : piece;
}

static oa_status take_tool_call(oa__stream_assembler *assembler, const oa_value *delta,
                                oa_error **err) {
    oa__piece *piece = continued_call(assembler, delta);
    if (!piece)
        OA_TRY(oa__stream_assembler_add(assembler, oa_value_int(oa_value_get(delta, "index")),
                                        oa_value_new_map(), &piece, err));
    const oa_value *given = oa_value_get(delta, "function");
    const oa_value *arguments = oa_value_get(given, "arguments");
    const oa_value *known = oa_value_get(piece->record, "function");
    oa_value *function = known ? oa_value_ref(known) : oa_value_new_map();
    oa__stream_assembler_merge(&function, given, oa_value_string(arguments) ? "arguments" : NULL);
    oa__stream_assembler_merge(&piece->record, delta, "index");
    oa__map_put(&piece->record, "function", function);
    oa__buffer_append_text(&piece->text, arguments);
    return OA_OK;
}

static oa_status take_delta(assembly *self, const oa_value *delta, oa_error **err) {
    bool emitted[2] = {false, false}; /* some servers send reasoning under both of its names */
    for (size_t i = 0; i < OA__COUNT(text_fields); i++) {
        const oa_value *text = oa__field_text(delta, text_fields[i].key);
        oa_delta_kind kind = text_fields[i].kind;
        oa__buffer_append_text(&self->texts[i], text);
        if (text && !emitted[kind])
            oa_llm_attempt_emit(self->assembler->call->attempt, kind, text);
        emitted[kind] = emitted[kind] || text;
    }
    const oa_value *details = oa_value_get(delta, "reasoning_details");
    if (oa_value_kind(details) == OA_KIND_LIST)
        OA_TRY(oa_value_extend(&self->details, details, err));
    const oa_value *calls = oa_value_get(delta, "tool_calls");
    for (size_t i = 0; oa_value_at(calls, i); i++)
        OA_TRY(take_tool_call(self->assembler, oa_value_at(calls, i), err));
    return OA_OK;
}

static oa_status take_chunk(void *data, const oa_value *chunk, bool *finished, oa_error **err) {
    assembly *self = data;
    oa__stream_assembler_merge(&self->assembler->outer, chunk, "choices");
    const oa_value *choice = oa_value_at(oa_value_get(chunk, "choices"), 0);
    if (oa_value_int(oa_value_get(choice, "index")) != 0)
        return OA_OK;
    oa__stream_assembler_merge(&self->assembler->choice, choice, "delta");
    if (oa__field_text(choice, "finish_reason"))
        *finished = true;
    return take_delta(self, oa_value_get(choice, "delta"), err);
}

static oa_value *finish_tool_call(const oa__piece *piece) {
    oa_value *function = oa_value_ref(oa_value_get(piece->record, "function"));
    if (!oa_value_get(function, "arguments"))
        oa__map_put(&function, "arguments", oa__buffer_value(&piece->text));
    oa_value *call = oa_value_ref(piece->record);
    oa__map_put(&call, "function", function);
    return call;
}

static oa_value *finish_message(const assembly *self) {
    oa_value *message = oa_value_pack("{s:s, s:n, s:v?}", "role", "assistant", "content",
                                      "reasoning_details", self->details);
    for (size_t i = 0; i < OA__COUNT(text_fields); i++)
        if (self->texts[i].length > 0 || self->texts[i].failed)
            oa__map_put(&message, text_fields[i].key, oa__buffer_value(&self->texts[i]));
    if (self->assembler->count > 0)
        oa__map_put(&message, "tool_calls",
                    oa__stream_assembler_pieces(self->assembler, finish_tool_call));
    return message;
}

oa_status oa__openai_stream(const oa__wire_call *call, const oa__exchange *exchange, oa_value **raw,
                            oa_error **err) {
    OA__STREAM_ASSEMBLER(assembler, call);
    __attribute__((cleanup(assembly_clear))) assembly self = {&assembler};
    OA_TRY(oa__endpoint_stream(call->endpoint, exchange, &(oa__stream_reader){take_chunk, &self},
                               raw, err));
    if (*raw)
        return OA_OK;
    oa__map_put(&assembler.choice, "message", finish_message(&self));
    oa__map_put(&assembler.outer, "object", oa_value_new_string("chat.completion"));
    oa__map_put(&assembler.outer, "choices", oa_value_pack("[t]", OA_MOVE(assembler.choice)));
    *raw = OA_MOVE(assembler.outer);
    return oa__made(*raw, err);
}
