/** @file
 *  Pipeline files: a graph with its models, tools and prompts, in YAML (docs/pipeline-files.md).
 *
 *      oa_pipeline_function functions[] = {{"look_up", look_up, database}};
 *      oa_pipeline_options options = {.functions = functions, .function_count = 1};
 *      OA_TRY(oa_pipeline_load("triage.yaml", &options, &pipeline, err));
 *      OA_TRY(oa_graph_invoke(oa_pipeline_graph(pipeline), input, NULL, &outcome, err));
 *      OA_TRY(oa_pipeline_result(pipeline, outcome, &result, err));
 *
 *  Threads: a pipeline is immutable.
 */
#ifndef OPENARMATURE_PIPELINE_H
#define OPENARMATURE_PIPELINE_H

#include <openarmature/calls.h>
#include <openarmature/graph.h>
#include <openarmature/index.h>
#include <openarmature/llm.h>
#include <openarmature/retrieval.h>
#include <openarmature/tool.h>

OA_BEGIN_DECLS

typedef struct oa_pipeline oa_pipeline;

/** What a `call` node of this name runs. It travels in arrays, and will not change. */
typedef struct oa_pipeline_function {
    const char *name;
    oa_step_fn function;
    void *data; /**< Must outlive the graph. */
} oa_pipeline_function;

/** A model that nodes may name, as one kind or several. Each is referenced. It answers in place of
 *  the file's model of that name, if there is one, and that entry's `config`, `retry`, `limits` and
 *  `price` still apply. It travels in arrays, and will not change. */
typedef struct oa_pipeline_model {
    const char *name;
    oa_llm *llm;
    oa_embedder *embedder;
    oa_reranker *reranker;
} oa_pipeline_model;

typedef struct oa_pipeline_options {
    oa_store *store; /**< For checkpoints and sessions. Without one, no run can suspend. */
    const oa_pipeline_function *functions;
    size_t function_count;
    oa_tool *const *tools; /**< Nodes may name these as they do the file's own. */
    size_t tool_count;
    oa_budget *budget; /**< Every model draws on it. A model in use that has no price is refused. */
    oa_http *http;     /**< For models and MCP. NULL: the defaults of http.h. */
    /** OA_ON: a `call` node whose function is not given loads, and fails if it is reached. */
    oa_switch allow_missing_functions;
    uint32_t reserved;
    const oa_pipeline_model *models;
    size_t model_count;
    /** A list of strings such as "models.main.config.temperature=0", each of which replaces one
     *  value of the file, in order (docs/pipeline-files.md). */
    const oa_value *overrides;
    /** As in oa_call_options. A pipeline that replays needs no credentials to load, opens no
     *  Langfuse prompt backend, and oa_telemetry_start() exports nothing for it. */
    oa_recording *recording;
    oa_switch cache; /**< As in oa_call_options. */
    /** OA_ON: `stream` is on by default in the outermost graph's model nodes that write text to
     *  `messages`, for a host that shows a chat. */
    oa_switch stream_replies;
} oa_pipeline_options;

OA_API OA_CHECKED oa_status oa_pipeline_load_sized(const char *path,
                                                   const oa_pipeline_options *options, size_t size,
                                                   oa_pipeline **out, oa_error **err);
/** Reads, checks and compiles a file. It reads the environment, sends nothing and attaches no
 *  observer; pipeline_telemetry.h does that.
 *  @return For a mistake in the file, the summary is `PATH:LINE:COLUMN: PROBLEM`, and the fields
 *          are {file, line, column}. */
static inline OA_CHECKED oa_status oa_pipeline_load(const char *path,
                                                    const oa_pipeline_options *options,
                                                    oa_pipeline **out, oa_error **err) {
    return oa_pipeline_load_sized(path, options, sizeof *options, out, err);
}
OA_API void oa_pipeline_free(oa_pipeline *pipeline);
OA_DEFINE_AUTO(oa_pipeline);

OA_API OA_CHECKED oa_status oa_pipeline_dry_run_sized(
    const char *path, const oa_pipeline_options *options, size_t size, const oa_value *input,
    const oa_invoke_options *invoking, size_t invoking_size, oa_value **out, oa_error **err);
/** Loads a file and runs it up to the first thing that would reach outside, which it gives and does
 *  not do. It writes to no store, uses no budget, and asks for no credential.
 *
 *  | `*out` has `node`, and | for |
 *  |---|---|
 *  | `model`, `url`, `body` | a model's server. The URL's password and query values are masked |
 *  | `model`, `request`, `scripted`? | a scripted model or the host's, which has no wire |
 *  | `tool`, `arguments` | a `tool` node |
 *  | `prompt`, `label` | a prompt to fetch from Langfuse |
 *  | `function: true` | a `call` node |
 *
 *  `tools_left_out` lists an agent's MCP tools, which only their server could describe. `*out` is
 *  null if the run completes without any request.
 *  @param input, invoking As for oa_graph_invoke(), and either may be NULL. Only `metadata`,
 *                         `session_id`, `fork`, `fork_from` and `allow_file_paths` apply. A
 *                         session, a fork or an index is read from the options' store.
 *  @return The load's failure, or that of a run which fails or suspends before any request. */
static inline OA_CHECKED oa_status oa_pipeline_dry_run(const char *path,
                                                       const oa_pipeline_options *options,
                                                       const oa_value *input,
                                                       const oa_invoke_options *invoking,
                                                       oa_value **out, oa_error **err) {
    return oa_pipeline_dry_run_sized(path, options, sizeof *options, input, invoking,
                                     sizeof *invoking, out, err);
}

/** The JSON Schema of pipeline files. It knows keys and types, but not names or templates. */
OA_API OA_CHECKED oa_status oa_pipeline_schema(oa_value **out, oa_error **err);

/** Writes a pipeline that runs at once, with canned replies, into a folder. It makes the folder
 *  if there is none.
 *  @param kind      "classify", "extract", "agent" or "rag".
 *  @param[out] out  The list of the paths that it wrote.
 *  @return OA_ERR_CONFLICT if one of the files exists. After any failure, no file is left. */
OA_API OA_CHECKED oa_status oa_pipeline_init(const char *kind, const char *folder, oa_value **out,
                                             oa_error **err);

/** Borrowed. With oa_graph_ref(), it may outlive the pipeline. */
OA_API oa_graph *oa_pipeline_graph(const oa_pipeline *pipeline);

/** Finds an entry of the file's `indexes`.
 *  @param[out] out Yours to oa_index_free(), before you free the pipeline. */
OA_API OA_CHECKED oa_status oa_pipeline_index(const oa_pipeline *pipeline, const char *name,
                                              oa_index **out, oa_error **err);

/** What a host needs beside the graph. It holds no credential.
 *
 *  | key | meaning |
 *  |---|---|
 *  | `name`, `version`, `description` | the file's, or their defaults. `description` may be null |
 *  | `file` | the absolute path |
 *  | `fingerprint` | a hash of the content; comments, layout and `${VAR}` values do not count |
 *  | `sources` | `{WHAT: {text} or {hash}}`: the files, models and servers that results depend on |
 *  | `sessions` | the name that its sessions are kept under |
 *  | `input` | the list of the fields that a remote caller may set |
 *  | `output` | the list of the fields that results show |
 *  | `isolate_by` | the list of the metadata keys that keep tenants' sessions and caches apart |
 *  | `added_metadata` | the list of the metadata keys that its nodes set |
 *  | `labels` | for oa_invoke_options, so that `oa runs` can show a result without the file |
 *  | `telemetry` | `{otel, langfuse}`: false, or a map for oa_otel_options_read() and its like |
 *  | `missing_files` | a message for each program or prompt file that this machine lacks |
 *  | `models` | those in use: `{NAME: {api, model, price: {input, output} or null}}` |
 *  | `tools` | the list of the names of its tools and the host's |
 *  | `record` | whether the store keeps its calls |
 *  | `missing_functions` | the list of those that `allow_missing_functions` let pass |
 *
 *  The `api` of a model that the host gave is null.
 */
OA_API const oa_value *oa_pipeline_describe(const oa_pipeline *pipeline);

/** Call this on an input that comes from someone who may not approve the run, such as an HTTP
 *  client. Invoking the graph checks the rest: unknown fields, and types.
 *  @return OA_ERR_INVALID if it sets a field that the file's `input` does not list or, without that
 *          key, one that has a default and that a `suspend` waits for. */
OA_API OA_CHECKED oa_status oa_pipeline_check_input(const oa_pipeline *pipeline,
                                                    const oa_value *input, oa_error **err);

/** Says which of its unfinished runs and its sessions in a store the pipeline could continue, and
 *  changes nothing. It streams `{run_id}` for each run and then `{session_id}` for each session,
 *  with `problem`, an error's summary, for one that the pipeline cannot read or migrate. */
OA_API OA_CHECKED oa_status oa_pipeline_check_store(const oa_pipeline *pipeline, oa_store *store,
                                                    oa_summary_fn visit, void *data,
                                                    oa_error **err);

/** Keeps every later run on the same versions of the prompts. Those that nodes name outright are
 *  fetched now, and those that a template names are pinned when first used.
 *  @param pins      What this gave earlier, perhaps in another process, or NULL.
 *  @param cancel    May be NULL.
 *  @param[out] out  The pins so far, a list to store. */
OA_API OA_CHECKED oa_status oa_pipeline_pin_prompts(const oa_pipeline *pipeline,
                                                    const oa_value *pins, const oa_cancel *cancel,
                                                    oa_value **out, oa_error **err);

/** The object that `oa run` prints: {status, run_id, invocation_id, correlation_id, trace_id,
 *  metadata, state, usage, error?: {category, message, node}, signal?: {signal_id, metadata}}.
 *  `status` is "completed", "failed" or "suspended"; a cancelled run has failed with the category
 *  "cancelled". It has `scripted: true` if a canned reply was used, and a fork has its
 *  original's id as `forked_from`.
 *  `state` has the `output` fields, and `message` is the error's safe summary. */
OA_API OA_CHECKED oa_status oa_pipeline_result(const oa_pipeline *pipeline,
                                               const oa_outcome *outcome, oa_value **out,
                                               oa_error **err);
/** The same for a record from oa_store_load_run(), whose `status` may also be "running".
 *  @param pipeline If NULL, `state` has the fields that the run's label `output` lists, or all. */
OA_API OA_CHECKED oa_status oa_pipeline_stored_result(const oa_pipeline *pipeline,
                                                      const oa_value *record, oa_value **out,
                                                      oa_error **err);

OA_END_DECLS

#endif
