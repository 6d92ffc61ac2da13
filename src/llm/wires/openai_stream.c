/* Joins Chat Completions chunks into the answer that an unstreamed request would get, so that
 * openai.c decodes both (llm-provider §8.1.6). wire.c calls it for a streamed request. The pieces
 * are tool calls. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/output.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/vendors.h"

#include <string.h>

enum {
    REASONING_CONTENT,
    REASONING,
    CONTENT,
    REFUSAL
};

static const struct {
    const char *key;
    oa_delta_kind kind;
} text_fields[] = {[REASONING_CONTENT] = {"reasoning_content", OA_DELTA_REASONING},
                   [REASONING] = {"reasoning", OA_DELTA_REASONING},
                   [CONTENT] = {"content", OA_DELTA_CONTENT},
                   [REFUSAL] = {"refusal", OA_DELTA_CONTENT}};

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

/* Whether a delta that names a tool goes on with the call's arguments, or begins another call. */
static bool goes_on(const oa__piece *piece, const oa_value *function) {
    const oa_value *known = oa_value_get(piece->record, "function");
    const oa__buffer *text = &piece->text;
    if (!oa_value_equal(oa_value_get(function, "name"), oa_value_get(known, "name")) ||
        oa__field(known, "arguments") || !oa__field_text(function, "arguments"))
        return false;
    size_t end = text->length;
    while (end > 0 && strchr(" \t\r\n", text->bytes[end - 1]))
        end--;
    if (end == 0 || text->bytes[end - 1] != '}')
        return true;
    /* After a closing brace, JSON can only go on with an opening one inside a string. */
    if (*oa_value_string(oa_value_get(function, "arguments")) != '{')
        return true;
    return oa__json_object_length(text->bytes + strspn(text->bytes, " \t\r\n")) == 0;
}

/* Some servers leave the index out, some give every call the same one, and some give each delta of
 * one call a new id. */
static oa__piece *continued_call(const oa__stream_assembler *assembler, const oa_value *delta) {
    const oa_value *index = oa__field(delta, "index");
    oa__piece *piece = index ? oa__stream_assembler_find(assembler, oa_value_int(index))
                             : oa__stream_assembler_last(assembler);
    if (!piece)
        return NULL;
    const oa_value *id = oa__field_text(delta, "id");
    const oa_value *known_id = oa__field_text(piece->record, "id");
    const oa_value *function = oa_value_get(delta, "function");
    bool named_again = oa__field_text(function, "name") &&
                       oa__field_text(oa_value_get(piece->record, "function"), "name");
    if (id && known_id && !oa_value_equal(id, known_id))
        return index && (!named_again || goes_on(piece, function)) ? piece : NULL;
    return !index && named_again && !(id && known_id) ? NULL : piece;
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
    OA_AUTO(oa_value) first_id = oa_value_ref(oa__field_text(piece->record, "id"));
    oa__stream_assembler_merge(&piece->record, delta, "index");
    oa__map_put_ref(&piece->record, "id", first_id);
    oa__map_put(&piece->record, "function", function);
    oa__buffer_append_text(&piece->text, arguments);
    return OA_OK;
}

static oa_status take_parts(assembly *self, const oa_value *parts, oa_error **err) {
    OA_AUTO(oa_value) blocks = oa__list_convert(parts, oa__openai_part, NULL);
    for (size_t i = 0; i < oa_value_count(blocks); i++) {
        const oa_value *text = oa_value_get(oa_value_at(blocks, i), "text");
        size_t field = oa__field_is(oa_value_at(blocks, i), "type", "text") ? CONTENT : REASONING;
        oa__buffer_append_text(&self->texts[field], text);
        oa_llm_attempt_emit(self->assembler->call->attempt, text_fields[field].kind, text);
    }
    return oa__made(blocks, err);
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
    OA_TRY(take_parts(self, oa_value_get(delta, "content"), err));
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
