/* Shows a page of what a run waits for, each wait with the model call that led to it. routes.c
 * names the handler. It reads the store alone, and so serves a run whose file is not loaded. */
#include "ui.h"

#include "terminal/approval.h"

#include <string.h>

enum {
    PAGE_WAITS = 10
};

/* Only a wait of an instance or a branch has a place of its own. Any other has its step's. */
static const oa_value *place_of(const oa_value *steps, const oa_value *wait) {
    const oa_value *place = oa_value_get(wait, "place");
    for (size_t i = oa_value_count(steps); !place && i-- > 0;) {
        const oa_value *step = oa_value_at(steps, i);
        if (oa_value_equal(oa_value_get(oa_value_get(step, "signal"), "signal_id"),
                           oa_value_get(wait, "signal_id")))
            place = oa_value_get(step, "place");
    }
    return place;
}

/* Whether `inner` is the place `outer`, or lies inside it. */
static bool is_within(const oa_value *inner, const oa_value *outer) {
    for (size_t i = 0; i < oa_value_count(outer); i++)
        if (!oa_value_equal(oa_value_at(inner, i), oa_value_at(outer, i)))
            return false;
    return true;
}

/* The last model call in the wait's graph or in one around it, as when tools run in parallel. A
 * call further inside may lead to a `suspend`, but never to an approval: it is a sub-agent's. */
static const oa_value *call_before(const oa_value *steps, const oa_value *place, bool is_approval) {
    for (size_t i = oa_value_count(steps); i-- > 0;) {
        const oa_value *calls = oa_value_get(oa_value_at(steps, i), "calls");
        const oa_value *own = oa_value_get(oa_value_at(steps, i), "place");
        if (!is_within(place, own) && (is_approval || !is_within(own, place)))
            continue;
        for (size_t j = oa_value_count(calls); j-- > 0;)
            if (!strcmp(cli_text_at(oa_value_at(calls, j), "kind"), "llm"))
                return oa_value_at(calls, j);
    }
    return NULL;
}

static oa_status add_context(const oa_value *steps, oa_value **wait, oa_error **err) {
    const oa_value *place = place_of(steps, *wait);
    bool is_approval = cli_is_approval(*wait);
    OA_AUTO(oa_value) context = oa_value_pack(
        "{s:b, s:b, s:v?, s:v?}", "is_approval", is_approval, "has_expired", cli_has_expired(*wait),
        "within", place, "call", call_before(steps, place, is_approval));
    OA_TRY(cli_made(context, err));
    return oa_value_extend(wait, context, err);
}

oa_status ui_get_waits(http_request *request, oa_error **err) {
    UI_PAGE(page);
    OA_AUTO(oa_value) history = NULL;
    OA_TRY(ui_page_begin(&page, request, PAGE_WAITS, err));
    OA_TRY(oa_history_load(ui_store(request), http_id(request), &history, err));
    const oa_value *waits = oa_value_get(history, "signals");
    for (size_t i = 0; i < oa_value_count(waits); i++) {
        OA_AUTO(oa_value) wait = oa_value_ref(oa_value_at(waits, i));
        if (ui_page_wants(&page))
            OA_TRY(add_context(oa_value_get(history, "steps"), &wait, err));
        OA_TRY(ui_page_offer(wait, &page, err));
    }
    OA_AUTO(oa_value) reply = oa_value_pack("{s:v}", "state", oa_value_get(history, "state"));
    OA_TRY(cli_made(reply, err));
    OA_TRY(ui_page_put(&page, &reply, "waits", err));
    return ui_reply(request, OA_MOVE(reply));
}
