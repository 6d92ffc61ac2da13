/* Runs a pipeline up to the first thing that would reach outside, and gives that request. Hosts and
 * `--dry-run` call it. It ends the run by cancelling it, which no `retry`, `fallback` or
 * `on_failure` can absorb. */
#include "pipeline/dry_run.h"

#include "agent/loop.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "graph/durable/store_handle.h"
#include "graph/run/invocation.h"
#include "provider/model_call.h"
#include "provider/preview.h"

struct oa__dry_run {
    pthread_mutex_t lock;
    oa_value *request;
    oa_cancel *cancel;
    oa_store *store;
    oa_value *left_out; /* {NODE: [TOOL]}, which only the load changes */
};

/* An agent's model is called by a node that the file does not have. */
static const oa_value *current_node(void) {
    const oa_step *step = oa_step_current();
    const oa__frame *frame = step->dispatch->frame;
    return frame->parent && oa__value_is(step->dispatch->node_name, OA__AGENT_MODEL_NODE) &&
                   oa_value_equal(frame->graph->name, frame->parent->node->name)
               ? frame->parent->node->name
               : frame->node->name;
}

oa_status oa__dry_run_stop(oa__dry_run *dry_run, oa_value *request, oa_error **err) {
    OA_AUTO(oa_value) taken = request;
    OA_TRY(oa__made(taken, err));
    const oa_value *node = current_node();
    OA_AUTO(oa_value) whole = oa_value_pack("{s:v, s:v?}", "node", node, "tools_left_out",
                                            oa_value_find(dry_run->left_out, node));
    OA_TRY(oa__made(whole, err));
    OA_TRY(oa_value_extend(&whole, taken, err));
    OA__LOCKED(&dry_run->lock);
    if (!dry_run->request)
        dry_run->request = OA_MOVE(whole);
    oa_cancel_request(dry_run->cancel);
    return oa_cancel_check(dry_run->cancel, err);
}

oa_store *oa__dry_run_store(const oa__dry_run *dry_run) {
    return dry_run->store;
}

typedef struct stand_in {
    oa__dry_run *dry_run;
    const oa_value *name;
    bool is_wire;
} stand_in;

static oa_status answer(const oa__model_layer *self, oa__model_call *call, oa_error **err) {
    const stand_in *model = self->data;
    OA_AUTO(oa_value) sent = NULL;
    if (model->is_wire)
        OA_TRY(oa__preview_request(self->next, call, &sent, err));
    /* An embedder's request has the headers of a trace that will never exist. */
    OA_AUTO(oa_value) request = sent ? NULL : oa_value_ref(call->request);
    if (request)
        OA_TRY(oa_value_remove(&request, "headers", err));
    bool is_scripted = oa__model_layer_provider(self)->is_scripted;
    return oa__dry_run_stop(model->dry_run,
                            oa_value_pack("{s:v, s:v?, s:v?, s:v?, s:v?}", "model", model->name,
                                          "scripted", is_scripted ? oa_value_new_bool(true) : NULL,
                                          "url", oa_value_get(sent, "url"), "body",
                                          oa_value_get(sent, "body"), "request", request),
                            err);
}

oa_status oa__dry_run_wrap_model(oa__loader *loader, const oa_value *name, bool is_wire,
                                 oa__model_layer **chain, oa_error **err) {
    stand_in *model = OA__ARENA_NEW(loader->arena, stand_in);
    OA_TRY(oa__made(model, err));
    *model = (stand_in){loader->dry_run, name, is_wire};
    OA_TRY(oa__arena_keep_value(loader->arena, oa_value_ref(name), err));
    OA_AUTO(oa__model_layer) inner = OA_MOVE(*chain);
    return oa__model_layer_wrap(inner, answer, model, NULL, chain, err);
}

oa_status oa__dry_run_leave_out(oa__dry_run *dry_run, const char *node, const oa_value *tool,
                                oa_error **err) {
    OA_AUTO(oa_value) tools = oa_value_ref(oa_value_get(dry_run->left_out, node));
    OA_TRY(oa_value_append(&tools, tool, err));
    return oa_value_set(&dry_run->left_out, node, tools, err);
}

static void close_dry_run(oa__dry_run *dry_run) {
    oa_value_free(dry_run->request);
    oa_value_free(dry_run->left_out);
    oa_cancel_free(dry_run->cancel);
    pthread_mutex_destroy(&dry_run->lock);
}

/* A store that saves nothing, and finds its runs and sessions in another, which may be NULL. */

static oa_status save_nothing(void *real, const oa_value *record, oa_save_reason reason,
                              oa_error **err) {
    (void)real, (void)record, (void)reason, (void)err;
    return OA_OK;
}

static oa_status load_run(void *real, const char *id, oa_value **out, oa_error **err) {
    return real ? oa_store_load_run(real, id, out, err) : OA_OK;
}

static oa_status read_history(void *data, const char *run_id, oa_summary_fn visit, void *visit_data,
                              oa_error **err) {
    const oa_store *real = data;
    OA_TRY(OA__STORE_HAS(real, history, err));
    return OA__STORE_CALL(real, history, err, run_id, visit, visit_data);
}

static oa_status load_session(void *real, const char *id, oa_value **out, oa_error **err) {
    return real ? oa_store_load_session(real, id, out, err) : OA_OK;
}

static oa_status get_document(void *real, const char *collection, const char *key, oa_value **out,
                              oa_error **err) {
    return real ? oa_store_get(real, collection, key, out, err) : OA_OK;
}

static oa_status save_no_session(void *real, const oa_value *record, oa_error **err) {
    (void)real, (void)record, (void)err;
    return OA_OK;
}

static oa_status remove_no_session(void *real, const char *id, oa_error **err) {
    (void)real, (void)id, (void)err;
    return OA_OK;
}

oa_status oa_pipeline_dry_run_sized(const char *path, const oa_pipeline_options *options,
                                    size_t size, const oa_value *input,
                                    const oa_invoke_options *invoking, size_t invoking_size,
                                    oa_value **out, oa_error **err) {
    *out = NULL;
    oa_pipeline_options loading;
    OA_TRY(OA__READ_OPTIONS(loading, options, size, err));
    oa_invoke_options given;
    OA_TRY(OA__READ_OPTIONS(given, invoking, invoking_size, err));
    __attribute__((cleanup(close_dry_run)))
    oa__dry_run dry_run = {.lock = PTHREAD_MUTEX_INITIALIZER,
                           .cancel = oa_cancel_new(NULL, OA_UNLIMITED),
                           .store = loading.store};
    OA_TRY(oa__made(dry_run.cancel, err));
    oa_store_backend reading = {.data = loading.store,
                                .save = save_nothing,
                                .load_run = load_run,
                                .history = read_history,
                                .get = get_document,
                                .load_session = load_session,
                                .save_session = save_no_session,
                                .remove_session = remove_no_session};
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_store_new(&reading, NULL, &store, err));
    loading.store = store;
    loading.budget = NULL;
    loading.recording = NULL;
    OA_AUTO(oa_pipeline) pipeline = NULL;
    OA_TRY(oa__pipeline_load(path, &loading, &dry_run, &pipeline, err));
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_error) failure = NULL;
    oa_invoke_options dry = {.metadata = given.metadata,
                             .session_id = given.session_id,
                             .fork = given.fork,
                             .fork_from = given.fork_from,
                             .allow_file_paths = given.allow_file_paths,
                             .cancel = dry_run.cancel};
    oa_status status =
        oa_graph_invoke(oa_pipeline_graph(pipeline), input, &dry, &outcome, &failure);
    if (status != OA_OK && !dry_run.request)
        return oa__fail_again(err, failure);
    *out = dry_run.request ? OA_MOVE(dry_run.request) : oa_value_new_null();
    return OA_OK;
}
