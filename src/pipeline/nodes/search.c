/* Loads and runs `search` and `remember` nodes, which use an entry of `indexes`. node.c calls it,
 * once those have been loaded. */
#include "index/handle.h"
#include "pipeline/checks/checks.h"
#include "pipeline/indexes.h"
#include "pipeline/nodes/node.h"

typedef struct search_node {
    oa_index *index;
    const oa__templated *query, *top_k;
    const char *into;
} search_node;

static oa_status search(oa_step *step, oa_error **err) {
    const search_node *node = oa_step_data(step);
    OA_AUTO(oa_value) query = NULL;
    OA_AUTO(oa_value) top_k = NULL;
    OA_AUTO(oa_value) results = NULL;
    OA_TRY(oa__templated_render(node->query, oa_step_state(step), NULL, &query, err));
    OA_TRY(oa__templated_render_as(node->top_k, oa_step_state(step), OA_KIND_INT, &top_k, err));
    OA_TRY(oa__check_search_top_k(top_k, err));
    OA_TRY(oa_index_search(node->index, &(oa_search_request){query, oa_value_int(top_k), step},
                           &results, err));
    return oa__write_result(step, node->into, results, err);
}

static const oa__key_rule search_rules[] = {
    {"index", OA__TEXT, OA__REQUIRED, .help = "An entry of `indexes`."},
    {"query", OA__TEMPLATE, OA__REQUIRED, .help = "What to look for, a template."},
    {"top_k", OA__ANY, .help = "The most results to give: 5 by default.",
     .keywords = "{type: [integer, string]}"},
    {"into", OA__FIELD,
     .help = "The field for the list of `{text, source, page, score}`, best first."},
    {0},
};
const oa__key_map oa__search_map = {"search", search_rules};

oa_status oa__add_search_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, body, search_rules, &settings, err));
    search_node *node = OA__ARENA_NEW(part->loader->arena, search_node);
    OA_TRY(oa__made(node, err));
    node->into = oa__setting_text(settings, "into");
    oa__item *top_k = oa__given(body, "top_k");
    OA_TRY(oa__find_index(part->loader, oa__given(body, "index"), &node->index, err));
    OA_TRY(oa__check_target(part, body, "into", OA_KIND_LIST, err));
    OA_TRY(
        oa__templated_load(part, oa__given(body, "query"), OA__TEMPLATE_TEXT, &node->query, err));
    OA_TRY(oa__templated_load_as(part, top_k, OA_KIND_INT, &node->top_k, err));
    OA_TRY(oa__locate_error(part->loader, top_k,
                            oa__check_search_top_k(oa__templated_constant(node->top_k), err), err));
    oa_builder_add_node(part->builder, name, search, node);
    return oa__check_result_is_used(part->loader, body, err);
}

typedef struct remember_node {
    oa_index *index;
    const oa__templated *text, *source;
} remember_node;

/* The step is the key, so a repeat that has another text replaces the first. */
static oa_status remember(oa_step *step, oa_error **err) {
    const remember_node *node = oa_step_data(step);
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) source = NULL;
    OA_TRY(oa__templated_render(node->text, oa_step_state(step), NULL, &text, err));
    OA_TRY(oa__templated_render(node->source, oa_step_state(step), NULL, &source, err));
    char key[OA_ID_SIZE];
    oa_step_idempotency_key(step, key);
    return oa_index_remember(node->index,
                             &(oa_remember_request){text, oa_value_string(source), key, step}, err);
}

static const oa__key_rule remember_rules[] = {
    {"index", OA__TEXT, OA__REQUIRED, .help = "An entry of `indexes`."},
    {"text", OA__TEMPLATE, OA__REQUIRED, .help = "What to remember, a template."},
    {"source", OA__TEMPLATE, .help = "What results give as its `source`: \"memory\" by default."},
    {0},
};
const oa__key_map oa__remember_map = {"remember", remember_rules};

oa_status oa__add_remember_node(oa__part *part, const char *name, oa__item *body, oa_error **err) {
    OA_TRY(oa__read_keys(part, body, remember_rules, NULL, err));
    remember_node *node = OA__ARENA_NEW(part->loader->arena, remember_node);
    OA_TRY(oa__made(node, err));
    OA_TRY(oa__find_index(part->loader, oa__given(body, "index"), &node->index, err));
    node->index->allows_empty = true; /* the first run has nothing to recall */
    OA_TRY(oa__templated_load(part, oa__given(body, "text"), OA__TEMPLATE_TEXT, &node->text, err));
    OA_TRY(
        oa__templated_load(part, oa__given(body, "source"), OA__TEMPLATE_TEXT, &node->source, err));
    oa_builder_add_node(part->builder, name, remember, node);
    return OA_OK;
}
