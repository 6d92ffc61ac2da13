/** @file
 *  A harness stands between a transport and a graph (harness, harness-chat). It sends each
 *  transmission down one path, runs one turn, and sorts a failure by what the caller can do next.
 *
 *      OA_TRY(oa_harness_new(graph, NULL, &harness, err));
 *      OA_AUTO(oa_value) message = oa_value_pack("{s:s, s:s}", "role", "user", "content", "Hi");
 *      OA_AUTO(oa_turn) turn = NULL;
 *      oa_status status = oa_harness_send(harness, "ada", message, NULL, &turn, err);
 *      if (status == OA_OK || status == OA_ERR_SUSPENDED)
 *          show_each(oa_turn_replies(turn));
 *      else if (turn)
 *          show(oa_turn_error_reply(turn));
 *
 *  The turns of one session run one at a time, in order of arrival. While a session's run is
 *  suspended, a new turn is refused with OA_ERR_CONFLICT and the category `session_paused`.
 *
 *  Threads: a harness is synchronised. A turn is immutable.
 */
#ifndef OPENARMATURE_HARNESS_H
#define OPENARMATURE_HARNESS_H

#include <openarmature/graph.h>

OA_BEGIN_DECLS

typedef struct oa_harness oa_harness;
typedef struct oa_turn oa_turn;
typedef struct oa_subscription oa_subscription;

typedef struct oa_harness_options {
    /** Tells your runtime that a run has paused, so that its signal comes back. A failure fails the
     *  run with `harness_signal_subscription_failed`. May be NULL, since any paused run in the
     *  store can be signalled. Threads: the turn's, and calls overlap. */
    oa_status (*on_suspended)(const oa_outcome *paused, void *data, oa_error **err);
    void *data; /**< For `on_suspended`. */
    /** OA_ON: no turn has a session. OA_DEFAULT: every new turn has one. */
    oa_switch stateless;
    /** OA_ON: oa_turn_error_reply() adds a provider's or a tool's own text to the safe summary. */
    oa_switch reveal_error_message;
} oa_harness_options;

OA_API OA_CHECKED oa_status oa_harness_new_sized(oa_graph *graph, const oa_harness_options *options,
                                                 size_t size, oa_harness **out, oa_error **err);
/** References the graph, which needs a session store unless the harness is stateless. */
static inline OA_CHECKED oa_status oa_harness_new(oa_graph *graph,
                                                  const oa_harness_options *options,
                                                  oa_harness **out, oa_error **err) {
    return oa_harness_new_sized(graph, options, sizeof *options, out, err);
}
/** No turn may be running. Its subscriptions may be freed before or after it. */
OA_API void oa_harness_free(oa_harness *harness);
OA_DEFINE_AUTO(oa_harness);

/** The dispatch paths of harness §3. */
typedef enum oa_path {
    /** As an intent: the options decide. Of a turn: it fitted no path. */
    OA_PATH_UNKNOWN = 0,
    OA_PATH_STATELESS = 1,
    OA_PATH_NEW_SESSION = 2,      /**< Without a `session_id`, it gets a UUID. */
    OA_PATH_EXISTING_SESSION = 3, /**< It needs a `session_id`. */
    /** Continues the run that `resume` names, with or without a `signal`. Without `resume`, the
     *  store is searched for the one run of this graph that waits for `signal_id`. */
    OA_PATH_RESUME = 4
} oa_path;

OA_API OA_CHECKED oa_status oa_harness_dispatch_sized(oa_harness *harness, oa_path intent,
                                                      const oa_value *input,
                                                      const oa_invoke_options *options, size_t size,
                                                      oa_turn **out, oa_error **err);
/** Runs one turn on the calling thread. It never retries, and never waits for a signal.
 *  @param[out] out Yours to oa_turn_free(), even after a refusal. NULL only if memory ran out.
 *  @return As oa_graph_invoke(). */
static inline OA_CHECKED oa_status oa_harness_dispatch(oa_harness *harness, oa_path intent,
                                                       const oa_value *input,
                                                       const oa_invoke_options *options,
                                                       oa_turn **out, oa_error **err) {
    return oa_harness_dispatch_sized(harness, intent, input, options, sizeof *options, out, err);
}

/** Gives up a stored run, which frees its session. If it is still running somewhere, its next save
 *  is refused. If it was suspended and is resumed later, it asks for its signal again.
 *  @return OA_ERR_NOT_FOUND, or OA_ERR_CONFLICT for a run that has completed or failed. */
OA_API OA_CHECKED oa_status oa_harness_cancel(oa_harness *harness, const char *run_id,
                                              oa_error **err);

/* Chat. The graph keeps its history in the field `messages`, with a reducer that appends. */

/** Fails with `chat_message_shape_invalid` unless this is a message of llm-provider §3. */
OA_API OA_CHECKED oa_status oa_message_check(const oa_value *message, oa_error **err);

OA_API OA_CHECKED oa_status oa_harness_send_sized(oa_harness *harness, const char *session_id,
                                                  const oa_value *message,
                                                  const oa_invoke_options *options, size_t size,
                                                  oa_turn **out, oa_error **err);
/** Adds a message to a session's history and runs a turn, as oa_harness_dispatch() does. To stream
 *  the reply, put an observer of OA_EVENT_LLM_TOKEN in the options. */
static inline OA_CHECKED oa_status oa_harness_send(oa_harness *harness, const char *session_id,
                                                   const oa_value *message,
                                                   const oa_invoke_options *options, oa_turn **out,
                                                   oa_error **err) {
    return oa_harness_send_sized(harness, session_id, message, options, sizeof *options, out, err);
}

/** Hears a resumed turn once, however it ended. It may send the session's next message.
 *  Threads: the one that resumed the run, and calls may overlap. */
typedef void (*oa_listener_fn)(const oa_turn *turn, void *data);

/** Listens to the turns of a session that this harness resumes.
 *  @param metadata  What the session's turns are sent with, since it says whose session this is.
 *  @param free_data Releases `data` after the last call, or at once on failure. May be NULL. */
OA_API OA_CHECKED oa_status oa_harness_subscribe_as(oa_harness *harness, const char *session_id,
                                                    const oa_value *metadata,
                                                    oa_listener_fn listener, void *data,
                                                    oa_free_fn free_data, oa_subscription **out,
                                                    oa_error **err);
/** The same, for a session whose turns name no tenant. */
OA_API OA_CHECKED oa_status oa_harness_subscribe(oa_harness *harness, const char *session_id,
                                                 oa_listener_fn listener, void *data,
                                                 oa_free_fn free_data, oa_subscription **out,
                                                 oa_error **err);
/** Unsubscribes. It does not wait for a call that is under way. */
OA_API void oa_subscription_free(oa_subscription *subscription);
OA_DEFINE_AUTO(oa_subscription);

/* Turns. */

/** The classes of failure in harness §7. */
typedef enum oa_bucket {
    OA_BUCKET_NONE = 0, /**< The turn did not fail. */
    OA_BUCKET_SESSION_TERMINATING = 1,
    OA_BUCKET_RETRYABLE_TRANSIENT = 2,
    OA_BUCKET_USER_CORRECTABLE = 3 /**< Whatever will not change until someone changes it. */
} oa_bucket;

/** Such as "retryable_transient". NULL for OA_BUCKET_NONE. */
OA_API const char *oa_bucket_name(oa_bucket bucket);

OA_API void oa_turn_free(oa_turn *turn);
OA_DEFINE_AUTO(oa_turn);

OA_API oa_path oa_turn_path(const oa_turn *turn);
/** A turn that was refused has failed. */
OA_API oa_ending oa_turn_ending(const oa_turn *turn);
/** NULL if the turn has no session. */
OA_API const char *oa_turn_session_id(const oa_turn *turn);
/** The state, the ids and the suspension. NULL if the turn was refused before its run began. */
OA_API const oa_outcome *oa_turn_outcome(const oa_turn *turn);
/** The list of what the graph added to `messages` in this turn, in order and of every role. For a
 *  suspended turn, these are the pending messages. Empty if the turn failed. */
OA_API const oa_value *oa_turn_replies(const oa_turn *turn);
/** NULL unless the turn failed. */
OA_API const oa_error *oa_turn_error(const oa_turn *turn);
OA_API oa_bucket oa_turn_bucket(const oa_turn *turn);
/** A system message that tells a person what to do. NULL unless the turn failed. */
OA_API const oa_value *oa_turn_error_reply(const oa_turn *turn);

OA_END_DECLS

#endif
