/* Reads sessions' histories, keeps the latest in memory, and removes those that nothing uses.
 * sql_sessions.c and the files that save, load and remove runs call it, from any thread. It assumes
 * that a committed row never changes, so what is in memory is never out of date. */
#include "store/sql_history.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "store/delta.h"
#include "store/rules.h"

#include <string.h>

#define MAX_REMEMBERED 256
/* Of JSON. The point that was used last is kept whatever its size. */
#define MAX_REMEMBERED_BYTES ((size_t)16 << 20)

struct oa__history_cache {
    size_t count;
    oa__history_point points[MAX_REMEMBERED]; /* the one that was used last comes last */
};

static const oa__statement ROWS = {
    "SELECT position, checksum, data FROM oa_session_records"
    " WHERE history = $1 AND position > $2 AND position <= $3 ORDER BY position"};
static const oa__statement END = {
    "SELECT history, position FROM oa_sessions WHERE session_id = $1"};
static const oa__statement LOCK = {
    "SELECT 1 FROM oa_session_records WHERE history = $1 AND position = 0", .locks = true};
static const oa__statement USE = {"INSERT INTO oa_session_turns VALUES ($1, $2)"};
static const oa__statement LEAVE = {
    "DELETE FROM oa_session_turns WHERE invocation = $1 RETURNING history"};
static const oa__statement IS_USED = {
    "SELECT 1 WHERE EXISTS (SELECT 1 FROM oa_sessions WHERE history = $1)"
    " OR EXISTS (SELECT 1 FROM oa_session_turns WHERE history = $1)"};
static const oa__statement DELETE = {"DELETE FROM oa_session_records WHERE history = $1"};

void oa__history_point_clear(oa__history_point *point) {
    oa_value_free(point->record);
    *point = (oa__history_point){0};
}

/* What is in memory. */

static void forget_at(oa__history_cache *cache, size_t index) {
    oa_value_free(cache->points[index].record);
    memmove(&cache->points[index], &cache->points[index + 1],
            (--cache->count - index) * sizeof *cache->points);
}

/* Running out of memory here only makes later reads longer. */
void oa__history_remember(oa__sql_store *store, const oa__history_point *point, int64_t replaced) {
    OA__LOCKED(&store->mutex);
    if (!store->histories && !(store->histories = OA__NEW(oa__history_cache)))
        return;
    oa__history_cache *cache = store->histories;
    size_t bytes = point->json_bytes;
    for (size_t i = cache->count; i-- > 0;) {
        const oa__history_point *kept = &cache->points[i];
        bool superseded = kept->history == point->history && kept->position == replaced;
        bytes += superseded ? 0 : kept->json_bytes;
        if (superseded || bytes > MAX_REMEMBERED_BYTES)
            forget_at(cache, i);
    }
    if (cache->count == MAX_REMEMBERED)
        forget_at(cache, 0);
    cache->points[cache->count++] = *point;
    oa_value_ref(point->record);
}

void oa__history_forget_all(oa__sql_store *store) {
    OA__LOCKED(&store->mutex);
    while (store->histories && store->histories->count)
        forget_at(store->histories, store->histories->count - 1);
    oa__free(OA_MOVE(store->histories));
}

/* Replaces `*from` with the nearest point that is kept at or before `wanted`. */
static void recall(oa__sql_store *store, const oa__history_point *wanted, oa__history_point *from) {
    OA__LOCKED(&store->mutex);
    for (size_t i = 0; store->histories && i < store->histories->count; i++) {
        const oa__history_point *kept = &store->histories->points[i];
        if (kept->history == wanted->history && kept->position <= wanted->position &&
            kept->position >= from->position)
            *from = *kept;
    }
    oa_value_ref(from->record);
}

/* Reading. */

static oa_status advance(const oa__sql_store *store, oa__history_point *point, const oa_value *row,
                         oa_error **err) {
    OA__BUFFER(json);
    OA_AUTO(oa_value) line = NULL;
    OA_TRY(oa__body_to_lines(store, row, 1, point->checksum, &json, err));
    OA_TRY(oa_value_parse_json(json.bytes, json.length, &line, err));
    if (point->record)
        OA_TRY(oa__delta_apply(&point->record, line, err));
    else
        point->record = OA_MOVE(line);
    point->position = oa_value_int(oa_value_at(row, 0));
    point->checksum = oa_value_int(oa_value_at(row, 1));
    point->json_bytes += json.length;
    return OA_OK;
}

oa_status oa__history_read(oa__sql_store *store, oa__sql_query_fn query, const char *key,
                           oa__history_point *point, oa_error **err) {
    OA__HISTORY_POINT(at);
    at = (oa__history_point){point->history, -1, oa__body_seed(key)};
    recall(store, point, &at);
    int64_t start = at.position;
    OA_AUTO(oa_value) rows = NULL;
    if (start < point->position)
        OA_TRY(query(store, &ROWS, oa_value_pack("[I, I, I]", at.history, start, point->position),
                     &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++)
        OA_TRY(advance(store, &at, oa_value_at(rows, i), err));
    if (at.position != point->position || !at.record)
        return oa_fail(err, OA_ERR_INVALID, "part of the session's history is missing");
    /* The writer also sees rows that may yet be rolled back. */
    if (query == oa__sql_read)
        oa__history_remember(store, &at, start);
    *point = at;
    at.record = NULL;
    return OA_OK;
}

oa_status oa__history_share(oa_value **holder, const oa_value *old, oa_error **err) {
    OA_AUTO(oa_value) state = oa_value_ref(oa_value_get(*holder, "state"));
    if (oa_value_kind(state) != OA_KIND_MAP)
        return OA_OK;
    for (size_t i = 0; i < oa_value_count(state); i++) {
        OA_AUTO(oa_value) field = oa_value_ref(oa_value_at(state, i));
        const oa_value *was = oa_value_find(oa_value_get(old, "state"), oa_value_key_at(state, i));
        const oa_value *first = oa_value_at(field, 0);
        /* A field that was derived from the old one needs nothing, and one that starts otherwise,
         * such as a bounded list, has nothing in place to share. */
        if (!first || first == oa_value_at(was, 0) || !oa_value_equal(first, oa_value_at(was, 0)))
            continue;
        OA_TRY(oa__delta_share(&field, was, err));
        OA_TRY(oa_value_set_at(&state, i, field, err));
    }
    return oa_value_set(holder, "state", state, err);
}

/* Who uses a history. Both sides lock its first row, so none goes while it gains a user. */

oa_status oa__history_use(oa__sql_store *store, int64_t history, int64_t invocation, bool *exists,
                          oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_pack("[I]", history), &rows, err));
    *exists = rows != NULL;
    return rows ? oa__sql_run(store, &USE, oa_value_pack("[I, I]", invocation, history), NULL, err)
                : OA_OK;
}

oa_status oa__history_release(oa__sql_store *store, int64_t history, oa_error **err) {
    OA_AUTO(oa_value) used = NULL;
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_pack("[I]", history), NULL, err));
    OA_TRY(oa__sql_run(store, &IS_USED, oa_value_pack("[I]", history), &used, err));
    return used ? OA_OK : oa__sql_run(store, &DELETE, oa_value_pack("[I]", history), NULL, err);
}

oa_status oa__history_leave(oa__sql_store *store, const oa_value *invocation, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LEAVE, oa_value_pack("[v]", invocation), &rows, err));
    return rows ? oa__history_release(store, oa_value_int(oa__sql_cell(rows, 0, 0)), err) : OA_OK;
}

/* The first row of a turn. */

static oa_status base_at(const oa__history_point *point, oa_value **out, oa_error **err) {
    *out = oa_value_pack("{s:v}", "state", oa_value_get(point->record, "state"));
    return oa__made(*out, err);
}

oa_status oa__history_write_turn(oa__sql_store *store, const oa_value *record, oa__buffer *lines,
                                 int64_t *history, oa_error **err) {
    *history = 0;
    const char *key = oa__record_text(oa_value_get(record, "session_base"), "key");
    OA_AUTO(oa_value) end = NULL;
    if (key && oa__delta_fits(record))
        OA_TRY(oa__sql_read(store, &END, oa_value_pack("[s]", key), &end, err));
    if (!end)
        return OA_OK;
    OA__HISTORY_POINT(point);
    point.history = oa_value_int(oa__sql_cell(end, 0, 0));
    point.position = oa_value_int(oa__sql_cell(end, 0, 1));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__history_read(store, oa__sql_read, key, &point, &failure);
    if (status)
        return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
    /* The run's session may be in another store, and this one's somebody else's. */
    if (!oa_value_equal(oa_value_get(point.record, "owner"), oa_value_get(record, "session_owner")))
        return OA_OK;
    OA_AUTO(oa_value) base = NULL;
    OA_AUTO(oa_value) shared = oa_value_ref(record);
    OA_AUTO(oa_value) began = oa_value_ref(oa_value_get(record, "session_base"));
    OA_AUTO(oa_value) first_line = oa_value_pack("[I, I, s]", point.history, point.position, key);
    OA_TRY(oa__made(first_line, err));
    OA_TRY(base_at(&point, &base, err));
    OA_TRY(oa__history_share(&shared, base, err));
    OA_TRY(oa__history_share(&began, base, err));
    OA_TRY(oa_value_set(&shared, "session_base", began, err));
    oa__json_write(lines, first_line, 0);
    oa__buffer_append_byte(lines, '\n');
    oa__delta_write(lines, base, shared);
    *history = point.history;
    return OA_OK;
}

oa_status oa__history_read_base(oa__sql_store *store, oa__sql_query_fn query,
                                const oa_value *first_line, oa_value **out, oa_error **err) {
    OA__HISTORY_POINT(point);
    point.history = oa_value_int(oa_value_at(first_line, 0));
    point.position = oa_value_int(oa_value_at(first_line, 1));
    OA_TRY(
        oa__history_read(store, query, oa_value_string(oa_value_at(first_line, 2)), &point, err));
    return base_at(&point, out, err);
}
