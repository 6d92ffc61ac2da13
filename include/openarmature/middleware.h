/** @file
 *  Middleware wraps a node, a fan-out instance or a branch (pipeline-utilities §2 to §6). Yours is
 *  an oa_step_fn that calls oa_step_next():
 *
 *      static oa_status audit(oa_step *step, oa_error **err) {
 *          OA_TRY(oa_step_next(step, NULL, err));
 *          return oa_step_write_json(step, "log", "[\"audited\"]", err);
 *      }
 *      OA_AUTO(oa_middleware) middleware = oa_middleware_new(audit, NULL, NULL);
 *      oa_builder_add_middleware(builder, "draft", middleware);
 *
 *  To retry and then give up gracefully, add failure isolation first and retry second: the other
 *  way round, retry never sees a failure.
 *
 *  Constructors return NULL if memory runs out, and keep a mistake in their options for
 *  oa_builder_compile() to report. Callbacks run on the step's thread, and read their `data`
 *  through oa_step_data().
 *
 *  Threads: immutable.
 */
#ifndef OPENARMATURE_MIDDLEWARE_H
#define OPENARMATURE_MIDDLEWARE_H

#include <openarmature/step.h>

OA_BEGIN_DECLS

typedef struct oa_middleware oa_middleware;

/** @param free_data Releases `data` with the middleware, or at once on failure. May be NULL. */
OA_API oa_middleware *oa_middleware_new(oa_step_fn function, void *data, oa_free_fn free_data);
OA_API void oa_middleware_free(oa_middleware *middleware);
OA_DEFINE_AUTO(oa_middleware);

/** Runs the rest of the chain. Its writes replace this step's, or on failure leave none. Each call
 *  after the first is a new attempt. Pass on OA_ERR_SUSPENDED and OA_ERR_CANCELLED at once.
 *  @param state What the inner layers read in place of this step's state, or NULL. */
OA_API OA_CHECKED oa_status oa_step_next(oa_step *step, const oa_value *state, oa_error **err);
/** The last value written to a field, or NULL. */
OA_API const oa_value *oa_step_written(const oa_step *step, const char *field);
/** Forgets the writes to a field, or to every field if `field` is NULL. */
OA_API void oa_step_discard(oa_step *step, const char *field);

/** Says whether a failure is one to retry or to catch. */
typedef bool (*oa_error_filter_fn)(const oa_step *step, const oa_error *error);
/** Is told of a failure. If it fails in turn, that is the step's failure. */
typedef oa_status (*oa_error_hook_fn)(oa_step *step, const oa_error *error, oa_error **err);

typedef struct oa_retry_options {
    uint64_t max_attempts;         /**< Counting the first. 0: 3. */
    oa_error_filter_fn classifier; /**< NULL: oa_error_is_transient(). */
    /** The wait after attempt oa_step_attempt_index(). NULL: full jitter from 1 s up to 30 s. */
    uint64_t (*backoff_ms)(const oa_step *step);
    oa_error_hook_fn on_retry; /**< Called before each wait. */
    void *data;
} oa_retry_options;

OA_API oa_middleware *oa_middleware_new_retry_sized(const oa_retry_options *options, size_t size);
static inline oa_middleware *oa_middleware_new_retry(const oa_retry_options *options) {
    return oa_middleware_new_retry_sized(options, sizeof *options);
}

/** @param error NULL if the chain succeeded. */
typedef oa_status (*oa_timing_fn)(oa_step *step, double duration_ms, const oa_error *error,
                                  oa_error **err);

typedef struct oa_timing_options {
    oa_timing_fn on_complete;                /**< Required. */
    double (*clock_ms)(const oa_step *step); /**< NULL: the monotonic clock. */
    void *data;
} oa_timing_options;

OA_API oa_middleware *oa_middleware_new_timing_sized(const oa_timing_options *options, size_t size);
/** Reports how long the chain inside it took. */
static inline oa_middleware *oa_middleware_new_timing(const oa_timing_options *options) {
    return oa_middleware_new_timing_sized(options, sizeof *options);
}

typedef struct oa_isolation_options {
    const char *event_name; /**< Required: names this place in OA_EVENT_FAILURE_ISOLATED. */
    const oa_value *degraded_update; /**< A map of the writes that stand in for the failed ones. */
    oa_error_hook_fn degrade;        /**< Makes those writes instead. Give one of the two. */
    const oa_value *categories;      /**< A list: catch only these, by oa_error_classify(). */
    oa_error_filter_fn predicate;    /**< Catch only what this accepts as well. */
    oa_error_hook_fn on_caught;
    void *data;
} oa_isolation_options;

OA_API oa_middleware *oa_middleware_new_isolation_sized(const oa_isolation_options *options,
                                                        size_t size);
/** Turns a failure into a degraded update. It never catches a cancellation, a suspension, a failed
 *  save or a lack of memory. */
static inline oa_middleware *oa_middleware_new_isolation(const oa_isolation_options *options) {
    return oa_middleware_new_isolation_sized(options, sizeof *options);
}

/** Gives the chain inside it a deadline, through oa_step_cancel(). A chain that the deadline stops
 *  fails with the transient category `node_timeout`. */
OA_API oa_middleware *oa_middleware_new_timeout(uint64_t timeout_ms);

OA_END_DECLS

#endif
