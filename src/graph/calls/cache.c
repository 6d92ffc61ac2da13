/* Looks a model call up in the store's record, for the record layer of src/provider. The cache has
 * no storage of its own: a call that may be served again is saved with a key, which the store
 * indexes. A lease on that key makes equal calls wait for the one that is in flight. */
#include "graph/calls/cache.h"

#include "base/error.h"
#include "base/format/json.h"
#include "graph/calls/labels.h"
#include "graph/durable/journal.h"
#include "graph/run/isolation.h"

#define LEASE_KIND "call"

static oa__invocation *invocation_of(const oa__call_entry *entry) {
    return entry->step->dispatch->frame->invocation;
}

oa_status oa__cache_set_key(oa__call_entry *entry, const oa_value *origin, oa_error **err) {
    const oa_graph *graph = invocation_of(entry)->graph;
    if (graph->calls.record == OA_OFF || !oa__store_keeps_calls(graph->checkpointer))
        return OA_OK;
    OA_AUTO(oa_value) isolation = NULL;
    OA_TRY(oa__made(origin, err));
    OA_TRY(oa__isolation_values(graph, oa_step_metadata(entry->step), &isolation, err));
    const oa_value *sample = oa_value_get(invocation_of(entry)->labels, OA__LABEL_SAMPLE);
    OA_AUTO(oa_value) all = oa_value_pack("[s, v, v, v, v?]", entry->kind, origin, isolation,
                                          entry->request, oa_value_int(sample) ? sample : NULL);
    /* A model fills in a schema's properties in their order. */
    return oa__call_key(all, OA_JSON_SORTED | OA__JSON_PROPERTIES_IN_ORDER, entry->key, err);
}

static oa_status look_up(const oa__call_entry *entry, oa_value **call, oa_error **err) {
    return oa__store_find_call(invocation_of(entry)->journal->store, entry->key, call, err);
}

bool oa__cache_is_wanted(const oa__call_entry *entry) {
    /* A node that is retried may have failed because of the very reply that is cached. */
    bool is_on = invocation_of(entry)->graph->calls.cache == OA_ON && entry->step->attempt == 0;
    return *entry->key && (is_on || entry->always_cached);
}

oa_status oa__cache_find(const oa__call_entry *entry, const oa_cancel *cancel, oa__lease *lease,
                         oa_value **call, oa_error **err) {
    if (!oa__cache_is_wanted(entry))
        return OA_OK;
    OA_TRY(look_up(entry, call, err));
    if (*call)
        return OA_OK;
    oa_store *store = invocation_of(entry)->journal->store;
    OA_AUTO(oa_value) id = oa_value_new_string(entry->key);
    OA_TRY(oa__made(id, err));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__lease_take(lease, store, LEASE_KIND, id, 0, cancel, &failure);
    if (status == OA_ERR_CONFLICT) {
        /* If that call fails, those who waited all go ahead, and do not fail one after another. */
        OA_TRY(oa__lease_take(lease, store, LEASE_KIND, id, OA_UNLIMITED, cancel, err));
        oa__lease_end(lease);
    } else if (status) {
        return oa__fail_again(err, failure);
    }
    return look_up(entry, call, err);
}

oa_status oa__cache_publish(const oa__call_entry *entry, oa__lease *lease, oa_error **err) {
    if (lease->store && *entry->key)
        OA_TRY(oa__call_log_flush(invocation_of(entry)->journal, entry->step->dispatch->task, err));
    oa__lease_end(lease);
    return OA_OK;
}
