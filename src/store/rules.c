/* The rules that the memory store and the SQL store both apply: who may save a run, what a summary
 * holds, and how sessions and counters change. The caller holds whatever lock makes them atomic. */
#include "store/rules.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/value.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static const char *const SUMMARY_FIELDS[] = {
    "run_id", "invocation_id", "correlation_id", "session_id",     "trace_id",      "epoch",
    "status", "graph",         "fingerprint",    "schema_version", "metadata",      "labels",
    "usage",  "started_at",    "error",          "suspension",     "session_owner", "sent"};

static const char *const SESSION_SUMMARY_FIELDS[] = {
    "session_id", "schema_version", "created_at", "updated_at", "version", "owner", "metadata"};

static oa_status refuse_epoch(const char *run_id, int64_t epoch, int64_t run_epoch,
                              oa_save_reason reason, oa_error **err) {
    if (run_epoch == 0)
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%s\" is not in the store", run_id);
    if (reason == OA_SAVE_CLAIM && epoch == 1)
        return oa_fail(err, OA_ERR_CONFLICT, "the store already has a run \"%s\"", run_id);
    return oa_fail(err, OA_ERR_CONFLICT,
                   "run \"%s\" was resumed by someone else (its epoch is %" PRId64
                   ", and this save has %" PRId64 ")",
                   run_id, run_epoch, epoch);
}

oa_status oa__record_check_owner(const oa_value *record, oa_save_reason reason, int64_t run_epoch,
                                 const char *invocation_run_id, oa_error **err) {
    const char *run_id = oa__record_text(record, "run_id");
    int64_t epoch = oa_value_int(oa_value_get(record, "epoch"));
    if (epoch - (reason == OA_SAVE_CLAIM) != run_epoch)
        return refuse_epoch(run_id, epoch, run_epoch, reason, err);
    if (invocation_run_id && strcmp(invocation_run_id, run_id) != 0)
        return oa_fail(err, OA_ERR_CONFLICT, "invocation \"%s\" belongs to run \"%s\"",
                       oa__record_text(record, "invocation_id"), invocation_run_id);
    return OA_OK;
}

oa_status oa__record_check_current(const oa_value *claim, int64_t stored_node_count,
                                   const char *stored_status, oa_error **err) {
    if (stored_status && strcmp(stored_status, "completed") == 0)
        return oa_fail(err, OA_ERR_CONFLICT, "run \"%s\" has completed",
                       oa__record_text(claim, "run_id"));
    if (oa__record_node_count(claim) >= stored_node_count)
        return OA_OK;
    return oa_fail(err, OA_ERR_CONFLICT, "run \"%s\" has saved more steps since it was loaded",
                   oa__record_text(claim, "run_id"));
}

static oa_status pick(const oa_value *record, const char *const *fields, size_t count,
                      oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) picked = oa_value_new_map();
    for (size_t i = 0; i < count; i++) {
        const oa_value *value = oa_value_get(record, fields[i]);
        if (value)
            OA_TRY(oa_value_set(&picked, fields[i], value, err));
    }
    *out = OA_MOVE(picked);
    return OA_OK;
}

oa_status oa__record_summary(const oa_value *record, oa_value **out, oa_error **err) {
    return pick(record, SUMMARY_FIELDS, OA__COUNT(SUMMARY_FIELDS), out, err);
}

/* A filter finds an entry by its spelling, so there 40 is not 40.0. */
static bool has_same_kinds(const oa_value *old, const oa_value *value) {
    for (size_t i = 0; old != value && oa_value_key_at(old, i); i++)
        if (oa_value_kind(oa_value_at(old, i)) !=
            oa_value_kind(oa_value_find(value, oa_value_key_at(old, i))))
            return false;
    return true;
}

static oa__summary_change change_of(const oa_value *key, const oa_value *old,
                                    const oa_value *value) {
    if (oa_value_equal(old, value) && has_same_kinds(old, value))
        return OA__SUMMARY_SAME;
    if (oa__value_is(key, "status") && old && oa__value_is(value, "completed"))
        return OA__SUMMARY_COMPLETED;
    return oa__value_is(key, "usage") ? OA__SUMMARY_NEW_USAGE : OA__SUMMARY_CHANGED;
}

/* `key` may be NULL. */
static oa__summary_change compare_field(const oa_value *left, const oa_value *right,
                                        const oa_value *key) {
    for (size_t i = 0; key && i < OA__COUNT(SUMMARY_FIELDS); i++)
        if (strcmp(oa_value_string(key), SUMMARY_FIELDS[i]) == 0)
            return change_of(key, oa_value_find(left, key), oa_value_find(right, key));
    return OA__SUMMARY_SAME;
}

oa__summary_change oa__record_compare_summaries(const oa_value *left, const oa_value *right) {
    oa__summary_change most = OA__SUMMARY_SAME;
    size_t common = MIN(oa_value_count(left), oa_value_count(right));
    for (size_t i = 0; i < MAX(oa_value_count(left), oa_value_count(right)); i++) {
        if (i < common)
            i = oa__value_next_difference(left, right, i);
        const oa_value *key = oa_value_key_at(left, i);
        const oa_value *other_key = oa_value_key_at(right, i);
        oa__summary_change one = compare_field(left, right, key);
        oa__summary_change other = other_key == key ? one : compare_field(left, right, other_key);
        most = MAX(most, MAX(one, other));
    }
    return most;
}

double oa__record_saved_at(const oa_value *record) {
    return oa_value_float(oa_value_get(record, "last_saved_at"));
}

int64_t oa__record_node_count(const oa_value *record) {
    return (int64_t)oa_value_count(oa_value_get(record, "completed_positions"));
}

oa_status oa__summary_add_progress(oa_value **summary, double saved_at, int64_t node_count,
                                   oa_error **err) {
    OA_TRY(oa_value_set_take(summary, "last_saved_at", OA_TEMP(oa_value_new_float(saved_at)), err));
    return oa_value_set_take(summary, "completed_node_count", OA_TEMP(oa_value_new_int(node_count)),
                             err);
}

oa_status oa__session_succeed(const oa_value *stored, const oa_value *record, oa_value **out,
                              oa_error **err) {
    int64_t version = oa_value_int(oa_value_get(stored, "version"));
    const oa_value *expected = oa_value_get(record, "version");
    if (expected && oa_value_int(expected) != version)
        return oa__fail_as(err, "session_write_conflict", NULL,
                           "session \"%s\" is at version %" PRId64
                           ", and this save expects %" PRId64,
                           oa__record_text(record, "session_id"), version, oa_value_int(expected));
    const oa_value *created_at =
        stored ? oa_value_get(stored, "created_at") : oa_value_get(record, "updated_at");
    OA_AUTO(oa_value) next = oa_value_ref(record);
    if (oa_value_get(stored, "owner") && !oa_value_get(record, "owner"))
        OA_TRY(oa_value_set(&next, "owner", oa_value_get(stored, "owner"), err));
    if (created_at)
        OA_TRY(oa_value_set(&next, "created_at", created_at, err));
    OA_TRY(oa_value_set_take(&next, "version", OA_TEMP(oa_value_new_int(version + 1)), err));
    *out = OA_MOVE(next);
    return OA_OK;
}

oa_status oa__session_summary(const oa_value *record, oa_value **out, oa_error **err) {
    return pick(record, SESSION_SUMMARY_FIELDS, OA__COUNT(SESSION_SUMMARY_FIELDS), out, err);
}

oa_status oa__counter_add(const oa_value *counter, int64_t amount, int64_t ceiling, int64_t *total,
                          oa_error **err) {
    if (counter && oa_value_kind(counter) != OA_KIND_INT)
        return oa_fail(err, OA_ERR_INVALID, "the document is a %s, and a counter must be an int",
                       oa_kind_name(oa_value_kind(counter)));
    int64_t count = oa_value_int(counter);
    if (__builtin_add_overflow(count, amount, total) || (amount > 0 && *total > ceiling))
        return oa_fail(err, OA_ERR_LIMIT,
                       "the counter stands at %" PRId64 " and has no room for %" PRId64 " more",
                       count, amount);
    return OA_OK;
}

bool oa__document_needs_run(const char *collection, const char *run_id) {
    return run_id && strncmp(collection, "oa.", strlen("oa.")) == 0;
}

oa_status oa__no_run_to_list_after(const char *run_id, oa_error **err) {
    return oa_fail(err, OA_ERR_NOT_FOUND, "there is no run \"%.200s\" to list after", run_id);
}
