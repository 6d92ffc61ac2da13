/* The SQL store's sessions. A row of oa_sessions holds one's summary, and says where its history
 * ends (sql_history.h). The store handle calls these from any thread, with checked keys. */
#include "store/sql_history.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/random.h"
#include "store/delta.h"
#include "store/rules.h"

/* A new history is not considered until loading has to read this much. */
#define MIN_REPLAY_BYTES ((size_t)64 << 10)

#define SELECT "SELECT session_id, checksum, summary, history, position FROM oa_sessions WHERE "

static const oa__statement FIND = {SELECT "session_id = $1"};
static const oa__statement LOCK = {SELECT "session_id = $1", .locks = true};
static const oa__statement PAGE = {
    SELECT "session_id >= $1 ORDER BY session_id LIMIT " OA__SQL_NUMBER(OA__SQL_PAGE_ROWS)};
/* An absent row cannot be locked. This fails as transient if another process got there first. */
static const oa__statement INSERT = {"INSERT INTO oa_sessions VALUES ($1, $2, $3, $4, $5)",
                                     .blob = 5};
static const oa__statement UPDATE = {"UPDATE oa_sessions SET history = $2, position = $3,"
                                     " checksum = $4, summary = $5 WHERE session_id = $1",
                                     .blob = 5};
static const oa__statement DELETE = {
    "DELETE FROM oa_sessions WHERE session_id = $1 RETURNING history"};
static const oa__statement APPEND = {"INSERT INTO oa_session_records VALUES ($1, $2, $3, $4)",
                                     .blob = 4};

static oa_status read_summary(const oa__sql_store *store, const oa_value *row, oa_value **out,
                              oa_error **err) {
    const char *key = oa_value_string(oa_value_at(row, 0));
    return oa__sql_damaged(store, oa__body_decode(store, row, 1, oa__body_seed(key), out, err),
                           "the summary of session", key, err);
}

static oa_status read_end(oa__sql_store *store, oa__sql_query_fn query, const oa_value *row,
                          oa__history_point *end, oa_error **err) {
    end->history = oa_value_int(oa_value_at(row, 3));
    end->position = oa_value_int(oa_value_at(row, 4));
    return oa__history_read(store, query, oa_value_string(oa_value_at(row, 0)), end, err);
}

oa_status oa__sql_load_session(void *data, const char *session_id, oa_value **out, oa_error **err) {
    /* Its history may be replaced between the two reads. Damage is the same history again. */
    for (int64_t tried = 0;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_read(data, &FIND, oa_value_pack("[s]", session_id), &rows, err));
        if (!rows)
            return OA_OK;
        OA__HISTORY_POINT(end);
        OA_AUTO(oa_error) failure = NULL;
        oa_status status = read_end(data, oa__sql_read, oa_value_at(rows, 0), &end, &failure);
        *out = oa_value_ref(end.record);
        if (status != OA_ERR_INVALID)
            return oa__fail_again(err, failure);
        if (end.history == tried)
            return oa__sql_damaged(data, oa__fail_again(err, failure), "session", session_id, err);
        tried = end.history;
    }
}

typedef struct saving {
    const oa_value *record;
    const char *key;
    oa__history_point end; /* once the record is written */
} saving;

static int64_t new_history(void) {
    uint64_t number = 0;
    oa__unique_bytes(&number, sizeof number);
    return (int64_t)(number >> 1 | UINT64_C(1) << 62);
}

/* Each time that a history doubles, a new one is begun if that would halve it. So a session that
 * only grows is written once, and one that is overwritten does not grow. */
static bool write_delta(const oa__history_point *last, const oa_value *record, oa__buffer *line) {
    if (!last->record || !oa__delta_fits(record))
        return false;
    oa__delta_write(line, last->record, record);
    size_t bytes = last->json_bytes + line->length;
    bool passes_power_of_two = (bytes ^ last->json_bytes) > last->json_bytes;
    if (bytes < MIN_REPLAY_BYTES || !passes_power_of_two)
        return true;
    OA__BODY_BUFFER(whole);
    oa__json_write(&whole, record, 0);
    return whole.failed || 2 * whole.length > bytes;
}

/* Makes the row that follows `last`, or that begins a new history. */
static oa_status encode(const oa__sql_store *store, saving *save, const oa__history_point *last,
                        oa__body *body, oa_error **err) {
    oa__history_point *end = &save->end;
    OA_TRY(oa__history_share(&end->record, last->record, err));
    OA__BODY_BUFFER(delta);
    OA__BODY_BUFFER(whole);
    if (write_delta(last, end->record, &delta)) {
        OA_TRY(oa__body_from_lines(store, &delta, last->checksum, body, err));
        *end = (oa__history_point){last->history, last->position + 1, body->checksum,
                                   last->json_bytes + delta.length, end->record};
        return OA_OK;
    }
    oa__json_write(&whole, end->record, 0);
    OA_TRY(oa__body_from_lines(store, &whole, oa__body_seed(save->key), body, err));
    *end = (oa__history_point){new_history(), 0, body->checksum, whole.length, end->record};
    return OA_OK;
}

static oa_status write_rows(oa__sql_store *store, const saving *save, const oa__body *body,
                            const oa__statement *statement, oa_error **err) {
    const oa__history_point *end = &save->end;
    OA_AUTO(oa_value) summary = NULL;
    OA__BODY(heading);
    OA_TRY(oa__session_summary(end->record, &summary, err));
    OA_TRY(oa__body_encode(store, summary, oa__body_seed(save->key), &heading, err));
    OA_TRY(oa__sql_run(store, statement,
                       oa_value_pack("[s, I, I, I, v]", save->key, end->history, end->position,
                                     heading.checksum, heading.blob),
                       NULL, err));
    return oa__sql_run(
        store, &APPEND,
        oa_value_pack("[I, I, I, v]", end->history, end->position, body->checksum, body->blob),
        NULL, err);
}

static oa_status write_session(oa__sql_store *store, void *data, oa_error **err) {
    saving *save = data;
    oa__history_point_clear(&save->end);
    OA_AUTO(oa_value) rows = NULL;
    OA_AUTO(oa_value) old = NULL;
    OA__HISTORY_POINT(last);
    OA_TRY(oa__sql_run(store, &LOCK, oa_value_pack("[s]", save->key), &rows, err));
    if (rows) {
        OA_TRY(read_summary(store, oa_value_at(rows, 0), &old, err));
        /* A history that is damaged is replaced. */
        OA_AUTO(oa_error) failure = NULL;
        if (read_end(store, oa__sql_run, oa_value_at(rows, 0), &last, &failure) != OA_ERR_INVALID)
            OA_TRY(oa__fail_again(err, failure));
    }
    OA__BODY(body);
    OA_TRY(oa__session_succeed(old, save->record, &save->end.record, err));
    OA_TRY(encode(store, save, &last, &body, err));
    OA_TRY(write_rows(store, save, &body, rows ? &UPDATE : &INSERT, err));
    return rows && save->end.position == 0 ? oa__history_release(store, last.history, err) : OA_OK;
}

oa_status oa__sql_save_session(void *data, const oa_value *record, oa_error **err) {
    saving save = {record, oa__record_text(record, "session_id")};
    oa_status status =
        oa__sql_write_shared(data, "oa.sessions", save.key, write_session, &save, err);
    if (status == OA_OK)
        oa__history_remember(data, &save.end, save.end.position - 1);
    oa__history_point_clear(&save.end);
    return status;
}

static oa_status delete_session(oa__sql_store *store, void *key, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &DELETE, oa_value_pack("[s]", key), &rows, err));
    return rows ? oa__history_release(store, oa_value_int(oa__sql_cell(rows, 0, 0)), err) : OA_OK;
}

oa_status oa__sql_remove_session(void *data, const char *session_id, oa_error **err) {
    oa__history_forget_all(data);
    return oa__sql_delete(data, delete_session, (void *)session_id, err);
}

oa_status oa__sql_list_sessions(void *data, const oa_session_filter *filter, oa_summary_fn visit,
                                void *visit_data, oa_error **err) {
    (void)filter;
    OA__BUFFER(from);
    for (;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_read(data, &PAGE, oa_value_pack("[s]", oa__buffer_text(&from)), &rows, err));
        size_t count = oa_value_count(rows);
        for (size_t i = 0; i < count; i++) {
            OA_AUTO(oa_value) summary = NULL;
            OA_TRY(read_summary(data, oa_value_at(rows, i), &summary, err));
            OA_TRY(visit(summary, visit_data, err));
        }
        if (count < OA__SQL_PAGE_ROWS)
            return OA_OK;
        oa__buffer_truncate(&from, 0);
        oa__buffer_format(&from, "%s\x01", oa_value_string(oa__sql_cell(rows, count - 1, 0)));
        OA_TRY(oa__buffer_check(&from, err));
    }
}
