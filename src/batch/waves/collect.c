/* Asks the vendors how a batch's waves stand, puts each result with its call, and lets calls that
 * got none be sent again. waves.c calls it. Each step can be repeated, so a crash loses nothing. */
#include "batch/waves/wave_record.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/value/builders.h"
#include "batch/batch.h"
#include "llm/wires/wire.h"
#include "provider/failure.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_SENDS = 3, /* of a call that the vendor does not answer */
    /* How long a vendor may take to list a batch whose submission we stopped waiting for. */
    MAX_DOUBT_MS = 120000,
    RESULTS_KEPT_S = 29 * 86400
};

typedef struct collection {
    oa__wave *wave;
    oa_error *failure; /* why the whole wave failed */
    oa_error *stop;    /* a refusal of the key, or for want of credit */
    bool lacks_room;
    int64_t lost;
    double cost; /* of its replies, whether or not a row will read them */
} collection;

static void collection_clear(collection *self) {
    oa_error_free(self->failure);
    oa_error_free(self->stop);
}

static int64_t now_ms(void) {
    return (int64_t)(oa__wall_clock_ns() / OA__NS_PER_MS);
}

/* Saves what has become of the wave's call, unless that is known or its run has gone. `*ending` is
 * NULL if it got no answer, and `cause` then says why, if anything does. */
static oa_status settle(collection *self, const char *call_id, const oa_value *ending,
                        const oa_error *cause, oa_error **err) {
    const oa__wave *wave = self->wave;
    const char *run_id = oa_value_string(oa_value_get(wave->calls, call_id));
    OA_AUTO(oa_value) call = NULL;
    if (run_id)
        OA_TRY(oa__waves_load_call(wave->waves, run_id, call_id, &call, NULL, err));
    if (!call || oa__vendor_call_has_ended(call) || oa__field_is(call, "lost_in", wave->token))
        return OA_OK;
    oa_store *store = wave->waves->batch->store;
    if (ending)
        return oa__vendor_call_save(store, run_id, call_id, ending, err);
    int64_t sends = oa_value_int(oa_value_get(call, "lost")) + 1;
    if (sends < MAX_SENDS) {
        self->lost++;
        oa__map_put(&call, "lost", oa_value_new_int(sends));
        oa__map_put(&call, "lost_in", oa_value_new_string(wave->token));
        return oa__vendor_call_save(store, run_id, call_id, call, err);
    }
    OA_AUTO(oa_error) error = oa_error_ref(cause);
    if (!error && oa__fail_as(&error, "provider_unavailable", NULL,
                              "%d of the vendor's batches have ended without an answer to the call",
                              MAX_SENDS) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_AUTO(oa_value) failed = oa__vendor_call_failed(error);
    return oa__vendor_call_save(store, run_id, call_id, failed, err);
}

/* NULL if the result is not for one call of this wave. */
static const char *call_id_of(const oa__wave *wave, const oa__vendor_result *result) {
    if (!result->custom_id)
        return result->line > 0
                   ? oa_value_string(oa_value_key_at(wave->calls, (size_t)result->line - 1))
                   : NULL;
    size_t length = strlen(wave->token);
    bool is_ours = !strncmp(result->custom_id, wave->token, length) && result->custom_id[length];
    return is_ours ? result->custom_id + length + 1 : NULL;
}

static oa_status take_refusal(collection *self, const char *call_id,
                              const oa__vendor_result *result, oa_error **err) {
    const oa__wave *wave = self->wave;
    OA_AUTO(oa_error) refusal = NULL;
    if (oa__endpoint_refuse(wave->route->endpoint,
                            result->status == OA__HTTP_OK ? 0 : result->status, result->body,
                            wave->waves->batch->cancel, &refusal) &&
        !oa__error_http_status(refusal))
        return oa__fail_again(err, refusal);
    self->lacks_room |= result->lacks_room;
    oa_error **kept = oa__pause_for(refusal) ? &self->stop : call_id ? NULL : &self->failure;
    if (kept && !*kept)
        *kept = oa_error_ref(refusal);
    if (kept)
        return OA_OK;
    if (oa_error_is_transient(refusal))
        return settle(self, call_id, NULL, refusal, err);
    OA_AUTO(oa_value) failed = oa__vendor_call_failed(refusal);
    OA_TRY(oa__made(failed, err));
    return settle(self, call_id, failed, NULL, err);
}

static oa_status add_cost(collection *self, const oa_value *reply, oa_error **err) {
    const oa_value *entry = self->wave->entry;
    double cost = 0;
    OA_TRY(oa__wire_batched_cost(self->wave->route, reply, &cost, err));
    self->cost += cost >= 0 ? cost
                            : oa_value_float(oa_value_get(entry, "estimate")) /
                                  (double)oa_value_int(oa_value_get(entry, "count"));
    return OA_OK;
}

static oa_status take(void *data, const oa__vendor_result *result, oa_error **err) {
    collection *self = data;
    OA_TRY(oa_cancel_check(self->wave->waves->batch->cancel, err));
    OA_TRY(oa__wave_load_calls(self->wave, err));
    const char *call_id = call_id_of(self->wave, result);
    if ((result->custom_id && !call_id) || oa__value_depth(result->body) > OA__MESSAGE_MAX_DEPTH)
        return OA_OK;
    if (!call_id || result->status != OA__HTTP_OK || oa__reports_error(result->body))
        return take_refusal(self, call_id, result, err);
    OA_TRY(add_cost(self, result->body, err));
    OA_AUTO(oa_value) answered = oa_value_pack("{s:v}", "reply", result->body);
    OA_TRY(oa__made(answered, err));
    return settle(self, call_id, answered, NULL, err);
}

/* Calls that found no room go again when an open wave has ended, or else in smaller waves. */
static oa_status make_room(const oa__wave *wave, bool *has_made, oa_error **err) {
    oa__waves *waves = wave->waves;
    waves->turned_away = MAX(waves->turned_away, (int64_t)oa_value_count(wave->calls));
    *has_made = waves->open > 1 || waves->turned_away > 1;
    if (waves->open > 1)
        return OA_OK;
    int64_t size = MAX(waves->turned_away / 2, 1);
    waves->turned_away = 0;
    return oa__wave_size_set(waves, wave->route, size, err);
}

static oa_status account_for_rest(collection *self, oa_error **err) {
    oa__wave *wave = self->wave;
    OA_TRY(oa__wave_load_calls(wave, err));
    bool is_blameless = self->stop != NULL;
    if (self->lacks_room)
        OA_TRY(make_room(wave, &is_blameless, err));
    else
        wave->waves->turned_away = 0;
    for (size_t i = 0; !is_blameless && i < oa_value_count(wave->calls); i++)
        OA_TRY(settle(self, oa_value_string(oa_value_key_at(wave->calls, i)), NULL, self->failure,
                      err));
    const oa__batch_listener *listener = &wave->waves->batch->listener;
    const char *id = oa__wave_at_vendor(wave).id;
    if (self->lacks_room)
        oa__send_notice(listener, "The vendor had no room for %s, whose calls go again.", id);
    else if (self->lost > 0)
        oa__send_notice(listener, "Collected %s. Calls without an answer, which go again: %lld.",
                        id, (long long)self->lost);
    else
        oa__send_notice(listener, "Collected %s.", id);
    return OA_OK;
}

/* Another key also gets a 404, and giving the wave up for that would pay for its calls twice. */
static oa_status accept_loss(const oa__wave *wave, const oa_error *failure, oa_error **err) {
    oa__vendor_batch batch = oa__wave_at_vendor(wave);
    if (oa__error_http_status(failure) != OA__HTTP_NOT_FOUND)
        return oa__fail_again(err, failure);
    if (wave->waves->batch->allows_changes || now_ms() / 1000 - batch.sent_at > RESULTS_KEPT_S)
        return OA_OK;
    return oa_fail(
        err, OA_ERR_NOT_FOUND,
        "the vendor of the model \"%s\" does not have %s: use the key that submitted it, "
        "or add --allow-changes to send its calls again",
        wave->route->name, batch.id);
}

/* Learns the id of a wave whose submission was cut short, or sets `*never_arrived`. */
static oa_status find(oa__wave *wave, bool *never_arrived, oa_error **err) {
    if (!oa_value_get(wave->entry, "doubted_at"))
        OA_TRY(oa__wave_note(wave, "doubted_at", oa_value_new_int(now_ms()), err));
    int64_t doubted_ms = now_ms() - oa_value_int(oa_value_get(wave->entry, "doubted_at"));
    oa__vendor_batch batch = oa__wave_at_vendor(wave);
    OA_AUTO(oa_value) id = NULL;
    bool is_undecided = false;
    OA_TRY(wave->route->api->find(&batch, &id, &is_undecided, err));
    if (id)
        return oa__wave_note(wave, "id", OA_MOVE(id), err);
    *never_arrived =
        !is_undecided &&
        doubted_ms >= (int64_t)MIN(oa__endpoint_timeout_ms(batch.endpoint), MAX_DOUBT_MS);
    return OA_OK;
}

static oa_status poll_wave(collection *self, bool *has_ended, oa_error **err) {
    oa__wave *wave = self->wave;
    if (!wave->route) {
        oa__log(OA_LOG_WARNING,
                "the model \"%s\" has changed, so what was submitted to it is not collected",
                oa_value_string(oa_value_get(wave->entry, "model")));
        *has_ended = true;
        return OA_OK;
    }
    if (!oa_value_get(wave->entry, "id"))
        OA_TRY(find(wave, has_ended, err));
    oa__vendor_batch batch = oa__wave_at_vendor(wave);
    if (!batch.id)
        return OA_OK;
    OA_AUTO(oa_error) failure = NULL;
    if (wave->route->api->collect(&batch, &(oa__result_reader){take, self}, has_ended, &failure)) {
        OA_TRY(accept_loss(wave, failure, err));
        *has_ended = true;
    }
    return *has_ended ? account_for_rest(self, err) : OA_OK;
}

static oa_status collect_wave(oa__wave *wave, void *has_news, oa_error **err) {
    if (oa_value_get(wave->entry, "closed"))
        return wave->waves->has_polled ? OA_OK : oa__wave_remove(wave, err);
    __attribute__((cleanup(collection_clear))) collection self = {wave};
    bool has_ended = false;
    OA_TRY(poll_wave(&self, &has_ended, err));
    if (!has_ended)
        return OA_OK;
    OA_TRY(oa__wave_close(wave, self.cost, err));
    wave->waves->open--;
    *(bool *)has_news = true;
    OA_TRY(oa__wave_remove(wave, err));
    return oa__fail_again(err, self.stop);
}

oa_status oa__waves_collect(oa__waves *waves, bool *has_news, oa_error **err) {
    OA_TRY(oa__waves_tally(waves, err));
    OA_TRY(oa__waves_visit(waves, collect_wave, has_news, err));
    waves->has_polled = true;
    return oa__waves_tally(waves, err);
}
