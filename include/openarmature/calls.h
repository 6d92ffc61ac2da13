/** @file
 *  The record of a run's model and tool calls, and two ways to use it again: a cache, and a file
 *  that a test replays.
 *
 *      OA_AUTO(oa_recording) recording = NULL;
 *      OA_TRY(oa_recording_open("tests/refund.jsonl", OA_RECORDING_REPLAY, &recording, err));
 *      oa_builder_set_call_options(builder, &(oa_call_options){.recording = recording});
 *
 *  It covers each call that a step makes with oa_llm_complete(), oa_embedder_embed(),
 *  oa_reranker_rerank() or oa_tool_run(). None of it reaches an observer.
 */
#ifndef OPENARMATURE_CALLS_H
#define OPENARMATURE_CALLS_H

#include <openarmature/builder.h>
#include <openarmature/store.h>

OA_BEGIN_DECLS

/** Streams a run's calls, over all of its invocations, in the order in which they ended. A store
 *  over a backend of your own keeps none. A call is a map, and lacks the keys that do not apply:
 *
 *  | key | meaning |
 *  |---|---|
 *  | `kind`, `name` | `llm`, `embedding` or `rerank` and the model that answered, or `tool` |
 *  | `invocation_id`, `step`, `attempt` | its step, and the node's retry |
 *  | `node`, `namespace` | the node, and the nodes that enclose it |
 *  | `instances` | the index of each enclosing fan-out instance or branch |
 *  | `request`, `reply` | for a tool, the arguments and the result |
 *  | `error` | `{status, category, type, summary, message, transient}` |
 *  | `attempts` | the failed ones before the last, each `{name, error, reply}` |
 *  | `input_tokens`, `output_tokens`, `cost` | of all attempts |
 *  | `started_at`, `ms` | seconds since the Unix epoch, and how long it took |
 *  | `batched` | true if it went through a vendor's batch API |
 *  | `source` | `cache`, `replay`, `script` or, for a tool, `record`, if nobody was asked |
 *  | `original` | the tokens, `cost` and `ms` of the call that `cache` or `record` repeats |
 *  | `tool_call_id` | the model's id for a tool call |
 *
 *  @param id That of a run, or of any of its invocations. An unknown one has no calls. */
OA_API OA_CHECKED oa_status oa_store_list_calls(oa_store *store, const char *id,
                                                oa_summary_fn visit, void *data, oa_error **err);
/** Stops the cache from serving the calls that were saved before a time, in seconds since the Unix
 *  epoch. They stay on record with their runs.
 *  @param[out] removed How many entries went. May be NULL. */
OA_API OA_CHECKED oa_status oa_store_prune_cache(oa_store *store, double saved_before,
                                                 uint64_t *removed, oa_error **err);

/** A file of calls, as JSON Lines. Threads: synchronised. */
typedef struct oa_recording oa_recording;

typedef enum oa_recording_mode {
    /** Calls are made, and collected for oa_recording_save(). */
    OA_RECORDING_RECORD = 1,
    /** Calls are answered from the file, and none is made. One that the file lacks fails the run
     *  with `replay_miss`, whose message shows how the nearest request differs. */
    OA_RECORDING_REPLAY = 2
} oa_recording_mode;

/** Reads the file, which need not exist unless it is to be replayed. An error names its line. */
OA_API OA_CHECKED oa_status oa_recording_open(const char *path, oa_recording_mode mode,
                                              oa_recording **out, oa_error **err);
/** Writes the calls collected so far, all or nothing. They replace those that the file has for
 *  runs with the same input, and its other lines stay. In a replay it does nothing. */
OA_API OA_CHECKED oa_status oa_recording_save(oa_recording *recording, oa_error **err);
OA_API oa_recording *oa_recording_ref(oa_recording *recording);
/** Does not save. */
OA_API void oa_recording_free(oa_recording *recording);
OA_DEFINE_AUTO(oa_recording);

typedef struct oa_call_options {
    oa_switch record; /**< OA_DEFAULT: on. Keeps each call in the checkpointer. */
    /** OA_DEFAULT: off. Answers a model call from the checkpointer's record, if one with the same
     *  API, URL, model, request and `isolate_by` values succeeded before. It needs that record. */
    oa_switch cache;
    oa_recording *recording; /**< The graph keeps a reference. */
} oa_call_options;

OA_API void oa_builder_set_call_options_sized(oa_builder *builder, const oa_call_options *options,
                                              size_t size);
/** The options of the graph that is invoked hold for every graph inside it. An option that it
 *  leaves at the default is taken from those, so nesting never makes one record or call more. */
static inline void oa_builder_set_call_options(oa_builder *builder,
                                               const oa_call_options *options) {
    oa_builder_set_call_options_sized(builder, options, sizeof *options);
}

OA_END_DECLS

#endif
