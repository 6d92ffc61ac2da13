/* Models that wrap other models: each request is counted once, and each call is reported once. */
#include "provider/model_call.h"
#include "support/graphs.h"
#include "support/harness.h"

#include <openarmature/sys/retrieval_provider.h>

#include <pthread.h>

/* One token costs 1. */
#define UNIT_PRICE (&(oa_limit_options){.input_price = 1e6, .output_price = 1e6})
#define USAGE "'usage': {'prompt_tokens': 10, 'completion_tokens': 5}"
#define HELLO "{'text': 'Hello there', " USAGE "}"
#define COUNT_SCHEMA "{'type': 'object', 'required': ['n']}"

typedef oa_status (*complete_fn)(oa_llm_attempt *attempt, void *data, oa_value **out,
                                 oa_error **err);

static void free_llm(void *llm) {
    oa_llm_free(llm);
}

static oa_llm *scripted(const char *name, const char *script) {
    OA_AUTO(oa_value) replies = json(script);
    oa_provider_options options = {.api = "scripted", .model = name, .replies = replies};
    oa_llm *llm = NULL;
    assert_ok(oa_llm_open(&options, &llm, ERR));
    return llm;
}

/* These two take `inner`. */

static oa_llm *priced(oa_llm *inner) {
    oa_llm *llm = NULL;
    assert_ok(oa_llm_limit(inner, UNIT_PRICE, &llm, ERR));
    oa_llm_free(inner);
    return llm;
}

static oa_llm *wrapped(complete_fn complete, oa_llm *inner) {
    oa_llm_provider provider = {"mine", "wrapper", complete, NULL, inner, free_llm, OA_ON};
    oa_llm *llm = NULL;
    assert_ok(oa_llm_new(&provider, &llm, ERR));
    return llm;
}

static oa_status call_inner(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    const oa_value *asked = oa_llm_attempt_request(attempt);
    oa_llm_request request = {.messages = oa_value_get(asked, "messages"),
                              .response_schema = oa_value_get(asked, "response_schema"),
                              .stream = oa_value_bool(oa_value_get(asked, "stream")) ? OA_ON : 0};
    return oa_llm_complete(inner, &request, out, err);
}

static oa_status forward(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    return oa_llm_attempt_forward(attempt, inner, NULL, out, err);
}

static const complete_fn both_ways[] = {call_inner, forward};

typedef struct trial {
    oa_llm *llm;
    oa_llm_request request;
    oa_embedder *embedder;
    oa_reranker *reranker;
    oa_value *response;
    oa_graph *graph;
    oa_outcome *outcome;
    recording seen;
} trial;

static void trial_clear(trial *self) {
    recording_clear(&self->seen);
    oa_outcome_free(self->outcome);
    oa_graph_free(self->graph);
    oa_value_free(self->response);
    oa_llm_free(self->llm);
    oa_embedder_free(self->embedder);
    oa_reranker_free(self->reranker);
}
#define TRIAL(name) __attribute__((cleanup(trial_clear))) trial name

static oa_step *asking_step; /* for threads that have no current one */

static oa_status ask(oa_step *step, oa_error **err) {
    asking_step = step;
    trial *self = oa_step_data(step);
    OA_AUTO(oa_value) texts = json("['a', 'b']");
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'Hi'}]");
    self->request.messages = messages;
    if (self->llm)
        return oa_llm_complete(self->llm, &self->request, &self->response, err);
    if (self->embedder)
        return oa_embedder_embed(self->embedder, &(oa_embed_request){texts}, &self->response, err);
    return oa_reranker_rerank(self->reranker, &(oa_rerank_request){oa_value_at(texts, 0), texts},
                              &self->response, err);
}

static void run(trial *self, const char *usage) {
    self->graph = one_node_graph(ask, self);
    record(&self->seen, self->graph);
    assert_ok(invoke(self->graph, NULL, &self->outcome));
    assert_json(oa_outcome_usage(self->outcome), usage);
}

/* The scopes of the invocation and the node have no model, and are left out. */
static void assert_scopes(trial *self, const char *expected) {
    assert_ok(oa_graph_drain(self->graph, OA_UNLIMITED, NULL, ERR));
    OA_AUTO(oa_value) found = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(self->seen.events); i++) {
        const oa_value *event = oa_value_at(self->seen.events, i);
        if (strcmp(oa_value_string(oa_value_get(event, "kind")), "scope_closed") == 0 &&
            oa_value_get(event, "model"))
            assert_ok(
                oa_value_append_take(&found,
                                     OA_TEMP(oa_value_pack("[v, v]", oa_value_get(event, "model"),
                                                           oa_value_get(event, "cost"))),
                                     ERR));
    }
    assert_json(found, expected);
}

static void a_wrapped_chat_model_counts_once_at_any_depth(void **state) {
    TRIAL(t) = {wrapped(call_inner, wrapped(call_inner, priced(scripted("real", "[" HELLO "]"))))};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': 15.0}");
    assert_scopes(&t, "[['wrapper', 15.0]]");
    assert_recorded(&t.seen, "llm_completion", "model", "cost", "[['wrapper', 15.0]]");
}

static void a_forwarded_call_names_the_model_that_answered(void **state) {
    TRIAL(t) = {
        priced(wrapped(forward, wrapped(forward, priced(scripted("real", "[" HELLO "]")))))};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': 15.0}");
    assert_scopes(&t, "[['real', 15.0]]");
    assert_recorded(&t.seen, "llm_completion", "model", "cost", "[['real', 15.0]]");
}

static oa_status correct(const oa_error *failure, void *data, oa_value **out, oa_error **err) {
    *out = json("'Again'");
    return OA_OK;
}

static void each_attempt_through_a_layer_has_its_scope_and_its_cost(void **state) {
    OA_AUTO(oa_value) schema = json(COUNT_SCHEMA);
    const char *scopes[] = {"[['wrapper', 15.0], ['wrapper', 15.0]]",
                            "[['real', 15.0], ['real', 15.0]]"};
    for (size_t i = 0; i < OA__COUNT(both_ways); i++) {
        /* The second turn is reached only if the refused reply joins the conversation. */
        oa_llm *real =
            scripted("real", "[{'when': {'turn': 2}, 'json': {'n': 1}, " USAGE "}," HELLO "]");
        TRIAL(t) = {priced(wrapped(both_ways[i], real)),
                    {.response_schema = schema, .retry = &(oa_retry_options){0}, .reask = correct}};
        run(&t, "{'input_tokens': 20, 'output_tokens': 10, 'cost': 30.0}");
        assert_json(oa_value_get(t.response, "parsed"), "{'n': 1}");
        assert_scopes(&t, scopes[i]);
        assert_recorded(&t.seen, "llm_completion", "llm_attempt_index", "cost", "[[1, 30.0]]");
        assert_recorded(&t.seen, "llm_failed", "model", "cost", "[]");
    }
}

static oa_status twice(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) first = NULL;
    OA_TRY(call_inner(attempt, inner, &first, err));
    return forward(attempt, inner, out, err);
}

static void every_request_of_a_layer_counts_and_its_stream_starts_again(void **state) {
    TRIAL(t) = {priced(wrapped(twice, scripted("real", "[{'text': 'Hi', " USAGE "}]"))),
                {.stream = OA_ON}};
    run(&t, "{'input_tokens': 20, 'output_tokens': 10, 'cost': 30.0}");
    assert_recorded(&t.seen, "llm_token", "chunk_index", "llm_attempt_index", "[[0, 0], [1, 1]]");
}

static oa_status screen_then_answer(oa_llm_attempt *attempt, void *guard, oa_value **out,
                                    oa_error **err) {
    OA_AUTO(oa_value) verdict = NULL;
    OA_TRY(call_inner(attempt, guard, &verdict, err));
    *out = json("{'message': {'role': 'assistant', 'content': 'Own'}, 'finish_reason': 'stop',"
                " 'usage': {'prompt_tokens': 10, 'completion_tokens': 6}}");
    return OA_OK;
}

static void a_providers_own_request_counts_beside_the_one_that_it_asked_for(void **state) {
    TRIAL(t) = {wrapped(screen_then_answer, scripted("guard", "[" HELLO "]"))};
    run(&t, "{'input_tokens': 20, 'output_tokens': 11, 'cost': null}");
}

static oa_status rebuild(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) reply = NULL;
    OA_TRY(call_inner(attempt, inner, &reply, err));
    *out = json("{'message': {'role': 'assistant', 'content': 'Own'}, 'finish_reason': 'stop',"
                " " USAGE "}");
    return OA_OK;
}

static oa_status add_up(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    OA_TRY(twice(attempt, inner, out, err));
    return oa_value_set_take(out, "usage",
                             OA_TEMP(json("{'prompt_tokens': 20, 'completion_tokens': 10}")), err);
}

static void a_usage_that_is_rebuilt_or_added_up_counts_once(void **state) {
    TRIAL(t) = {priced(wrapped(rebuild, wrapped(rebuild, scripted("real", "[" HELLO "]"))))};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': 15.0}");
    TRIAL(sum) = {priced(wrapped(add_up, scripted("real", "[" HELLO "]")))};
    run(&sum, "{'input_tokens': 20, 'output_tokens': 10, 'cost': 30.0}");
}

typedef struct errand {
    oa_llm *llm;
    oa_llm_request request;
    oa_value *response;
} errand;

static void *run_errand(void *data) {
    errand *self = data;
    return oa_llm_complete(self->llm, &self->request, &self->response, NULL) ? NULL : self;
}

static oa_status ask_on_a_thread(oa_llm_attempt *attempt, void *inner, oa_step *step,
                                 oa_value **out) {
    errand job = {inner, {oa_value_get(oa_llm_attempt_request(attempt), "messages"), .step = step}};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_errand, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    *out = oa_value_pack("{s:v, s:s, s:v}", "message", oa_value_get(job.response, "message"),
                         "finish_reason", "stop", "usage", oa_value_get(job.response, "usage"));
    oa_value_free(job.response);
    return OA_OK;
}

static oa_status with_step(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    return ask_on_a_thread(attempt, inner, asking_step, out);
}

static oa_status without_step(oa_llm_attempt *attempt, void *inner, oa_value **out,
                              oa_error **err) {
    return ask_on_a_thread(attempt, inner, NULL, out);
}

static oa_status rebuild_from_a_thread(oa_llm_attempt *attempt, void *inner, oa_value **out,
                                       oa_error **err) {
    OA_TRY(with_step(attempt, inner, out, err));
    return oa_value_set_take(out, "usage",
                             OA_TEMP(json("{'prompt_tokens': 10, 'completion_tokens': 5}")), err);
}

static void a_call_on_another_thread_counts_once_and_is_charged_to_the_outer_budget(void **state) {
    const complete_fn ways[] = {with_step, without_step, rebuild_from_a_thread};
    for (size_t i = 0; i < 2 * OA__COUNT(ways); i++) {
        oa_llm *real = scripted("real", "[" HELLO "]");
        OA_AUTO(oa_llm) outer =
            wrapped(call_inner, wrapped(ways[i / 2], i % 2 ? priced(real) : real));
        OA_AUTO(oa_budget) budget = NULL;
        assert_ok(oa_budget_new(&(oa_budget_options){.limit = 1000}, &budget, ERR));
        oa_limit_options limits = *UNIT_PRICE;
        limits.budget = budget;
        TRIAL(t) = {0};
        assert_ok(oa_llm_limit(outer, &limits, &t.llm, ERR));
        run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': 15.0}");
        assert_float_equal(oa_budget_spent(budget), 15, 0);
    }
}

static oa_status add_up_both_threads(oa_llm_attempt *attempt, void *inner, oa_value **out,
                                     oa_error **err) {
    OA_AUTO(oa_value) first = NULL;
    OA_TRY(call_inner(attempt, inner, &first, err));
    OA_TRY(with_step(attempt, inner, out, err));
    return oa_value_set_take(out, "usage",
                             OA_TEMP(json("{'prompt_tokens': 20, 'completion_tokens': 10}")), err);
}

static void a_sum_over_threads_counts_once_at_any_depth(void **state) {
    oa_llm *real = priced(scripted("real", "[" HELLO "]"));
    TRIAL(t) = {
        wrapped(with_step, wrapped(add_up_both_threads, wrapped(rebuild_from_a_thread, real)))};
    run(&t, "{'input_tokens': 20, 'output_tokens': 10, 'cost': 30.0}");
}

/* A whole call of the step passes on another thread during this provider's first request. */
static oa_status answer_during_a_sibling(oa_llm_attempt *attempt, void *data, oa_value **out,
                                         oa_error **err) {
    oa_llm *sibling = OA_MOVE(*(oa_llm **)data);
    OA_AUTO(oa_value) unused = NULL;
    if (sibling)
        OA_TRY(with_step(attempt, sibling, &unused, err));
    *out = json("{'message': {'role': 'assistant', 'content': 'Own'}, 'finish_reason': 'stop',"
                " " USAGE "}");
    return OA_OK;
}

static void siblings_that_ask_one_provider_the_same_each_count(void **state) {
    const complete_fn ways[] = {forward, call_inner, rebuild_from_a_thread};
    for (size_t i = 0; i < OA__COUNT(ways); i++) {
        oa_llm *sibling = NULL;
        oa_llm *real = NULL;
        assert_ok(
            oa_llm_new(&(oa_llm_provider){"mine", "real", answer_during_a_sibling, NULL, &sibling},
                       &real, ERR));
        TRIAL(t) = {wrapped(ways[i], real)};
        sibling = t.llm;
        run(&t, "{'input_tokens': 20, 'output_tokens': 10, 'cost': null}");
    }
}

#define DOWN "[{'error': {'status': 503}}]"

/* Takes both. */
static oa_llm *either(oa_llm *first, oa_llm *spare, uint64_t rest_ms) {
    oa__model_layer *layer = NULL;
    assert_ok(oa__fallback((oa__model_layer *[]){OA__LAYER(first), OA__LAYER(spare)}, 2, false,
                           rest_ms, &layer, ERR));
    oa_llm_free(first);
    oa_llm_free(spare);
    return (oa_llm *)layer;
}

static uint64_t at_once(const oa_step *step) {
    return 0;
}

static void each_model_of_a_fallback_has_its_retries_at_any_depth(void **state) {
    oa_llm *inner = either(scripted("a", DOWN), scripted("b", DOWN), OA_UNLIMITED);
    TRIAL(t) = {either(wrapped(forward, inner), priced(scripted("c", "[" HELLO "]")), OA_UNLIMITED),
                {.retry = &(oa_retry_options){.max_attempts = 2, .backoff_ms = at_once}}};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': 15.0}");
    assert_scopes(&t, "[['a', null], ['a', null], ['b', null], ['b', null], ['c', 15.0]]");
    assert_recorded(&t.seen, "llm_completion", "model", "llm_attempt_index", "[['c', 4]]");
    assert_recorded(&t.seen, "llm_failed", "model", "cost", "[]");
}

static void a_model_that_is_down_is_asked_again_only_after_its_rest(void **state) {
    const uint64_t rests_ms[] = {OA_UNLIMITED, 0};
    const char *scopes[] = {"[['b', null]]", "[['a', null]]"};
    for (size_t i = 0; i < OA__COUNT(rests_ms); i++) {
        TRIAL(t) = {either(scripted("a", "[{'times': 1, 'error': {'status': 503}}," HELLO "]"),
                           scripted("b", "[" HELLO "]"), rests_ms[i])};
        run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': null}");
        assert_scopes(&t, "[['a', null], ['b', null]]");
        TRIAL(later) = {oa_llm_ref(t.llm)};
        run(&later, "{'input_tokens': 10, 'output_tokens': 5, 'cost': null}");
        assert_scopes(&later, scopes[i]);
    }
}

static oa_status break_off(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) start = json("'Bye'");
    oa_llm_attempt_emit(attempt, OA_DELTA_CONTENT, start);
    return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.category = "provider_unavailable"},
                        "cut off");
}

static void a_stream_that_falls_back_says_that_it_starts_again(void **state) {
    TRIAL(t) = {either(wrapped(break_off, NULL), scripted("b", "[{'text': 'Hi', " USAGE "}]"), 0),
                {.stream = OA_ON}};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': null}");
    assert_json(oa_value_get(t.response, "text"), "'Hi'");
    assert_recorded(&t.seen, "llm_token", "delta", "llm_attempt_index", "[['Bye', 0], ['Hi', 1]]");
}

static oa_status fall_back_once(void *spare, oa_error **err) {
    oa_llm *models[2] = {NULL};
    OA_AUTO(oa_llm) first = NULL;
    OA_AUTO(oa_llm) both = NULL;
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_new(&(oa_llm_provider){"mine", "a", break_off}, &first, err));
    models[0] = first;
    models[1] = spare;
    OA_TRY(oa_llm_fallback(models, 2, &both, err));
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'Hi'}]");
    return oa_llm_complete(both, &(oa_llm_request){messages}, &response, err);
}

static void a_fallback_survives_a_lack_of_memory(void **state) {
    OA_AUTO(oa_llm) spare = scripted("b", "[" HELLO "]");
    sweep_allocations(fall_back_once, spare);
}

static oa_status rewrite(oa_llm_attempt *attempt, void *inner, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) request = oa_value_ref(oa_llm_attempt_request(attempt));
    OA_TRY(oa_value_set_take(&request, "messages",
                             OA_TEMP(json("[{'role': 'user', 'content': 'changed'}]")), err));
    return oa_llm_attempt_forward(attempt, inner, request, out, err);
}

static void a_layer_may_change_the_request(void **state) {
    TRIAL(t) = {wrapped(rewrite, scripted("real", "[{'when': {'contains': 'changed'},"
                                                  " 'text': 'Seen', " USAGE "}]"))};
    run(&t, "{'input_tokens': 10, 'output_tokens': 5, 'cost': null}");
    assert_json(oa_value_get(t.response, "text"), "'Seen'");
}

static oa_status answer_from_memory(const oa__model_layer *self, oa__model_call *call,
                                    oa_error **err) {
    call->reply = json("{'message': {'role': 'assistant', 'content': 'Kept'},"
                       " 'finish_reason': 'stop', " USAGE "}");
    call->used.cost = 0;
    return oa_value_set_take(&call->answered_by, "model", OA_TEMP(json("'kept'")), err);
}

static void a_layer_that_answers_by_itself_uses_nothing(void **state) {
    OA_AUTO(oa_llm) real = priced(scripted("real", "[" HELLO "]"));
    oa__model_layer *layer = NULL;
    assert_ok(oa__model_layer_wrap(OA__LAYER(real), answer_from_memory, NULL, NULL, &layer, ERR));
    TRIAL(t) = {(oa_llm *)layer};
    run(&t, "{'input_tokens': null, 'output_tokens': null, 'cost': 0.0}");
    assert_json(oa_value_get(t.response, "text"), "'Kept'");
    assert_scopes(&t, "[['kept', 0.0]]");
}

/* One text at a time, for 7 tokens each. */
static oa_status serve(const oa_value *request, const oa_cancel *cancel, void *data, oa_value **out,
                       oa_error **err) {
    *out = json("{'vectors': [[1]], 'results': [{'index': 0, 'relevance_score': 1}],"
                " 'usage': {'input_tokens': 7}}");
    return OA_OK;
}
static const oa_retrieval_provider server = {"theirs", "real", serve, .chunk_size = 1};

static oa_status embed_inner(const oa_value *request, const oa_cancel *cancel, void *inner,
                             oa_value **out, oa_error **err) {
    return oa_embedder_embed(inner, &(oa_embed_request){oa_value_get(request, "input")}, out, err);
}

static oa_status rerank_inner(const oa_value *request, const oa_cancel *cancel, void *inner,
                              oa_value **out, oa_error **err) {
    oa_rerank_request asked = {oa_value_get(request, "query"), oa_value_get(request, "documents")};
    return oa_reranker_rerank(inner, &asked, out, err);
}

static void a_wrapped_embedder_counts_once(void **state) {
    OA_AUTO(oa_embedder) bare = NULL;
    OA_AUTO(oa_embedder) inner = NULL;
    TRIAL(t) = {0};
    assert_ok(oa_embedder_new(&server, &bare, ERR));
    assert_ok(oa_embedder_limit(bare, UNIT_PRICE, &inner, ERR));
    assert_ok(oa_embedder_new(&(oa_retrieval_provider){"mine", "wrapper", embed_inner, NULL, inner},
                              &t.embedder, ERR));
    run(&t, "{'input_tokens': 14, 'output_tokens': 0, 'cost': 14.0}");
    assert_scopes(&t, "[['wrapper', 14.0]]");
    assert_recorded(&t.seen, "embedding", "model", "cost", "[['wrapper', 14.0]]");
}

static void a_wrapped_reranker_counts_once(void **state) {
    OA_AUTO(oa_reranker) inner = NULL;
    OA_AUTO(oa_reranker) wrapper = NULL;
    TRIAL(t) = {0};
    assert_ok(oa_reranker_new(&server, &inner, ERR));
    assert_ok(oa_reranker_new(
        &(oa_retrieval_provider){"mine", "wrapper", rerank_inner, NULL, inner}, &wrapper, ERR));
    assert_ok(oa_reranker_limit(wrapper, UNIT_PRICE, &t.reranker, ERR));
    run(&t, "{'input_tokens': 14, 'output_tokens': 0, 'cost': 14.0}");
    assert_scopes(&t, "[['wrapper', 14.0]]");
    assert_recorded(&t.seen, "rerank", "model", "cost", "[['wrapper', 14.0]]");
}

static oa_status serve_once(const oa_value *request, const oa_cancel *cancel, void *served,
                            oa_value **out, oa_error **err) {
    if ((*(int *)served)++)
        return oa_fail_with(err, OA_ERR_IO, &(oa_error_options){.category = "provider_unavailable"},
                            "down");
    *out = json("{'vectors': [[9]], 'results': [{'index': 0, 'relevance_score': 9}]}");
    return OA_OK;
}

static void the_scores_of_one_call_come_from_one_model(void **state) {
    int served = 0;
    OA_AUTO(oa_reranker) first = NULL;
    OA_AUTO(oa_reranker) spare = NULL;
    TRIAL(t) = {0};
    assert_ok(oa_reranker_new(&(oa_retrieval_provider){"mine", "other", serve_once, NULL, &served},
                              &first, ERR));
    assert_ok(oa_reranker_new(&server, &spare, ERR));
    assert_ok(oa_reranker_fallback((oa_reranker *[]){first, spare}, 2, &t.reranker, ERR));
    run(&t, "{'input_tokens': 21, 'output_tokens': 0, 'cost': null}");
    const oa_value *best = oa_value_at(oa_value_get(t.response, "results"), 0);
    assert_float_equal(oa_value_float(oa_value_get(best, "relevance_score")), 1, 0);
    assert_scopes(&t, "[['real', null]]");
}

static void an_embedder_falls_back_only_on_the_same_model(void **state) {
    int served = 0;
    OA_AUTO(oa_embedder) first = NULL;
    OA_AUTO(oa_embedder) other = NULL;
    OA_AUTO(oa_embedder) spare = NULL;
    TRIAL(t) = {0};
    assert_ok(oa_embedder_new(&(oa_retrieval_provider){"mine", "real", serve_once, NULL, &served},
                              &first, ERR));
    assert_ok(oa_embedder_new(&(oa_retrieval_provider){"mine", "other", serve}, &other, ERR));
    assert_ok(oa_embedder_new(&server, &spare, ERR));
    assert_fails(oa_embedder_fallback((oa_embedder *[]){first, other}, 2, &t.embedder, ERR),
                 OA_ERR_INVALID, NULL, "the same model on another server");
    assert_ok(oa_embedder_fallback((oa_embedder *[]){first, spare}, 2, &t.embedder, ERR));
    run(&t, "{'input_tokens': 7, 'output_tokens': 0, 'cost': null}");
    assert_json(oa_value_get(t.response, "vectors"), "[[9], [1]]");
}

static oa_status embed_then_answer(oa_llm_attempt *attempt, void *inner, oa_value **out,
                                   oa_error **err) {
    OA_AUTO(oa_embedder) embedder = NULL;
    OA_AUTO(oa_value) input = json("['a']");
    OA_AUTO(oa_value) vectors = NULL;
    OA_TRY(oa_embedder_new(&server, &embedder, err));
    OA_TRY(oa_embedder_embed(embedder, &(oa_embed_request){input}, &vectors, err));
    return call_inner(attempt, inner, out, err);
}

static void a_call_of_another_kind_is_reported_on_its_own(void **state) {
    TRIAL(t) = {wrapped(embed_then_answer, scripted("real", "[" HELLO "]"))};
    run(&t, "{'input_tokens': 17, 'output_tokens': 5, 'cost': null}");
    assert_scopes(&t, "[['real', null], ['wrapper', null]]");
}

static oa_status complete_once(void *llm, oa_error **err) {
    OA_AUTO(oa_value) messages = json("[{'role': 'user', 'content': 'Hi'}]");
    OA_AUTO(oa_value) response = NULL;
    OA_TRY(oa_llm_complete(llm, &(oa_llm_request){messages, .stream = OA_ON}, &response, err));
    assert_json(oa_value_get(response, "cost"), "30.0");
    return OA_OK;
}

static void layers_survive_a_lack_of_memory(void **state) {
    OA_AUTO(oa_llm) llm = wrapped(twice, priced(scripted("real", "[" HELLO "]")));
    sweep_allocations(complete_once, llm);
}

static oa_status load(const char *models, oa_pipeline_options options, oa_pipeline **out) {
    char text[512];
    (void)snprintf(text, sizeof text,
                   "state: {out: {type: string, default: ''}, all: {type: list, default: []}}\n"
                   "entry: a\nnodes:\n  a: {llm: {model: m, user: Hi, into: out}, next: b}\n"
                   "  b: {embed: {model: e, input: [a], into: all}, next: c}\n"
                   "  c: {rerank: {model: e, query: a, documents: [a], into: all}}\n%s",
                   models);
    return oa_pipeline_load(temp_file("p.yaml", text), &options, out, ERR);
}

static void a_host_replaces_and_adds_models_under_the_files_retry_price_and_budget(void **state) {
    TRIAL(t) = {scripted("real", "[{'times': 1, 'error': {'status': 500}}," HELLO "]")};
    assert_ok(oa_embedder_new(&server, &t.embedder, ERR));
    assert_ok(oa_reranker_new(&server, &t.reranker, ERR));
    oa_pipeline_model models[] = {{"m", t.llm}, {"e", NULL, t.embedder, t.reranker}};
    oa_pipeline_options options = {.models = models, .model_count = 2};
    const char *entry = "models: {m: {base_url: '${OA_TEST_NEVER_SET}', retry: {backoff_s: 0},"
                        " price: {input: 1000000, output: 0}}}";
    OA_AUTO(oa_pipeline) pipeline = NULL;
    assert_ok(load(entry, options, &pipeline));
    assert_ok(invoke(oa_pipeline_graph(pipeline), NULL, &t.outcome));
    assert_json(oa_outcome_usage(t.outcome),
                "{'input_tokens': 24, 'output_tokens': 5, 'cost': 10.0}");
    assert_json(oa_value_get(oa_value_get(oa_pipeline_describe(pipeline), "models"), "e"),
                "{'api': null, 'model': 'real', 'price': null}");

    OA_AUTO(oa_budget) budget = NULL;
    OA_AUTO(oa_pipeline) other = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 1000}, &budget, ERR));
    options.budget = budget;
    assert_fails(load(entry, options, &other), OA_ERR_INVALID, NULL,
                 "p.yaml:5:22: the model \"e\" has no price");
    assert_ok(
        load("models: {m: {price: {input: 0}}, e: {price: {input: 1000000}}}", options, &other));
    assert_ok(invoke(oa_pipeline_graph(other), NULL, &t.outcome));
    assert_float_equal(oa_budget_spent(budget), 14, 0);
}

static void a_hosts_mistake_is_named(void **state) {
    OA_AUTO(oa_llm) llm = scripted("real", "[" HELLO "]");
    oa_pipeline *pipeline = NULL;
    oa_pipeline_model models[] = {{"m", llm}, {"e", llm}, {"e", llm}};
    oa_pipeline_options options = {.models = models, .model_count = 2};
    assert_fails(load("models: {e: {api: scripted}}", options, &pipeline), OA_ERR_INVALID, NULL,
                 "the host's model \"e\" has no embedder");
    options.model_count = 3;
    assert_fails(load("", options, &pipeline), OA_ERR_INVALID, NULL, "the model \"e\" twice");
    models[0].llm = NULL;
    assert_fails(load("", options, &pipeline), OA_ERR_INVALID, NULL, "needs a name, and an llm");
}

int main(void) {
    return RUN_TESTS(
        TEST(a_wrapped_chat_model_counts_once_at_any_depth),
        TEST(a_forwarded_call_names_the_model_that_answered),
        TEST(each_attempt_through_a_layer_has_its_scope_and_its_cost),
        TEST(every_request_of_a_layer_counts_and_its_stream_starts_again),
        TEST(a_providers_own_request_counts_beside_the_one_that_it_asked_for),
        TEST(a_usage_that_is_rebuilt_or_added_up_counts_once), TEST(a_layer_may_change_the_request),
        TEST(a_layer_that_answers_by_itself_uses_nothing), TEST(a_wrapped_embedder_counts_once),
        TEST(a_wrapped_reranker_counts_once), TEST(a_call_of_another_kind_is_reported_on_its_own),
        TEST(layers_survive_a_lack_of_memory),
        TEST(a_host_replaces_and_adds_models_under_the_files_retry_price_and_budget),
        TEST(a_call_on_another_thread_counts_once_and_is_charged_to_the_outer_budget),
        TEST(a_sum_over_threads_counts_once_at_any_depth),
        TEST(siblings_that_ask_one_provider_the_same_each_count),
        TEST(each_model_of_a_fallback_has_its_retries_at_any_depth),
        TEST(a_model_that_is_down_is_asked_again_only_after_its_rest),
        TEST(a_stream_that_falls_back_says_that_it_starts_again),
        TEST(a_fallback_survives_a_lack_of_memory),
        TEST(the_scores_of_one_call_come_from_one_model),
        TEST(an_embedder_falls_back_only_on_the_same_model), TEST(a_hosts_mistake_is_named));
}
