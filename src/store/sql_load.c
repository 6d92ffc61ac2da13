/* Reading checkpoints and listing runs. Each read is one statement, and so sees one moment. */
#include "store/sql.h"

#include "store/delta.h"
#include "store/rules.h"

// clang-format off
#define RECORDS_WHERE                                                  \
    "SELECT i.invocation_id, t.checksum, t.body FROM oa_invocations i" \
    " LEFT JOIN oa_records t ON " OA__SQL_RECORDS_OF("t.id", "i.number") " WHERE "

static const oa__statement RECORDS_OF_INVOCATION = {
    RECORDS_WHERE "i.invocation_id = $1 ORDER BY t.id"};
static const oa__statement RECORDS_OF_RUN = {
    RECORDS_WHERE "i.number = COALESCE((SELECT invocation FROM oa_runs WHERE run_id = $1),"
    " (SELECT r.invocation FROM oa_invocations j JOIN oa_runs r ON r.run_id = j.run_id"
    " WHERE j.invocation_id = $1)) ORDER BY t.id"};

/* The page after the cursor $1, of the runs or invocations with the status $2, or with any. */
#define PAGE(cursor, tables, beyond, direction)                                                  \
    {"SELECT " cursor ", i.invocation_id, i.checksum, i.heading, t.saved_at, t.node_count FROM " \
     tables " LEFT JOIN oa_records t ON t.id = (SELECT max(id) FROM oa_records WHERE "           \
     OA__SQL_RECORDS_OF("id", "i.number") ") WHERE " cursor beyond "$1"                          \
     " AND ($2 IS NULL OR i.status = $2) ORDER BY " cursor direction                             \
     " LIMIT " OA__SQL_NUMBER(OA__SQL_PAGE_ROWS)}
#define RUNS "oa_runs r JOIN oa_invocations i ON i.number = r.invocation"

static const oa__statement PAGES[] = {
    [0] = PAGE("r.number", RUNS, " > ", ""),
    [OA_LIST_NEWEST_FIRST] = PAGE("r.number", RUNS, " < ", " DESC"),
    [OA_LIST_INVOCATIONS] = PAGE("i.number", "oa_invocations i", " > ", ""),
    [OA_LIST_INVOCATIONS | OA_LIST_NEWEST_FIRST] =
        PAGE("i.number", "oa_invocations i", " < ", " DESC")};
// clang-format on

static oa_status replay(const oa_value *rows, const char *invocation_id, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa__body_decode(oa_value_at(rows, 0), 1, oa__body_seed(invocation_id), &record, err));
    for (size_t i = 1; i < oa_value_count(rows); i++) {
        OA_AUTO(oa_value) delta = NULL;
        int64_t seed = oa_value_int(oa__sql_cell(rows, i - 1, 1));
        OA_TRY(oa__body_decode(oa_value_at(rows, i), 1, seed, &delta, err));
        OA_TRY(oa__delta_apply(&record, delta, err));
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
    return oa__sql_damaged(store, replay(rows, invocation_id, out, err),
                           "the checkpoint of invocation", invocation_id, err);
}

oa_status oa__sql_load(void *data, const char *invocation_id, oa_value **out, oa_error **err) {
    return load(data, &RECORDS_OF_INVOCATION, invocation_id, out, err);
}

oa_status oa__sql_load_run(void *data, const char *id, oa_value **out, oa_error **err) {
    return load(data, &RECORDS_OF_RUN, id, out, err);
}

static oa_status summarise(const oa__sql_store *store, const oa_value *row, oa_value **out,
                           oa_error **err) {
    const char *id = oa_value_string(oa_value_at(row, 1));
    OA_TRY(oa__sql_damaged(store, oa__body_decode(row, 2, oa__body_seed(id), out, err),
                           "the summary of invocation", id, err));
    return oa__summary_add_progress(out, oa_value_float(oa_value_at(row, 4)),
                                    oa_value_int(oa_value_at(row, 5)), err);
}

oa_status oa__sql_list(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                       void *visit_data, oa_error **err) {
    int64_t cursor = filter->flags & OA_LIST_NEWEST_FIRST ? INT64_MAX : 0;
    for (;;) {
        OA_AUTO(oa_value) rows = NULL;
        OA_TRY(oa__sql_read(data, &PAGES[filter->flags],
                            oa_value_pack("[I, s]", cursor, filter->status), &rows, err));
        for (size_t i = 0; i < oa_value_count(rows); i++) {
            OA_AUTO(oa_value) summary = NULL;
            OA_TRY(summarise(data, oa_value_at(rows, i), &summary, err));
            OA_TRY(visit(summary, visit_data, err));
            cursor = oa_value_int(oa__sql_cell(rows, i, 0));
        }
        if (oa_value_count(rows) < OA__SQL_PAGE_ROWS)
            return OA_OK;
    }
}
