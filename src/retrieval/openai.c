/* Writes OpenAI-compatible embedding requests and reads their answers (retrieval-provider §8.3).
 * wire.c calls it through the vendor's table, with one chunk of a validated request, and call.c
 * checks the reply. */
#include "base/text.h"
#include "retrieval/wire.h"

#include <endian.h>
#include <string.h>

#define MAX_TEXTS 2048
#define MAX_TOKENS 300000

static oa_status encode(const oa_value *settings, const oa_value *request, oa_value **body,
                        oa_error **err) {
    *body = oa_value_pack("{s:v, s:t, s:v?}", "model", oa_value_get(settings, "model"), "input",
                          oa__route_prefixed_input(settings, request), "dimensions",
                          oa__route_setting(request, "dimensions"));
    return oa__route_add_extras(body, request, NULL, err);
}

static oa_status unpack_floats(const oa_value *base64, oa_value **out, oa_error **err) {
    OA__BUFFER(bytes);
    bool valid = oa__base64_decode(&bytes, oa_value_string(base64), oa_value_count(base64));
    OA_TRY(oa__buffer_check(&bytes, err));
    if (!valid || bytes.length % sizeof(float) != 0)
        return OA__BAD_ANSWER(err, "has an embedding that is not 32-bit floats in base64");
    *out = oa_value_new_list();
    for (size_t at = 0; at < bytes.length; at += sizeof(float)) {
        union {
            uint32_t bits;
            float number;
        } item;
        memcpy(&item.bits, bytes.bytes + at, sizeof item.bits);
        item.bits = le32toh(item.bits);
        OA_TRY(oa_value_append_take(out, OA_TEMP(oa_value_new_float((double)item.number)), err));
    }
    return OA_OK;
}

oa_status oa__route_decode_data(const oa_value *raw, const char *counter, oa_value **reply,
                                oa_error **err) {
    const oa_value *data = oa_value_get(raw, "data");
    if (oa_value_kind(data) != OA_KIND_LIST)
        return OA__BAD_ANSWER(err, "has no list of embeddings");
    OA__AUTO(const oa_value *) placed = NULL;
    OA_TRY(oa__retrieval_place(data, oa_value_count(data), &placed, err));
    OA_AUTO(oa_value) vectors = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(data); i++) {
        const oa_value *embedding = oa_value_get(placed[i], "embedding");
        OA_AUTO(oa_value) vector = NULL;
        if (oa_value_string(embedding))
            OA_TRY(unpack_floats(embedding, &vector, err));
        else
            vector = oa_value_pack("v", embedding);
        OA_TRY(oa_value_append(&vectors, vector, err));
    }
    *reply =
        oa_value_pack("{s:v, s:v, s:v, s:{s:v}}", "vectors", vectors, "model",
                      oa_value_get(raw, "model"), "response_id", oa_value_get(raw, "id"), "usage",
                      "input_tokens", oa_value_get(oa_value_get(raw, "usage"), counter));
    return oa__made(*reply, err);
}

static oa_status decode(const oa_value *raw, oa_value **reply, oa_error **err) {
    return oa__route_decode_data(raw, "prompt_tokens", reply, err);
}

const oa__retrieval_wire oa__openai_retrieval = {
    .api = "openai",
    .vendor = {.default_url = "https://api.openai.com", .version = "v1", .path_is_complete = true},
    .routes[OA__EMBEDDER] = {"embeddings", encode, decode, MAX_TEXTS, .takes_prefixes = true,
                             .chunk_tokens = MAX_TOKENS},
};
