/** @file
 *  A tool is a name, a description, a schema for its arguments and a function. Running one checks
 *  the arguments and shows the call to observers.
 *
 *      static oa_status add(const oa_tool_request *request, oa_value **out, oa_error **err) {
 *          const oa_value *terms = oa_value_get(request->arguments, "terms");
 *          *out = oa_value_new_float(oa_value_float(oa_value_at(terms, 0)) +
 *                                    oa_value_float(oa_value_at(terms, 1)));
 *          return OA_OK;
 *      }
 *      oa_tool_options options = {.name = "add", .parameters = schema};
 *      OA_TRY(oa_tool_new(add, &options, &tool, err));
 *      OA_TRY(oa_tool_run(tool, arguments, NULL, &sum, err));
 *
 *  A tool that needs approval suspends the run before each call, with the metadata
 *  {tool, arguments}. Resume it with the signal {signal_id, decision: "approve" | "deny", reason?,
 *  arguments?}, where `arguments` replaces the call's. Any other is refused. The node then runs
 *  again from its start, so let it make only that one call. A denial is the result
 *  {denied: true, reason?}.
 *
 *  Threads: immutable. Calls of one tool may overlap.
 */
#ifndef OPENARMATURE_TOOL_H
#define OPENARMATURE_TOOL_H

#include <openarmature/builder.h>
#include <openarmature/http.h>
#include <openarmature/step.h>

OA_BEGIN_DECLS

typedef struct oa_tool oa_tool;

/** How the signal id of every request for approval begins. */
#define OA_APPROVAL_PREFIX "approval-"

/** One call, as its function sees it. Later versions may append fields. */
typedef struct oa_tool_request {
    const oa_value *arguments; /**< A map that fits the tool's `parameters`. */
    void *data;                /**< The tool's. */
    oa_step *step;             /**< NULL outside a run. */
    const oa_cancel *cancel;   /**< May be NULL. */
    const char *call_id;       /**< The same if a retry or a crash makes the call repeat. */
    const char *traceparent;   /**< For the tool's own requests. Empty outside a run. */
    const char *tool_call_id;  /**< The model's id for the call. NULL if no model asked for it. */
} oa_tool_request;

/** It may block. `err` is never NULL.
 *  @param[out] out The result, which passes to the caller. Left NULL, it is null.
 *  Threads: the caller of oa_tool_run(). */
typedef oa_status (*oa_tool_fn)(const oa_tool_request *request, oa_value **out, oa_error **err);

typedef struct oa_tool_options {
    const char *name;           /**< Required. */
    const char *description;    /**< For a model to read. */
    const oa_value *parameters; /**< The JSON Schema of an object. NULL: any object. */
    void *data;
    oa_free_fn free_data; /**< Releases `data` with the tool, or at once on failure. */
    oa_switch approval;   /**< OA_ON: each call waits for a person's approval. */
    uint32_t reserved;
} oa_tool_options;

OA_API OA_CHECKED oa_status oa_tool_new_sized(oa_tool_fn function, const oa_tool_options *options,
                                              size_t size, oa_tool **out, oa_error **err);
static inline OA_CHECKED oa_status oa_tool_new(oa_tool_fn function, const oa_tool_options *options,
                                               oa_tool **out, oa_error **err) {
    return oa_tool_new_sized(function, options, sizeof *options, out, err);
}

typedef struct oa_command_options {
    const char *name; /**< This and the next two are as in oa_tool_options. */
    const char *description;
    const oa_value *parameters;
    const oa_value *command; /**< Required: a list of the program and its arguments. */
    /** A map of variables. Of this process's, the command gets only PATH, HOME, LANG, LC_ALL, TZ
     *  and TMPDIR. OA_CALL_ID, TRACEPARENT and any TRACESTATE are set for each call. */
    const oa_value *env;
    const char *directory;     /**< Where it runs. NULL: the current one. */
    uint64_t timeout_ms;       /**< 0: 5 minutes. May be OA_UNLIMITED. */
    uint64_t max_output_bytes; /**< 0: 16 MiB. */
    oa_switch approval;        /**< As in oa_tool_options. */
    uint32_t reserved;
} oa_command_options;

OA_API OA_CHECKED oa_status oa_tool_open_command_sized(const oa_command_options *options,
                                                       size_t size, oa_tool **out, oa_error **err);
/** A tool that starts a program, without a shell. The arguments arrive as JSON on standard input,
 *  and standard output is the result, parsed if it is JSON. When the call ends, however it ends,
 *  whatever is left of the program's process group is killed. So it is if this process dies.
 *
 *  A failure has the type `command_failed` (its message is standard error), `command_timeout` or
 *  `command_output_too_large`. */
static inline OA_CHECKED oa_status oa_tool_open_command(const oa_command_options *options,
                                                        oa_tool **out, oa_error **err) {
    return oa_tool_open_command_sized(options, sizeof *options, out, err);
}

/** The strings in `url`, `headers`, `query` and `json` are templates, which see the call's
 *  arguments and `meta`, the run's metadata. docs/tools.md has the rules. */
typedef struct oa_http_tool_options {
    const char *name; /**< This and the next are as in oa_tool_options. */
    const char *description;
    const oa_value *parameters; /**< NULL: a string for each name that the templates read. */
    const char *method;         /**< NULL: POST with `json`, or else GET. */
    /** Required. Each value is percent-encoded, and none may come before the path. */
    const char *url;
    const oa_value *headers; /**< A map of strings. */
    const oa_value *query;   /**< A map. A list repeats its key, and null leaves it out. */
    const oa_value *json;    /**< The body. NULL: the arguments, for POST, PUT and PATCH. */
    /** A list of strings to replace with "[redacted]" in whatever the server answers. Those of
     *  fewer than 8 bytes are ignored. */
    const oa_value *secrets;
    oa_http *http;             /**< Referenced. NULL: the defaults of http.h. */
    uint64_t timeout_ms;       /**< 0: 5 minutes. May be OA_UNLIMITED. */
    uint64_t max_output_bytes; /**< 0: 16 MiB. */
} oa_http_tool_options;

OA_API OA_CHECKED oa_status oa_tool_open_http_sized(const oa_http_tool_options *options,
                                                    size_t size, oa_tool **out, oa_error **err);
/** A tool that makes one HTTP request, with the call's id as its `Idempotency-Key`. The body of a
 *  2xx answer is the result, parsed if it is JSON. No redirect to another server is followed.
 *
 *  A failure has the type `http_failed` (its message is the body), `http_unavailable`,
 *  `http_timeout`, `http_output_too_large` or `invalid_arguments`. */
static inline OA_CHECKED oa_status oa_tool_open_http(const oa_http_tool_options *options,
                                                     oa_tool **out, oa_error **err) {
    return oa_tool_open_http_sized(options, sizeof *options, out, err);
}

typedef struct oa_graph_tool_options {
    const char *name; /**< This and the next are as in oa_tool_options. */
    const char *description;
    /** A JSON Schema whose properties name fields. The graph's required fields are added to it,
     *  or `user` for an agent of agent.h. May be NULL. */
    const oa_value *parameters;
    /** A list of the fields that make the result: the value of one, or a map of several.
     *  NULL: those that are no arguments, or `answer` for an agent. */
    const oa_value *output;
} oa_graph_tool_options;

OA_API OA_CHECKED oa_status oa_tool_open_graph_sized(oa_graph *graph,
                                                     const oa_graph_tool_options *options,
                                                     size_t size, oa_tool **out, oa_error **err);
/** A tool that runs a graph, which it references, as a subgraph of the agent that calls it. So the
 *  graph's steps are saved, traced and counted as the caller's own, and its suspensions pause the
 *  caller's run. Only an agent can call it: oa_tool_run() gives OA_ERR_UNSUPPORTED. */
static inline OA_CHECKED oa_status oa_tool_open_graph(oa_graph *graph,
                                                      const oa_graph_tool_options *options,
                                                      oa_tool **out, oa_error **err) {
    return oa_tool_open_graph_sized(graph, options, sizeof *options, out, err);
}

/** How the calls of any kind of tool are made. */
typedef struct oa_tool_policy {
    /** A map of arguments that no model sees, and that are set over whatever a caller sends. Its
     *  strings are templates, which see `meta` and the state of the graph that holds the calling
     *  node or agent. If one gives nothing, null or blank text, or does not fit the parameters, the
     *  call fails with the type `bind_failed`, and so does an agent. */
    const oa_value *bind;
    /** A condition over the arguments and `meta`, such as `amount > 100`. A call needs approval
     *  if it holds, or cannot be computed. */
    const char *approval_when;
    oa_switch approval; /**< OA_ON: every call does. Nothing here lifts the tool's own setting. */
    /** OA_ON: an agent runs neighbouring calls of such tools, in one turn, at the same time. */
    oa_switch parallel;
    double expires_s; /**< A call that nobody approves in this time counts as denied. 0: never. */
} oa_tool_policy;

OA_API OA_CHECKED oa_status oa_tool_with_policy_sized(oa_tool *tool, const oa_tool_policy *policy,
                                                      size_t size, oa_tool **out, oa_error **err);
/** Gives a new tool that does what `tool` does, under the policy. A tool takes only one. */
static inline OA_CHECKED oa_status oa_tool_with_policy(oa_tool *tool, const oa_tool_policy *policy,
                                                       oa_tool **out, oa_error **err) {
    return oa_tool_with_policy_sized(tool, policy, sizeof *policy, out, err);
}

OA_API oa_tool *oa_tool_ref(oa_tool *tool);
OA_API void oa_tool_free(oa_tool *tool);
OA_DEFINE_AUTO(oa_tool);

/** `{name, description, parameters}`, as a model request's `tools` takes it. */
OA_API const oa_value *oa_tool_describe(const oa_tool *tool);

typedef struct oa_tool_run_options {
    oa_step *step;            /**< The run to report to. NULL: oa_step_current(), if any. */
    const oa_cancel *cancel;  /**< NULL: the step's. */
    const char *tool_call_id; /**< The id in the model's request, for observers. */
    /** NULL: made from the step, the tool and the arguments. Give each its own if one step makes
     *  the same call twice. */
    const char *call_id;
} oa_tool_run_options;

OA_API OA_CHECKED oa_status oa_tool_run_sized(const oa_tool *tool, const oa_value *arguments,
                                              const oa_tool_run_options *options, size_t size,
                                              oa_value **out, oa_error **err);
/** @param arguments NULL is an empty map.
 *  @return If the arguments do not fit, OA_ERR_INVALID of the type `invalid_arguments`, whose
 *          message lists every violation. The function is then not called.
 *          OA_ERR_SUSPENDED, which a node returns at once, if the call waits for approval. */
static inline OA_CHECKED oa_status oa_tool_run(const oa_tool *tool, const oa_value *arguments,
                                               const oa_tool_run_options *options, oa_value **out,
                                               oa_error **err) {
    return oa_tool_run_sized(tool, arguments, options, sizeof *options, out, err);
}

OA_END_DECLS

#endif
