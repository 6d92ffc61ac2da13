/* The queryable-observer pattern (§9): an observer of the user's own, which nodes read. */
#include "telemetry.h"

#include <pthread.h>

/* Values are immutable, so a read under the lock is a consistent snapshot. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const oa_value *counts;  /* {total, by_kind: {KIND: count}} */
static const oa_value *buckets; /* {INVOCATION_ID: {invocation_id, events}} */

static const oa_value *plus_one(const oa_value *count) {
    return integer(oa_value_int(count) + 1);
}

static oa_status accumulate(const oa_event *event, void *data, oa_error **err) {
    (void)data, (void)err;
    const char *id = oa_event_invocation_id(event);
    const char *kind = text_of("%d", (int)oa_event_get_kind(event));
    pthread_mutex_lock(&mutex);
    const oa_value *by_kind = oa_value_get(counts, "by_kind");
    put(&by_kind, kind, plus_one(oa_value_get(by_kind, kind)));
    counts =
        PACK("{s:v, s:v}", "total", plus_one(oa_value_get(counts, "total")), "by_kind", by_kind);
    put(&buckets, id,
        PACK("{s:s, s:v}", "invocation_id", id, "events",
             plus_one(oa_value_get(oa_value_get(buckets, id), "events"))));
    pthread_mutex_unlock(&mutex);
    return OA_OK;
}

static const oa_value *snapshot(const oa_value *const *variable) {
    pthread_mutex_lock(&mutex);
    const oa_value *value = *variable ? *variable : PACK("{}");
    pthread_mutex_unlock(&mutex);
    return value;
}

static void attach(oa_graph *graph, const fx *list) {
    const fx *spec = fx_at(list, 0);
    fx_choice(fx_get(spec, "kind"), "event_counter|typed_event_counter|per_invocation_accumulator");
    expect(fx_get(spec, "persists_across_invocations"), boolean(true));
    record("queryable", fx_value(fx_get(spec, "name")));
    MUST(oa_graph_add_observer(graph, make_observer(accumulate, NULL), WHY));
}

static void require_observer(const fx *argument) {
    expect(fx_get(argument, "observer_name"), last_of(recorded("queryable")));
}

static const oa_value *own_bucket(const oa_step *step) {
    return oa_value_get(snapshot(&buckets), oa_step_invocation_id(step));
}

static oa_status read_into(oa_step *step, const fx *argument, oa_error **err) {
    const char *field = fx_string(fx_get(argument, "state_field"));
    require_observer(argument);
    switch (fx_choice(fx_get(argument, "method"),
                      "get_count|get_snapshot|get_bucket_for_current_invocation")) {
    case 0:
        return oa_step_write(step, field,
                             integer(oa_value_int(oa_value_get(snapshot(&counts), "total"))), err);
    case 1: return oa_step_write(step, field, snapshot(&counts), err);
    default:
        /* Delivery is asynchronous, so without this the bucket might not be there yet. */
        OA_TRY(oa_graph_drain_events_for(case_graph(), oa_step_invocation_id(step), OA_UNLIMITED,
                                         NULL, err));
        return oa_step_write(step, field, own_bucket(step), err);
    }
}

static oa_status drop(oa_step *step, const fx *argument, oa_error **err) {
    require_observer(argument);
    pthread_mutex_lock(&mutex);
    oa_value *rest = oa_value_ref(buckets);
    oa_status status = oa_value_remove(&rest, oa_step_invocation_id(step), err);
    buckets = keep(rest);
    pthread_mutex_unlock(&mutex);
    return status;
}

static oa_status note_absence(oa_step *step, const fx *field, oa_error **err) {
    return oa_step_write(step, fx_string(field), boolean(!own_bucket(step)), err);
}

static void check_bounds(const fx *expected) {
    FX_EACH (bounds, expected) {
        const oa_value *value = oa_value_get(last_state(), fx_key(bounds));
        if (oa_value_kind(value) != OA_KIND_INT ||
            oa_value_int(value) < fx_int(fx_get(bounds, "min")) ||
            oa_value_int(value) > fx_int(fx_get(bounds, "max")))
            complain(bounds, "got %s", json_of(value));
    }
}

static const oa_value *per_invocation(const fx *expected) {
    (void)expected;
    const oa_value *runs = NULL;
    for (size_t i = 0; i < run_count(); i++) {
        const oa_value *state = oa_outcome_state(run_at(i)->outcome);
        const char *owner = oa_value_string(dig(state, "captured_bucket/invocation_id"));
        put(&runs, fx_string(fx_get(run_at(i)->spec, "name")),
            PACK("{s:b, s:b, s:v}", "captured_bucket_is_non_empty",
                 oa_value_int(dig(state, "captured_bucket/events")) > 0,
                 "captured_bucket_disjoint_from_invocation_1",
                 owner && !same(owner, run_at(0)->invocation_id), "bucket_after_drop_is_absent",
                 oa_value_get(state, "bucket_after_drop_is_absent")));
    }
    return runs;
}

static const oa_value *snapshot_adds_up(const fx *expected) {
    (void)expected;
    int64_t sum = 0;
    EACH (count, dig(last_state(), "observed_snapshot/by_kind"))
        sum += oa_value_int(count);
    return boolean(last_state() && !last_run()->error &&
                   sum == oa_value_int(dig(last_state(), "observed_snapshot/total")));
}

/* The events after the drop made each bucket anew, and nothing has removed it since. */
static const oa_value *buckets_outlive_runs(const fx *expected) {
    (void)expected;
    return boolean(oa_value_count(snapshot(&buckets)) == run_count());
}

// clang-format off
REGISTER(case_directive, "observability", {"queryable_observers", .attach = attach});

REGISTER(node_directive, "observability",
    {"capture_queryable_observer_read_into", read_into},
    {"then_drop_for_current_invocation", drop},
    {"then_assert_bucket_absent_into", note_absence});

REGISTER(assertion, "observability",
    {"final_state_bounds", .check = check_bounds},
    {"per_invocation", per_invocation});

REGISTER(invariant, "observability",
    {"snapshot_total_equals_sum_of_breakdown", snapshot_adds_up},
    {"read_does_not_raise_on_concurrent_write", snapshot_adds_up},
    {"no_auto_drop_on_completion_signal", buckets_outlive_runs});
// clang-format on
