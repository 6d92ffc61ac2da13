/* Writing and removing checkpoints.
 *
 * An invocation's rows in oa_records are a snapshot and the deltas since. An ordinary step adds one
 * small row and changes nothing else, so its commit writes one page. */
#include "store/sql.h"

#include "base/memory.h"
#include "base/thread.h"
#include "store/delta.h"
#include "store/rules.h"

/* An invocation's rows are not worth compacting until they weigh this much. */
#define MIN_COMPACTION_BYTES ((size_t)256 << 10)

#define OF_INVOCATION OA__SQL_RECORDS_OF("id", "$1")

static const oa__statement LOCK_RUN = {"SELECT epoch, invocation FROM oa_runs WHERE run_id = $1",
                                       .locks = true};
static const oa__statement INSERT_RUN = {
    "INSERT INTO oa_runs (run_id, epoch, invocation) VALUES ($1, $2, $3)"};
static const oa__statement UPDATE_RUN = {
    "UPDATE oa_runs SET epoch = $2, invocation = $3 WHERE run_id = $1"};
static const oa__statement FIND_INVOCATION = {
    "SELECT number, run_id FROM oa_invocations WHERE invocation_id = $1"};
static const oa__statement FIND_STATUS = {"SELECT status FROM oa_invocations WHERE number = $1"};
static const oa__statement INSERT_INVOCATION = {
    "INSERT INTO oa_invocations (invocation_id, run_id, status, checksum, heading)"
    " VALUES ($1, $2, $3, $4, $5) RETURNING number"};
static const oa__statement UPDATE_INVOCATION = {
    "UPDATE oa_invocations SET status = $2, checksum = $3, heading = $4 WHERE number = $1"};
static const oa__statement LAST_RECORD = {
    "SELECT id, checksum, node_count FROM oa_records WHERE " OF_INVOCATION
    " ORDER BY id DESC LIMIT 1"};
static const oa__statement INSERT_RECORD = {"INSERT INTO oa_records VALUES ($1, $2, $3, $4, $5)"};
static const oa__statement DELETE_RECORDS = {"DELETE FROM oa_records WHERE " OF_INVOCATION};

/* The last row that this process committed for an invocation, and the record that it gives. */
typedef struct last_save {
    oa_value *record;
    int64_t id;
    int64_t checksum;
    size_t stored_bytes;  /* in all of the invocation's rows */
    size_t weighed_bytes; /* in those that it had when a snapshot was last made */
} last_save;

typedef struct saving {
    const oa_value *record;
    oa_save_reason reason;
    const char *invocation_id;
    last_save *last; /* NULL if this process has none */
    /* Whichever of these the save is expected to need is made before it takes its turn. */
    oa__body delta;
    oa__body snapshot;
    oa__body summary;
    last_save written;
} saving;

void oa__sql_last_save_free(void *item) {
    if (item)
        oa_value_free(((last_save *)item)->record);
    oa__free(item);
}

static void saving_free(saving *save) {
    oa__sql_last_save_free(save->last);
    oa__body_free(&save->delta);
    oa__body_free(&save->snapshot);
    oa__body_free(&save->summary);
}

static oa_status encode_summary(saving *save, oa_error **err) {
    OA_AUTO(oa_value) summary = NULL;
    OA_TRY(oa__record_summary(save->record, &summary, err));
    return oa__body_encode(summary, oa__body_seed(save->invocation_id), &save->summary, err);
}

static oa_status encode_snapshot(saving *save, oa_error **err) {
    if (save->snapshot.text)
        return OA_OK;
    OA_TRY(encode_summary(save, err));
    return oa__body_encode(save->record, oa__body_seed(save->invocation_id), &save->snapshot, err);
}

/* Each time that the rows double, a snapshot replaces them if it would halve them. So what is
 * overwritten is dropped, and a history that only grows is written just once. */
static oa_status weigh_compaction(saving *save, bool *pays, oa_error **err) {
    last_save *last = save->last;
    if (last->stored_bytes < MIN_COMPACTION_BYTES || last->stored_bytes < 2 * last->weighed_bytes)
        return OA_OK;
    OA_TRY(encode_snapshot(save, err));
    last->weighed_bytes = last->stored_bytes;
    *pays = 2 * oa_value_count(save->snapshot.text) <= last->stored_bytes;
    return OA_OK;
}

static oa_status encode(saving *save, oa_error **err) {
    const last_save *last = save->last;
    bool whole = !last || save->reason == OA_SAVE_CLAIM || !oa__delta_fits(save->record) ||
                 (last->id + 1) % OA__SQL_RECORD_IDS == 0;
    if (!whole)
        OA_TRY(weigh_compaction(save, &whole, err));
    if (whole)
        return encode_snapshot(save, err);
    OA__BODY_BUFFER(delta);
    oa__delta_write(&delta, last->record, save->record);
    OA_TRY(oa__body_from_json(&delta, last->checksum, &save->delta, err));
    return oa__record_same_summary(last->record, save->record) ? OA_OK : encode_summary(save, err);
}

static const char *status_of(const saving *save) {
    const char *status = oa__record_text(save->record, "status");
    return status ? status : "";
}

static oa_status update_summary(oa__sql_store *store, const saving *save, int64_t invocation,
                                oa_error **err) {
    return oa__sql_run(store, &UPDATE_INVOCATION,
                       oa_value_pack("[I, s, I, v]", invocation, status_of(save),
                                     save->summary.checksum, save->summary.text),
                       NULL, err);
}

static oa_status insert_record(oa__sql_store *store, saving *save, int64_t id, const oa__body *body,
                               oa_error **err) {
    save->written.id = id;
    save->written.checksum = body->checksum;
    return oa__sql_run(store, &INSERT_RECORD,
                       oa_value_pack("[I, f, I, I, v]", id, oa__record_saved_at(save->record),
                                     oa__record_node_count(save->record), body->checksum,
                                     body->text),
                       NULL, err);
}

static oa_status write_delta(oa__sql_store *store, saving *save, int64_t invocation,
                             oa_error **err) {
    if (save->summary.text)
        OA_TRY(update_summary(store, save, invocation, err));
    save->written.weighed_bytes = save->last->weighed_bytes;
    save->written.stored_bytes = save->last->stored_bytes + oa_value_count(save->delta.text);
    return insert_record(store, save, save->last->id + 1, &save->delta, err);
}

static oa_status insert_invocation(oa__sql_store *store, const saving *save, int64_t *invocation,
                                   oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &INSERT_INVOCATION,
                       oa_value_pack("[s, v, s, I, v]", save->invocation_id,
                                     oa_value_get(save->record, "run_id"), status_of(save),
                                     save->summary.checksum, save->summary.text),
                       &rows, err));
    *invocation = oa_value_int(oa__sql_cell(rows, 0, 0));
    return OA_OK;
}

static oa_status write_snapshot(oa__sql_store *store, saving *save, int64_t run_epoch,
                                oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__sql_run(store, &FIND_INVOCATION, oa_value_pack("[s]", save->invocation_id), &found,
                       err));
    OA_TRY(oa__record_check_owner(save->record, save->reason, run_epoch,
                                  oa_value_string(oa__sql_cell(found, 0, 1)), err));
    OA_TRY(encode_snapshot(save, err));
    int64_t invocation = oa_value_int(oa__sql_cell(found, 0, 0));
    if (found) {
        OA_TRY(update_summary(store, save, invocation, err));
        OA_TRY(oa__sql_run(store, &DELETE_RECORDS, oa_value_pack("[I]", invocation), NULL, err));
    } else {
        OA_TRY(insert_invocation(store, save, &invocation, err));
    }
    OA_TRY(oa__sql_run(store, run_epoch ? &UPDATE_RUN : &INSERT_RUN,
                       oa_value_pack("[v, v, I]", oa_value_get(save->record, "run_id"),
                                     oa_value_get(save->record, "epoch"), invocation),
                       NULL, err));
    save->written.stored_bytes = save->written.weighed_bytes = oa_value_count(save->snapshot.text);
    return insert_record(store, save, invocation * OA__SQL_RECORD_IDS, &save->snapshot, err);
}

static oa_status lock_run(oa__sql_store *store, const oa_value *run_id, int64_t *epoch,
                          int64_t *invocation, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK_RUN, oa_value_pack("[v]", run_id), &rows, err));
    *epoch = oa_value_int(oa__sql_cell(rows, 0, 0));
    *invocation = oa_value_int(oa__sql_cell(rows, 0, 1));
    return OA_OK;
}

static oa_status check_claim(oa__sql_store *store, const oa_value *claim, int64_t invocation,
                             int64_t node_count, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &FIND_STATUS, oa_value_pack("[I]", invocation), &rows, err));
    return oa__record_check_current(claim, node_count, oa_value_string(oa__sql_cell(rows, 0, 0)),
                                    err);
}

static oa_status write_record(oa__sql_store *store, void *data, oa_error **err) {
    saving *save = data;
    int64_t epoch = 0;
    int64_t invocation = 0;
    OA_TRY(lock_run(store, oa_value_get(save->record, "run_id"), &epoch, &invocation, err));
    OA_TRY(oa__record_check_owner(save->record, save->reason, epoch, NULL, err));
    OA_AUTO(oa_value) last = NULL;
    if (epoch > 0)
        OA_TRY(oa__sql_run(store, &LAST_RECORD, oa_value_pack("[I]", invocation), &last, err));
    if (epoch > 0 && save->reason == OA_SAVE_CLAIM)
        OA_TRY(check_claim(store, save->record, invocation, oa_value_int(oa__sql_cell(last, 0, 2)),
                           err));
    /* The delta holds only if the run still ends with the row that it was made against. */
    bool append = save->delta.text && oa_value_int(oa__sql_cell(last, 0, 0)) == save->last->id &&
                  oa_value_int(oa__sql_cell(last, 0, 1)) == save->last->checksum;
    return append ? write_delta(store, save, invocation, err)
                  : write_snapshot(store, save, epoch, err);
}

static last_save *take_last_save(oa__sql_store *store, const char *invocation_id) {
    OA__LOCKED(&store->mutex);
    return oa__index_take(&store->last_saves, invocation_id);
}

/* Running out of memory here is harmless: the next save is then a snapshot. */
static void keep_last_save(oa__sql_store *store, saving *save) {
    if (!save->last && !(save->last = OA__NEW(last_save)))
        return;
    oa_value_free(save->last->record);
    *save->last = save->written;
    save->last->record = oa_value_ref(save->record);
    OA__LOCKED(&store->mutex);
    oa__index_entry *entry = oa__index_slot(&store->last_saves, save->invocation_id);
    if (entry && !entry->item)
        entry->item = OA_MOVE(save->last);
}

oa_status oa__sql_save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err) {
    oa__sql_store *store = data;
    const char *id = oa__record_text(record, "invocation_id");
    __attribute__((cleanup(saving_free)))
    saving save = {record, reason, id, take_last_save(store, id)};
    OA_TRY(encode(&save, err));
    OA_TRY(oa__sql_write(store, write_record, &save, err));
    if (reason != OA_SAVE_SUSPEND && reason != OA_SAVE_END)
        keep_last_save(store, &save);
    return OA_OK;
}

/* Removing. */

static const oa__statement INVOCATIONS_OF_RUN = {
    "SELECT number FROM oa_invocations WHERE run_id = $1"};
static const oa__statement DELETE_INVOCATION = {"DELETE FROM oa_invocations WHERE number = $1"};
static const oa__statement DELETE_DOCUMENTS = {"DELETE FROM oa_documents WHERE run_id = $1"};
static const oa__statement DELETE_RUN = {"DELETE FROM oa_runs WHERE run_id = $1"};

static oa_status delete_invocation(oa__sql_store *store, const oa_value *number, oa_error **err) {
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
    OA_TRY(oa__sql_run(store, &FIND_INVOCATION, oa_value_pack("[v]", id), &found, err));
    if (!found)
        return OA_OK;
    const oa_value *number = oa__sql_cell(found, 0, 0);
    const oa_value *run_id = oa__sql_cell(found, 0, 1);
    int64_t epoch = 0;
    int64_t latest = 0;
    OA_TRY(lock_run(store, run_id, &epoch, &latest, err));
    return latest == oa_value_int(number) ? delete_run(store, run_id, err)
                                          : delete_invocation(store, number, err);
}

static oa_status delete_all(oa__sql_store *store, void *ids, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(ids); i++)
        OA_TRY(delete_by_id(store, oa_value_at(ids, i), err));
    return OA_OK;
}

oa_status oa__sql_remove(void *data, const oa_value *invocation_ids, oa_error **err) {
    OA_AUTO(oa_value) ids = oa_value_ref(invocation_ids);
    OA_TRY(oa__sql_write(data, delete_all, ids, err));
    for (size_t i = 0; i < oa_value_count(ids); i++)
        oa__sql_last_save_free(take_last_save(data, oa_value_string(oa_value_at(ids, i))));
    return OA_OK;
}
