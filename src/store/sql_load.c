/* Reads records and lists runs, for the store handle, on the reader's connection. A record is read
 * by one statement, and so is seen as it was at one moment. */
#include "store/sql.h"

#include "base/clock.h"
#include "base/value/value.h"
#include "store/calls/sql_calls.h"
#include "store/delta.h"
#include "store/rules.h"
#include "store/sql_history.h"

#include <float.h>
#include <string.h>

/* A page leaves out any summary above this size, so that its memory has a bound. */
#define MAX_PAGED_SUMMARY_BYTES 4096

// clang-format off
/* The condition that `t` is the last snapshot of an invocation, or a delta after it. */
#define FROM_LAST_SNAPSHOT(number)                                                              \
    "t.id >= (SELECT id FROM oa_records WHERE " OA__SQL_RECORDS_OF("id", number)                \
    " AND is_snapshot = 1 ORDER BY id DESC LIMIT 1) AND t.id < " OA__SQL_FIRST_ID(number " + 1")
#define RECORDS_WHERE                                                         \
    "SELECT i.invocation_id, t.checksum, t.data FROM oa_invocations i"        \
    " LEFT JOIN oa_records t ON " FROM_LAST_SNAPSHOT("i.number") " WHERE "

const oa__statement oa__sql_latest_records = {
    "SELECT t.id, t.checksum, t.data FROM oa_records t WHERE " FROM_LAST_SNAPSHOT("$1")
    " ORDER BY t.id"};
static const oa__statement RECORDS_OF_INVOCATION = {
    RECORDS_WHERE "i.invocation_id = $1 ORDER BY t.id"};
static const oa__statement RECORDS_OF_RUN = {
    RECORDS_WHERE "i.number = COALESCE((SELECT invocation FROM oa_runs WHERE run_id = $1),"
    " (SELECT r.invocation FROM oa_invocations j JOIN oa_runs r ON r.run_id = j.run_id"
    " WHERE j.invocation_id = $1)) ORDER BY t.id"};
static const oa__statement INVOCATIONS_OF_RUN = {
    "SELECT number, invocation_id FROM oa_invocations WHERE run_id = $1 ORDER BY number"};
/* A page has more rows than are ever packed into one, so packing cannot fall between two pages. */
static const oa__statement PAGE_OF_RECORDS = {
    "SELECT id, checksum, data, is_snapshot FROM oa_records WHERE id >= $1 AND id < $2"
    " ORDER BY id LIMIT " OA__SQL_NUMBER(OA__SQL_PAGE_ROWS)};

#define SUMMARIES(cursor, summary, tables)                                                      \
    "SELECT " cursor ", i.invocation_id, i.checksum, " summary ", t.saved_at, t.node_count,"    \
    " t.usage, i.status FROM " tables " LEFT JOIN oa_records t ON t.id = (SELECT max(id) FROM oa_records WHERE "  \
    OA__SQL_RECORDS_OF("id", "i.number") ")"
/* The page after the cursor $1, of the runs or invocations with the status $2, or with any, that
 * were last saved from $3 to $4. One that has lost its records is given, to be reported. */
#define PAGE(cursor, tables, beyond, direction, condition)                                      \
    {SUMMARIES(cursor, "CASE WHEN length(i.summary) <= "                                        \
               OA__SQL_NUMBER(MAX_PAGED_SUMMARY_BYTES) " THEN i.summary END", tables)           \
     " WHERE " cursor beyond "$1 AND ($2 IS NULL OR i.status = $2)"                             \
     " AND (t.id IS NULL OR t.saved_at BETWEEN $3 AND $4)" condition                            \
     " ORDER BY " cursor direction " LIMIT " OA__SQL_NUMBER(OA__SQL_PAGE_ROWS)}
#define RUNS "oa_runs r JOIN oa_invocations i ON i.number = r.invocation"
#define TAGGED_RUNS                                                                             \
    "oa_tags g JOIN oa_tags h ON h.run = g.run JOIN oa_runs r ON r.number = g.run"              \
    " JOIN oa_invocations i ON i.number = r.invocation"
#define HAS_TAGS " AND g.tag = $5 AND h.tag = $6"
#define HAS_EXPIRED                                                                             \
    " AND r.number IN (SELECT e.run FROM oa_tags e CROSS JOIN oa_tags g CROSS JOIN oa_tags h"   \
    " WHERE g.run = e.run AND h.run = e.run" HAS_TAGS                                           \
    " AND e.tag BETWEEN " OA__SQL_NUMBER(OA__SQL_FIRST_EXPIRY_TAG) " AND $7)"

static const oa__statement PAGES[] = {
    [0] = PAGE("r.number", RUNS, " > ", "", ""),
    [OA_LIST_NEWEST_FIRST] = PAGE("r.number", RUNS, " < ", " DESC", ""),
    [OA_LIST_INVOCATIONS] = PAGE("i.number", "oa_invocations i", " > ", "", ""),
    [OA_LIST_INVOCATIONS | OA_LIST_NEWEST_FIRST] =
        PAGE("i.number", "oa_invocations i", " < ", " DESC", "")};
static const oa__statement TAGGED_PAGES[] = {
    [0] = PAGE("g.run", TAGGED_RUNS, " > ", "", HAS_TAGS),
    [OA_LIST_NEWEST_FIRST] = PAGE("g.run", TAGGED_RUNS, " < ", " DESC", HAS_TAGS)};
static const oa__statement EXPIRED_PAGES[] = {
    [0] = PAGE("r.number", RUNS, " > ", "", HAS_EXPIRED),
    [OA_LIST_NEWEST_FIRST] = PAGE("r.number", RUNS, " < ", " DESC", HAS_EXPIRED)};
static const oa__statement NUMBER_OF_RUN = {"SELECT number FROM oa_runs WHERE run_id = $1"};
static const oa__statement ONE_SUMMARY = {
    SUMMARIES("i.number", "i.summary", "oa_invocations i") " WHERE i.invocation_id = $1"};
// clang-format on

/* Hears each record that a line gives, or else each call. */
typedef struct listener {
    oa_summary_fn visit;
    oa__stored_call_fn visit_call;
    void *data;
    bool failed;
} listener;

static oa_status hear_call(const char *text, size_t length, const oa_value *record, listener *calls,
                           oa_error **err) {
    if (!calls || !calls->visit_call)
        return OA_OK;
    OA_AUTO(oa_value) call = NULL;
    OA_TRY(oa_value_parse_json(text, length, &call, err));
    oa_status status = calls->visit_call(record, call, calls->data, err);
    calls->failed = status != OA_OK;
    return status;
}

/* The first line of all is the snapshot, or a list that names a session's record to stand for one.
 * Each other line is a delta, or a call that was saved with the line before it. */
static oa_status apply_lines(oa__sql_store *store, oa__sql_query_fn query, const oa__buffer *lines,
                             oa_value **record, listener *saves, oa_error **err) {
    for (const char *at = lines->bytes; at < lines->bytes + lines->length;) {
        size_t length = strcspn(at, "\n");
        if (*at == OA__CALL_MARK) {
            OA_TRY(hear_call(at + 1, length - 1, *record, saves, err));
            at += length + 1;
            continue;
        }
        OA_AUTO(oa_value) line = NULL;
        OA_TRY(oa_value_parse_json(at, length, &line, err));
        bool is_save = *record || oa_value_kind(line) != OA_KIND_LIST;
        if (*record)
            OA_TRY(oa__delta_apply(record, line, err));
        else if (!is_save)
            OA_TRY(oa__history_read_base(store, query, line, record, err));
        else
            *record = OA_MOVE(line);
        oa_status status =
            saves && saves->visit && is_save ? saves->visit(*record, saves->data, err) : OA_OK;
        if (status) {
            saves->failed = true;
            return status;
        }
        at += length + 1;
    }
    return OA_OK;
}

oa_status oa__sql_replay(oa__sql_store *store, oa__sql_query_fn query, const oa_value *rows,
                         const char *key, oa_value **out, size_t *json_bytes, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    int64_t seed = oa__body_seed(key);
    *json_bytes = 0;
    for (size_t i = 0; i < oa_value_count(rows); i++) {
        OA__BUFFER(lines);
        OA_TRY(oa__body_to_lines(store, oa_value_at(rows, i), 1, seed, &lines, err));
        OA_TRY(apply_lines(store, query, &lines, &record, NULL, err));
        seed = oa_value_int(oa__sql_cell(rows, i, 1));
        *json_bytes += lines.length;
    }
    *out = OA_MOVE(record);
    return OA_OK;
}

static oa_status load(oa__sql_store *store, const oa__statement *statement, const char *id,
                      oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, statement, oa_value_pack("[s]", id), &rows, err));
    if (!rows)
        return OA_OK;
    const char *invocation_id = oa_value_string(oa__sql_cell(rows, 0, 0));
    size_t json_bytes = 0;
    return oa__sql_damaged(
        store, oa__sql_replay(store, oa__sql_read, rows, invocation_id, out, &json_bytes, err),
        "the checkpoint of invocation", invocation_id, err);
}

oa_status oa__sql_load(void *data, const char *invocation_id, oa_value **out, oa_error **err) {
    return load(data, &RECORDS_OF_INVOCATION, invocation_id, out, err);
}

oa_status oa__sql_load_run(void *data, const char *id, oa_value **out, oa_error **err) {
    return load(data, &RECORDS_OF_RUN, id, out, err);
}

static oa_status replay_row(oa__sql_store *store, const oa_value *row, const char *invocation_id,
                            int64_t seed, oa_value **record, listener *saves, oa_error **err) {
    OA__BUFFER(lines);
    if (oa_value_int(oa_value_at(row, 3))) {
        oa_value_free(OA_MOVE(*record));
        seed = oa__body_seed(invocation_id);
    }
    oa_status status = oa__body_to_lines(store, row, 1, seed, &lines, err);
    if (status == OA_OK)
        status = apply_lines(store, oa__sql_read, &lines, record, saves, err);
    return saves->failed
               ? status
               : oa__sql_damaged(store, status, "the history of invocation", invocation_id, err);
}

static oa_status replay_invocation(oa__sql_store *store, int64_t number, const char *invocation_id,
                                   listener *saves, oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    int64_t seed = 0;
    for (int64_t next = number * OA__SQL_RECORD_IDS;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_read(store, &PAGE_OF_RECORDS,
                            oa_value_pack("[I, I]", next, (number + 1) * OA__SQL_RECORD_IDS), &rows,
                            err));
        for (size_t i = 0; i < oa_value_count(rows); i++) {
            OA_TRY(
                replay_row(store, oa_value_at(rows, i), invocation_id, seed, &record, saves, err));
            next = oa_value_int(oa__sql_cell(rows, i, 0)) + 1;
            seed = oa_value_int(oa__sql_cell(rows, i, 1));
        }
        if (oa_value_count(rows) < OA__SQL_PAGE_ROWS)
            return OA_OK;
    }
}

static oa_status replay_run(void *data, const char *run_id, listener saves, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(data, &INVOCATIONS_OF_RUN, oa_value_pack("[s]", run_id), &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++)
        OA_TRY(replay_invocation(data, oa_value_int(oa__sql_cell(rows, i, 0)),
                                 oa_value_string(oa__sql_cell(rows, i, 1)), &saves, err));
    return OA_OK;
}

oa_status oa__sql_history(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                          oa_error **err) {
    return replay_run(data, run_id, (listener){.visit = visit, .data = visit_data}, err);
}

oa_status oa__sql_list_calls(void *data, const char *run_id, oa__stored_call_fn visit,
                             void *visit_data, oa_error **err) {
    return replay_run(data, run_id, (listener){.visit_call = visit, .data = visit_data}, err);
}

oa_status oa__sql_update_status(oa_value **summary, const oa_value *status, oa_error **err) {
    return oa__value_is(status, "completed") ? oa_value_set(summary, "status", status, err) : OA_OK;
}

static oa_status update_usage(oa_value **summary, const oa_value *json, oa_error **err) {
    if (!oa_value_string(json))
        return OA_OK;
    oa_value *usage = NULL;
    OA_TRY(oa_value_parse_json(oa_value_string(json), oa_value_count(json), &usage, err));
    return oa_value_set_take(summary, "usage", &usage, err);
}

/* Gives NULL if the invocation has been removed since its page was read. */
static oa_status summarise(oa__sql_store *store, const oa_value *row, oa_value **out,
                           oa_error **err) {
    const char *id = oa_value_string(oa_value_at(row, 1));
    OA_AUTO(oa_value) alone = NULL;
    if (oa_value_kind(oa_value_at(row, 3)) == OA_KIND_NULL) {
        OA_TRY(oa__sql_read(store, &ONE_SUMMARY, oa_value_pack("[s]", id), &alone, err));
        row = oa_value_at(alone, 0);
    }
    if (!row)
        return OA_OK;
    OA_TRY(oa__sql_damaged(store, oa__body_decode(store, row, 2, oa__body_seed(id), out, err),
                           "the summary of invocation", id, err));
    OA_TRY(oa__sql_damaged(store, update_usage(out, oa_value_at(row, 6), err),
                           "the usage of invocation", id, err));
    OA_TRY(oa__sql_update_status(out, oa_value_at(row, 7), err));
    return oa__summary_add_progress(out, oa_value_float(oa_value_at(row, 4)),
                                    oa_value_int(oa_value_at(row, 5)), err);
}

static oa_status read_page(oa__sql_store *store, const oa_run_filter *filter, int64_t cursor,
                           oa_value **rows, oa_error **err) {
    int64_t tags[2];
    uint64_t order = filter->flags & (OA_LIST_NEWEST_FIRST | OA_LIST_INVOCATIONS);
    double from = filter->saved_after != 0 ? filter->saved_after : -FLT_MAX;
    double to = filter->saved_before != 0 ? filter->saved_before : FLT_MAX;
    if ((filter->flags & OA_LIST_INVOCATIONS) || !oa__sql_filter_tags(filter, tags))
        return oa__sql_read(store, &PAGES[order],
                            oa_value_pack("[I, s, f, f]", cursor, filter->status, from, to), rows,
                            err);
    if (filter->flags & OA_LIST_EXPIRED) {
        double now_s = (double)oa__wall_clock_ns() / (double)OA__NS_PER_S;
        return oa__sql_read(store, &EXPIRED_PAGES[order],
                            oa_value_pack("[I, s, f, f, I, I, I]", cursor, filter->status, from, to,
                                          tags[0], tags[1], oa__sql_expiry_tag(now_s)),
                            rows, err);
    }
    return oa__sql_read(
        store, &TAGGED_PAGES[order],
        oa_value_pack("[I, s, f, f, I, I]", cursor, filter->status, from, to, tags[0], tags[1]),
        rows, err);
}

static oa_status first_cursor(oa__sql_store *store, const oa_run_filter *filter, int64_t *out,
                              oa_error **err) {
    *out = filter->flags & OA_LIST_NEWEST_FIRST ? INT64_MAX : 0;
    if (!filter->after)
        return OA_OK;
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_read(store, &NUMBER_OF_RUN, oa_value_pack("[s]", filter->after), &rows, err));
    *out = oa_value_int(oa__sql_cell(rows, 0, 0));
    return oa_value_count(rows) > 0 ? OA_OK : oa__no_run_to_list_after(filter->after, err);
}

oa_status oa__sql_list(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                       void *visit_data, oa_error **err) {
    int64_t cursor = 0;
    OA_TRY(first_cursor(data, filter, &cursor, err));
    for (;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(read_page(data, filter, cursor, &rows, err));
        for (size_t i = 0; i < oa_value_count(rows); i++) {
            OA_AUTO(oa_value) summary = NULL;
            OA_TRY(summarise(data, oa_value_at(rows, i), &summary, err));
            if (summary)
                OA_TRY(visit(summary, visit_data, err));
            cursor = oa_value_int(oa__sql_cell(rows, i, 0));
        }
        if (oa_value_count(rows) < OA__SQL_PAGE_ROWS)
            return OA_OK;
    }
}
