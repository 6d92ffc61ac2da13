/* Checks the caller's metadata (observability §3.4), and carries it through a task, for admit.c and
 * for steps. A task's metadata belongs to its thread; observers add theirs through a scope. */
#include "graph/run/metadata.h"

#include "graph/events/observer_metadata.h"
#include "graph/run/attempt.h"
#include "graph/run/task.h"

#include <string.h>

#define KEY_NAME(constant, name) name,
static const char *const key_names[] = {OA__RESERVED_KEYS(KEY_NAME) OA__PREFIXED_KEYS(KEY_NAME)};
static const char *const reserved_prefixes[] = {"openarmature.", OA__KEY_PREFIX, "gen_ai."};

const char *oa__key_name(oa__key key) {
    return key_names[key];
}

static oa_status check_key(const oa_value *key, oa_error **err) {
    const char *text = oa_value_string(key);
    if (*text == '\0' || strlen(text) != oa_value_count(key))
        return oa_fail(err, OA_ERR_INVALID, "a key must not be empty or hold NUL");
    for (size_t i = 0; i < OA__COUNT(reserved_prefixes); i++)
        if (*text == *reserved_prefixes[i] &&
            strncmp(text, reserved_prefixes[i], strlen(reserved_prefixes[i])) == 0)
            return oa_fail(err, OA_ERR_INVALID, "the prefix \"%s\" is reserved",
                           reserved_prefixes[i]);
    for (size_t i = 0; i < OA__COUNT(key_names); i++)
        if (*text == *key_names[i] && strcmp(text, key_names[i]) == 0)
            return oa_fail(err, OA_ERR_INVALID, "the name is reserved");
    return OA_OK;
}

static bool is_scalar(oa_kind kind) {
    return kind != OA_KIND_NULL && kind != OA_KIND_LIST && kind != OA_KIND_MAP;
}

static oa_status check_value(const oa_value *value, oa_error **err) {
    oa_kind kind = oa_value_kind(value);
    if (is_scalar(kind))
        return OA_OK;
    if (kind != OA_KIND_LIST)
        return oa_fail(err, OA_ERR_INVALID,
                       "expected a string, a number, a boolean or a list of one of those, got %s",
                       oa_kind_name(kind));
    oa_kind first = oa_value_kind(oa_value_at(value, 0));
    for (size_t i = 0; i < oa_value_count(value); i++)
        if (!is_scalar(first) || oa_value_kind(oa_value_at(value, i)) != first)
            return oa_fail(err, OA_ERR_INVALID,
                           "a list must be all strings, all integers, all floats or all booleans, "
                           "and item %zu is %s",
                           i, oa_kind_name(oa_value_kind(oa_value_at(value, i))));
    return OA_OK;
}

oa_status oa_metadata_check(const oa_value *entries, oa_error **err) {
    if (entries && oa_value_kind(entries) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "metadata must be a map, not %s",
                       oa_kind_name(oa_value_kind(entries)));
    for (size_t i = 0; i < oa_value_count(entries); i++) {
        const oa_value *key = oa_value_key_at(entries, i);
        oa_status status = check_key(key, err);
        if (status == OA_OK)
            status = check_value(oa_value_at(entries, i), err);
        if (status)
            return oa_error_wrap(err, status, "metadata key \"%.200s\"", oa_value_string(key));
    }
    return OA_OK;
}

oa__metadata oa__metadata_copy(const oa__metadata *metadata) {
    return (oa__metadata){oa_value_ref(metadata->live), oa_value_ref(metadata->added),
                          oa_value_ref(metadata->below)};
}

void oa__metadata_clear(oa__metadata *metadata) {
    oa_value_free(metadata->live);
    oa_value_free(metadata->added);
    oa_value_free(metadata->below);
    *metadata = (oa__metadata){0};
}

static oa_status add(oa__metadata *metadata, const oa_value *entries, oa_error **err) {
    OA_AUTO(oa_value) live = oa_value_ref(metadata->live);
    OA_TRY(oa_value_extend(&live, entries, err));
    OA_TRY(oa_value_extend(&metadata->added, entries, err));
    oa__value_assign(&metadata->live, live);
    return OA_OK;
}

void oa__metadata_restore(oa__metadata *metadata, const oa__metadata *earlier) {
    if (earlier->added && add(metadata, earlier->added, NULL))
        return;
    if (earlier->below && oa_value_extend(&metadata->below, earlier->below, NULL))
        return;
}

oa_value *oa__task_span_metadata(const oa__task *task) {
    OA_AUTO(oa_value) shown = oa_value_ref(task->metadata.live);
    if (oa_value_extend(&shown, task->metadata.below, NULL))
        return oa_value_ref(task->metadata.live);
    return OA_MOVE(shown);
}

const oa_value *oa_step_metadata(const oa_step *step) {
    /* The empty map is static, so it can be lent. */
    return step && step->dispatch ? step->dispatch->task->metadata.live : oa_value_new_map();
}

oa_status oa_step_add_metadata(oa_step *step, const oa_value *entries, oa_error **err) {
    OA_TRY(oa__made(entries, err));
    OA_TRY(oa_metadata_check(entries, err));
    if (!step || !step->dispatch || oa_value_count(entries) == 0)
        return OA_OK;
    OA_AUTO(oa_value) fields = oa_value_pack("{s:v}", "entries", entries);
    OA_TRY(oa__made(fields, err));
    OA_TRY(add(&step->dispatch->task->metadata, entries, err));
    oa__step_emit(step, (oa_event){.kind = OA_EVENT_METADATA_ADDED, .fields = fields});
    return OA_OK;
}

oa_status oa__task_take_pending_metadata(oa__task *task, oa_scope *scope, oa_error **err) {
    OA_AUTO(oa_value) entries = oa__observer_metadata_take(scope);
    return entries ? add(&task->metadata, entries, err) : OA_OK;
}
