/* The memory store's runs and sessions. It keeps references to the records, which are immutable.
 * The store handle calls it from any thread, and one mutex guards it all. */
#include "store/memory_store.h"

#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "graph/durable/store_handle.h"
#include "store/passages/passages.h"
#include "store/rules.h"

#include <inttypes.h>

enum {
    SERIAL_SIZE = 17,
    MAX_PAST_SAVES = 1000
};

typedef struct run {
    uint64_t number;
    char serial[SERIAL_SIZE]; /* that, as a key */
    const oa_value *latest;   /* the last of `saves` */
    oa_value *invocation_ids; /* as the keys of a map, oldest first */
    oa_value **saves;         /* the records that are kept, oldest first */
    size_t save_count;
    size_t save_capacity;
} run;

static void free_run(void *item) {
    run *doomed = item;
    for (size_t i = 0; i < doomed->save_count; i++)
        oa_value_free(doomed->saves[i]);
    oa__free((void *)doomed->saves);
    oa_value_free(doomed->invocation_ids);
    oa__free(doomed);
}

static void free_value(void *item) {
    oa_value_free(item);
}

static void keep(void *item) {
    (void)item;
}

static void free_store(void *data) {
    oa__memory_store *store = data;
    oa__index_clear(&store->runs, free_run);
    oa__index_clear(&store->run_order, keep);
    oa__index_clear(&store->invocations, free_value);
    oa__index_clear(&store->sessions, free_value);
    oa__index_clear(&store->documents, free_value);
    oa__index_clear(&store->owned, free_value);
    oa__index_clear(&store->calls, free_value);
    oa__index_clear(&store->replies, keep);
    oa_store_free(store->passages);
    pthread_mutex_destroy(&store->mutex);
    oa__free(store);
}

static void replace(oa__index_entry *entry, const oa_value *value) {
    oa_value *old = entry->item;
    entry->item = oa_value_ref(value);
    oa_value_free(old);
}

static void write_serial(char serial[SERIAL_SIZE], uint64_t number) {
    (void)snprintf(serial, SERIAL_SIZE, "%016" PRIx64, number);
}

static void keep_only_latest(oa__memory_store *store, run *owner) {
    size_t past = owner->save_count - 1;
    for (size_t i = 0; i < past; i++)
        oa_value_free(owner->saves[i]);
    owner->saves[0] = owner->saves[past];
    owner->save_count = 1;
    store->past_saves -= past;
}

/* The oldest runs give up their history and their calls, whole, since a call may refer to an
 * earlier one. */
static void make_room(oa__memory_store *store) {
    while (store->past_saves > MAX_PAST_SAVES) {
        char serial[SERIAL_SIZE];
        write_serial(serial, store->runs_forgotten + 1);
        run *oldest = oa__index_from(&store->run_order, serial)->item;
        store->runs_forgotten = oldest->number;
        keep_only_latest(store, oldest);
        if (!store->keeps_all_calls)
            oa__memory_remove_calls_of(store, oa__record_text(oldest->latest, "run_id"), NULL);
    }
}

void oa__store_keep_all_calls(oa_store *store) {
    if (store->calls != &oa__memory_call_backend)
        return;
    oa__memory_store *memory = store->backend.data;
    OA__LOCKED(&memory->mutex);
    memory->keeps_all_calls = true;
}

bool oa__memory_keeps_calls_of(oa__memory_store *store, const char *run_id) {
    const run *owner = oa__index_get(&store->runs, run_id);
    return store->keeps_all_calls || owner->number > store->runs_forgotten;
}

static oa_status begin_run(oa__memory_store *store, const oa_value *record, run **out,
                           oa_error **err) {
    OA__AUTO(run) fresh = OA__NEW(run);
    OA_TRY(oa__made(fresh, err));
    fresh->number = ++store->runs_begun;
    write_serial(fresh->serial, fresh->number);
    oa__index_entry *by_id = oa__index_slot(&store->runs, oa__record_text(record, "run_id"));
    oa__index_entry *by_serial = oa__index_slot(&store->run_order, fresh->serial);
    if (!by_id || !by_serial)
        return oa__nomem(err);
    fresh->invocation_ids = oa_value_pack("{s:n}", oa__record_text(record, "invocation_id"));
    if (!fresh->invocation_ids || OA__RESERVE(fresh->saves, fresh->save_capacity, 1, NULL)) {
        free_run(OA_MOVE(fresh));
        return oa__nomem(err);
    }
    by_id->item = by_serial->item = *out = OA_MOVE(fresh);
    return OA_OK;
}

oa_status oa__memory_save_locked(oa__memory_store *store, const oa_value *record,
                                 oa_save_reason reason, oa_error **err) {
    const char *id = oa__record_text(record, "invocation_id");
    run *owner = oa__index_get(&store->runs, oa__record_text(record, "run_id"));
    const oa_value *previous = oa__index_get(&store->invocations, id);
    int64_t epoch = owner ? oa_value_int(oa_value_get(owner->latest, "epoch")) : 0;
    OA_TRY(oa__record_check_owner(record, reason, epoch, oa__record_text(previous, "run_id"), err));
    if (owner && reason == OA_SAVE_CLAIM)
        OA_TRY(oa__record_check_current(record, oa__record_node_count(owner->latest),
                                        oa__record_text(owner->latest, "status"), err));
    oa__index_entry *entry = oa__index_slot(&store->invocations, id);
    OA_TRY(oa__made(entry, err));
    if (owner)
        OA_TRY(OA__RESERVE(owner->saves, owner->save_capacity, owner->save_count + 1, err));
    if (!owner)
        OA_TRY(begin_run(store, record, &owner, err));
    else if (!previous)
        OA_TRY(oa_value_set_take(&owner->invocation_ids, id, OA_TEMP(oa_value_new_null()), err));
    replace(entry, record);
    owner->latest = owner->saves[owner->save_count++] = oa_value_ref(record);
    store->past_saves += owner->save_count > 1;
    if (owner->number <= store->runs_forgotten)
        keep_only_latest(store, owner);
    make_room(store);
    return OA_OK;
}

static oa_status save(void *data, const oa_value *record, oa_save_reason reason, oa_error **err) {
    return oa__memory_call_backend.save(data, &(oa__save){(oa_value *)record}, 1, reason, err);
}

static oa_status load(void *data, const char *invocation_id, oa_value **out, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    *out = oa_value_ref(oa__index_get(&store->invocations, invocation_id));
    return OA_OK;
}

static run *run_of(oa__memory_store *store, const char *invocation_id) {
    const oa_value *record = oa__index_get(&store->invocations, invocation_id);
    return record ? oa__index_get(&store->runs, oa__record_text(record, "run_id")) : NULL;
}

static oa_status load_run(void *data, const char *id, oa_value **out, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    const run *found = oa__index_get(&store->runs, id);
    if (!found)
        found = run_of(store, id);
    *out = found ? oa_value_ref(found->latest) : NULL;
    return OA_OK;
}

static oa_value *save_at(oa__memory_store *store, const char *run_id, size_t index) {
    OA__LOCKED(&store->mutex);
    const run *found = oa__index_get(&store->runs, run_id);
    return found && index < found->save_count ? oa_value_ref(found->saves[index]) : NULL;
}

static oa_status history(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                         oa_error **err) {
    for (size_t i = 0;; i++) {
        OA_AUTO(oa_value) record = save_at(data, run_id, i);
        if (!record)
            return OA_OK;
        OA_TRY(visit(record, visit_data, err));
    }
}

static void forget_saves(oa__memory_store *store, run *owner, const char *invocation_id) {
    size_t kept = 0;
    for (size_t i = 0; i < owner->save_count; i++) {
        if (oa__value_is(oa_value_get(owner->saves[i], "invocation_id"), invocation_id))
            oa_value_free(owner->saves[i]);
        else
            owner->saves[kept++] = owner->saves[i];
    }
    store->past_saves -= owner->save_count - kept;
    owner->save_count = kept;
}

static const char *invocation_id_at(const run *owner, size_t index) {
    return oa_value_string(oa_value_key_at(owner->invocation_ids, index));
}

static void remove_run(oa__memory_store *store, run *doomed) {
    const char *run_id = oa__record_text(doomed->latest, "run_id");
    oa__memory_remove_documents_of(store, run_id);
    oa__memory_remove_calls_of(store, run_id, NULL);
    store->past_saves -= doomed->save_count - 1;
    oa__index_take(&store->runs, run_id);
    oa__index_take(&store->run_order, doomed->serial);
    for (size_t i = 0; i < oa_value_count(doomed->invocation_ids); i++)
        oa_value_free(oa__index_take(&store->invocations, invocation_id_at(doomed, i)));
    free_run(doomed);
}

static oa_status remove_invocations(void *data, const oa_value *ids, oa_error **err) {
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    for (size_t i = 0; i < oa_value_count(ids); i++) {
        const char *id = oa_value_string(oa_value_at(ids, i));
        run *owner = run_of(store, id);
        if (owner && oa__value_is(oa_value_get(owner->latest, "invocation_id"), id)) {
            remove_run(store, owner);
        } else if (owner) {
            OA_TRY(oa_value_remove(&owner->invocation_ids, id, err));
            forget_saves(store, owner, id);
            oa__memory_remove_calls_of(store, oa__record_text(owner->latest, "run_id"), id);
            oa_value_free(oa__index_take(&store->invocations, id));
        }
    }
    return OA_OK;
}

static oa_status append_summary(oa_value **summaries, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) summary = NULL;
    OA_TRY(oa__record_summary(record, &summary, err));
    OA_TRY(oa__summary_add_progress(&summary, oa__record_saved_at(record),
                                    oa__record_node_count(record), err));
    return oa_value_append(summaries, summary, err);
}

static oa__index_entry *entry_after(oa__index *index, const char *key) {
    oa__index_entry *entry = oa__index_from(index, key);
    return entry && oa__index_get(index, key) ? oa__index_next(entry) : entry;
}

/* Summarises the run that follows `cursor`, and moves the cursor to it. */
static oa_status summarise_next(oa__memory_store *store, uint64_t flags, char cursor[SERIAL_SIZE],
                                oa_value **summaries, oa_error **err) {
    bool backwards = flags & OA_LIST_NEWEST_FIRST;
    OA__LOCKED(&store->mutex);
    const oa__index_entry *entry = backwards ? oa__index_before(&store->run_order, cursor)
                                             : entry_after(&store->run_order, cursor);
    if (!entry)
        return OA_OK;
    const run *next = entry->item;
    (void)snprintf(cursor, SERIAL_SIZE, "%s", next->serial);
    if (!(flags & OA_LIST_INVOCATIONS))
        return append_summary(summaries, next->latest, err);
    size_t count = oa_value_count(next->invocation_ids);
    for (size_t i = 0; i < count; i++) {
        const char *id = invocation_id_at(next, backwards ? count - 1 - i : i);
        OA_TRY(append_summary(summaries, oa__index_get(&store->invocations, id), err));
    }
    return OA_OK;
}

static oa_status find_serial(oa__memory_store *store, const char *run_id, char out[SERIAL_SIZE],
                             oa_error **err) {
    OA__LOCKED(&store->mutex);
    const run *found = oa__index_get(&store->runs, run_id);
    if (!found)
        return oa__no_run_to_list_after(run_id, err);
    (void)snprintf(out, SERIAL_SIZE, "%s", found->serial);
    return OA_OK;
}

static oa_status list(void *data, const oa_run_filter *filter, oa_summary_fn visit,
                      void *visit_data, oa_error **err) {
    char cursor[SERIAL_SIZE] = {filter->flags & OA_LIST_NEWEST_FIRST ? 'z' : '\0'};
    if (filter->after)
        OA_TRY(find_serial(data, filter->after, cursor, err));
    for (;;) {
        OA_AUTO(oa_value) summaries = NULL;
        OA_TRY(summarise_next(data, filter->flags, cursor, &summaries, err));
        if (!summaries)
            return OA_OK;
        for (size_t i = 0; i < oa_value_count(summaries); i++)
            OA_TRY(visit(oa_value_at(summaries, i), visit_data, err));
    }
}

static oa_status save_session(void *data, const oa_value *record, oa_error **err) {
    oa__memory_store *store = data;
    const char *id = oa__record_text(record, "session_id");
    OA__LOCKED(&store->mutex);
    OA_AUTO(oa_value) next = NULL;
    OA_TRY(oa__session_succeed(oa__index_get(&store->sessions, id), record, &next, err));
    oa__index_entry *entry = oa__index_slot(&store->sessions, id);
    OA_TRY(oa__made(entry, err));
    replace(entry, next);
    return OA_OK;
}

static oa_status load_session(void *data, const char *session_id, oa_value **out, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    *out = oa_value_ref(oa__index_get(&store->sessions, session_id));
    return OA_OK;
}

static oa_status remove_session(void *data, const char *session_id, oa_error **err) {
    (void)err;
    oa__memory_store *store = data;
    OA__LOCKED(&store->mutex);
    oa_value_free(oa__index_take(&store->sessions, session_id));
    return OA_OK;
}

/* Replaces a session's summary (at first NULL) with that of the next, or with NULL. */
static oa_status next_session(oa__memory_store *store, oa_value **summary, oa_error **err) {
    OA_AUTO(oa_value) last = OA_MOVE(*summary);
    OA__LOCKED(&store->mutex);
    const oa__index_entry *entry =
        last ? entry_after(&store->sessions, oa__record_text(last, "session_id"))
             : oa__index_from(&store->sessions, "");
    return entry ? oa__session_summary(entry->item, summary, err) : OA_OK;
}

static oa_status list_sessions(void *data, const oa_session_filter *filter, oa_summary_fn visit,
                               void *visit_data, oa_error **err) {
    (void)filter;
    OA_AUTO(oa_value) summary = NULL;
    for (;;) {
        OA_TRY(next_session(data, &summary, err));
        if (!summary)
            return OA_OK;
        OA_TRY(visit(summary, visit_data, err));
    }
}

oa_status oa__memory_store_open(const oa_store_options *options, oa_store **out, oa_error **err) {
    oa__memory_store *store = OA__NEW(oa__memory_store);
    OA_TRY(oa__made(store, err));
    *store = (oa__memory_store){.mutex = PTHREAD_MUTEX_INITIALIZER};
    oa_store_backend backend = {
        .data = store,
        .free_data = free_store,
        .save = save,
        .load = load,
        .load_run = load_run,
        .remove = remove_invocations,
        .list = list,
        .save_session = save_session,
        .load_session = load_session,
        .remove_session = remove_session,
        .list_sessions = list_sessions,
        .put = oa__memory_put,
        .get = oa__memory_get,
        .scan = oa__memory_scan,
        .add = oa__memory_add,
        .history = history,
    };
    OA_TRY(oa_store_new(&backend, options, out, err));
    (*out)->calls = &oa__memory_call_backend;
    (*out)->passages = &oa__memory_passage_backend;
    return OA_OK;
}
