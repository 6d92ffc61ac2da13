/* Chooses among a model and its spares, and remembers which of them are down. oa_llm_fallback() and
 * its like put it in a chain, and retry.c tells it when to move on. The last model is never passed
 * over, so a call always has one to ask. */
#include "provider/fallback.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/value/value.h"
#include "provider/batches/vendor_queue.h"
#include "provider/failure.h"
#include "provider/model_call.h"

typedef struct branch {
    oa__model_layer *model;
    _Atomic uint64_t down_until_ns; /* 0 while it is up */
} branch;

typedef struct fallback {
    uint64_t rest_ms;
    size_t count;
    branch branches[];
} fallback;

struct oa__fallback_choice {
    oa__fallback_choice *next;
    fallback *layer;
    size_t index;
};

static const oa_value *name_of(const oa__model_layer *model) {
    return oa_value_get(oa__model_layer_provider(model)->identity, "model");
}

/* When a rest is over, one call tries the model, and the others pass over it for another rest. */
static bool may_ask(const fallback *self, branch *candidate) {
    uint64_t until_ns = atomic_load(&candidate->down_until_ns);
    return until_ns == 0 || (oa__monotonic_ns() >= until_ns &&
                             atomic_compare_exchange_strong(&candidate->down_until_ns, &until_ns,
                                                            oa__deadline_after(self->rest_ms)));
}

/* A step that runs again must come to the models whose answers it has paid for, whatever has since
 * happened to other calls. */
static size_t first_up(fallback *self, const oa__model_call *call, size_t index) {
    if (oa__vendor_route_of(call->step, oa__model_layer_provider(self->branches[index].model)))
        return index;
    while (index + 1 < self->count && !may_ask(self, &self->branches[index]))
        index++;
    return index;
}

/* A call stays with its model through its retries and its chunks. NULL if memory ran out. */
static oa__fallback_choice *choice_of(fallback *self, oa__model_call *call) {
    for (oa__fallback_choice *choice = call->choices; choice; choice = choice->next)
        if (choice->layer == self)
            return choice;
    oa__fallback_choice *choice = OA__NEW(oa__fallback_choice);
    if (choice) {
        *choice = (oa__fallback_choice){call->choices, self, first_up(self, call, 0)};
        call->choices = choice;
    }
    return choice;
}

bool oa__fallback_chose_spare(const oa__model_call *call) {
    const oa__fallback_choice *choice = call->choices;
    while (choice && choice->index == 0)
        choice = choice->next;
    return choice != NULL;
}

void oa__fallback_choices_free(oa__fallback_choice *choices) {
    for (oa__fallback_choice *next; choices; choices = next) {
        next = choices->next;
        oa__free(choices);
    }
}

/* A bad request, key or reply is for the caller to see, and no other model's to hide. */
static bool is_down(const oa_error *failure) {
    return oa_error_is_transient(failure) || oa__error_is(failure, "provider_unavailable") ||
           oa_error_stop_reason(failure) == OA_STOP_QUOTA;
}

static oa_status answer(const oa__model_layer *layer, oa__model_call *call, oa_error **err) {
    fallback *self = layer->data;
    oa__fallback_choice *choice = choice_of(self, call);
    OA_TRY(oa__made(choice, err));
    branch *chosen = &self->branches[choice->index];
    if (choice->index + 1 < self->count)
        call->choice_with_spare = choice;
    oa__value_assign(&call->answered_by, oa__model_layer_provider(chosen->model)->identity);
    oa_status status = oa__model_layer_ask(chosen->model, call, err);
    if (status == OA_OK || (call->used.answered && !is_down(*err)))
        atomic_store(&chosen->down_until_ns, 0);
    return status;
}

bool oa__fallback_move_on(oa__model_call *call, const oa_error *failure) {
    oa__fallback_choice *choice = call->choice_with_spare;
    if (!choice || !is_down(failure))
        return false;
    fallback *self = choice->layer;
    branch *failed = &self->branches[choice->index];
    uint64_t asked_ms = oa__error_retry_after_ms(failure);
    uint64_t until_ns = oa__deadline_after(asked_ms > self->rest_ms ? asked_ms : self->rest_ms);
    bool was_up = atomic_exchange(&failed->down_until_ns, until_ns) == 0;
    choice->index = first_up(self, call, choice->index + 1);
    call->models_passed++;
    if (was_up && !call->route)
        oa__log(OA_LOG_WARNING, "the model \"%s\" is down, so calls go to \"%s\" for now: %s",
                oa_value_string(name_of(failed->model)),
                oa_value_string(name_of(self->branches[choice->index].model)),
                oa_error_summary(failure));
    return true;
}

static void free_fallback(void *data) {
    fallback *self = data;
    for (size_t i = 0; i < self->count; i++)
        oa__model_layer_free(self->branches[i].model);
    oa__free(self);
}

static oa_status check_models(oa__model_layer *const *models, size_t count, bool same_model,
                              oa_error **err) {
    if (count == 0)
        return oa_fail(err, OA_ERR_INVALID, "a fallback needs at least one model");
    for (size_t i = 0; i < count; i++) {
        if (!models[i])
            return oa_fail(err, OA_ERR_INVALID, "model %zu of the fallback is NULL", i + 1);
        if (same_model && !oa_value_equal(name_of(models[0]), name_of(models[i])))
            return oa_fail(err, OA_ERR_INVALID,
                           "vectors of \"%s\" cannot be compared with those of \"%s\", so an "
                           "embedder's fallback must be the same model on another server",
                           oa_value_string(name_of(models[i])),
                           oa_value_string(name_of(models[0])));
    }
    return OA_OK;
}

/* 0 is no bound. */
static uint64_t tighter(uint64_t bound, uint64_t other) {
    return bound == 0 || (other != 0 && other < bound) ? other : bound;
}

oa_status oa__fallback(oa__model_layer *const *models, size_t count, bool same_model,
                       uint64_t rest_ms, oa__model_layer **out, oa_error **err) {
    OA_TRY(check_models(models, count, same_model, err));
    fallback *self = oa__calloc(1, sizeof *self + count * sizeof(branch));
    OA_TRY(oa__made(self, err));
    self->rest_ms = rest_ms;
    self->count = count;
    for (size_t i = 0; i < count; i++)
        self->branches[i].model = oa__model_layer_ref(models[i]);
    OA_TRY(oa__model_layer_wrap(models[0], answer, self, free_fallback, out, err));
    for (size_t i = 1; i < count; i++) {
        (*out)->chunk_size = tighter((*out)->chunk_size, models[i]->chunk_size);
        (*out)->chunk_tokens = tighter((*out)->chunk_tokens, models[i]->chunk_tokens);
    }
    return OA_OK;
}
