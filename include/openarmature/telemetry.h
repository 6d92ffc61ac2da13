/** @file
 *  The OpenTelemetry and Langfuse observers (observability §4 to §8 and §11). Each turns a run's
 *  events into spans for a sink, under privacy flags and a cap of its own. With zeroed options no
 *  prompt, reply, state or tool data is sent; docs/privacy.md says exactly what is.
 *
 *      OA_TRY(oa_langfuse_observer_new(sink, &(oa_langfuse_options){
 *          .disable_provider_payload = OA_OFF, .payload_byte_cap = 4096}, &observer, err));
 *      OA_TRY(oa_graph_add_observer(graph, observer, err));
 *      ...
 *      OA_TRY(oa_graph_drain(graph, 5000, NULL, err));
 *      OA_TRY(oa_sink_flush(sink, 5000, err));
 *
 *  The sink is an exporter that the library builds from an endpoint or from credentials, or one of
 *  your own (sys/sink.h). The observer references it and never alters it. Nothing is shared between
 *  sinks, but give one sink to both observers and it receives whatever either may send.
 *
 *  Threads: an observer may serve any number of graphs and invocations at once.
 */
#ifndef OPENARMATURE_TELEMETRY_H
#define OPENARMATURE_TELEMETRY_H

#include <openarmature/observer.h>
#include <openarmature/sys/sink.h>

OA_BEGIN_DECLS

#define OA_DEFAULT_PAYLOAD_BYTE_CAP 65536
#define OA_MIN_PAYLOAD_BYTE_CAP 256

typedef struct oa_otel_options {
    /** The most bytes of each harvested value, with the mark that says it is cut. It does not apply
     *  to error text. 0: 65,536. Below 256 is refused. */
    uint64_t payload_byte_cap;
    /** OA_DEFAULT: on. Prompts, replies, documents and tool data stay out. */
    oa_switch disable_provider_payload;
    /** OA_DEFAULT: a failed span's exception event has the error's own text, but while payloads are
     *  withheld, passages that quote them are masked. OA_OFF sends the text verbatim, and OA_ON
     *  leaves only its type. */
    oa_switch disable_exception_message;
    oa_switch disable_llm_spans;     /**< OA_DEFAULT: off. */
    oa_switch disable_genai_semconv; /**< OA_DEFAULT: off. OA_ON drops the `gen_ai.*` attributes. */
    oa_switch enable_metrics;        /**< OA_DEFAULT: off. */
    uint32_t reserved;
} oa_otel_options;

/** Chooses what stands for the state as a trace's input or output. No flag withholds the result.
 *  @param[out] out Freed by the library. NULL or null leaves the choice to `disable_state_payload`.
 *  @return A failure is logged, and the trace then shows nothing of the state.
 *  Threads: as an observer's. */
typedef oa_status (*oa_trace_hook_fn)(const oa_value *state, void *data, oa_value **out,
                                      oa_error **err);

typedef struct oa_langfuse_options {
    /** For each harvested value, with its marker. 0: 65,536. Below 256 is refused. */
    uint64_t payload_byte_cap;
    /** OA_DEFAULT: on. Prompts, replies, documents, vectors, tool data and error text stay out. */
    oa_switch disable_provider_payload;
    /** OA_DEFAULT: on. A trace's input and output only name the first and last node. */
    oa_switch disable_state_payload;
    oa_switch disable_llm_spans; /**< OA_DEFAULT: off. */
    uint32_t reserved;
    oa_trace_hook_fn trace_input_from_state;  /**< Gets the state that an invocation began with. */
    oa_trace_hook_fn trace_output_from_state; /**< Gets the one that it ended with, however. */
    void *data;                               /**< For the hooks. */
    oa_free_fn free_data; /**< Releases `data` with the observer, or at once on failure. */
} oa_langfuse_options;

OA_API OA_CHECKED oa_status oa_otel_observer_new_sized(oa_sink *sink,
                                                       const oa_otel_options *options, size_t size,
                                                       oa_observer **out, oa_error **err);
/** Sends the sink a span for every scope, a record for every oa_step_log() and, if asked, the GenAI
 *  metrics. It reads OTEL_SEMCONV_STABILITY_OPT_IN when it is made. */
static inline OA_CHECKED oa_status oa_otel_observer_new(oa_sink *sink,
                                                        const oa_otel_options *options,
                                                        oa_observer **out, oa_error **err) {
    return oa_otel_observer_new_sized(sink, options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_langfuse_observer_new_sized(oa_sink *sink,
                                                           const oa_langfuse_options *options,
                                                           size_t size, oa_observer **out,
                                                           oa_error **err);
/** Sends the sink spans with the `langfuse.*` attributes that Langfuse's OTLP route reads. A span
 *  without a parent stands for the trace, and every other for an observation. */
static inline OA_CHECKED oa_status oa_langfuse_observer_new(oa_sink *sink,
                                                            const oa_langfuse_options *options,
                                                            oa_observer **out, oa_error **err) {
    return oa_langfuse_observer_new_sized(sink, options, sizeof *options, out, err);
}

/* Options from a file. `settings` is NULL, null, or a map from the names of the fields above to
 * booleans and, for the cap, an integer. Fields that it does not name are left as they are.
 * Anything else is OA_ERR_INVALID, whose field `key` is the entry at fault. */

OA_API OA_CHECKED oa_status oa_otel_options_read_sized(const oa_value *settings,
                                                       oa_otel_options *options, size_t size,
                                                       oa_error **err);
static inline OA_CHECKED oa_status oa_otel_options_read(const oa_value *settings,
                                                        oa_otel_options *options, oa_error **err) {
    return oa_otel_options_read_sized(settings, options, sizeof *options, err);
}

OA_API OA_CHECKED oa_status oa_langfuse_options_read_sized(const oa_value *settings,
                                                           oa_langfuse_options *options,
                                                           size_t size, oa_error **err);
static inline OA_CHECKED oa_status oa_langfuse_options_read(const oa_value *settings,
                                                            oa_langfuse_options *options,
                                                            oa_error **err) {
    return oa_langfuse_options_read_sized(settings, options, sizeof *options, err);
}

/* What an observer with these options lets out, from the same rules that it applies. The result has
 * an entry for every channel:
 *
 *     [{channel: "error_text", description, sent: true, masked: true, cap: 65536 | null,
 *       setting: "disable_exception_message" | null}]
 *
 * `masked` says that quotations of withheld content are taken out. `cap` is null for what is
 * withheld or sent whole, and `setting` where no setting decides. The channels are prompts,
 * replies, documents, vectors, tool_arguments, tool_results, state, state_hooks, error_text,
 * score_reasons, caller_metadata, logs, suspensions and scores. Later versions may add more. */

OA_API OA_CHECKED oa_status oa_otel_options_describe_sized(const oa_otel_options *options,
                                                           size_t size, oa_value **out,
                                                           oa_error **err);
static inline OA_CHECKED oa_status oa_otel_options_describe(const oa_otel_options *options,
                                                            oa_value **out, oa_error **err) {
    return oa_otel_options_describe_sized(options, sizeof *options, out, err);
}

OA_API OA_CHECKED oa_status oa_langfuse_options_describe_sized(const oa_langfuse_options *options,
                                                               size_t size, oa_value **out,
                                                               oa_error **err);
static inline OA_CHECKED oa_status oa_langfuse_options_describe(const oa_langfuse_options *options,
                                                                oa_value **out, oa_error **err) {
    return oa_langfuse_options_describe_sized(options, sizeof *options, out, err);
}

OA_END_DECLS

#endif
