/* Joins calls to steps, for view.c. A call names its step by its invocation and its number, since a
 * resume after a crash uses again the numbers that were not saved. */
#include "graph/history/join.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/value/builders.h"
#include "graph/calls/call_store.h"
#include "graph/history/change.h"

/* `index` maps an invocation's id to a map from its steps' numbers to their calls. Middleware may
 * call before its node has a number, and such a call stands alone, under a negative one. */
static oa_status index_call(const oa_value *call, void *index, oa_error **err) {
    const oa_value *id = oa_value_get(call, "invocation_id");
    const oa_value *number = oa_value_get(call, "step");
    OA_AUTO(oa_value) by_step = oa_value_ref(oa_value_find(*(oa_value **)index, id));
    oa__decimal key =
        oa__decimal_of(number ? oa_value_int(number) : -1 - (int64_t)oa_value_count(by_step));
    OA_AUTO(oa_value) calls = oa_value_ref(oa_value_get(by_step, key.text));
    OA_TRY(oa_value_append(&calls, call, err));
    OA_TRY(oa_value_set(&by_step, key.text, calls, err));
    return oa_value_put(index, id, by_step, err);
}

/* A call does not say which of the enclosing nodes its `instances` are of, unless all are. NULL if
 * memory ran out. */
static oa_value *place_of(const oa_value *call) {
    const oa_value *names = oa_value_get(call, "namespace");
    const oa_value *instances = oa_value_get(call, "instances");
    bool all = oa_value_count(instances) == oa_value_count(names);
    oa_value *place = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(names); i++)
        oa__list_push(&place, oa_value_pack("{s:v, s:v?}", "node", oa_value_at(names, i), "index",
                                            all ? oa_value_at(instances, i) : NULL));
    return place;
}

static oa_status add_unclaimed(const oa_value *by_step, oa_value **steps, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(by_step); i++) {
        const oa_value *calls = oa_value_at(by_step, i);
        const oa_value *call = oa_value_at(calls, 0);
        if (!call)
            continue;
        const oa_value *number = oa_value_get(call, "step");
        oa_value *step =
            oa_value_pack("{s:s, s:v?, s:v, s:t, s:s?, s:v, s:v}", "kind", "step", "step", number,
                          "node", oa_value_get(call, "node"), "place", place_of(call), "status",
                          number ? "unfinished" : NULL, "invocation_id",
                          oa_value_get(call, "invocation_id"), "calls", calls);
        OA_TRY(oa_value_append_take(steps, &step, err));
    }
    return OA_OK;
}

/* Gives the step its calls, and leaves null in their place. */
static oa_status claim_calls(oa_value **by_step, oa_value **step, oa_error **err) {
    const oa_value *number = oa_value_get(*step, "step");
    oa__decimal key = oa__decimal_of(oa_value_int(number));
    if (!number || !oa__field(*by_step, key.text))
        return OA_OK;
    OA_TRY(oa_value_set(step, "calls", oa_value_get(*by_step, key.text), err));
    return oa_value_set(by_step, key.text, oa_value_new_null(), err);
}

oa_status oa__history_join_calls(oa_store *store, const char *run_id, oa_value **steps,
                                 oa_error **err) {
    OA_AUTO(oa_value) index = NULL;
    OA_TRY(oa__store_list_run_calls(store, run_id, index_call, &index, err));
    OA_AUTO(oa_value) joined = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(*steps);) {
        const oa_value *id = oa_value_get(oa_value_at(*steps, i), "invocation_id");
        OA_AUTO(oa_value) by_step = oa_value_ref(oa_value_find(index, id));
        do {
            OA_AUTO(oa_value) step = oa_value_ref(oa_value_at(*steps, i++));
            OA_TRY(claim_calls(&by_step, &step, err));
            OA_TRY(oa_value_append(&joined, step, err));
        } while (id && oa_value_equal(oa_value_get(oa_value_at(*steps, i), "invocation_id"), id));
        OA_TRY(add_unclaimed(by_step, &joined, err));
    }
    oa__value_assign(steps, joined);
    return OA_OK;
}

static const oa_value *messages_of(const oa_value *call) {
    return oa_value_get(oa_value_get(call, "request"), "messages");
}

static bool has_role(const oa_value *messages, size_t index, const char *role) {
    return oa__field_is(oa_value_at(messages, index), "role", role);
}

/* How many of a call's messages a reader has seen: those that the call before began with, and if
 * this one goes on from that, its reply and the results of the tools that it asked for. */
static size_t count_repeated(const oa_value *call, const oa_value *earlier) {
    const oa_value *messages = messages_of(call);
    size_t count = oa__common_items(messages, messages_of(earlier));
    const oa_value *reply = oa_value_get(oa_value_get(earlier, "reply"), "message");
    if (count < oa_value_count(messages_of(earlier)) || !has_role(messages, count, "assistant") ||
        !oa_value_equal(oa_value_get(oa_value_at(messages, count), "content"),
                        oa_value_get(reply, "content")))
        return count;
    do
        count++;
    while (has_role(messages, count, "tool") &&
           !oa_value_get(oa_value_at(messages, count), "is_error"));
    return count;
}

oa_status oa__history_mark_repeats(oa_value **steps, oa_error **err) {
    OA_AUTO(oa_value) earlier = NULL;
    for (size_t i = 0; i < oa_value_count(*steps); i++) {
        OA_AUTO(oa_value) step = oa_value_ref(oa_value_at(*steps, i));
        OA_AUTO(oa_value) calls = oa_value_ref(oa_value_get(step, "calls"));
        for (size_t j = 0; j < oa_value_count(calls); j++) {
            OA_AUTO(oa_value) call = oa_value_ref(oa_value_at(calls, j));
            if (!oa__field_is(call, "kind", "llm"))
                continue;
            size_t repeated = count_repeated(call, earlier);
            oa__value_assign(&earlier, call);
            if (repeated > 0)
                oa__map_put(&call, "repeated", oa_value_new_int((int64_t)repeated));
            OA_TRY(oa_value_set_at(&calls, j, call, err));
        }
        oa__map_put_ref(&step, "calls", calls);
        OA_TRY(oa_value_set_at(steps, i, step, err));
    }
    return OA_OK;
}
