/* Decides which runs and sessions an erasure covers. erase.c calls it, before it removes anything.
 * It assumes that each turn of a session holds the turns before it, so a session goes whole. */
#include "graph/durable/erase.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "base/value/value.h"
#include "graph/calls/call_store.h"
#include "graph/calls/labels.h"
#include "graph/durable/memories.h"
#include "graph/durable/record.h"
#include "graph/durable/session.h"
#include "graph/durable/store_handle.h"
#include "graph/durable/store_sessions.h"

#include <string.h>

typedef struct choosing {
    oa_store *store;
    const oa_erase_options *options;
    oa__erase_choice *choice;
} choosing;

void oa__erase_choice_clear(oa__erase_choice *choice) {
    oa_value_free(choice->sessions);
    oa_value_free(choice->runs);
    oa_value_free(choice->run_ids);
}

static oa_status session_of(const oa_value *run, oa_value **out, oa_error **err) {
    return oa__session_describe(oa_value_get(run, "session_id"), oa__field(run, "session_owner"),
                                out, err);
}

/* A run of 1.0.0 names no owner. It was a turn of the session that is stored under its plain id,
 * unless that is a later one. */
static bool was_early_turn(const oa_value *run, const oa_value *session) {
    return run && !oa__field(run, "session_owner") &&
           oa_value_equal(oa_value_get(run, "session_id"), oa_value_get(session, "stored_as")) &&
           oa_value_float(oa_value_get(run, "last_saved_at")) >=
               oa_value_float(oa_value_get(session, "created_at"));
}

static oa_status choose_run(const oa_value *run, void *data, oa_error **err) {
    const choosing *self = data;
    if (!oa_value_string(oa_value_get(run, "session_id")))
        return oa_value_append(&self->choice->runs, run, err);
    OA_AUTO(oa_value) session = NULL;
    OA_TRY(session_of(run, &session, err));
    OA_TRY(oa_value_set(&session, "last_turn", run, err));
    return oa_value_put(&self->choice->sessions, oa_value_get(session, "key"), session, err);
}

static oa_status choose_session(const oa_value *session, void *data, oa_error **err) {
    const choosing *self = data;
    const oa_erase_options *options = self->options;
    oa_value **chosen = &self->choice->sessions;
    const oa_value *key = oa_value_get(session, "key");
    const oa_value *unowned = oa_value_find(*chosen, oa_value_get(session, "stored_as"));
    bool matches =
        oa_value_find(*chosen, key) || was_early_turn(oa_value_get(unowned, "last_turn"), session);
    if (!matches)
        OA_TRY(oa__store_has_metadata(session, options->metadata, &matches, err));
    return matches ? oa_value_put(chosen, key, session, err) : OA_OK;
}

/* A memory outlives pruning, and so may be all that is left of a session. */
static oa_status choose_session_of_memory(const oa_value *origin, void *data, oa_error **err) {
    const choosing *self = data;
    if (!oa_value_get(origin, "session_id"))
        return OA_OK;
    OA_AUTO(oa_value) session = NULL;
    OA_TRY(session_of(origin, &session, err));
    const oa_value *key = oa_value_get(session, "key");
    const char *id = self->options->session_id;
    bool matches = false;
    if (!id || oa__value_is(key, id) || oa__field_is(origin, "session_id", id))
        OA_TRY(oa__store_has_metadata(origin, self->options->metadata, &matches, err));
    return matches ? oa_value_put(&self->choice->sessions, key, session, err) : OA_OK;
}

static oa_status check_one_tenant(const choosing *self, oa_error **err) {
    const oa_value *tenant = NULL;
    for (size_t i = 0; i < oa_value_count(self->choice->sessions); i++) {
        const oa_value *own = oa__field(oa_value_at(self->choice->sessions, i), "isolation");
        if (tenant && own && !oa_value_equal(own, tenant))
            return oa_fail(err, OA_ERR_INVALID,
                           "several tenants have a session \"%.200s\", so nothing was erased: add "
                           "the tenant's metadata, or give the session's key",
                           self->options->session_id);
        tenant = own ? own : tenant;
    }
    return OA_OK;
}

/* Its session's record lists each turn that has added to it, unless that record is of 1.0.0. */
static oa_status added_nothing(oa_store *store, const oa_value *run, const oa_value *session,
                               bool *nothing, oa_error **err) {
    const char *stored_as = oa_value_string(oa_value_get(session, "stored_as"));
    if (oa__record_status(run) == OA__RUN_COMPLETED || !oa__field(run, "session_owner") ||
        !stored_as)
        return OA_OK;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_session(store, stored_as, &record, err));
    *nothing = oa__session_lacks_turn(record, oa_value_get(run, "run_id"));
    return OA_OK;
}

static oa_status match_session(const oa_value *session, void *data, oa_error **err) {
    oa_value **found = data;
    const oa_value *run = oa_value_get(*found, "last_turn");
    bool matches = oa_value_equal(oa_value_get(session, "key"), oa_value_get(*found, "key")) &&
                   oa__field(run, "session_owner");
    return matches || was_early_turn(run, session) ? oa_value_extend(found, session, err) : OA_OK;
}

/* Turns that were pruned are still in the session, and show in its times. */
static bool is_only_turn(const oa_value *run, const oa_value *session, const oa_value *turns) {
    const oa_value *earlier = oa_value_get(oa_value_get(run, "session_base"), "key");
    bool outlasts_run = oa_value_float(oa_value_get(session, "updated_at")) >
                        oa_value_float(oa_value_get(run, "last_saved_at"));
    bool began_with_run = oa__field(run, "session_owner")
                              ? !earlier
                              : oa_value_int(oa_value_get(session, "version")) <= 1;
    return oa_value_count(turns) <= 1 &&
           (!oa_value_get(session, "stored_as") || (began_with_run && !outlasts_run));
}

/* A turn's text cannot be taken out of its session, and other turns were not asked for. */
static oa_status choose_one_run(const choosing *self, oa_error **err) {
    OA_AUTO(oa_value) run = NULL;
    OA_TRY(oa_store_load_run(self->store, self->options->run_id, &run, err));
    const char *id = oa_value_string(oa_value_get(run, "session_id"));
    if (!id)
        return run ? oa_value_append(&self->choice->runs, run, err) : OA_OK;
    OA_AUTO(oa_value) session = NULL;
    OA_TRY(session_of(run, &session, err));
    OA_TRY(oa_value_set(&session, "last_turn", run, err));
    if (self->store->backend.list_sessions)
        OA_TRY(oa_store_find_sessions(self->store, id, NULL, match_session, (void *)&session, err));
    bool goes_alone = !oa_value_get(session, "stored_as") && !oa__field(run, "session_owner");
    OA_TRY(added_nothing(self->store, run, session, &goes_alone, err));
    if (goes_alone)
        return oa_value_append(&self->choice->runs, run, err);
    OA_AUTO(oa_value) turns = NULL;
    OA_TRY(oa__erase_list_turns(self->store, session, &turns, err));
    const oa_value *key = oa_value_get(session, "key");
    if (is_only_turn(run, session, turns))
        return oa_value_put(&self->choice->sessions, key, session, err);
    return oa_fail(err, OA_ERR_INVALID,
                   "nothing was erased, since the text of run \"%.200s\" is also in its session, "
                   "which has other turns: erase the session \"%s\" to remove them all",
                   self->options->run_id,
                   oa_value_get(session, "stored_as") ? oa_value_string(key) : id);
}

static oa_status check_options(const oa_erase_options *options, oa_error **err) {
    if (options->metadata && oa_value_kind(options->metadata) != OA_KIND_MAP)
        return oa_fail(err, OA_ERR_INVALID, "the metadata to erase by must be a map");
    bool has_more = oa_value_count(options->metadata) > 0 || options->session_id;
    if (has_more == (options->run_id != NULL))
        return oa_fail(err, OA_ERR_INVALID,
                       has_more ? "a run is erased by its id alone, with no metadata or session"
                                : "erasing needs metadata, a session or a run");
    return OA_OK;
}

static oa_status choose_named(oa_store *store, const oa_erase_options *options,
                              oa__erase_choice *choice, oa_error **err) {
    choosing self = {store, options, choice};
    if (options->run_id)
        return choose_one_run(&self, err);
    /* A store may hold only runs, or only sessions. It must be able to list what it holds. */
    oa_run_filter filter = {.metadata = options->metadata, .session_id = options->session_id};
    OA_TRY(oa__memories_list(store, choose_session_of_memory, &self, err));
    if (store->backend.save)
        OA_TRY(oa_store_list(store, &filter, choose_run, &self, err));
    if (store->backend.save_session)
        OA_TRY(
            oa_store_find_sessions(store, options->session_id, NULL, choose_session, &self, err));
    return options->session_id ? check_one_tenant(&self, err) : OA_OK;
}

static oa_status index_run(const oa_value *run, void *runs, oa_error **err) {
    const oa_value *id = oa__field_text(run, "run_id");
    return id ? oa_value_put((oa_value **)runs, id, run, err) : OA_OK;
}

static oa_status index_runs(const oa_value *list, oa_value **runs, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(list); i++)
        OA_TRY(index_run(oa_value_at(list, i), (void *)runs, err));
    return OA_OK;
}

/* An evaluation's run of a case that was made from a chosen run has that run's input and output. */
static oa_status choose_copies(oa_store *store, oa__erase_choice *choice, oa_error **err) {
    OA_AUTO(oa_value) chosen = NULL;
    OA_TRY(index_runs(choice->runs, &chosen, err));
    for (size_t i = 0; i < oa_value_count(choice->sessions); i++) {
        OA_AUTO(oa_value) turns = NULL;
        OA_TRY(oa__erase_list_turns(store, oa_value_at(choice->sessions, i), &turns, err));
        OA_TRY(index_runs(turns, &chosen, err));
    }
    size_t originals = oa_value_count(chosen);
    for (size_t i = 0; i < originals; i++) {
        OA_AUTO(oa_value) labels =
            oa_value_pack("{s:v}", OA__LABEL_TOOLS_FROM, oa_value_key_at(chosen, i));
        OA_TRY(oa__made(labels, err));
        OA_TRY(oa_store_list(store, &(oa_run_filter){.labels = labels}, index_run, (void *)&chosen,
                             err));
    }
    for (size_t i = originals; i < oa_value_count(chosen); i++)
        OA_TRY(oa_value_append(&choice->runs, oa_value_at(chosen, i), err));
    return OA_OK;
}

oa_status oa__erase_choose(oa_store *store, const oa_erase_options *options,
                           oa__erase_choice *choice, oa_error **err) {
    OA_TRY(check_options(options, err));
    OA_TRY(choose_named(store, options, choice, err));
    if (oa__store_keeps_calls(store))
        OA_TRY(choose_copies(store, choice, err));
    if (!options->session_id && !options->run_id)
        choice->metadata = options->metadata;
    if (options->run_id)
        OA_TRY(oa_value_set(&choice->run_ids, options->run_id, oa_value_new_null(), err));
    return index_runs(choice->runs, &choice->run_ids, err);
}

oa_status oa__erase_covers_memory(const oa_value *origin, const void *data, bool *chosen,
                                  oa_error **err) {
    const oa__erase_choice *choice = data;
    const oa_value *run_id = oa_value_get(origin, "run_id");
    OA_AUTO(oa_value) session = NULL;
    if (oa_value_get(origin, "session_id"))
        OA_TRY(session_of(origin, &session, err));
    *chosen = (run_id && oa_value_find(choice->run_ids, run_id)) ||
              (session && oa_value_find(choice->sessions, oa_value_get(session, "key")));
    return *chosen || !choice->metadata
               ? OA_OK
               : oa__store_has_metadata(origin, choice->metadata, chosen, err);
}

typedef struct turn_list {
    const oa_value *session;
    oa_value **turns;
} turn_list;

static oa_status add_turn(const oa_value *run, void *data, oa_error **err) {
    const turn_list *list = data;
    OA_AUTO(oa_value) session = NULL;
    OA_TRY(session_of(run, &session, err));
    const oa_value *key = oa_value_get(session, "key");
    bool belongs = oa_value_equal(key, oa_value_get(list->session, "key")) ||
                   was_early_turn(run, list->session);
    return belongs ? oa_value_append(list->turns, run, err) : OA_OK;
}

oa_status oa__erase_list_turns(oa_store *store, const oa_value *session, oa_value **out,
                               oa_error **err) {
    oa_run_filter filter = {.session_id = oa_value_string(oa_value_get(session, "session_id"))};
    if (!store->backend.save)
        return OA_OK;
    return oa_store_list(store, &filter, add_turn, &(turn_list){session, out}, err);
}
