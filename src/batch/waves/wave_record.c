/* Saves, lists and removes the documents of a batch's waves, for the rest of this folder. They hold
 * ids and figures, and no text of a row. It assumes that the caller holds the batch's lease. */
#include "batch/waves/wave_record.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "batch/batch.h"
#include "provider/failure.h"

#include <stdio.h>
#include <string.h>

#define ENTRIES "waves"
#define CALLS "wave_calls"
#define SENT "sent"
#define SIZES "wave_size"

typedef struct part_key {
    char text[OA__BATCH_KEY_SIZE];
} part_key;

static part_key key_of(const oa__waves *waves, const char *kind, const char *name) {
    part_key key;
    (void)snprintf(key.text, sizeof key.text, "%s/%s/%s", waves->batch->saved.id, kind, name);
    return key;
}

static oa_status get(const oa__waves *waves, const char *kind, const char *name, oa_value **out,
                     oa_error **err) {
    return oa_store_get(waves->batch->store, OA__BATCH_PARTS, key_of(waves, kind, name).text, out,
                        err);
}

static oa_status put(const oa__waves *waves, const char *kind, const char *name,
                     const oa_value *document, oa_error **err) {
    return oa__document_put(waves->batch->store, OA__BATCH_PARTS, key_of(waves, kind, name).text,
                            document, err);
}

void oa__wave_clear(oa__wave *wave) {
    oa_value_free(wave->entry);
    oa_value_free(wave->calls);
}

/* Two models may differ only in their keys, so the name decides, unless it has been changed. */
const oa__vendor_route *oa__waves_route(const oa__waves *waves, const oa_value *document) {
    const oa__vendor_route *found = NULL;
    for (size_t i = 0; i < waves->route_count; i++) {
        const oa__vendor_route *route = &waves->routes[i];
        if (oa__field_is(document, "route", route->id) &&
            (!found || oa__field_is(document, "model", route->name)))
            found = route;
    }
    return found;
}

oa__vendor_batch oa__wave_at_vendor(const oa__wave *wave) {
    return (oa__vendor_batch){.endpoint = wave->route->endpoint,
                              .path = wave->route->path.bytes,
                              .token = wave->token,
                              .id = oa_value_string(oa_value_get(wave->entry, "id")),
                              .count = oa_value_int(oa_value_get(wave->entry, "count")),
                              .sent_at = oa_value_int(oa_value_get(wave->entry, "sent_at")),
                              .cancel = wave->waves->batch->cancel};
}

/* Saves the entry, and in the same commit makes or removes the list of calls and their marks, and
 * saves what has been collected. */
static oa_status save_with_calls(const oa__wave *wave, bool is_open, double collected,
                                 oa_error **err) {
    const oa__waves *waves = wave->waves;
    OA_AUTO(oa_value) documents =
        oa_value_pack("{s:v, s:v}", key_of(waves, ENTRIES, wave->token).text, wave->entry,
                      key_of(waves, CALLS, wave->token).text, is_open ? wave->calls : NULL);
    OA_TRY(oa__made(documents, err));
    for (size_t i = 0; i < oa_value_count(wave->calls); i++) {
        const char *call_id = oa_value_string(oa_value_key_at(wave->calls, i));
        OA_TRY(oa_value_set(&documents, key_of(waves, SENT, call_id).text,
                            is_open ? oa_value_new_bool(true) : oa_value_new_null(), err));
    }
    OA_TRY(oa__spend_note_collected(&waves->batch->saved, collected, &documents, err));
    return oa_store_put(waves->batch->store, OA__BATCH_PARTS, documents, NULL, err);
}

oa_status oa__wave_begin(oa__wave *wave, double estimate, oa_error **err) {
    uint8_t bits[OA__WAVE_TOKEN_SIZE / 2];
    oa__random_bytes(bits, sizeof bits);
    oa__hex_encode(bits, sizeof bits, wave->token);
    wave->entry =
        oa_value_pack("{s:s, s:s, s:I, s:f, s:I}", "model", wave->route->name, "route",
                      wave->route->id, "count", (int64_t)oa_value_count(wave->calls), "estimate",
                      estimate, "sent_at", (int64_t)(oa__wall_clock_ns() / OA__NS_PER_S));
    OA_TRY(oa__made(wave->entry, err));
    return save_with_calls(wave, true, wave->waves->collected, err);
}

oa_status oa__wave_note(oa__wave *wave, const char *key, oa_value *value, oa_error **err) {
    OA_TRY(oa_value_set_take(&wave->entry, key, &value, err));
    return put(wave->waves, ENTRIES, wave->token, wave->entry, err);
}

oa_status oa__wave_load_calls(oa__wave *wave, oa_error **err) {
    return wave->calls ? OA_OK : get(wave->waves, CALLS, wave->token, &wave->calls, err);
}

oa_status oa__wave_close(oa__wave *wave, double cost, oa_error **err) {
    OA_TRY(oa__wave_load_calls(wave, err));
    OA_TRY(oa_value_set(&wave->entry, "closed", oa_value_new_bool(true), err));
    OA_TRY(save_with_calls(wave, false, wave->waves->collected + cost, err));
    wave->waves->collected += cost;
    return OA_OK;
}

bool oa__is_vendors_failure(const oa_error *error) {
    const char *category = oa_error_category(error);
    return category && strncmp(category, "provider_", strlen("provider_")) == 0;
}

oa_status oa__wave_remove(oa__wave *wave, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    if (wave->route) {
        oa__vendor_batch batch = oa__wave_at_vendor(wave);
        if (wave->route->api->remove(&batch, &failure) && !oa__is_vendors_failure(failure))
            return oa__fail_again(err, failure);
    }
    if (!failure || oa__error_http_status(failure) == OA__HTTP_NOT_FOUND)
        return put(wave->waves, ENTRIES, wave->token, NULL, err);
    if (oa_value_get(wave->entry, "id"))
        oa__log(OA_LOG_WARNING,
                "the vendor has not deleted its copy of batch %s, so the next run asks again: %s",
                oa_value_string(oa_value_get(wave->entry, "id")), oa_error_summary(failure));
    return OA_OK;
}

typedef struct visitor {
    oa__waves *waves;
    oa__wave_fn visit;
    void *data;
} visitor;

static oa_status visit_entry(const char *key, const oa_value *entry, void *data, oa_error **err) {
    const visitor *self = data;
    OA__WAVE(wave) = {self->waves, oa__waves_route(self->waves, entry),
                      .entry = oa_value_ref(entry)};
    (void)snprintf(wave.token, sizeof wave.token, "%s", strrchr(key, '/') + 1);
    return self->visit(&wave, self->data, err);
}

oa_status oa__waves_visit(oa__waves *waves, oa__wave_fn visit, void *data, oa_error **err) {
    return oa__documents_visit(waves->batch->store, OA__BATCH_PARTS,
                               key_of(waves, ENTRIES, "").text, visit_entry,
                               &(visitor){waves, visit, data}, err);
}

static oa_status count_if_open(oa__wave *wave, void *data, oa_error **err) {
    (void)data, (void)err;
    if (oa_value_get(wave->entry, "closed"))
        return OA_OK;
    wave->waves->open++;
    wave->waves->open_calls += oa_value_int(oa_value_get(wave->entry, "count"));
    wave->waves->open_estimate += oa_value_float(oa_value_get(wave->entry, "estimate"));
    return OA_OK;
}

oa_status oa__waves_tally(oa__waves *waves, oa_error **err) {
    waves->open = waves->open_calls = 0;
    waves->open_estimate = 0;
    OA_TRY(oa__waves_visit(waves, count_if_open, NULL, err));
    if (waves->batch->spend)
        oa__spend_keep_back(waves->batch->spend, waves->open_estimate + waves->collected);
    return OA_OK;
}

oa_status oa__waves_load_call(const oa__waves *waves, const char *run_id, const char *call_id,
                              oa_value **out, bool *is_sent, oa_error **err) {
    OA_AUTO(oa_value) mark = NULL;
    if (is_sent) {
        OA_TRY(get(waves, SENT, call_id, &mark, err));
        *is_sent = mark != NULL;
    }
    char key[OA__VENDOR_CALL_KEY_SIZE];
    oa__vendor_call_key(key, run_id, call_id);
    return mark ? OA_OK : oa_store_get(waves->batch->store, OA__VENDOR_CALLS, key, out, err);
}

oa_status oa__wave_size_get(const oa__waves *waves, const oa__vendor_route *route, size_t *out,
                            oa_error **err) {
    OA_AUTO(oa_value) size = NULL;
    OA_TRY(get(waves, SIZES, route->id, &size, err));
    *out = oa_value_int(size) > 0 ? (size_t)oa_value_int(size) : route->api->max_requests;
    return OA_OK;
}

oa_status oa__wave_size_set(const oa__waves *waves, const oa__vendor_route *route, int64_t size,
                            oa_error **err) {
    OA_AUTO(oa_value) number = oa_value_new_int(size);
    OA_TRY(oa__made(number, err));
    return put(waves, SIZES, route->id, number, err);
}
