/* Leaves out of a history the messages that its calls repeat. `oa show --json` and `oa ui` call it,
 * with what oa_history_load() gave. */
#include "short_history.h"

enum {
    MAX_REPEATED = 50
};

/* Each call of a conversation has all its messages again, which would make N turns print N². */
static oa_status shorten_call(oa_value **call, oa_error **err) {
    size_t repeated = (size_t)cli_int_at(*call, "repeated");
    if (repeated <= MAX_REPEATED)
        return OA_OK;
    OA_AUTO(oa_value) request = oa_value_ref(oa_value_get(*call, "request"));
    OA_AUTO(oa_value) messages = oa_value_ref(oa_value_get(request, "messages"));
    OA_TRY(oa_value_slice(&messages, repeated, SIZE_MAX, err));
    OA_TRY(oa_value_remove(&request, "messages", err));
    OA_TRY(oa_value_set(&request, "later_messages", messages, err));
    return oa_value_set(call, "request", request, err);
}

/* Changes each item of the map's list. */
static oa_status change_each(oa_value **map, const char *key,
                             oa_status (*change)(oa_value **, oa_error **), oa_error **err) {
    OA_AUTO(oa_value) list = oa_value_ref(oa_value_get(*map, key));
    for (size_t i = 0; i < oa_value_count(list); i++) {
        OA_AUTO(oa_value) item = oa_value_ref(oa_value_at(list, i));
        OA_TRY(change(&item, err));
        OA_TRY(oa_value_set_at(&list, i, item, err));
    }
    return list ? oa_value_set(map, key, list, err) : OA_OK;
}

oa_status cli_shorten_step(oa_value **step, oa_error **err) {
    return change_each(step, "calls", shorten_call, err);
}

oa_status cli_shorten_history(oa_value **history, oa_error **err) {
    return change_each(history, "steps", cli_shorten_step, err);
}
