/* Embedding and reranking: what the conformance fixtures leave open. */
#include "base/value/builders.h"
#include "retrieval/scripted.h"
#include "support/graphs.h"
#include "support/harness.h"
#include "support/mock_server.h"

#include <openarmature/sys/retrieval_provider.h>

#include <math.h>

#define KEY "key-that-must-stay-secret"
#define VECTOR(number, tokens)                                                                     \
    "{'data': [{'index': 0, 'embedding': [" #number "]}], 'usage': {'prompt_tokens': " #tokens "}" \
    "}"

static void queue(mock_server *server, int status, const char *body) {
    pause_allocation_faults();
    OA_AUTO(oa_value) value = json(body);
    OA_AUTO(oa_value) text = oa__json_text(value, 0);
    mock_server_queue(server, &(mock_reply){.status = status, .body = oa_value_string(text)});
    resume_allocation_faults();
}

static void assert_sent(mock_server *server, size_t index, const char *target, const char *body) {
    OA_AUTO(oa_value) sent = json(mock_server_request(server, index)->body);
    assert_string_equal(mock_server_request(server, index)->target, target);
    assert_json_unordered(sent, body);
}

static oa_provider_options at(const mock_server *server, const char *api) {
    return (oa_provider_options){api, "m", mock_server_url(server), KEY};
}

static uint64_t no_wait(const oa_step *step) {
    (void)step;
    return 0;
}

/* One call on a model of its own. An earlier response is freed. */
typedef struct job {
    oa_provider_options provider;
    const char *texts, *config;
    const char *query; /* NULL: embed */
    int64_t top_k;
    uint64_t attempts;
    const oa_limit_options *limits;
    oa_value *response;
} job;

static void job_clear(job *self) {
    oa__value_assign(&self->response, NULL);
}
#define JOB(name) __attribute__((cleanup(job_clear))) job name

static oa_status run(job *self, oa_error **err) {
    job_clear(self);
    OA_AUTO(oa_value) texts = json(self->texts ? self->texts : "['a']");
    OA_AUTO(oa_value) config = json(self->config ? self->config : "null");
    oa_retry_options policy = {.max_attempts = self->attempts, .backoff_ms = no_wait};
    const oa_retry_options *retry = self->attempts ? &policy : NULL;
    if (!self->query) {
        OA_AUTO(oa_embedder) bare = NULL;
        OA_AUTO(oa_embedder) model = NULL;
        OA_TRY(oa_embedder_open(&self->provider, &bare, err));
        OA_TRY(oa_embedder_limit(bare, self->limits, &model, err));
        return oa_embedder_embed(model, &(oa_embed_request){texts, config, retry}, &self->response,
                                 err);
    }
    OA_AUTO(oa_value) query = oa_value_new_string(self->query);
    OA_AUTO(oa_reranker) bare = NULL;
    OA_AUTO(oa_reranker) model = NULL;
    OA_TRY(oa__made(query, err));
    OA_TRY(oa_reranker_open(&self->provider, &bare, err));
    OA_TRY(oa_reranker_limit(bare, self->limits, &model, err));
    return oa_reranker_rerank(model, &(oa_rerank_request){query, texts, self->top_k, config, retry},
                              &self->response, err);
}

static void assert_field(const job *done, const char *key, const char *expected) {
    assert_json(oa_value_get(done->response, key), expected);
}

static void assert_job_fails(job failing, const char *category, const char *summary_part) {
    oa_status status = run(&failing, ERR);
    assert_int_not_equal(status, OA_OK);
    assert_null(failing.response);
    assert_error(*ERR, status, category, summary_part);
}

static void each_wire_has_its_route_with_or_without_the_version(void **state) {
    static const char *const routes[][4] = {{"openai", NULL, "/v1", "/v1/embeddings"},
                                            {"jina", NULL, "/v1/", "/v1/embeddings"},
                                            {"jina", "q", "/v1", "/v1/rerank"},
                                            {"cohere", NULL, "/v2", "/v2/embed"},
                                            {"cohere", "q", "/v2", "/v2/rerank"},
                                            {"tei", NULL, "/", "/embed"},
                                            {"tei", "q", "/", "/rerank"}};
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    for (size_t i = 0; i < 2 * OA__COUNT(routes); i++) {
        const char *const *route = routes[i / 2];
        OA__AUTO(char) url = oa__format("%s%s", mock_server_url(server), i % 2 ? route[2] : "");
        queue(server, 200, "{}");
        assert_job_fails((job){{route[0], "m", url}, .query = route[1]},
                         "provider_invalid_response", "list");
        assert_string_equal(mock_server_request(server, i)->target, route[3]);
    }
}

static void mistaken_options_are_refused_when_the_model_opens(void **state) {
    const char *url = mock_refusing_url();
    OA_AUTO(oa_value) names = json("{'query': 1}");
    assert_job_fails((job){{"gemini", "m", url}}, NULL, "openai, tei, jina, cohere or scripted");
    assert_job_fails((job){{NULL, "m", url}, .query = "q"}, NULL, "jina (also for llama-server)");
    assert_job_fails((job){{"tei", "m"}}, NULL, "needs a base_url");
    assert_job_fails((job){{"jina", "", url}}, NULL, "the name of a model");
    assert_job_fails((job){{"cohere", "m", url, .chunk_size = 97}}, NULL, "at most 96");
    assert_job_fails((job){{"jina", "m", url, .query_prefix = "q: "}}, NULL, "openai or tei");
    assert_job_fails((job){{"openai", "m", url, .prompt_names = names}}, NULL, "with tei");
    assert_job_fails((job){{"tei", "m", url, .prompt_names = names}}, NULL, "a map of strings");
}

static void a_mistaken_request_is_not_sent(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    oa_provider_options jina = at(server, "jina");
    const char *invalid = "provider_invalid_request";
    assert_job_fails((job){jina, "[]"}, invalid, "input: the list is empty");
    assert_job_fails((job){jina, "'a'"}, invalid, "list of strings, found string");
    assert_job_fails((job){jina, "['a', 7]"}, invalid, "input[1]: expected a string, found int");
    assert_job_fails((job){jina, .config = "{'dimensions': 0}"}, invalid, "1 or more");
    assert_job_fails((job){jina, .config = "{'dimensions': '8'}"}, invalid, "an integer");
    assert_job_fails((job){jina, .config = "{'input_type': 'x'}"}, invalid, "query or document");
    assert_job_fails((job){jina, .query = ""}, invalid, "query");
    assert_job_fails((job){jina, "[]", .query = "q"}, invalid, "documents: the list is empty");
    assert_job_fails((job){jina, .query = "q", .top_k = -1}, invalid, "top_k");
    assert_job_fails((job){jina, .config = "{'model': 'other'}"}, invalid, "\"model\" conflicts");
    assert_int_equal(mock_server_count(server), 0);
}

static void a_malformed_answer_is_refused(void **state) {
    static const char *const answers[][3] = {
        {NULL, "{'data': [{'index': 0, 'embedding': []}]}", "finite numbers"},
        {NULL, "{'data': [{'index': 0, 'embedding': [1, null]}]}", "finite numbers"},
        {NULL, "{'data': [{'index': 0, 'embedding': 'AADAfw=='}]}", "finite numbers"}, /* NaN */
        {NULL, "{'data': [{'index': 0, 'embedding': 'AA=APw=='}]}", "base64"},
        {NULL, "{'data': [{'index': 0, 'embedding': 'AAC*Pw=='}]}", "base64"},
        {NULL, "{'data': [{'index': 0, 'embedding': 'AACAPw'}]}", "base64"},
        {NULL, "{'data': [{'index': 0, 'embedding': ''}]}", "finite numbers"},
        {NULL, "{'data': [{'embedding': [1]}]}", "without an index"},
        {NULL, "{'data': []}", "0 vectors for 1 texts"},
        {"q", "{'results': [{'index': -1, 'relevance_score': 1}]}", "without an index"},
        {"q", "{'results': [{'index': 0, 'relevance_score': '1'}]}", "no score for documents[0]"}};
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    for (size_t i = 0; i < OA__COUNT(answers); i++) {
        queue(server, 200, answers[i][1]);
        assert_job_fails((job){at(server, "jina"), .query = answers[i][0]},
                         "provider_invalid_response", answers[i][2]);
    }
}

static void nesting_has_a_limit_both_ways(void **state) {
    OA__BUFFER(deep);
    oa__buffer_append_string(&deep, "{'x': ");
    for (int i = 0; i < 2 * OA__MESSAGE_MAX_DEPTH; i++)
        oa__buffer_append_byte(&deep, i < OA__MESSAGE_MAX_DEPTH ? '[' : ']');
    oa__buffer_append_byte(&deep, '}');
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    queue(server, 200, deep.bytes);
    assert_job_fails((job){at(server, "tei")}, "provider_invalid_response", "too deeply");
    assert_job_fails((job){at(server, "tei"), .config = deep.bytes}, "provider_invalid_request",
                     "at most 256 deep");
}

static void chunks_must_agree_on_their_dimensions(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    queue(server, 200, "[[1, 2]]");
    queue(server, 200, "[[3]]");
    job two = {at(server, "tei"), "['a', 'b']"};
    two.provider.chunk_size = 1;
    assert_job_fails(two, "provider_invalid_response", "1 dimensions for input[1], but 2");
}

static void real_servers_failures_have_their_categories(void **state) {
    static const struct {
        int status;
        const char *body, *strict, *lenient;
    } rows[] = {
        {424, "{'error': 'Inference failed'}", "provider_unavailable", "provider_unavailable"},
        {498, "{'message': 'bad " KEY "'}", "provider_authentication", "provider_authentication"},
        {500, "{'error': {'message': 'input (4500 tokens) is too large to process'}}",
         "provider_unavailable", "provider_invalid_request"},
        {501, "{'error': {'message': 'This server does not support reranking'}}",
         "provider_unavailable", "provider_invalid_request"}};
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    for (size_t i = 0; i < 2 * OA__COUNT(rows); i++) {
        job call = {at(server, "jina")};
        call.provider.lenient = i % 2 ? OA_ON : OA_DEFAULT;
        queue(server, rows[i / 2].status, rows[i / 2].body);
        assert_job_fails(call, i % 2 ? rows[i / 2].lenient : rows[i / 2].strict, NULL);
        assert_lacks(oa_value_string(oa_error_message(*ERR)), KEY);
    }
}

static void lenient_cuts_results_that_pass_top_k(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    queue(server, 200,
          "{'results': [{'index': 2, 'relevance_score': 1}, {'index': 0, 'relevance_score': -3},"
          " {'index': 1, 'relevance_score': 1}]}");
    JOB(call) = {at(server, "jina"), "['a', 'b', 'c']", .query = "q", .top_k = 2};
    call.provider.lenient = OA_ON;
    assert_ok(run(&call, ERR));
    assert_field(&call, "results",
                 "[{'index': 1, 'relevance_score': 1.0, 'document': null},"
                 " {'index': 2, 'relevance_score': 1.0, 'document': null}]");
}

static void tei_falls_back_on_a_prefix_without_a_named_prompt(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    OA_AUTO(oa_value) names = json("{'query': 'ask'}");
    JOB(call) = {{"tei", "m", mock_server_url(server),
                  .query_prefix = "q: ", .document_prefix = "d: ", .prompt_names = names}};
    queue(server, 200, "[[1]]");
    queue(server, 200, "[[1]]");
    call.config = "{'input_type': 'query'}";
    assert_ok(run(&call, ERR));
    call.config = "{'input_type': 'document', 'normalize': false}";
    assert_ok(run(&call, ERR));
    assert_sent(server, 0, "/embed", "{'inputs': ['a'], 'prompt_name': 'ask'}");
    assert_sent(server, 1, "/embed", "{'inputs': ['d: a'], 'normalize': false}");
}

static oa_status run_as_node(oa_step *step, oa_error **err) {
    return run(oa_step_data(step), err);
}

static void a_retry_repeats_only_its_chunk_within_one_call(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    queue(server, 503, "{}");
    queue(server, 200, VECTOR(1, 3));
    queue(server, 503, "{}");
    queue(server, 200, VECTOR(2, 5));
    JOB(call) = {at(server, "openai"), "['a', 'b']", .attempts = 2,
                 .limits = &(oa_limit_options){.input_price = 500000}};
    call.provider.chunk_size = 1;
    OA_AUTO(oa_graph) graph = one_node_graph(run_as_node, &call);
    RECORDING(seen);
    record(&seen, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    const char *caller = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    assert_ok(invoke_with(graph, NULL, (oa_invoke_options){.traceparent = caller}, &outcome));
    assert_field(&call, "vectors", "[[1], [2]]");
    assert_field(&call, "cost", "4.0");
    assert_sent(server, 3, "/v1/embeddings", "{'model': 'm', 'input': ['b']}");
    assert_json(oa_outcome_usage(outcome), "{'input_tokens': 8, 'output_tokens': 0, 'cost': 4.0}");
    assert_recorded(&seen, "embedding", "usage", "cost", "[[{'input_tokens': 8}, 4.0]]");
    assert_recorded(&seen, "embedding_failed", "usage", "cost", "[]");
    const char *sent = mock_request_header(mock_server_request(server, 3), "traceparent");
    assert_contains(sent, "0af7651916cd43dd8448eb211c80319c");
    assert_lacks(sent, "b7ad6b7169203331");
}

static void a_budget_stops_a_call_between_chunks_and_what_was_paid_counts(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    OA_AUTO(oa_budget) budget = NULL;
    assert_ok(oa_budget_new(&(oa_budget_options){.limit = 3}, &budget, ERR));
    queue(server, 200, VECTOR(1, 2));
    JOB(call) = {at(server, "openai"), "['a', 'b']", .attempts = 3,
                 .limits = &(oa_limit_options){.input_price = 1000000, .budget = budget}};
    call.provider.chunk_size = 1;
    OA_AUTO(oa_graph) graph = one_node_graph(run_as_node, &call);
    RECORDING(seen);
    record(&seen, graph);
    OA_AUTO(oa_outcome) outcome = NULL;
    assert_int_not_equal(invoke(graph, NULL, &outcome), OA_OK);
    assert_int_equal(mock_server_count(server), 1);
    assert_json(oa_outcome_usage(outcome), "{'input_tokens': 2, 'output_tokens': 0, 'cost': 2.0}");
    assert_recorded(&seen, "embedding_failed", "error_category", "cost",
                    "[['budget_exceeded', 2.0]]");
}

static void a_token_ends_the_wait_for_a_silent_server(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    oa_provider_options options = at(server, "tei");
    OA_AUTO(oa_embedder) model = NULL;
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, 50);
    assert_ok(oa_embedder_open(&options, &model, ERR));
    assert_fails(oa_embedder_ready(model, cancel, ERR), OA_ERR_TIMEOUT, NULL, NULL);
}

static void ready_tries_the_model(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    oa_provider_options options = at(server, "cohere");
    OA_AUTO(oa_reranker) model = NULL;
    assert_ok(oa_reranker_open(&options, &model, ERR));
    queue(server, 404, "{'message': 'model m not found'}");
    queue(server, 503, "{'error': {'message': 'Loading model'}}");
    queue(server, 200, "{'results': [{'index': 0, 'relevance_score': 1}]}");
    assert_int_not_equal(oa_reranker_ready(model, NULL, ERR), OA_OK);
    assert_string_equal(oa_error_category(*ERR), "provider_invalid_model");
    assert_int_not_equal(oa_reranker_ready(model, NULL, ERR), OA_OK);
    assert_string_equal(oa_error_category(*ERR), "provider_model_not_loaded");
    assert_ok(oa_reranker_ready(model, NULL, ERR));
}

static double similarity(const oa_value *vectors, size_t left, size_t right) {
    double sum = 0;
    for (size_t i = 0; i < oa_value_count(oa_value_at(vectors, left)); i++)
        sum += oa_value_float(oa_value_at(oa_value_at(vectors, left), i)) *
               oa_value_float(oa_value_at(oa_value_at(vectors, right), i));
    return sum;
}

static void scripted_texts_are_near_when_they_share_words(void **state) {
    JOB(call) = {{"scripted"},
                 "['Refund policy?', 'policy: REFUND', 'the refund desk', 'opening hours', '',"
                 " '退款政策', '我要退款。']"};
    assert_ok(run(&call, ERR));
    const oa_value *vectors = oa_value_get(call.response, "vectors");
    assert_field(&call, "dimensions", "256");
    assert_true(fabs(similarity(vectors, 0, 1) - 1) < 1e-9);
    assert_true(similarity(vectors, 0, 2) > 0.5 && similarity(vectors, 0, 2) < 0.9);
    assert_true(fabs(similarity(vectors, 0, 3)) < 0.1 && similarity(vectors, 4, 4) == 0);
    assert_true(similarity(vectors, 5, 6) > 0.4);

    call.query = "refund policy";
    call.top_k = 3;
    call.config = "{'return_documents': true}";
    assert_ok(run(&call, ERR));
    assert_json(oa_value_at(oa_value_get(call.response, "results"), 2),
                "{'index': 2, 'relevance_score': 0.5, 'document': 'the refund desk'}");
    OA__AUTO(char) wide = oa__format("{'dimensions': %d}", OA__SCRIPTED_MAX_DIMENSIONS + 1);
    assert_job_fails((job){{"scripted"}, .config = wide}, "provider_invalid_request", "at most");
}

static oa_status score_by_length(const oa_value *request, const oa_cancel *cancel, void *calls,
                                 oa_value **out, oa_error **err) {
    (void)cancel;
    ++*(int *)calls;
    const oa_value *documents = oa_value_get(request, "documents");
    oa_value *results = oa_value_new_list();
    for (int i = 0; i < (int)oa_value_count(documents); i++)
        oa__list_push(&results,
                      oa_value_pack("{s:i, s:i}", "index", i, "relevance_score",
                                    (int)oa_value_count(oa_value_at(documents, (size_t)i))));
    *out = oa_value_pack("{s:t, s:{s:i}}", "results", results, "usage", "search_units", 1);
    return oa__made(*out, err);
}

static oa_status never_ready(const oa_cancel *cancel, void *data, oa_error **err) {
    (void)cancel;
    (void)data;
    return oa_fail(err, OA_ERR_FAILED, "warming up");
}

static void forget_calls(void *calls) {
    *(int *)calls = -1;
}

static void a_provider_of_ones_own_is_chunked_sorted_and_cut(void **state) {
    int calls = 0;
    oa_retrieval_provider provider = {"mine",       "m", score_by_length, never_ready, &calls,
                                      forget_calls, 2};
    OA_AUTO(oa_reranker) model = NULL;
    OA_AUTO(oa_value) documents = json("['aa', 'a', 'aaa']");
    OA_AUTO(oa_value) response = NULL;
    assert_ok(oa_reranker_new(&provider, &model, ERR));
    oa_rerank_request request = {oa_value_at(documents, 0), documents, .top_k = 1};
    assert_ok(oa_reranker_rerank(model, &request, &response, ERR));
    assert_json(oa_value_get(response, "results"),
                "[{'index': 2, 'relevance_score': 3.0, 'document': null}]");
    assert_json(oa_value_get(response, "usage"), "{'search_units': 2, 'input_tokens': null}");
    assert_fails(oa_reranker_ready(model, NULL, ERR), OA_ERR_FAILED, NULL, "warming up");
    oa_reranker_free(oa_reranker_ref(model));
    assert_int_equal(calls, 2);

    OA_AUTO(oa_embedder) other = NULL;
    provider.answer = NULL;
    assert_fails(oa_embedder_new(&provider, &other, ERR), OA_ERR_INVALID, NULL, "`answer`");
    assert_int_equal(calls, -1);
}

/* Gives what every wire looks for, for one text. */
static void answer_anything(mock_call *call, const mock_request *request, void *data) {
    (void)data;
    const char *body = "{\"data\": [{\"index\": 0, \"embedding\": \"AACAPw==\"}],"
                       " \"embeddings\": {\"float\": [[1.0]]}, \"usage\": {\"total_tokens\": 1},"
                       " \"results\": [{\"index\": 0, \"relevance_score\": 1}]}";
    if (strcmp(request->target, "/embed") == 0)
        body = "[[1.0]]";
    if (strcmp(request->target, "/rerank") == 0)
        body = "[{\"index\": 0, \"score\": 1}]";
    mock_call_reply(call, &(mock_reply){.body = body});
}

static oa_status ignore_event(const oa_event *event, void *data, oa_error **err) {
    (void)event;
    (void)data;
    (void)err;
    return OA_OK;
}

static oa_status observed_call(void *data, oa_error **err) {
    JOB(call) = *(const job *)data;
    pause_allocation_faults();
    OA_AUTO(oa_graph) graph = one_node_graph(run_as_node, &call);
    OA_AUTO(oa_observer) observer = NULL;
    assert_ok(oa_observer_new(ignore_event, NULL, &observer, ERR));
    assert_ok(oa_graph_add_observer(graph, observer, ERR));
    resume_allocation_faults();
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_TRY(oa_graph_invoke(graph, NULL, NULL, &outcome, err));
    if (call.query)
        assert_json(oa_value_get(oa_value_at(oa_value_get(call.response, "results"), 1), "index"),
                    "1");
    else
        assert_field(&call, "vectors", "[[1.0], [1.0]]");
    return OA_OK;
}

static void any_allocation_may_fail(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){answer_anything, .forget_requests = true});
    job jobs[] = {{at(server, "openai"), .config = "{'input_type': 'query'}"},
                  {at(server, "cohere"), .config = "{'embedding_types': ['int8']}"},
                  {at(server, "tei")},
                  {at(server, "tei"), .query = "q"},
                  {at(server, "jina"), .query = "q", .top_k = 2},
                  {{"scripted"}, .config = "{'dimensions': 1}"},
                  {{"scripted"}, .query = "c"}};
    jobs[0].provider.query_prefix = "q: ";
    for (size_t i = 0; i < OA__COUNT(jobs); i++) {
        jobs[i].texts = "['c', 'c']";
        jobs[i].provider.chunk_size = 1;
        jobs[i].attempts = 2;
        sweep_allocations(observed_call, &jobs[i]);
    }
}

int main(void) {
    return RUN_TESTS(
        TEST(each_wire_has_its_route_with_or_without_the_version),
        TEST(mistaken_options_are_refused_when_the_model_opens),
        TEST(a_mistaken_request_is_not_sent), TEST(a_malformed_answer_is_refused),
        TEST(nesting_has_a_limit_both_ways), TEST(chunks_must_agree_on_their_dimensions),
        TEST(real_servers_failures_have_their_categories),
        TEST(lenient_cuts_results_that_pass_top_k),
        TEST(tei_falls_back_on_a_prefix_without_a_named_prompt),
        TEST(a_retry_repeats_only_its_chunk_within_one_call),
        TEST(a_budget_stops_a_call_between_chunks_and_what_was_paid_counts),
        TEST(a_token_ends_the_wait_for_a_silent_server), TEST(ready_tries_the_model),
        TEST(scripted_texts_are_near_when_they_share_words),
        TEST(a_provider_of_ones_own_is_chunked_sorted_and_cut), TEST(any_allocation_may_fail));
}
