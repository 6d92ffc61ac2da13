/* The layer that puts each request and its outcome on record, and answers it from a recording or
 * the cache where the run asks for that. model_call.c puts it before retry and the limits. So a hit
 * waits for nothing and spends nothing, and a call is kept as one, whatever attempts it took. */
#include "provider/record.h"

#include "base/error.h"
#include "base/value/builders.h"
#include "graph/calls/cache.h"
#include "provider/batches/vendor_queue.h"
#include "provider/model_call.h"

#include <string.h>

struct oa__attempt_notes {
    oa_value *failures; /* NULL if memory ran out */
    oa__usage used;
    const char *cache_key; /* set if the cache was asked, and had no reply */
};

/* Leaves out the keys, which end with NULL, and any empty map. NULL if memory ran out. */
static oa_value *without(const oa_value *map, const char *const *keys) {
    OA_AUTO(oa_value) kept = oa_value_new_map();
    for (size_t i = 0; oa_value_key_at(map, i); i++) {
        const oa_value *part = oa_value_at(map, i);
        bool dropped = oa_value_kind(part) == OA_KIND_MAP && oa_value_count(part) == 0;
        for (const char *const *key = keys; *key && !dropped; key++)
            dropped = oa__value_is(oa_value_key_at(map, i), *key);
        if (!dropped && oa_value_put(&kept, oa_value_key_at(map, i), part, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(kept);
}

/* What decides the reply. The rest says only how to send it. */
static oa_value *essential_request(const oa_value *request) {
    return without(request, (const char *const[]){"stream", "headers", "prompt_cache", NULL});
}

/* Checking a reply makes its `text` and `parsed` again, and `raw` would double its size. */
static oa_value *essential_reply(const oa_value *reply) {
    if (oa_value_kind(reply) != OA_KIND_MAP || oa__value_depth(reply) > 2 * OA__MESSAGE_MAX_DEPTH)
        return oa_value_new_null();
    return without(reply, (const char *const[]){"raw", "text", "parsed", NULL});
}

static const oa_value *model_of(const oa__model_call *call) {
    return oa_value_get(call->answered_by, "model");
}

void oa__record_attempt(oa__model_call *call) {
    oa__attempt_notes *notes = call->notes;
    if (!notes)
        return;
    oa__usage_add(&notes->used, &call->used);
    oa_value *failure = oa_value_pack("{s:v, s:t}", "name", model_of(call), "error",
                                      oa__call_error_describe(call->error));
    if (call->reply)
        oa__map_put(&failure, "reply", essential_reply(call->reply));
    oa__list_push(&notes->failures, failure);
}

const char *oa__record_missed_key(const oa__model_call *call) {
    return call->notes ? call->notes->cache_key : NULL;
}

/* Answers that nobody is asked for. */

/* The tokens were used by the call that is repeated, and count for nothing here. */
static oa_status accept(oa__model_call *call, const oa_value *reply, oa_error **err) {
    oa_value_free(call->reply);
    call->reply = without(reply, (const char *const[]){"usage", "response_id", NULL});
    OA_TRY(oa__made(call->reply, err));
    call->lenient = oa__model_layer_provider(call->model)->lenient;
    call->checked = false;
    return oa__model_call_check(call, err);
}

static oa_status replay(oa__model_call *call, oa__call_entry *entry, oa_error **err) {
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_error) recorded = NULL;
    OA_TRY(oa__call_entry_replay(entry, call->cancel, &reply, &recorded, err));
    if (entry->is_canned)
        OA_TRY(oa__step_mark_scripted(call->step, err));
    oa__model_call_reuse(call, "replay");
    /* A reply that was refused is refused again, with all that its error holds. */
    if (oa__present(reply))
        OA_TRY(accept(call, reply, err));
    return oa__fail_again(err, recorded);
}

static oa_status consult_cache(oa__model_call *call, oa__call_entry *entry, oa__lease *lease,
                               oa_error **err) {
    const oa__model_layer *provider = oa__model_layer_provider(call->model);
    if (provider->is_canned)
        return OA_OK;
    OA_AUTO(oa_value) origin = oa_value_pack("[v, v]", provider->identity, provider->origin);
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__cache_set_key(entry, origin, err));
    entry->always_cached = call->always_cached;
    /* Another row's reply would leave this one's, which is paid for, uncounted. */
    if (!call->always_cached && oa__vendor_has_answered(call->step))
        return OA_OK;
    OA_TRY(oa__cache_find(entry, call->cancel, lease, &found, err));
    const oa_value *reply = oa_value_get(found, "reply");
    if (!reply && oa__cache_is_wanted(entry))
        call->notes->cache_key = entry->key;
    if (!reply)
        return OA_OK;
    /* A reply that only a lenient model accepts is a miss for a strict one. */
    OA_AUTO(oa_error) refusal = NULL;
    if (accept(call, reply, &refusal)) {
        oa_value_free(OA_MOVE(call->reply));
        return oa_error_status(refusal) == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    }
    oa__call_entry_repeat(entry, "cache", found);
    oa__model_call_reuse(call, "cache");
    return OA_OK;
}

static oa_status obtain(const oa__model_layer *self, oa__model_call *call, oa__call_entry *entry,
                        oa__lease *lease, oa_error **err) {
    if (oa__call_entry_replays(entry))
        OA_TRY(replay(call, entry, err));
    else
        OA_TRY(consult_cache(call, entry, lease, err));
    if (entry->source) {
        if (call->kind->stream)
            call->kind->stream(call);
        return OA_OK;
    }
    call->reused_from = NULL; /* an earlier chunk may have been a hit */
    call->asked_a_model = true;
    OA_TRY(oa__model_layer_ask(self->next, call, err));
    return oa__model_call_check(call, err);
}

/* The entry. */

/* A chat reply with neither text nor calls, which would fail its node each time that it was served.
 */
static bool is_empty(const oa_value *reply) {
    const char *text = oa_value_string(oa_value_get(reply, "text"));
    return text && !text[strspn(text, " \t\r\n")] &&
           oa_value_count(oa_value_get(oa_value_get(reply, "message"), "tool_calls")) == 0;
}

static bool is_whole(const oa_value *reply) {
    const oa_value *reason = oa_value_get(reply, "finish_reason");
    return (!reason || oa__value_is(reason, "stop") || oa__value_is(reason, "tool_calls")) &&
           !oa__field_is(reply, "stop_reason", "refusal") && !is_empty(reply);
}

/* The key names the first model, so a spare's reply must not be found under it. */
static bool may_serve_again(const oa__model_call *call, const oa__call_entry *entry) {
    return !entry->source && is_whole(call->reply) && !oa__fallback_chose_spare(call);
}

static void add_facts(oa_value **facts, const oa__model_call *call, const oa_value *asked_for,
                      oa__attempt_notes *notes, const oa_error *error) {
    oa__usage_add(&notes->used, &call->used);
    if (!oa_value_equal(model_of(call), asked_for))
        oa__map_put_ref(facts, "name", model_of(call));
    if (notes->used.input_tokens >= 0)
        oa__map_put(facts, "input_tokens", oa_value_new_int(notes->used.input_tokens));
    if (notes->used.output_tokens >= 0)
        oa__map_put(facts, "output_tokens", oa_value_new_int(notes->used.output_tokens));
    if (notes->used.cost >= 0)
        oa__map_put(facts, "cost", oa_value_new_float(notes->used.cost));
    if (call->route)
        oa__map_put(facts, "batched", oa_value_new_bool(true));
    /* Retry ends the last attempt itself when it thinks of another. */
    size_t count = oa_value_count(notes->failures);
    count -= count > 0 && call->attempt_ended && call->error == error;
    if (!notes->failures || (count > 0 && oa_value_slice(&notes->failures, 0, count, NULL)))
        oa_value_free(OA_MOVE(*facts));
    else if (count > 0)
        oa__map_put_ref(facts, "attempts", notes->failures);
}

static const char *kind_of(const oa__model_call *call) {
    if (call->kind->scope == OA_SCOPE_LLM)
        return "llm";
    return call->kind->scope == OA_SCOPE_EMBEDDING ? "embedding" : "rerank";
}

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    /* A call that another call's provider makes is part of that one. */
    if (call->outer || call->off_record || !oa__step_keeps_calls(call->step))
        return oa__model_layer_ask(self->next, call, err);
    OA__CALL_ENTRY(entry);
    OA__LEASE(lease);
    OA_AUTO(oa_value) request = essential_request(call->request);
    const oa_value *name = oa_value_get(oa__model_layer_provider(call->model)->identity, "model");
    OA_TRY(oa__call_entry_begin(&entry, call->step, kind_of(call), name, request, err));

    OA_AUTO(oa_error) failure = NULL;
    oa__attempt_notes notes = {oa_value_new_list(), OA__NO_USAGE, NULL};
    call->notes = &notes;
    oa_status status = obtain(self, call, &entry, &lease, &failure);
    call->notes = NULL;
    add_facts(&entry.facts, call, name, &notes, failure);
    oa_value_free(notes.failures);

    if (call->is_repeated)
        return oa__fail_again(err, failure);
    entry.is_canned |= call->is_canned;
    if (entry.is_canned && !entry.source)
        entry.source = "script";
    if (status || !may_serve_again(call, &entry))
        entry.key[0] = '\0';
    OA_AUTO(oa_value) reply = call->reply ? essential_reply(call->reply) : NULL;
    if (call->reply && !reply)
        oa_value_free(OA_MOVE(entry.facts));
    OA_TRY(oa__call_entry_end(&entry, reply, failure, err));
    OA_TRY(oa__cache_publish(&entry, &lease, err));
    return oa__fail_again(err, failure);
}

oa__model_layer oa__record_layer(oa__model_layer *next) {
    return (oa__model_layer){.answer = answer, .next = next};
}
