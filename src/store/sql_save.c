/* Saves records, for the store handle. It assumes at most one save of an invocation at a time.
 *
 * An invocation's rows in oa_records are its history: a line for each save, which is a delta or,
 * now and then, a snapshot for loading to start from. An ordinary step adds one small row and
 * changes nothing else, so its commit writes one page. Saves that come together share a row. Lines
 * are made before they take their turn. */
#include "store/sql.h"

#include "base/error.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/thread.h"
#include "store/calls/sql_calls.h"
#include "store/delta.h"
#include "store/rules.h"
#include "store/sql_history.h"

/* A new snapshot is not considered until loading has to read this much. */
#define MIN_REPLAY_BYTES ((size_t)256 << 10)

static const oa__statement LOCK_RUN = {
    "SELECT number, epoch, invocation FROM oa_runs WHERE run_id = $1", .locks = true};
static const oa__statement INSERT_RUN = {
    "INSERT INTO oa_runs (run_id, epoch, invocation) VALUES ($1, $2, $3)", .numbers = true};
static const oa__statement UPDATE_RUN = {
    "UPDATE oa_runs SET epoch = $2, invocation = $3 WHERE run_id = $1"};
static const oa__statement FIND_INVOCATION = {
    "SELECT number, run_id FROM oa_invocations WHERE invocation_id = $1"};
static const oa__statement FIND_STATUS = {"SELECT status FROM oa_invocations WHERE number = $1"};
const oa__statement oa__sql_insert_invocation = {
    "INSERT INTO oa_invocations (invocation_id, run_id, status, checksum, summary)"
    " VALUES ($1, $2, $3, $4, $5)",
    .numbers = true, .blob = 5};
static const oa__statement UPDATE_INVOCATION = {
    "UPDATE oa_invocations SET status = $2, checksum = $3, summary = $4 WHERE number = $1",
    .blob = 4};
static const oa__statement COMPLETE = {
    "UPDATE oa_invocations SET status = 'completed' WHERE number = $1"};
static const oa__statement LAST_RECORD = {
    "SELECT id, checksum, node_count FROM oa_records"
    " WHERE " OA__SQL_RECORDS_OF("id", "$1") " ORDER BY id DESC LIMIT 1"};
const oa__statement oa__sql_insert_record = {
    "INSERT INTO oa_records VALUES ($1, $2, $3, $4, $5, $6, $7)", .blob = 6};
static const oa__statement DELETE_RECORDS = {"DELETE FROM oa_records WHERE id >= $1 AND id <= $2"};

/* Where an invocation's history ends. */
typedef struct history_end {
    oa_value *record; /* that its rows give; NULL if there are none, or they are damaged */
    int64_t id;
    int64_t checksum;
    size_t replay_bytes;  /* in the lines from the last snapshot on */
    size_t weighed_bytes; /* in those that there were when a snapshot was last considered */
    oa__buffer lines;     /* all of its lines, while they are few enough to pack */
    bool usage_is_newer;  /* than the stored summary's */
} history_end;

typedef struct saving {
    const oa__save *saves;
    size_t count;
    const oa_value *record; /* of the last of them */
    oa_save_reason reason;
    const char *invocation_id;
    history_end *last;   /* as this process left it, or NULL */
    oa_value *documents; /* as oa__sql_plan_documents() gives them, or NULL */

    /* The row to write. It follows `last`, if there is one. */
    oa__buffer line;
    bool is_snapshot;
    int64_t history; /* of the session that a first row builds on, or 0 */
    bool packs;      /* it holds the earlier lines too, and replaces their rows */
    oa__body body;
    oa__summary_change change;
    oa__body summary; /* empty if the stored one will do */
    oa_value *usage;  /* as JSON, if the summary lacks it */
    int64_t id;
} saving;

void oa__sql_last_save_free(void *item) {
    history_end *end = item;
    if (!end)
        return;
    oa_value_free(end->record);
    oa__buffer_free(&end->lines);
    oa__free(end);
}

static void saving_free(saving *save) {
    oa__sql_last_save_free(save->last);
    oa__buffer_free(&save->line);
    oa__body_free(&save->body);
    oa__body_free(&save->summary);
    oa_value_free(save->usage);
}

static bool is_final(const saving *save) {
    return save->reason == OA_SAVE_SUSPEND || save->reason == OA_SAVE_END;
}

/* Making the row. */

static oa_status encode_summary(const oa__sql_store *store, saving *save, oa_error **err) {
    OA_AUTO(oa_value) summary = NULL;
    OA_TRY(oa__record_summary(save->record, &summary, err));
    return oa__body_encode(store, summary, oa__body_seed(save->invocation_id), &save->summary, err);
}

/* Each model call changes the usage, and nearly every run completes. The one goes in the new row
 * and the other has a column, so most summaries are written once. */
static oa_status encode_summary_change(const oa__sql_store *store, saving *save, oa_error **err) {
    const oa_value *usage = oa_value_get(save->record, "usage");
    save->change = save->last ? oa__record_compare_summaries(save->last->record, save->record)
                              : OA__SUMMARY_CHANGED;
    if (save->change == OA__SUMMARY_SAME && !save->last->usage_is_newer)
        return OA_OK;
    if (save->change == OA__SUMMARY_CHANGED || !usage)
        return encode_summary(store, save, err);
    return oa_value_to_json(usage, 0, &save->usage, err);
}

static void start_line(saving *save) {
    oa__buffer_free(&save->line);
    save->line.max_bytes = OA__SQL_MAX_BODY_BYTES;
}

/* Each time that the lines to replay double, a snapshot is written if it would halve them. So a
 * history that only grows is written just once, and snapshots add at most half to any other. */
static bool write_snapshot_if_due(saving *save) {
    history_end *last = save->last;
    bool needed = !last || !last->record || !oa__delta_fits(save->saves->record);
    if (!needed &&
        (last->replay_bytes < MIN_REPLAY_BYTES || last->replay_bytes < 2 * last->weighed_bytes))
        return false;
    start_line(save);
    oa__json_write(&save->line, save->saves->record, 0);
    if (needed)
        return true;
    last->weighed_bytes = last->replay_bytes;
    return 2 * save->line.length <= last->replay_bytes;
}

static bool fits_in_pack(const saving *save) {
    return !save->is_snapshot && save->last->lines.length > 0 && !save->last->lines.failed &&
           save->last->lines.length + save->line.length <= OA__SQL_MAX_PACKED_BYTES;
}

static void append_line(oa__buffer *lines, const oa__buffer *line) {
    oa__buffer_append(lines, "\n", lines->length > 0);
    oa__buffer_append(lines, line->bytes, line->length);
}

/* Writes all that follows the first save's own line. A whole record is a delta too. */
static void finish_lines(saving *save) {
    oa__sql_write_calls(&save->line, save->saves->calls);
    for (const oa__save *next = save->saves + 1; next < save->saves + save->count; next++) {
        oa__buffer_append_byte(&save->line, '\n');
        if (oa__delta_fits(next->record))
            oa__delta_write(&save->line, next[-1].record, next->record);
        else
            oa__json_write(&save->line, next->record, 0);
        oa__sql_write_calls(&save->line, next->calls);
    }
}

/* `record` is that of the first save, in a form that shares what it can with the last. */
static oa_status encode(const oa__sql_store *store, saving *save, const oa_value *record,
                        oa_error **err) {
    const history_end *last = save->last;
    int64_t first_seed = oa__body_seed(save->invocation_id);
    int64_t seed = first_seed;
    save->history = 0;
    save->is_snapshot = write_snapshot_if_due(save);
    if (!save->is_snapshot) {
        seed = last->checksum;
        start_line(save);
        oa__delta_write(&save->line, last->record, record);
    }
    finish_lines(save);
    save->packs = is_final(save) && !save->line.failed && fits_in_pack(save);
    if (!save->packs)
        return oa__body_from_lines(store, &save->line, seed, &save->body, err);
    OA__BUFFER(all);
    append_line(&all, &save->last->lines);
    append_line(&all, &save->line);
    return oa__body_from_lines(store, &all, first_seed, &save->body, err);
}

/* A turn's first row refers to its session's history, and so does not repeat it. */
static oa_status encode_first(oa__sql_store *store, saving *save, oa_error **err) {
    start_line(save);
    OA_TRY(oa__history_write_turn(store, save->saves->record, &save->line, &save->history, err));
    if (!save->history)
        return encode(store, save, save->saves->record, err);
    save->is_snapshot = true;
    finish_lines(save);
    return oa__body_from_lines(store, &save->line, oa__body_seed(save->invocation_id), &save->body,
                               err);
}

/* Makes the row for a history that this process did not write the end of, as after a signal. */
static oa_status encode_after_stored(oa__sql_store *store, saving *save, int64_t invocation,
                                     oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_AUTO(oa_value) end = NULL;
    oa__sql_last_save_free(save->last);
    history_end *last = save->last = OA__NEW(history_end);
    OA_TRY(oa__made(last, err));
    OA_TRY(oa__sql_run(store, &LAST_RECORD, oa_value_pack("[I]", invocation), &end, err));
    OA_TRY(
        oa__sql_run(store, &oa__sql_latest_records, oa_value_pack("[I]", invocation), &rows, err));
    last->id = end ? oa_value_int(oa__sql_cell(end, 0, 0)) : invocation * OA__SQL_RECORD_IDS - 1;
    last->checksum = oa_value_int(oa__sql_cell(end, 0, 1));
    /* A history that is damaged gets a snapshot, which mends it from here on. */
    if (oa__sql_replay(store, oa__sql_run, rows, save->invocation_id, &last->record,
                       &last->replay_bytes, NULL) == OA_ERR_NOMEM)
        return oa__nomem(err);
    OA_AUTO(oa_value) record = oa_value_ref(save->saves->record);
    OA_TRY(oa__delta_share(&record, last->record, err));
    return encode(store, save, record, err);
}

/* Writing it. A save may be refused only before it has changed anything. */

typedef struct stored_run {
    int64_t number; /* 0 if there is none */
    int64_t epoch;
    int64_t invocation; /* the number of its latest */
} stored_run;

static const char *status_of(const saving *save) {
    const char *status = oa__record_text(save->record, "status");
    return status ? status : "";
}

static oa_status update_summary(oa__sql_store *store, const saving *save, int64_t invocation,
                                oa_error **err) {
    return oa__sql_run(store, &UPDATE_INVOCATION,
                       oa_value_pack("[I, s, I, v]", invocation, status_of(save),
                                     save->summary.checksum, save->summary.blob),
                       NULL, err);
}

static oa_status insert_record(oa__sql_store *store, saving *save, int64_t id, oa_error **err) {
    save->id = id;
    for (size_t i = 0; i < save->count; i++)
        OA_TRY(oa__sql_index_calls(store, save->saves[i].calls, id, err));
    return oa__sql_run(store, &oa__sql_insert_record,
                       oa_value_pack("[I, i, f, I, I, v, v]", id, save->is_snapshot || save->packs,
                                     oa__record_saved_at(save->record),
                                     oa__record_node_count(save->record), save->body.checksum,
                                     save->body.blob, save->summary.blob ? NULL : save->usage),
                       NULL, err);
}

static oa_status append_record(oa__sql_store *store, saving *save, int64_t invocation,
                               oa_error **err) {
    int64_t first_id = invocation * OA__SQL_RECORD_IDS;
    if (save->last->id + 1 == first_id + OA__SQL_RECORD_IDS)
        return oa_fail(err, OA_ERR_LIMIT, "an invocation can be saved at most %d times",
                       OA__SQL_RECORD_IDS);
    if (save->packs)
        OA_TRY(oa__sql_run(store, &DELETE_RECORDS,
                           oa_value_pack("[I, I]", first_id, save->last->id), NULL, err));
    return insert_record(store, save, save->packs ? first_id : save->last->id + 1, err);
}

/* The usual save, by the process that made the one before. */
static oa_status write_next(oa__sql_store *store, saving *save, const stored_run *run,
                            oa_error **err) {
    OA_TRY(append_record(store, save, run->invocation, err));
    if (save->summary.blob)
        OA_TRY(update_summary(store, save, run->invocation, err));
    else if (save->change == OA__SUMMARY_COMPLETED)
        OA_TRY(oa__sql_run(store, &COMPLETE, oa_value_pack("[I]", run->invocation), NULL, err));
    else
        return OA_OK;
    return oa__sql_retag(store, run->number, save->last->record, save->record, err);
}

static oa_status insert_invocation(oa__sql_store *store, saving *save, int64_t *invocation,
                                   oa_error **err) {
    if (save->last) {
        oa__sql_last_save_free(OA_MOVE(save->last));
        OA_TRY(encode(store, save, save->saves->record, err));
    }
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &oa__sql_insert_invocation,
                       oa_value_pack("[s, v, s, I, v]", save->invocation_id,
                                     oa_value_get(save->record, "run_id"), status_of(save),
                                     save->summary.checksum, save->summary.blob),
                       &rows, err));
    *invocation = oa_value_int(oa__sql_cell(rows, 0, 0));
    bool has_base = true;
    if (save->history)
        OA_TRY(oa__history_use(store, save->history, *invocation, &has_base, err));
    if (!has_base)
        OA_TRY(encode(store, save, save->saves->record, err));
    return insert_record(store, save, *invocation * OA__SQL_RECORD_IDS, err);
}

/* Makes the invocation the run's latest, while the summary that gave its tags is still there. */
static oa_status write_run(oa__sql_store *store, const saving *save, const stored_run *run,
                           int64_t invocation, oa_error **err) {
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, run->number ? &UPDATE_RUN : &INSERT_RUN,
                       oa_value_pack("[v, v, I]", oa_value_get(save->record, "run_id"),
                                     oa_value_get(save->record, "epoch"), invocation),
                       &rows, err));
    if (run->number)
        return oa__sql_retag_stored(store, run->number, run->invocation, save->record, err);
    return oa__sql_retag(store, oa_value_int(oa__sql_cell(rows, 0, 0)), NULL, save->record, err);
}

/* Any other save: a claim, or one that follows another process's. */
static oa_status write_first(oa__sql_store *store, saving *save, const stored_run *run,
                             oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    OA_TRY(oa__sql_run(store, &FIND_INVOCATION, oa_value_pack("[s]", save->invocation_id), &found,
                       err));
    OA_TRY(oa__record_check_owner(save->record, save->reason, run->epoch,
                                  oa_value_string(oa__sql_cell(found, 0, 1)), err));
    if (!save->summary.blob)
        OA_TRY(encode_summary(store, save, err));
    int64_t invocation = oa_value_int(oa__sql_cell(found, 0, 0));
    if (!found) {
        OA_TRY(insert_invocation(store, save, &invocation, err));
        return write_run(store, save, run, invocation, err);
    }
    OA_TRY(encode_after_stored(store, save, invocation, err));
    OA_TRY(append_record(store, save, invocation, err));
    OA_TRY(write_run(store, save, run, invocation, err));
    return update_summary(store, save, invocation, err);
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
    OA_AUTO(oa_value) rows = NULL;
    OA_TRY(oa__sql_run(store, &LOCK_RUN, oa_value_pack("[v]", oa_value_get(save->record, "run_id")),
                       &rows, err));
    stored_run run = {oa_value_int(oa__sql_cell(rows, 0, 0)),
                      oa_value_int(oa__sql_cell(rows, 0, 1)),
                      oa_value_int(oa__sql_cell(rows, 0, 2))};
    OA_TRY(oa__record_check_owner(save->record, save->reason, run.epoch, NULL, err));
    OA_AUTO(oa_value) end = NULL;
    if (run.number)
        OA_TRY(oa__sql_run(store, &LAST_RECORD, oa_value_pack("[I]", run.invocation), &end, err));
    if (run.number && save->reason == OA_SAVE_CLAIM)
        OA_TRY(check_claim(store, save->record, run.invocation,
                           oa_value_int(oa__sql_cell(end, 0, 2)), err));
    /* The row holds only if the run still ends with the one that it was made to follow. */
    bool follows = save->reason != OA_SAVE_CLAIM && save->last && save->last->record &&
                   oa_value_int(oa__sql_cell(end, 0, 0)) == save->last->id &&
                   oa_value_int(oa__sql_cell(end, 0, 1)) == save->last->checksum;
    OA_TRY(follows ? write_next(store, save, &run, err) : write_first(store, save, &run, err));
    return oa__sql_apply_documents(store, save->documents, err);
}

/* Remembering it. */

static history_end *take_last_save(oa__sql_store *store, const char *invocation_id) {
    OA__LOCKED(&store->mutex);
    return oa__index_take(&store->last_saves, invocation_id);
}

/* Running out of memory here is harmless: the next save then reads the history back. */
static void keep_last_save(oa__sql_store *store, saving *save) {
    bool keeps_lines =
        save->last ? fits_in_pack(save) : save->line.length <= OA__SQL_MAX_PACKED_BYTES;
    if (!save->last && !(save->last = OA__NEW(history_end)))
        return;
    history_end *last = save->last;
    if (keeps_lines)
        append_line(&last->lines, &save->line);
    else
        oa__buffer_free(&last->lines);
    oa_value_free(last->record);
    last->record = oa_value_ref(save->record);
    last->id = save->id;
    last->usage_is_newer = save->usage && !save->summary.blob;
    last->checksum = save->body.checksum;
    if (save->is_snapshot)
        last->replay_bytes = last->weighed_bytes = save->line.length;
    else
        last->replay_bytes += save->line.length;
    OA__LOCKED(&store->mutex);
    oa__index_entry *entry = oa__index_slot(&store->last_saves, save->invocation_id);
    if (entry && !entry->item)
        entry->item = OA_MOVE(save->last);
}

static oa_status save_all(oa__sql_store *store, const oa__save *saves, size_t count,
                          oa_save_reason reason, oa_value *documents, oa_error **err) {
    const oa_value *record = saves[count - 1].record;
    const char *id = oa__record_text(record, "invocation_id");
    __attribute__((cleanup(saving_free)))
    saving save = {saves, count, record, reason, id, take_last_save(store, id), documents};
    OA_TRY(save.last ? encode(store, &save, saves->record, err) : encode_first(store, &save, err));
    OA_TRY(encode_summary_change(store, &save, err));
    OA_TRY(oa__sql_write(store, write_record, &save, err));
    if (!is_final(&save))
        keep_last_save(store, &save);
    return OA_OK;
}

/* A server's OA_ERR_IO is left out: it may be an outage, or a commit that took effect. */
static bool may_be_too_large(const oa__sql_store *store, oa_status status) {
    return status == OA_ERR_LIMIT || status == OA_ERR_NOMEM ||
           (status == OA_ERR_IO && store->driver->make_room);
}

/* The first save may be of a step that has acted, so it must not fail for the size of the rest. */
oa_status oa__sql_save_with_calls(void *data, const oa__save *saves, size_t count,
                                  oa_save_reason reason, oa_error **err) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = save_all(data, saves, count, reason, NULL, &failure);
    if (count == 1 || !may_be_too_large(data, status))
        return oa__fail_again(err, failure);
    for (size_t i = 0; i < count; i++)
        OA_TRY(save_all(data, saves + i, 1, i + 1 < count ? OA_SAVE_STEP : reason, NULL, err));
    return OA_OK;
}

oa_status oa__sql_claim_with(void *data, const oa_value *record, const char *collection,
                             const oa_value *documents, oa_error **err) {
    OA_AUTO(oa_value) changes = NULL;
    OA_TRY(oa__sql_plan_documents(data, collection, documents, oa__record_text(record, "run_id"),
                                  &changes, err));
    return save_all(data, &(oa__save){(oa_value *)record}, 1, OA_SAVE_CLAIM, changes, err);
}

oa_status oa__sql_save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err) {
    return save_all(data, &(oa__save){(oa_value *)record}, 1, reason, NULL, err);
}

void oa__sql_forget_last_save(oa__sql_store *store, const char *invocation_id) {
    oa__sql_last_save_free(take_last_save(store, invocation_id));
}
