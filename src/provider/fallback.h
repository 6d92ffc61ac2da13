/* The layer that chooses one of several models: the first that is not down, and then the next each
 * time that the retry layer gives up on one. It makes no attempts of its own, so every layer before
 * it sees each request once.
 *
 * Threads: synchronised. */
#ifndef OA_PROVIDER_FALLBACK_H
#define OA_PROVIDER_FALLBACK_H

#include "provider/layer.h"

/* How long a model that is down is passed over, unless its server asks for longer. */
#define OA__FALLBACK_REST_MS 30000

/* It references the models. `same_model` refuses those whose names differ. */
OA_CHECKED oa_status oa__fallback(oa__model_layer *const *models, size_t count, bool same_model,
                                  uint64_t rest_ms, oa__model_layer **out, oa_error **err);

/* Which model a call has come to in one fallback layer. */
typedef struct oa__fallback_choice oa__fallback_choice;
void oa__fallback_choices_free(oa__fallback_choice *choices);

/* If the failure shows that the model which the call has just asked is down, and there is another,
 * this marks it as down, points the call at the next, and returns true. */
bool oa__fallback_move_on(oa__model_call *call, const oa_error *failure);

/* Whether the call has gone to any model but the first. */
bool oa__fallback_chose_spare(const oa__model_call *call);

#endif
