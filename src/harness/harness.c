/* Makes a harness, decides whether a request starts a session, continues one or carries a signal,
 * and runs its turn (harness §3 to §5). Hosts, `oa serve` and chat.c call it, from any number of
 * threads. */
#include "harness/harness.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "graph/durable/session_owner.h"
#include "graph/run/invoke.h"

oa_status oa_harness_new_sized(oa_graph *graph, const oa_harness_options *options, size_t size,
                               oa_harness **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_harness) harness = OA__NEW(oa_harness);
    OA_TRY(oa__made(harness, err));
    OA_TRY(OA__READ_OPTIONS(harness->options, options, size, err));
    if (!graph)
        return oa_fail(err, OA_ERR_INVALID, "a harness needs a graph");
    if (!oa__harness_is_stateless(harness) && !oa_graph_session_store(graph))
        return oa_fail(
            err, OA_ERR_INVALID,
            "the graph has no session store: give it one, or make the harness stateless");
    harness->graph = oa_graph_ref(graph);
    OA_TRY(oa__made(harness->sessions = oa__session_table_new(), err));
    *out = OA_MOVE(harness);
    return OA_OK;
}

void oa_harness_free(oa_harness *harness) {
    if (!harness)
        return;
    oa__session_table_free(harness->sessions);
    oa_graph_free(harness->graph);
    oa__free(harness);
}

static oa_status ambiguous(const char *why, oa_error **err) {
    return oa__fail_as(err, "harness_path_classification_ambiguous", NULL, "%s", why);
}

static oa_path inferred_path(const oa_harness *harness, const oa_invoke_options *options) {
    if (options->resume || options->signal || options->signals || options->signal_id)
        return OA_PATH_RESUME;
    if (oa__harness_is_stateless(harness))
        return OA_PATH_STATELESS;
    return options->session_id ? OA_PATH_EXISTING_SESSION : OA_PATH_NEW_SESSION;
}

static oa_status classify(const oa_harness *harness, oa_path intent, const oa_value *input,
                          const oa_invoke_options *options, oa_path *out, oa_error **err) {
    oa_path inferred = inferred_path(harness, options);
    oa_path path = intent == OA_PATH_UNKNOWN ? inferred : intent;
    bool stateless = oa__harness_is_stateless(harness);
    if ((unsigned)path > OA_PATH_RESUME)
        return ambiguous("there is no such path", err);
    if (inferred == OA_PATH_RESUME && (path != OA_PATH_RESUME || oa_value_count(input) > 0))
        return ambiguous("a transmission cannot both start a run and continue one", err);
    if (path != OA_PATH_RESUME && stateless != (path == OA_PATH_STATELESS))
        return ambiguous(stateless ? "a stateless harness has no sessions"
                                   : "only a stateless harness runs a turn without a session",
                         err);
    if (stateless && options->session_id)
        return ambiguous("a stateless harness takes no session id", err);
    *out = path;
    return OA_OK;
}

static oa_status resolve_session(oa_turn *turn, const char *given, oa_error **err) {
    char minted[OA__UUID_SIZE];
    if (!given && turn->path == OA_PATH_NEW_SESSION) {
        oa__uuid_new(minted);
        given = minted;
    }
    if (!given || !*given)
        return oa__fail_as(err, "harness_session_id_unresolved", NULL,
                           "the turn needs a session id that is not empty");
    OA_TRY(oa__session_id_check(given, err));
    return oa__made(turn->session_id = oa_value_new_string(given), err);
}

static oa_status resolve_run(const oa_harness *harness, oa_turn *turn, oa_invoke_options *options,
                             oa_value **run, oa_error **err) {
    OA_TRY(oa__pause_find(harness, options, run, err));
    const oa_value *session_id = oa_value_get(*run, "session_id");
    if (!oa_value_string(session_id))
        session_id = NULL;
    if (session_id && oa__harness_is_stateless(harness))
        return ambiguous("the run has a session, and the harness is stateless", err);
    turn->session_id = oa_value_ref(session_id);
    if (!options->resume)
        options->resume = oa_value_string(oa_value_get(*run, "run_id"));
    return OA_OK;
}

oa_status oa__harness_run(oa_harness *harness, oa_turn *turn, const oa_value *input,
                          oa_invoke_options options, oa_error **err) {
    OA_AUTO(oa_value) run = NULL;
    if (turn->path == OA_PATH_RESUME)
        OA_TRY(resolve_run(harness, turn, &options, &run, err));
    else if (turn->path != OA_PATH_STATELESS)
        OA_TRY(resolve_session(turn, options.session_id, err));
    options.session_id = oa_value_string(turn->session_id);

    /* The session's lease is not fair, so this queue keeps the turns of one process in order. */
    OA__SESSION_LOCK(lock);
    if (turn->session_id) {
        OA_TRY(oa__session_owner(harness->graph, turn->session_id, run, options.metadata,
                                 &turn->owner, err));
        OA_TRY(oa__session_own_key(turn->owner, &turn->session_key, err));
        OA_TRY(oa__session_table_lock(harness->sessions, turn->session_key, &lock, options.cancel,
                                      err));
        if (!run)
            OA_TRY(oa__pause_check_session(harness, turn, err));
    }
    oa_status status = oa__graph_invoke(harness->graph, input, &options, NULL, &turn->first_state,
                                        &turn->outcome, err);
    if (status == OA_ERR_SUSPENDED && turn->first_state)
        OA_TRY(oa__pause_register(harness, turn, err));
    return status;
}

static oa_status dispatch(oa_harness *harness, oa_path intent, const oa_value *input,
                          const oa_invoke_options *given, size_t size, oa_turn *turn,
                          oa_error **err) {
    oa_invoke_options options;
    OA_TRY(OA__READ_OPTIONS(options, given, size, err));
    OA_TRY(classify(harness, intent, input, &options, &turn->path, err));
    return oa__harness_run(harness, turn, input, options, err);
}

oa_status oa_harness_dispatch_sized(oa_harness *harness, oa_path intent, const oa_value *input,
                                    const oa_invoke_options *options, size_t size, oa_turn **out,
                                    oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_turn) turn = OA__NEW(oa_turn);
    OA_TRY(oa__made(turn, err));
    OA_AUTO(oa_error) error = NULL;
    oa_status status = dispatch(harness, intent, input, options, size, turn, &error);
    return oa__turn_finish(harness, &turn, status, error, out, err);
}
