/* Gathers the calls that rows wait for into waves, and submits each. waves.c calls it. No vendor
 * takes an idempotency key, so a wave whose submission may have arrived stays open, for collect.c
 * to look for. Memory holds one wave for each model. */
#include "batch/waves/wave_record.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "batch/batch.h"
#include "graph/durable/waits.h"
#include "provider/failure.h"

#include <stdio.h>

enum {
    REQUEST_OVERHEAD_BYTES = 160, /* what a vendor wraps around a body */
    MAX_SPLITS = 32,              /* of one wave, which is enough to find two bad calls in it */
    MAX_LEADERS = 50000,          /* which bounds the memory for finding equal calls */
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_SERVER_ERROR = 500
};

/* Sums of decimal prices are inexact, and a call that fits exactly should not be refused. */
#define ROUNDING 1e-9

typedef struct gathered {
    oa_value *calls; /* a list of [call id, run id, the call's document] */
    size_t bytes, max_calls;
} gathered;

typedef struct submission {
    oa__waves *waves;
    gathered *of_route;
    oa_value *leaders; /* for each cache key, the id of the first call that has it */
    double room;       /* what is left of the budget */
    bool lacks_money, has_refusals;
    int splits;
} submission;

static void submission_clear(submission *self) {
    for (size_t i = 0; self->of_route && i < self->waves->route_count; i++)
        oa_value_free(self->of_route[i].calls);
    oa__free(self->of_route);
    oa_value_free(self->leaders);
}

static const char *text_at(const oa_value *call, size_t index) {
    return oa_value_string(oa_value_at(call, index));
}

static oa_status begin_wave(oa__wave *wave, const oa_value *calls, oa_error **err) {
    double estimate = 0;
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const oa_value *call = oa_value_at(calls, i);
        estimate += oa_value_float(oa_value_get(oa_value_at(call, 2), "estimate"));
        OA_TRY(oa_value_put(&wave->calls, oa_value_at(call, 0), oa_value_at(call, 1), err));
    }
    return oa__wave_begin(wave, estimate, err);
}

static oa_status post(const oa__wave *wave, const oa_value *calls, oa_value **id, oa_error **err) {
    const oa__batch_api *api = wave->route->api;
    OA__BUFFER(requests);
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const oa_value *call = oa_value_at(calls, i);
        char custom_id[OA__WAVE_TOKEN_SIZE + OA__CALL_KEY_SIZE];
        (void)snprintf(custom_id, sizeof custom_id, "%s-%s", wave->token, text_at(call, 0));
        api->write_request(wave->route->path.bytes, custom_id,
                           oa_value_get(oa_value_at(call, 2), "body"), &requests);
    }
    OA_TRY(oa__buffer_check(&requests, err));
    oa__vendor_batch batch = oa__wave_at_vendor(wave);
    return api->submit(&batch, requests.bytes, requests.length, id, err);
}

/* Whether the vendor has plainly made no batch. */
static bool was_refused(const oa_error *failure) {
    int status = oa__error_http_status(failure);
    return status >= OA__HTTP_BAD_REQUEST && status < HTTP_SERVER_ERROR &&
           !oa__error_is(failure, "provider_unavailable");
}

static oa_status fail_calls(submission *self, const oa_value *calls, const oa_error *refusal,
                            oa_error **err) {
    OA_AUTO(oa_value) failed = oa__vendor_call_failed(refusal);
    self->has_refusals = true;
    for (size_t i = 0; i < oa_value_count(calls); i++)
        OA_TRY(oa__vendor_call_save(self->waves->batch->store, text_at(oa_value_at(calls, i), 1),
                                    text_at(oa_value_at(calls, i), 0), failed, err));
    return OA_OK;
}

static oa_status send_wave(submission *self, const oa__vendor_route *route, const oa_value *calls,
                           oa_error **err);

/* One bad call may have had the whole wave refused, so its halves are tried apart. */
static oa_status split(submission *self, const oa__vendor_route *route, const oa_value *calls,
                       const oa_error *refusal, oa_error **err) {
    size_t count = oa_value_count(calls);
    if (count == 1 || self->splits++ >= MAX_SPLITS)
        return fail_calls(self, calls, refusal, err);
    OA_AUTO(oa_value) first = oa_value_ref(calls);
    OA_AUTO(oa_value) second = oa_value_ref(calls);
    OA_TRY(oa_value_slice(&first, 0, count / 2, err));
    OA_TRY(oa_value_slice(&second, count / 2, count, err));
    OA_TRY(send_wave(self, route, first, err));
    return send_wave(self, route, second, err);
}

static oa_status handle_refusal(submission *self, const oa__vendor_route *route,
                                const oa_value *calls, const oa_error *refusal, oa_error **err) {
    int status = oa__error_http_status(refusal);
    if (status == OA__HTTP_NOT_FOUND || status == HTTP_METHOD_NOT_ALLOWED)
        return oa_fail(
            err, OA_ERR_UNSUPPORTED,
            "the server of the model \"%s\" has no batch API for it (HTTP %d): check the "
            "model's name, or call it directly",
            route->name, status);
    if (oa__pause_for(refusal))
        return oa__fail_again(err, refusal);
    if (oa__error_is(refusal, "provider_invalid_request"))
        return split(self, route, calls, refusal, err);
    if (!oa__error_is(refusal, "provider_rate_limit") || self->waves->open == 0)
        return oa__fail_again(err, refusal);
    self->waves->turned_away = (int64_t)oa_value_count(calls);
    return OA_OK;
}

static oa_status send_wave(submission *self, const oa__vendor_route *route, const oa_value *calls,
                           oa_error **err) {
    oa__waves *waves = self->waves;
    if (waves->turned_away && waves->open > 0)
        return OA_OK;
    OA__WAVE(wave) = {waves, route};
    OA_TRY(oa_cancel_check(waves->batch->cancel, err));
    OA_TRY(begin_wave(&wave, calls, err));
    oa_value *id = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (post(&wave, calls, &id, &failure) == OA_OK) {
        waves->open++;
        waves->failed_submissions = 0;
        OA_TRY(oa__wave_note(&wave, "id", id, err));
        oa__send_notice(&waves->batch->listener, "Submitted %zu call%s to the model \"%s\", as %s.",
                        oa_value_count(calls), oa_value_count(calls) == 1 ? "" : "s", route->name,
                        oa__wave_at_vendor(&wave).id);
        return OA_OK;
    }
    if (!was_refused(failure))
        return oa__fail_again(err, failure);
    OA_TRY(oa__wave_close(&wave, 0, err));
    OA_TRY(oa__wave_remove(&wave, err));
    return handle_refusal(self, route, calls, failure, err);
}

static oa_status flush(submission *self, size_t index, oa_error **err) {
    OA_AUTO(oa_value) calls = OA_MOVE(self->of_route[index].calls);
    self->of_route[index].bytes = 0;
    self->splits = 0;
    return calls ? send_wave(self, &self->waves->routes[index], calls, err) : OA_OK;
}

/* With the cache on, a call waits behind an equal one, and is then a hit. If that one has ended and
 * left no reply, all who waited go ahead, and do not fail a wave at a time. */
static oa_status find_leader(submission *self, const char *run_id, const char *call_id,
                             const oa_value *call, bool *follows, oa_error **err) {
    const char *key = oa_value_string(oa_value_get(call, "cache_key"));
    const oa_value *leader = key ? oa_value_get(self->leaders, key) : NULL;
    const oa_value *behind = oa_value_get(call, "behind");
    if (key && !leader && oa_value_count(self->leaders) < MAX_LEADERS)
        return oa_value_set_take(&self->leaders, key, OA_TEMP(oa_value_new_string(call_id)), err);
    *follows = leader && (!behind || oa_value_equal(behind, leader));
    if (!*follows || behind)
        return OA_OK;
    OA_AUTO(oa_value) waiting = oa_value_ref(call);
    OA_TRY(oa_value_set(&waiting, "behind", leader, err));
    return oa__vendor_call_save(self->waves->batch->store, run_id, call_id, waiting, err);
}

static oa_status gather(submission *self, const char *run_id, const char *call_id, oa_error **err) {
    OA_AUTO(oa_value) call = NULL;
    bool is_sent = false;
    OA_TRY(oa__waves_load_call(self->waves, run_id, call_id, &call, &is_sent, err));
    if (is_sent) /* it may lead others */
        OA_TRY(oa__waves_load_call(self->waves, run_id, call_id, &call, NULL, err));
    const oa__vendor_route *route = oa__waves_route(self->waves, call);
    if (!route || self->lacks_money)
        return OA_OK;
    bool follows = false;
    OA_TRY(find_leader(self, run_id, call_id, call, &follows, err));
    if (is_sent || follows)
        return OA_OK;
    self->room -= oa_value_float(oa_value_get(call, "estimate"));
    self->lacks_money = self->waves->batch->spend && self->room < 0;
    if (self->lacks_money)
        return OA_OK;
    size_t index = (size_t)(route - self->waves->routes);
    gathered *so_far = &self->of_route[index];
    size_t bytes = oa_value_count(oa_value_get(call, "body")) + REQUEST_OVERHEAD_BYTES;
    if (oa_value_count(so_far->calls) >= so_far->max_calls ||
        so_far->bytes + bytes > route->api->max_bytes)
        OA_TRY(flush(self, index, err));
    so_far->bytes += bytes;
    return oa_value_append_take(&so_far->calls,
                                OA_TEMP(oa_value_pack("[s, s, v]", call_id, run_id, call)), err);
}

static oa_status gather_row(oa_batch *batch, const oa__batch_row *row, oa_error **err) {
    OA_AUTO(oa_value) waits = NULL;
    OA_TRY(oa__waits_for_vendor(row->record, &waits, err));
    bool is_selected = false;
    if (waits)
        OA_TRY(oa__batch_selects(batch, oa_value_get(row->record, "metadata"), &is_selected, err));
    for (size_t i = 0; is_selected && i < oa_value_count(waits); i++) {
        const char *call_id = oa_value_string(oa_value_get(oa_value_at(waits, i), "vendor_call"));
        if (call_id)
            OA_TRY(gather(batch->listing.data, row->run_id, call_id, err));
    }
    return OA_OK;
}

oa_status oa__waves_submit(oa__waves *waves, double spent, bool *refused, oa_error **err) {
    oa_batch *batch = waves->batch;
    __attribute__((cleanup(submission_clear)))
    submission self = {waves, oa__calloc(waves->route_count + 1, sizeof(gathered)),
                       .room = batch->budget_limit * (1 + ROUNDING) - spent - waves->open_estimate};
    OA_TRY(oa__made(self.of_route, err));
    for (size_t i = 0; i < waves->route_count; i++)
        OA_TRY(oa__wave_size_get(waves, &waves->routes[i], &self.of_route[i].max_calls, err));
    __attribute__((cleanup(oa__batch_counts_clear))) oa__batch_counts counts = {0};
    batch->listing.data = &self;
    oa_status status = oa__batch_count_rows(batch, gather_row, &counts, err);
    batch->listing.data = NULL;
    OA_TRY(status);
    for (size_t i = 0; i < waves->route_count; i++)
        OA_TRY(flush(&self, i, err));
    *refused = self.has_refusals;
    /* An open wave usually costs less than its estimate, and so makes room. */
    if (self.lacks_money && waves->open == 0 && !self.has_refusals)
        batch->pause = OA__PAUSE_BUDGET;
    return OA_OK;
}
