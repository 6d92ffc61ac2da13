/* The models that a file can name: the entries of `models`, and the host's own. Each is opened when
 * a node first names it, as the kind that the node needs. */
#ifndef OA_PIPELINE_MODELS_H
#define OA_PIPELINE_MODELS_H

#include "pipeline/loader.h"

#include <openarmature/llm.h>
#include <openarmature/retrieval.h>

/* It lives in the arena, but `item`, `host` and the options are good only while the file loads. */
typedef struct oa__model {
    oa__item *item;                /* NULL if the file has no entry for it */
    oa__item *key;                 /* likewise */
    const oa_pipeline_model *host; /* NULL unless the host gave it */
    oa_provider_options provider;
    oa_limit_options limits;
    oa_retry_options retry;
    bool is_scripted;       /* so its price is shown, and never charged */
    const oa_value *config; /* what a call's own starts from, or NULL */
    /* For each kind, the chain without the fallback, as it serves when it is another's spare. */
    struct oa__model_layer *alone[3];
    oa_llm *llm;
    oa_embedder *embedder;
    oa_reranker *reranker;
} oa__model;

/* The model that `name` names, with its `llm`, its `embedder` or its `reranker` open. From now on
 * it counts as in use. */
OA_CHECKED oa_status oa__find_chat_model(oa__loader *loader, oa__item *name, const oa__model **out,
                                         oa_error **err);
OA_CHECKED oa_status oa__find_embedder(oa__loader *loader, oa__item *name, const oa__model **out,
                                       oa_error **err);
OA_CHECKED oa_status oa__find_reranker(oa__loader *loader, oa__item *name, const oa__model **out,
                                       oa_error **err);

/* Without its fallback. NULL unless the file uses it for chat. */
const struct oa__model_layer *oa__model_chat_chain(const oa__model *model);

#endif
