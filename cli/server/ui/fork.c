/* Gives the state that a fork would begin with, for the page to edit, and starts the fork. routes.c
 * names the handlers. Only the fields that a request sets are changed, so what is shown here cannot
 * make a fork differ from one of `oa fork`. */
#include "ui.h"

#include "server/body.h"
#include "server/runs.h"

#include <stdlib.h>
#include <string.h>

static oa_status add_to(oa_value **value, const oa_value *more, oa_error **err) {
    if (!oa_value_string(more))
        return oa_value_extend(value, more, err);
    char *joined = NULL;
    const char *start = oa_value_string(*value);
    if (asprintf(&joined, "%s%s", start ? start : "", oa_value_string(more)) < 0)
        return cli_made(NULL, err);
    oa_value_free(*value);
    *value = oa_value_new_string(joined);
    free(joined);
    return cli_made(*value, err);
}

static oa_status apply(const oa_value *step, oa_value **state, oa_error **err) {
    const oa_value *additions = oa_value_get(step, "additions");
    if (oa_value_get(step, "writes"))
        OA_TRY(oa_value_extend(state, oa_value_get(step, "writes"), err));
    for (size_t i = 0; i < oa_value_count(additions); i++) {
        const oa_value *field = oa_value_key_at(additions, i);
        OA_AUTO(oa_value) value = oa_value_ref(oa_value_find(*state, field));
        OA_TRY(add_to(&value, oa_value_at(additions, i), err));
        OA_TRY(oa_value_put(state, field, value, err));
    }
    return OA_OK;
}

oa_status ui_get_fork_state(http_request *request, oa_error **err) {
    const char *from = ui_parameter(request, "from");
    OA_AUTO(oa_value) history = NULL;
    OA_AUTO(oa_value) state = oa_value_new_map();
    OA_AUTO(oa_value) before = NULL;
    OA_TRY(oa_history_load(ui_store(request), http_id(request), &history, err));
    const oa_value *steps = oa_value_get(history, "steps");
    bool is_inside = false;
    for (size_t i = 0; from && i < oa_value_count(steps); i++) {
        const oa_value *step = oa_value_at(steps, i);
        const char *node = oa_value_string(ui_outer_node(step));
        const char *status = cli_text_at(step, "status");
        if (!is_inside && status && node && !strcmp(node, from)) {
            oa_value_free(before);
            before = oa_value_ref(state);
            is_inside = true;
        }
        if (oa_value_count(oa_value_get(step, "place")) > 0)
            continue;
        OA_TRY(apply(step, &state, err));
        if (status && !strcmp(status, "completed"))
            is_inside = false;
    }
    if (!before)
        return oa_fail(err, OA_ERR_NOT_FOUND, "the run never came to the node \"%.200s\"",
                       from ? from : "");
    return ui_reply(request, oa_value_pack("{s:v}", "state", before));
}

static oa_status prepare_fork(serve_call *call, const oa_value *body, oa_error **err) {
    OA_AUTO(oa_value) original = OA_MOVE(call->record); /* or the call would continue it */
    if (!cli_text_at(body, "from"))
        return oa_fail(err, OA_ERR_INVALID, "the body needs from, the name of a node");
    OA_TRY(serve_prepare(call, NULL, err));
    serve_run *run = call->unstarted;
    OA_TRY(serve_run_keep_text(run, cli_text_at(original, "run_id"), &run->options.fork, err));
    OA_TRY(serve_read_entry(body, "set", OA_KIND_MAP, &run->input, err));
    run->options.fork_from = cli_text_at(body, "from");
    return OA_OK;
}

oa_status ui_post_fork(http_request *request, oa_error **err) {
    return serve_read_and_start(request, prepare_fork, err);
}
