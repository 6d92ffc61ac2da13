/* Picks a run's values of the `isolate_by` keys, and makes a key of them. Sessions and the harness
 * call it, on any thread. It assumes metadata that has been checked. */
#include "graph/run/isolation.h"

#include "base/memory.h"
#include "base/text.h"
#include "graph/build/definition.h"

static const char *const DEFAULT_KEYS[] = {"tenant", "tenantId"};

oa_value *oa__isolation_keys(const oa_graph *graph) {
    return graph->isolate_by ? oa_value_ref(graph->isolate_by)
                             : oa_value_pack("[s, s]", DEFAULT_KEYS[0], DEFAULT_KEYS[1]);
}

oa_status oa__isolation_values(const oa_graph *graph, const oa_value *metadata, oa_value **out,
                               oa_error **err) {
    return oa__isolation_values_by(graph->isolate_by, metadata, out, err);
}

oa_status oa__isolation_values_by(const oa_value *keys, const oa_value *metadata, oa_value **out,
                                  oa_error **err) {
    OA_AUTO(oa_value) values = oa_value_new_map();
    for (size_t i = 0; i < (keys ? oa_value_count(keys) : OA__COUNT(DEFAULT_KEYS)); i++) {
        const char *key = keys ? oa_value_string(oa_value_at(keys, i)) : DEFAULT_KEYS[i];
        const oa_value *value = oa_value_get(metadata, key);
        if (oa_value_kind(value) == OA_KIND_NULL)
            continue;
        oa_value *text = oa_value_string(value) ? oa_value_ref(value) : NULL;
        if (!text)
            OA_TRY(oa_value_to_json(value, 0, &text, err));
        OA_TRY(oa_value_set_take(&values, key, &text, err));
    }
    *out = OA_MOVE(values);
    return OA_OK;
}

oa_status oa__isolation_key(const oa_value *values, char key[OA__ISOLATION_KEY_SIZE],
                            oa_error **err) {
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(oa_value_to_json(values, OA_JSON_SORTED, &json, err));
    uint8_t digest[OA__SHA256_BYTES];
    oa__sha256(oa_value_string(json), oa_value_count(json), digest);
    oa__hex_encode(digest, OA__ISOLATION_KEY_SIZE / 2, key);
    return OA_OK;
}
