/* Writes, indexes and finds the calls of the SQL store, for sql_save.c, sql_remove.c and the store
 * handle. It assumes that a call's `key` is the first thing in its line, so that finding and
 * removing one parses no other. */
#include "store/calls/sql_calls.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* What comes before the key in the line of a call that has one. */
#define KEY_START "\n+{\"key\":\""
/* How many digits of a key the index holds. The line has them all. */
#define INDEXED_DIGITS 15

// clang-format off
#define IDS OA__SQL_NUMBER(OA__SQL_RECORD_IDS)
/* {checksum, data, is_snapshot, invocation_id, the checksum of the row before} of the rows `t`. */
#define ROWS(tables)                                                                      \
    "SELECT t.checksum, t.data, t.is_snapshot, i.invocation_id,"                          \
    " (SELECT checksum FROM oa_records WHERE id = t.id - 1) FROM " tables

static const oa__statement ROWS_OF_INVOCATION = {
    ROWS("oa_invocations i JOIN oa_records t ON " OA__SQL_RECORDS_OF("t.id", "i.number"))
    " WHERE i.number = $1 ORDER BY t.id"};
/* The row may since have been packed into the invocation's first. */
static const oa__statement ROWS_WITH_KEY = {
    ROWS("(SELECT max(record) AS id FROM oa_replies WHERE key = $1) k"
         " JOIN oa_invocations i ON i.number = k.id / " IDS
         " JOIN oa_records t ON t.id IN (k.id, k.id - k.id % " IDS ")")
    " WHERE t.id = k.id OR length(t.data) <= 2 * " OA__SQL_NUMBER(OA__SQL_MAX_PACKED_BYTES)
    " ORDER BY t.id DESC"};
static const oa__statement INDEX = {"INSERT INTO oa_replies VALUES ($1, $2) ON CONFLICT DO NOTHING"};
static const oa__statement UNINDEX = {
    "DELETE FROM oa_replies WHERE key = $1 AND " OA__SQL_RECORDS_OF("record", "$2")};
#define IS_OLD                                                                            \
    " FROM oa_replies WHERE COALESCE((SELECT saved_at FROM oa_records WHERE id <= record" \
    " AND id >= record - record % " IDS " ORDER BY id DESC LIMIT 1), 0) < $1"
static const oa__statement COUNT_OLD = {"SELECT count(*)" IS_OLD};
static const oa__statement DELETE_OLD = {"DELETE" IS_OLD};
// clang-format on

static int64_t indexed_part(const char *key) {
    char digits[INDEXED_DIGITS + 1] = "";
    memcpy(digits, key, strnlen(key, INDEXED_DIGITS));
    return strtoll(digits, NULL, 16);
}

void oa__sql_write_calls(oa__buffer *lines, const oa_value *calls) {
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        oa__buffer_append_byte(lines, '\n');
        oa__buffer_append_byte(lines, OA__CALL_MARK);
        oa__json_write(lines, oa_value_at(calls, i), 0);
    }
}

oa_status oa__sql_index_calls(oa__sql_store *store, const oa_value *calls, int64_t id,
                              oa_error **err) {
    for (size_t i = 0; i < oa_value_count(calls); i++) {
        const char *key = oa_value_string(oa_value_get(oa_value_at(calls, i), "key"));
        if (key)
            OA_TRY(oa__sql_run(store, &INDEX, oa_value_pack("[I, I]", indexed_part(key), id), NULL,
                               err));
    }
    return OA_OK;
}

/* A damaged row counts as empty: it must neither stop its run's removal nor fail another run. */
static oa_status read_row_if_sound(const oa__sql_store *store, const oa_value *row,
                                   oa__buffer *lines, oa_error **err) {
    bool is_snapshot = oa_value_int(oa_value_at(row, 2)) != 0;
    int64_t seed = is_snapshot ? oa__body_seed(oa_value_string(oa_value_at(row, 3)))
                               : oa_value_int(oa_value_at(row, 4));
    oa_status status = oa__body_to_lines(store, row, 0, seed, lines, NULL);
    if (status)
        oa__buffer_free(lines);
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

oa_status oa__sql_unindex_calls(oa__sql_store *store, const oa_value *invocation, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &ROWS_OF_INVOCATION, oa_value_pack("[v]", invocation), &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        OA__BUFFER(lines);
        OA_TRY(read_row_if_sound(store, oa_value_at(rows, i), &lines, err));
        for (const char *at = oa__buffer_text(&lines); (at = strstr(at, KEY_START));) {
            at += strlen(KEY_START);
            OA_TRY(oa__sql_run(store, &UNINDEX,
                               oa_value_pack("[I, v]", indexed_part(at), invocation), NULL, err));
        }
    }
    return OA_OK;
}

static oa_status find(void *data, const char *key, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(data, &ROWS_WITH_KEY, oa_value_pack("[I]", indexed_part(key)), &rows, err));
    char start[sizeof KEY_START + OA__CALL_KEY_SIZE];
    (void)snprintf(start, sizeof start, KEY_START "%s", key);
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        OA__BUFFER(lines);
        OA_TRY(read_row_if_sound(data, oa_value_at(rows, i), &lines, err));
        const char *newest = NULL;
        for (const char *at = oa__buffer_text(&lines); (at = strstr(at, start)); at = newest)
            newest = strchr(at, '{');
        if (newest)
            return oa_value_parse_json(newest, strcspn(newest, "\n"), out, err);
    }
    return OA_OK;
}

typedef struct forgetting {
    double saved_before;
    uint64_t count;
} forgetting;

static oa_status delete_old(oa__sql_store *store, void *data, oa_error **err) {
    forgetting *self = data;
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &COUNT_OLD, oa_value_pack("[f]", self->saved_before), &rows, err));
    self->count = (uint64_t)oa_value_int(oa__sql_cell(rows, 0, 0));
    return oa__sql_run(store, &DELETE_OLD, oa_value_pack("[f]", self->saved_before), NULL, err);
}

static oa_status forget(void *data, double saved_before, uint64_t *count, oa_error **err) {
    forgetting self = {saved_before, 0};
    OA_TRY(oa__sql_delete(data, delete_old, &self, err));
    *count = self.count;
    return OA_OK;
}

const oa__call_backend oa__sql_call_backend = {oa__sql_save_with_calls, oa__sql_list_calls, find,
                                               forget};
