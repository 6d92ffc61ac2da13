/* `calls_embed` and `calls_rerank`: real providers against the servers of `mock_embedding` and
 * `mock_rerank`. */
#include "retrieval/calls.h"

#include "observability/telemetry.h"

typedef struct side {
    const char *mock, *directive;
    const char *provider; /* follows the mapping's name in the key of its construction block */
    const char *api;      /* whose shape the replies have if the case names no mapping */
    const char *model;
    mock_server *server;
} side;

static side embedding = {"mock_embedding", "calls_embed", "embedding_provider", "openai",
                         "text-embedding-test"};
static side reranking = {"mock_rerank", "calls_rerank", "rerank_provider", "cohere", "rerank-test"};

static void start_servers(const fx *spec) {
    side *const sides[] = {&embedding, &reranking};
    for (size_t i = 0; i < COUNT(sides); i++)
        if (fx_search(spec, sides[i]->directive))
            sides[i]->server = serve_replies(fx_get(spec, sides[i]->mock));
}

static const side *case_side(void) {
    return reranking.server ? &reranking : &embedding;
}

static const char *api_of(const side *self) {
    const char *mapping = fx_string(fx_get(fx_case(), "mapping"));
    return mapping ? mapping : self->api;
}

static const fx *construction(const side *self) {
    return fx_get(fx_case(), text_of("%s_%s", api_of(self), self->provider));
}

mock_server *retrieval_server(void) {
    return case_side()->server;
}

const char *retrieval_base_url(void) {
    return fx_string(fx_get(construction(case_side()), "base_url"));
}

/* A case that does not name its model has the one that its server repeats, or else the usual one.
 */
static const char *model_of(const side *self, const fx *call) {
    const fx *named = fx_get(construction(self), "model");
    if (named || fx_get(call, "model"))
        return fx_string(named ? named : fx_get(call, "model"));
    const fx *echo = fx_search(fx_get(fx_case(), self->mock), "model");
    return echo ? fx_string(echo) : self->model;
}

static oa_provider_options options_of(const side *self, const fx *call) {
    const fx *given = construction(self);
    if (!self->server)
        give_up(call, "the call has no server");
    fx_string(fx_get(given, "base_url"));
    return (oa_provider_options){.api = api_of(self),
                                 .model = model_of(self, call),
                                 .base_url = mock_server_url(self->server),
                                 .api_key = fx_string(fx_get(given, "api_key")),
                                 .chunk_size = (uint64_t)fx_int(fx_get(given, "chunk_size")),
                                 .query_prefix = fx_string(fx_get(given, "query_prefix")),
                                 .document_prefix = fx_string(fx_get(given, "document_prefix")),
                                 .prompt_names = fx_value(fx_get(given, "input_type_prompt_map"))};
}

static const oa_value *prompt_of(const fx *call) {
    const fx *name = fx_get(fx_parent(call), "renders_prompt");
    return name ? rendered_prompt(name) : NULL;
}

static const oa_value *prompt_text(const oa_value *prompt) {
    return dig(prompt, "messages/0/content");
}

static oa_status finish(oa_step *step, const fx *call, const oa_value *texts, oa_status status,
                        const oa_value *response, oa_error **err) {
    const char *field = fx_string(fx_get(call, "stores_response_in"));
    record(RETRIEVAL_CALLS, PACK("{s:v, s:v, s:s}", "texts", texts, "response", response, "error",
                                 status ? oa_error_category(*err) : NULL));
    return status || !field ? status : oa_step_write(step, field, response, err);
}

static oa_status calls_embed(oa_step *step, const fx *call, oa_error **err) {
    oa_provider_options options = options_of(&embedding, call);
    oa_embed_request request = {.input = fx_value(fx_get(call, "input")),
                                .config = fx_value(fx_get(call, "config")),
                                .prompt = prompt_of(call)};
    if (fx_bool(fx_get(call, "input_from_rendered_prompt")))
        request.input = PACK("[v]", prompt_text(request.prompt));
    OA_AUTO(oa_embedder) embedder = NULL;
    OA_AUTO(oa_value) response = NULL;
    MUST(oa_embedder_open(&options, &embedder, WHY));
    oa_status status = oa_embedder_embed(embedder, &request, &response, err);
    return finish(step, call, request.input, status, response, err);
}

static oa_status calls_rerank(oa_step *step, const fx *call, oa_error **err) {
    oa_provider_options options = options_of(&reranking, call);
    oa_rerank_request request = {.query = fx_value(fx_get(call, "query")),
                                 .documents = fx_value(fx_get(call, "documents")),
                                 .top_k = fx_int(fx_get(call, "top_k")),
                                 .config = fx_value(fx_get(call, "config")),
                                 .prompt = prompt_of(call)};
    if (fx_bool(fx_get(call, "query_from_rendered_prompt")))
        request.query = prompt_text(request.prompt);
    OA_AUTO(oa_reranker) reranker = NULL;
    OA_AUTO(oa_value) response = NULL;
    MUST(oa_reranker_open(&options, &reranker, WHY));
    oa_status status = oa_reranker_rerank(reranker, &request, &response, err);
    return finish(step, call, request.documents, status, response, err);
}

REGISTER(case_directive, NULL, {"", start_servers});
REGISTER(node_directive, NULL, {"calls_embed", calls_embed}, {"calls_rerank", calls_rerank});
