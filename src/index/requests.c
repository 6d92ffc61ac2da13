/* Sends an update's texts to the model, several requests at a time, and saves each answer as it
 * comes. update.c calls it. The model's own limits may hold the requests back further. */
#include "base/error.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "index/handle.h"

#include <sys/param.h>

typedef struct sending {
    oa__passage_store *store;
    const oa__shard_key *shard;
    const oa_value *wanted;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t idle;
    oa__embedding *total;
    size_t next; /* of `wanted` */
    size_t helpers;
    oa_error *failure; /* the first, after which nothing more is sent */
} sending;

static oa_status send_request(const sending *self, size_t start, oa__embedding *embedding,
                              oa_error **err) {
    size_t count = MIN(oa_value_count(self->wanted) - start, OA__EMBED_BATCH);
    OA_AUTO(oa_value) texts = NULL;
    OA_AUTO(oa_value) vectors = NULL;
    OA_AUTO(oa_value) keyed = oa_value_new_list();
    for (size_t i = 0; i < count; i++)
        OA_TRY(oa_value_append(&texts, oa_value_at(oa_value_at(self->wanted, start + i), 1), err));
    OA_TRY(oa__embed_texts(embedding, texts, "document", &vectors, err));
    for (size_t i = 0; i < count; i++)
        oa__list_push(&keyed,
                      oa_value_pack("[v, v]", oa_value_at(oa_value_at(self->wanted, start + i), 0),
                                    oa_value_at(vectors, i)));
    OA_TRY(oa__made(keyed, err));
    return oa__shard_write(self->store,
                           &(oa__shard_change){*self->shard, embedding->dimensions, keyed}, err);
}

/* Is called with the mutex held, and lets go of it for the request. False if none was left. */
static bool send_next(sending *self) {
    if (self->failure || self->next >= oa_value_count(self->wanted))
        return false;
    oa__embedding *total = self->total;
    oa__embedding own = {total->index, total->step, total->cancel, total->dimensions};
    size_t start = self->next;
    self->next += OA__EMBED_BATCH;
    OA_AUTO(oa_error) failure = NULL;
    pthread_mutex_unlock(&self->mutex);
    oa_status status = send_request(self, start, &own, &failure);
    pthread_mutex_lock(&self->mutex);
    total->dimensions = MAX(total->dimensions, own.dimensions);
    total->texts += own.texts;
    total->input_tokens += own.input_tokens;
    total->cost += own.cost;
    total->has_cost |= own.has_cost;
    if (status && !self->failure)
        self->failure = OA_MOVE(failure);
    return true;
}

static void help(void *data) {
    sending *self = data;
    OA__LOCKED(&self->mutex);
    while (send_next(self))
        continue;
    self->helpers--;
    pthread_cond_signal(&self->idle);
}

static void send_all(sending *self) {
    OA__LOCKED(&self->mutex);
    /* An update's first request goes alone, since a fault of the model's would fail them all. */
    if (self->total->texts == 0 && (!send_next(self) || self->failure))
        return;
    while (self->helpers + 1 < OA__EMBED_REQUESTS &&
           self->next + (self->helpers + 1) * OA__EMBED_BATCH < oa_value_count(self->wanted) &&
           oa__thread_run_if_spare(help, self))
        self->helpers++;
    while (send_next(self))
        continue;
    while (self->helpers > 0)
        pthread_cond_wait(&self->idle, &self->mutex);
}

oa_status oa__embed_and_save(oa__embedding *embedding, oa__passage_store *store,
                             const oa__shard_key *shard, const oa_value *wanted, oa_error **err) {
    sending self = {store,    shard, wanted, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                    embedding};
    send_all(&self);
    pthread_cond_destroy(&self.idle);
    pthread_mutex_destroy(&self.mutex);
    OA_AUTO(oa_error) failure = self.failure;
    return oa__fail_again(err, failure);
}
