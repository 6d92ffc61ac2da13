/* Removes invocations and runs from the SQL store, with their histories, tags and documents. The
 * store handle calls it, and has decided by then that they may go. */
#include "store/calls/sql_calls.h"
#include "store/sql.h"
#include "store/sql_history.h"

static const oa__statement FIND_INVOCATION = {
    "SELECT number, run_id FROM oa_invocations WHERE invocation_id = $1"};
static const oa__statement LOCK_RUN = {"SELECT number, invocation FROM oa_runs WHERE run_id = $1",
                                       .locks = true};
static const oa__statement INVOCATIONS_OF_RUN = {
    "SELECT number FROM oa_invocations WHERE run_id = $1"};
static const oa__statement DELETE_RECORDS = {
    "DELETE FROM oa_records WHERE " OA__SQL_RECORDS_OF("id", "$1")};
static const oa__statement DELETE_INVOCATION = {"DELETE FROM oa_invocations WHERE number = $1"};
static const oa__statement DELETE_DOCUMENTS = {"DELETE FROM oa_documents WHERE run_id = $1"};
static const oa__statement DELETE_RUN = {"DELETE FROM oa_runs WHERE run_id = $1"};

static oa_status delete_invocation(oa__sql_store *store, const oa_value *number, oa_error **err) {
    OA_TRY(oa__history_leave(store, number, err));
    OA_TRY(oa__sql_unindex_calls(store, number, err));
    OA_TRY(oa__sql_run(store, &DELETE_RECORDS, oa_value_pack("[v]", number), NULL, err));
    return oa__sql_run(store, &DELETE_INVOCATION, oa_value_pack("[v]", number), NULL, err);
}

static oa_status delete_run(oa__sql_store *store, const oa_value *run_id, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &INVOCATIONS_OF_RUN, oa_value_pack("[v]", run_id), &rows, err));
    for (size_t i = 0; i < oa_value_count(rows); i++)
        OA_TRY(delete_invocation(store, oa__sql_cell(rows, i, 0), err));
    OA_TRY(oa__sql_run(store, &DELETE_DOCUMENTS, oa_value_pack("[v]", run_id), NULL, err));
    return oa__sql_run(store, &DELETE_RUN, oa_value_pack("[v]", run_id), NULL, err);
}

static oa_status delete_by_id(oa__sql_store *store, const oa_value *id, oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(oa__sql_run(store, &FIND_INVOCATION, oa_value_pack("[v]", id), &found, err));
    if (!found)
        return OA_OK;
    const oa_value *number = oa__sql_cell(found, 0, 0);
    const oa_value *run_id = oa__sql_cell(found, 0, 1);
    OA_TRY(oa__sql_run(store, &LOCK_RUN, oa_value_pack("[v]", run_id), &run, err));
    if (!oa_value_equal(oa__sql_cell(run, 0, 1), number))
        return delete_invocation(store, number, err);
    OA_TRY(oa__sql_retag_stored(store, oa_value_int(oa__sql_cell(run, 0, 0)), oa_value_int(number),
                                NULL, err));
    return delete_run(store, run_id, err);
}

static oa_status delete_all(oa__sql_store *store, void *ids, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(ids); i++)
        OA_TRY(delete_by_id(store, oa_value_at(ids, i), err));
    return OA_OK;
}

oa_status oa__sql_remove(void *data, const oa_value *invocation_ids, oa_error **err) {
    OA_AUTO(oa_value) ids = oa_value_ref(invocation_ids);
    for (size_t i = 0; i < oa_value_count(ids); i++)
        oa__sql_forget_last_save(data, oa_value_string(oa_value_at(ids, i)));
    return oa__sql_delete(data, delete_all, ids, err);
}

static oa_status rewrite(oa__sql_store *store, void *data, oa_error **err) {
    (void)data;
    return store->driver->rewrite(store->writer.handle, err);
}

oa_status oa__sql_rewrite(void *data, oa_error **err) {
    oa__sql_store *store = data;
    oa__history_forget_all(store);
    if (store->driver->rewrite)
        OA_TRY(oa__sql_perform(store, &store->writer, rewrite, NULL, err));
    return oa__sql_wipe(store, err);
}
