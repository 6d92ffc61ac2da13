/* Turns format 1 into format 2, and is the only code that reads format 1. sql_store.c calls it when
 * a store is opened, inside one transaction that it has to itself.
 *
 * Format 1 kept plain JSON, with the same checksums, deltas and summaries, and each invocation had
 * one snapshot, in its first row. So rows are compressed and copied unread. One that was damaged
 * stays so, and stops nothing else. oa_runs and oa_writers are the same in both formats. */
#include "store/sql.h"

#include "base/memory.h"
#include "base/value/value.h"

#define OLD_RECORD_IDS 16777216
/* A row may be large, so few are read at a time. */
#define FEW_ROWS " LIMIT 16"

static const char SET_ASIDE[] = "DROP TABLE oa_format;"
                                "DROP INDEX oa_invocations_run;"
                                "DROP INDEX oa_documents_run;"
                                "ALTER TABLE oa_invocations RENAME TO oa_old_invocations;"
                                "ALTER TABLE oa_records RENAME TO oa_old_records;"
                                "ALTER TABLE oa_documents RENAME TO oa_old_documents";
/* A session was two documents. Its record becomes the first row of its history. */
static const char MOVE_SESSIONS[] =
    "INSERT INTO oa_sessions SELECT key, row_number() OVER (ORDER BY key), 0, checksum, data"
    " FROM oa_documents WHERE collection = 'oa.session_summaries';"
    "INSERT INTO oa_session_records SELECT s.history, 0, d.checksum, d.data FROM oa_sessions s"
    " JOIN oa_documents d ON d.collection = 'oa.sessions' AND d.key = s.session_id;"
    "DELETE FROM oa_documents"
    " WHERE collection IN ('oa.sessions', 'oa.session_summaries')";
static const char DROP_OLD[] =
    "DROP TABLE oa_old_invocations; DROP TABLE oa_old_records; DROP TABLE oa_old_documents";

static const oa__statement OLD_INVOCATIONS = {
    "SELECT number, invocation_id, run_id, status, checksum, heading FROM oa_old_invocations"
    " WHERE number > $1 ORDER BY number" FEW_ROWS};
static const oa__statement OLD_RECORDS = {
    "SELECT id, saved_at, node_count, checksum, body FROM oa_old_records"
    " WHERE id >= $1 AND id < $2 ORDER BY id" FEW_ROWS};
static const oa__statement OLD_DOCUMENTS = {
    "SELECT collection, key, run_id, checksum, body FROM oa_old_documents"
    " WHERE (collection, key) > ($1, $2) ORDER BY collection, key" FEW_ROWS};
static const oa__statement FIRST_OLD_DOCUMENT = {
    "SELECT collection, key, run_id, checksum, body FROM oa_old_documents"
    " ORDER BY collection, key LIMIT 1"};
/* Invocations are numbered afresh and in order, so a new number is never a later one's old. */
static const oa__statement RENUMBER = {
    "UPDATE oa_runs SET invocation = $3 WHERE run_id = $1 AND invocation = $2 RETURNING number"};
static const oa__statement INSERT_DOCUMENT = {
    "INSERT INTO oa_documents VALUES ($1, $2, $3, $4, $5)", .blob = 5};

/* The row keeps its old checksum, so that of `out` is not used. */
static oa_status compress(const oa__sql_store *store, const oa_value *json, oa__body *out,
                          oa_error **err) {
    OA__BUFFER(text);
    if (oa_value_string(json))
        oa__buffer_append(&text, oa_value_string(json), oa_value_count(json));
    return oa__body_from_lines(store, &text, 0, out, err);
}

static oa_status copy_record(oa__sql_store *store, const oa_value *row, int64_t invocation,
                             oa_error **err) {
    int64_t place = oa_value_int(oa_value_at(row, 0)) % OLD_RECORD_IDS;
    OA__BODY(body);
    OA_TRY(compress(store, oa_value_at(row, 4), &body, err));
    return oa__sql_run(
        store, &oa__sql_insert_record,
        oa_value_pack("[I, i, v, v, v, v, n]", invocation * OA__SQL_RECORD_IDS + place, place == 0,
                      oa_value_at(row, 1), oa_value_at(row, 2), oa_value_at(row, 3), body.blob),
        NULL, err);
}

static oa_status copy_records(oa__sql_store *store, int64_t old_number, int64_t invocation,
                              oa_error **err) {
    int64_t end = (old_number + 1) * OLD_RECORD_IDS;
    for (int64_t next = old_number * OLD_RECORD_IDS;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_run(store, &OLD_RECORDS, oa_value_pack("[I, I]", next, end), &rows, err));
        if (!rows)
            return OA_OK;
        for (size_t i = 0; i < oa_value_count(rows); i++)
            OA_TRY(copy_record(store, oa_value_at(rows, i), invocation, err));
        next = oa_value_int(oa__sql_cell(rows, oa_value_count(rows) - 1, 0)) + 1;
    }
}

static oa_status tag_run(oa__sql_store *store, int64_t run, const oa_value *json, oa_error **err) {
    OA_AUTO(oa_value) summary = NULL;
    if (oa_value_string(json) && oa_value_parse_json(oa_value_string(json), oa_value_count(json),
                                                     &summary, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    return oa__sql_retag(store, run, NULL, summary, err);
}

static oa_status copy_invocation(oa__sql_store *store, const oa_value *row, oa_error **err) {
    const oa_value *old_number = oa_value_at(row, 0);
    const oa_value *run_id = oa_value_at(row, 2);
    OA__BODY(summary);
    OA_AUTO(oa_value) inserted = NULL;
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(compress(store, oa_value_at(row, 5), &summary, err));
    OA_TRY(oa__sql_run(store, &oa__sql_insert_invocation,
                       oa_value_pack("[v, v, v, v, v]", oa_value_at(row, 1), run_id,
                                     oa_value_at(row, 3), oa_value_at(row, 4), summary.blob),
                       &inserted, err));
    const oa_value *number = oa__sql_cell(inserted, 0, 0);
    OA_TRY(copy_records(store, oa_value_int(old_number), oa_value_int(number), err));
    OA_TRY(oa__sql_run(store, &RENUMBER, oa_value_pack("[v, v, v]", run_id, old_number, number),
                       &run, err));
    return run ? tag_run(store, oa_value_int(oa__sql_cell(run, 0, 0)), oa_value_at(row, 5), err)
               : OA_OK;
}

static oa_status copy_invocations(oa__sql_store *store, oa_error **err) {
    for (int64_t after = 0;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_run(store, &OLD_INVOCATIONS, oa_value_pack("[I]", after), &rows, err));
        if (!rows)
            return OA_OK;
        for (size_t i = 0; i < oa_value_count(rows); i++)
            OA_TRY(copy_invocation(store, oa_value_at(rows, i), err));
        after = oa_value_int(oa__sql_cell(rows, oa_value_count(rows) - 1, 0));
    }
}

static oa_status rename_key(oa_value **map, const char *old, const char *key, oa_error **err) {
    OA_AUTO(oa_value) value = oa_value_ref(oa_value_get(*map, old));
    if (!value)
        return OA_OK;
    OA_TRY(oa_value_remove(map, old, err));
    return oa_value_set(map, key, value, err);
}

/* A batch's entry, or its announcement to workers. Of its sources, format 1 knew only the pipeline
 * file. Leaves `out` empty if the document is damaged. */
static oa_status convert_batch(const oa__sql_store *store, const oa_value *row, oa__body *out,
                               oa_error **err) {
    const oa_value *json = oa_value_at(row, 4);
    int64_t seed = oa__body_seed(oa_value_string(oa_value_at(row, 1)));
    OA__BUFFER(text);
    OA__BODY(old);
    OA_AUTO(oa_value) batch = NULL;
    if (oa_value_string(json))
        oa__buffer_append(&text, oa_value_string(json), oa_value_count(json));
    OA_TRY(oa__body_from_lines(store, &text, seed, &old, err));
    if (old.checksum != oa_value_int(oa_value_at(row, 3)))
        return OA_OK;
    OA_TRY(oa_value_parse_json(oa__buffer_text(&text), text.length, &batch, err));
    OA_TRY(rename_key(&batch, "sitting", "execution", err));
    OA_TRY(rename_key(&batch, "roster", "row_index", err));
    oa_value *sources =
        oa_value_pack("{s:{s:v}}", "the pipeline file", "hash", oa_value_get(batch, "fingerprint"));
    OA_TRY(oa_value_set_take(&batch, "sources", &sources, err));
    OA_TRY(oa_value_remove(&batch, "fingerprint", err));
    OA_TRY(oa_value_set(&batch, "has_unmarked_runs", oa_value_new_bool(true), err));
    return oa__body_encode(store, batch, seed, out, err);
}

static oa_status copy_document(oa__sql_store *store, const oa_value *row, oa_error **err) {
    bool is_announcement = oa__value_is(oa_value_at(row, 0), "oa.batch_offers");
    OA__BODY(batch);
    if (is_announcement || oa__value_is(oa_value_at(row, 0), "oa.batches"))
        OA_TRY(convert_batch(store, row, &batch, err));
    if (batch.blob)
        return oa__sql_run(store, &INSERT_DOCUMENT,
                           oa_value_pack("[s, v, v, I, v]",
                                         is_announcement ? "oa.batch_announcements" : "oa.batches",
                                         oa_value_at(row, 1), oa_value_at(row, 2), batch.checksum,
                                         batch.blob),
                           NULL, err);
    OA__BODY(body);
    OA_TRY(compress(store, oa_value_at(row, 4), &body, err));
    return oa__sql_run(store, &INSERT_DOCUMENT,
                       oa_value_pack("[v, v, v, v, v]", oa_value_at(row, 0), oa_value_at(row, 1),
                                     oa_value_at(row, 2), oa_value_at(row, 3), body.blob),
                       NULL, err);
}

static oa_status copy_documents(oa__sql_store *store, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &FIRST_OLD_DOCUMENT, oa_value_new_list(), &rows, err));
    while (rows) {
        OA_AUTO(oa_value) page = OA_MOVE(rows);
        for (size_t i = 0; i < oa_value_count(page); i++)
            OA_TRY(copy_document(store, oa_value_at(page, i), err));
        const oa_value *last = oa_value_at(page, oa_value_count(page) - 1);
        OA_TRY(oa__sql_run(store, &OLD_DOCUMENTS,
                           oa_value_pack("[v, v]", oa_value_at(last, 0), oa_value_at(last, 1)),
                           &rows, err));
    }
    return OA_OK;
}

oa_status oa__sql_set_format_1_aside(oa__sql_store *store, oa_error **err) {
    return store->driver->execute(store->writer.handle, SET_ASIDE, err);
}

oa_status oa__sql_copy_format_1(oa__sql_store *store, oa_error **err) {
    OA_TRY(copy_invocations(store, err));
    OA_TRY(copy_documents(store, err));
    OA_TRY(store->driver->execute(store->writer.handle, MOVE_SESSIONS, err));
    return store->driver->execute(store->writer.handle, DROP_OLD, err);
}
