/* Finds a tool's answer in an earlier run, and says whether a tool is approved in advance, as an
 * invocation's labels ask. tool.c calls it before each call, from any of the invocation's threads.
 */
#include "graph/calls/labels.h"

#include "base/thread.h"
#include "base/value/builders.h"
#include "graph/durable/journal.h"

#include <openarmature/calls.h>

static oa__invocation *invocation_of(const oa_step *step) {
    return step && step->dispatch ? step->dispatch->frame->invocation : NULL;
}

bool oa__tool_is_approved(const oa_step *step, const oa_value *name) {
    const oa__invocation *invocation = invocation_of(step);
    const oa_value *names =
        invocation ? oa_value_get(invocation->labels, OA__LABEL_APPROVED) : NULL;
    for (size_t i = 0; i < oa_value_count(names); i++)
        if (oa_value_equal(oa_value_at(names, i), name))
            return true;
    return false;
}

/* NULL if memory ran out. */
static oa_value *key_of(const oa_value *name, const oa_value *arguments) {
    OA_AUTO(oa_value) both = oa_value_pack("[v, v]", name, arguments);
    return both ? oa__json_text(both, OA_JSON_SORTED) : NULL;
}

/* A call that was cancelled has no answer to give. */
static oa_status index_call(const oa_value *call, void *data, oa_error **err) {
    oa_value **index = (oa_value **)data;
    if (!oa__field_is(call, "kind", "tool") ||
        oa__field_is(oa_value_get(call, "error"), "status", oa_status_name(OA_ERR_CANCELLED)))
        return OA_OK;
    OA_AUTO(oa_value) key = key_of(oa_value_get(call, "name"), oa_value_get(call, "request"));
    OA_TRY(oa__made(key, err));
    OA_AUTO(oa_value) equal = oa_value_ref(oa_value_find(*index, key));
    OA_TRY(oa_value_append(&equal, call, err));
    return oa_value_put(index, key, equal, err);
}

static bool has_index(oa__invocation *invocation) {
    OA__LOCKED(&invocation->lock);
    return invocation->earlier_tools != NULL;
}

static oa_status take_call(oa__invocation *invocation, const char *run_id, const oa_value *key,
                           oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) index = oa_value_new_map();
    if (!has_index(invocation))
        OA_TRY(oa_store_list_calls(invocation->journal->store, run_id, index_call, (void *)&index,
                                   err));
    OA__LOCKED(&invocation->lock);
    if (!invocation->earlier_tools)
        invocation->earlier_tools = OA_MOVE(index);
    OA_AUTO(oa_value) equal = oa_value_ref(oa_value_find(invocation->earlier_tools, key));
    *out = oa_value_ref(oa_value_at(equal, 0));
    if (oa_value_count(equal) <= 1)
        return OA_OK;
    OA_TRY(oa_value_slice(&equal, 1, SIZE_MAX, err));
    return oa_value_put(&invocation->earlier_tools, key, equal, err);
}

oa_status oa__earlier_tool_call(oa_step *step, const oa_value *name, const oa_value *arguments,
                                oa_value **out, oa_error **err) {
    oa__invocation *invocation = invocation_of(step);
    const oa_value *run_id = invocation && invocation->journal
                                 ? oa__field_text(invocation->labels, OA__LABEL_TOOLS_FROM)
                                 : NULL;
    if (!run_id)
        return OA_OK;
    OA_AUTO(oa_value) key = key_of(name, arguments);
    OA_TRY(oa__made(key, err));
    return oa__invocation_fail(invocation,
                               take_call(invocation, oa_value_string(run_id), key, out, err), err);
}
