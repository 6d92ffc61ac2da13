/* Reads the events of OpenAI's Responses API, passes their text on, and gives the response that an
 * unstreamed request would get. wire.c calls it for a streamed request. The pieces are the finished
 * items, since an item that is under way has only part of its encrypted content. */
#include "base/error.h"
#include "base/memory.h"
#include "llm/wires/stream_assembler.h"
#include "llm/wires/vendors.h"

#include <stdlib.h>

typedef struct assembly {
    oa__stream_assembler *assembler;
    int64_t commentary_index; /* of the latest message that is not the answer, or -1 */
} assembly;

static bool is(const oa_value *event, const char *type) {
    return oa__field_is(event, "type", type);
}

static oa_status take_event(void *data, const oa_value *event, bool *finished, oa_error **err) {
    assembly *self = data;
    oa_llm_attempt *attempt = self->assembler->call->attempt;
    int64_t index = oa_value_int(oa_value_get(event, "output_index"));
    const oa_value *item = oa_value_get(event, "item");
    const oa_value *delta = oa_value_get(event, "delta");
    if (is(event, "response.output_text.delta") || is(event, "response.refusal.delta")) {
        oa_llm_attempt_emit(attempt,
                            index == self->commentary_index ? OA_DELTA_REASONING : OA_DELTA_CONTENT,
                            delta);
    } else if (is(event, "response.reasoning_summary_text.delta") ||
               is(event, "response.reasoning_text.delta")) {
        oa_llm_attempt_emit(attempt, OA_DELTA_REASONING, delta);
    } else if (is(event, "response.output_item.added")) {
        if (oa__field_is(item, "phase", "commentary"))
            self->commentary_index = index;
    } else if (is(event, "response.output_item.done")) {
        oa__piece *piece = NULL;
        return oa__stream_assembler_add(self->assembler, index, item, &piece, err);
    } else if (is(event, "response.completed") || is(event, "response.incomplete") ||
               is(event, "response.failed")) {
        oa__stream_assembler_merge(&self->assembler->outer, oa_value_get(event, "response"), NULL);
        *finished = true;
    }
    return OA_OK;
}

static int compare_places(const void *left, const void *right) {
    int64_t one = ((const oa__piece *)left)->index;
    int64_t other = ((const oa__piece *)right)->index;
    return (one > other) - (one < other);
}

static oa_value *finish_item(const oa__piece *piece) {
    return oa_value_ref(piece->record);
}

oa_status oa__responses_stream(const oa__wire_call *call, const oa__exchange *exchange,
                               oa_value **raw, oa_error **err) {
    OA__STREAM_ASSEMBLER(assembler, call);
    assembly self = {&assembler, -1};
    OA_TRY(oa__endpoint_stream(call->endpoint, exchange, &(oa__stream_reader){take_event, &self},
                               raw, err));
    if (*raw)
        return OA_OK;
    if (assembler.count > 1)
        qsort(assembler.pieces, assembler.count, sizeof *assembler.pieces, compare_places);
    /* Some servers leave the items out of the last event, and some send them only there. */
    if (assembler.count >= oa_value_count(oa_value_get(assembler.outer, "output")))
        oa__map_put(&assembler.outer, "output",
                    oa__stream_assembler_pieces(&assembler, finish_item));
    *raw = OA_MOVE(assembler.outer);
    return oa__made(*raw, err);
}
