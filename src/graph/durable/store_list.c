/* Lists runs and sessions by a filter, for callers of store.h. It works over any
 * backend, and assumes only that the backend visits its summaries in order. */
#include "graph/durable/store_handle.h"

#include "base/format/json.h"
#include "base/options.h"
#include "base/value/value.h"
#include "graph/calls/labels.h"
#include "graph/durable/waits.h"

static bool has_text(const oa_value *summary, const char *field, const char *wanted) {
    return !wanted || oa__value_is(oa_value_get(summary, field), wanted);
}

static bool is_between(const oa_value *summary, const char *field, double after, double before) {
    double time = oa_value_float(oa_value_get(summary, field));
    return (after == 0 || time > after) && (before == 0 || time < before);
}

/* `scratch` takes a number's text, and remembers if memory ran out. */
static bool entry_matches(const oa_value *actual, const oa_value *wanted, oa__buffer *scratch) {
    oa_kind kind = oa_value_kind(actual);
    bool spelled = kind == OA_KIND_BOOL || kind == OA_KIND_INT || kind == OA_KIND_FLOAT;
    if (!spelled || oa_value_kind(wanted) != OA_KIND_STRING)
        return oa_value_equal(actual, wanted);
    oa__buffer_truncate(scratch, 0);
    oa__json_write(scratch, actual, 0);
    return oa__value_is(wanted, oa__buffer_text(scratch));
}

static bool has_entries(const oa_value *summary, const char *field, const oa_value *wanted,
                        oa__buffer *scratch) {
    const oa_value *actual = oa_value_get(summary, field);
    for (size_t i = 0; i < oa_value_count(wanted); i++) {
        const oa_value *entry = oa_value_find(actual, oa_value_key_at(wanted, i));
        if (!entry_matches(entry, oa_value_at(wanted, i), scratch))
            return false;
    }
    return true;
}

oa_status oa__store_has_metadata(const oa_value *summary, const oa_value *wanted, bool *matches,
                                 oa_error **err) {
    OA__BUFFER(scratch);
    *matches = has_entries(summary, "metadata", wanted, &scratch);
    return oa__buffer_check(&scratch, err);
}

/* Asking for the suspended runs is asking which wait for an answer, and an evaluation's take none,
 * nor do those that wait for a vendor. Their batch still finds them, by its labels. */
static bool takes_no_answer(const oa_value *summary, const oa_run_filter *filter) {
    return filter->status && !filter->labels && has_text(summary, "status", "suspended") &&
           (oa__is_evaluation_run(summary) || oa_record_waits_for_vendor(summary));
}

static bool run_matches(const oa_value *summary, const oa_run_filter *filter, oa__buffer *scratch) {
    return has_text(summary, "status", filter->status) && !takes_no_answer(summary, filter) &&
           (!(filter->flags & OA_LIST_EXPIRED) || oa__waits_have_expired(summary)) &&
           has_text(summary, "graph", filter->graph) &&
           has_text(summary, "correlation_id", filter->correlation_id) &&
           has_text(summary, "session_id", filter->session_id) &&
           is_between(summary, "last_saved_at", filter->saved_after, filter->saved_before) &&
           has_entries(summary, "metadata", filter->metadata, scratch) &&
           has_entries(summary, "labels", filter->labels, scratch) &&
           (!filter->accept || filter->accept(summary, filter->data));
}

typedef struct run_listing {
    oa_run_filter filter;
    oa_summary_fn visit;
    void *data;
    uint64_t given;
} run_listing;

static bool is_full(const run_listing *listing) {
    return listing->filter.limit && listing->given == listing->filter.limit;
}

static oa_status filter_run(const oa_value *summary, void *data, oa_error **err) {
    run_listing *listing = data;
    OA__BUFFER(scratch);
    if (!run_matches(summary, &listing->filter, &scratch))
        return oa__buffer_check(&scratch, err);
    OA_TRY(listing->visit(summary, listing->data, err));
    listing->given++;
    return is_full(listing) ? OA_ERR_LIMIT : OA_OK;
}

static bool is_map_or_absent(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_MAP || oa_value_kind(value) == OA_KIND_NULL;
}

static oa_status list_runs(oa_store *store, run_listing *listing, oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, list, err));
    const oa_run_filter *filter = &listing->filter;
    if (!is_map_or_absent(filter->metadata) || !is_map_or_absent(filter->labels))
        return oa_fail(err, OA_ERR_INVALID, "a filter's metadata and labels must be maps");
    if (filter->flags & ~(uint64_t)(OA_LIST_NEWEST_FIRST | OA_LIST_INVOCATIONS | OA_LIST_EXPIRED))
        return oa_fail(err, OA_ERR_UNSUPPORTED, "the filter has a flag that this version lacks");
    if (filter->after && (filter->flags & OA_LIST_INVOCATIONS))
        return oa_fail(err, OA_ERR_INVALID, "only a listing of runs can begin after a run");
    /* A backend may ignore expiry, and yet have an index of statuses. */
    oa_run_filter asked = *filter;
    if (filter->flags & OA_LIST_EXPIRED && !filter->status)
        asked.status = "suspended";
    OA_AUTO(oa_error) raised = NULL;
    oa_status status =
        store->backend.list(store->backend.data, &asked, filter_run, listing, &raised);
    return is_full(listing) ? OA_OK : oa__store_settle(status, &raised, err);
}

oa_status oa_store_list_sized(oa_store *store, const oa_run_filter *filter, size_t size,
                              oa_summary_fn visit, void *data, oa_error **err) {
    run_listing listing = {.visit = visit, .data = data};
    OA_TRY(OA__READ_OPTIONS(listing.filter, filter, size, err));
    return list_runs(store, &listing, err);
}

typedef struct session_listing {
    oa_session_filter filter;
    oa_summary_fn visit;
    void *data;
} session_listing;

static oa_status filter_session(const oa_value *summary, void *data, oa_error **err) {
    const session_listing *listing = data;
    const oa_session_filter *filter = &listing->filter;
    bool matches =
        has_text(summary, "schema_version", filter->schema_version) &&
        is_between(summary, "updated_at", filter->updated_after, filter->updated_before) &&
        is_between(summary, "created_at", filter->created_after, 0);
    return matches ? listing->visit(summary, listing->data, err) : OA_OK;
}

oa_status oa_store_list_sessions_sized(oa_store *store, const oa_session_filter *filter,
                                       size_t size, oa_summary_fn visit, void *data,
                                       oa_error **err) {
    OA_TRY(OA__STORE_HAS(store, list_sessions, err));
    session_listing listing = {.visit = visit, .data = data};
    OA_TRY(OA__READ_OPTIONS(listing.filter, filter, size, err));
    return OA__STORE_CALL(store, list_sessions, err, &listing.filter, filter_session, &listing);
}
