/* Loads and runs `embed` and `rerank` nodes. node.c calls it. An empty list gives an empty one, and
 * the model is not asked. */
#include "base/value/builders.h"
#include "pipeline/checks/checks.h"
#include "pipeline/models.h"
#include "pipeline/nodes/node.h"

typedef struct retrieval_node {
    const oa__model *model;
    const oa__templated *texts, *config;
    const oa__templated *query, *top_k;
    const char *into;
} retrieval_node;

static const oa__key_rule common_rules[] = {
    {"model", OA__TEXT, OA__REQUIRED, .help = "An entry of `models`."},
    {"config", OA__ANY, .help = "Settings for the call.", .keywords = "{type: [object, string]}"},
    {"into", OA__FIELD,
     .help = "The field for the vectors, or for the list of `{index, relevance_score, document}`, "
             "best first."},
    {0},
};

static oa_status load(const oa__part *part, oa__item *body, const oa__key_rule *own_rules,
                      const char *texts_key, retrieval_node **out, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_more_keys(part, body, common_rules, own_rules, &settings, err));
    retrieval_node *node = OA__ARENA_NEW(part->loader->arena, retrieval_node);
    OA_TRY(oa__made(node, err));
    *out = node;
    node->into = oa__setting_text(settings, "into");
    OA_TRY(oa__check_target(part, body, "into", OA_KIND_LIST, err));
    OA_TRY(
        oa__templated_load_as(part, oa__given(body, texts_key), OA_KIND_LIST, &node->texts, err));
    OA_TRY(oa__templated_load_as(part, oa__given(body, "config"), OA_KIND_MAP, &node->config, err));
    return oa__check_result_is_used(part->loader, body, err);
}

static oa_status render(const retrieval_node *node, const oa_value *state, oa_value **texts,
                        oa_value **config, oa_error **err) {
    OA_AUTO(oa_value) own = NULL;
    OA_TRY(oa__templated_render_as(node->texts, state, OA_KIND_LIST, texts, err));
    OA_TRY(oa__templated_render_as(node->config, state, OA_KIND_MAP, &own, err));
    *config = oa_value_ref(node->model->config);
    return own ? oa_value_extend(config, own, err) : OA_OK;
}

static oa_status embed(oa_step *step, oa_error **err) {
    const retrieval_node *node = oa_step_data(step);
    OA_AUTO(oa_value) input = NULL;
    OA_AUTO(oa_value) config = NULL;
    OA_TRY(render(node, oa_step_state(step), &input, &config, err));
    if (oa_value_count(input) == 0)
        return oa__write_result(step, node->into, input, err);
    OA_AUTO(oa_value) response = NULL;
    oa_embed_request request = {input, config, &node->model->retry, step};
    OA_TRY(oa_embedder_embed(node->model->embedder, &request, &response, err));
    return oa__write_result(step, node->into, oa_value_get(response, "vectors"), err);
}

static const oa__key_rule embed_rules[] = {
    {"input", OA__ANY, OA__REQUIRED, .help = "A list of strings.",
     .keywords = "{type: [array, string]}"},
    {0},
};
const oa__key_map oa__embed_map = {"embed", common_rules, embed_rules};

oa_status oa__add_embed_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    retrieval_node *node = NULL;
    OA_TRY(load(part, body, embed_rules, "input", &node, err));
    OA_TRY(oa__find_embedder(part->loader, oa__given(body, "model"), &node->model, err));
    oa_builder_add_node(part->builder, name, embed, node);
    return OA_OK;
}

static oa_status check_top_k(const oa_value *top_k, oa_error **err) {
    if (top_k && oa_value_int(top_k) < 1)
        return oa_fail(err, OA_ERR_INVALID, "top_k must be 1 or more; leave it out to get all");
    return OA_OK;
}

/* Few servers echo a document, and a pipeline always wants it. */
static oa_value *with_document(const oa_value *result, const void *documents) {
    oa_value *filled = oa_value_ref(result);
    oa__map_put_ref(&filled, "document",
                    oa_value_at(documents, (size_t)oa_value_int(oa_value_get(result, "index"))));
    return filled;
}

static oa_status rerank(oa_step *step, oa_error **err) {
    const retrieval_node *node = oa_step_data(step);
    const oa_value *state = oa_step_state(step);
    OA_AUTO(oa_value) documents = NULL;
    OA_AUTO(oa_value) config = NULL;
    OA_AUTO(oa_value) query = NULL;
    OA_AUTO(oa_value) top_k = NULL;
    OA_TRY(render(node, state, &documents, &config, err));
    OA_TRY(oa__templated_render(node->query, state, NULL, &query, err));
    OA_TRY(oa__templated_render_as(node->top_k, state, OA_KIND_INT, &top_k, err));
    OA_TRY(check_top_k(top_k, err));
    if (oa_value_count(documents) == 0)
        return oa__write_result(step, node->into, documents, err);
    OA_AUTO(oa_value) response = NULL;
    oa_rerank_request request = {query,  documents,           oa_value_int(top_k),
                                 config, &node->model->retry, step};
    OA_TRY(oa_reranker_rerank(node->model->reranker, &request, &response, err));
    OA_AUTO(oa_value) results =
        oa__list_convert(oa_value_get(response, "results"), with_document, documents);
    OA_TRY(oa__made(results, err));
    return oa__write_result(step, node->into, results, err);
}

static const oa__key_rule rerank_rules[] = {
    {"query", OA__TEMPLATE, OA__REQUIRED, .help = "The query, a template."},
    {"documents", OA__ANY, OA__REQUIRED, .help = "A list of strings.",
     .keywords = "{type: [array, string]}"},
    {"top_k", OA__ANY, .help = "How many results to keep. By default all.",
     .keywords = "{type: [integer, string]}"},
    {0},
};
const oa__key_map oa__rerank_map = {"rerank", common_rules, rerank_rules};

oa_status oa__add_rerank_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    oa__item *top_k = oa__given(body, "top_k");
    retrieval_node *node = NULL;
    OA_TRY(load(part, body, rerank_rules, "documents", &node, err));
    OA_TRY(
        oa__templated_load(part, oa__given(body, "query"), OA__TEMPLATE_TEXT, &node->query, err));
    OA_TRY(oa__templated_load_as(part, top_k, OA_KIND_INT, &node->top_k, err));
    OA_TRY(oa__locate_error(part->loader, top_k,
                            check_top_k(oa__templated_constant(node->top_k), err), err));
    OA_TRY(oa__find_reranker(part->loader, oa__given(body, "model"), &node->model, err));
    oa_builder_add_node(part->builder, name, rerank, node);
    return OA_OK;
}
