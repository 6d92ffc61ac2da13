/* Runs an embedding or rerank call: checks the request, sends each chunk down the model's chain,
 * and joins the answers. embed.c and rerank.c call it, each with a table of what is particular to
 * it. Chunks go one after another, on the caller's thread. */
#include "retrieval/call.h"

#include "base/error.h"
#include "base/options.h"
#include "base/value/builders.h"

#include <string.h>

typedef struct progress {
    oa__model_call call; /* first, so that the kind's functions can find the rest */
    oa__retrieval_call given;
    oa_retry_options retry;
    oa_value *request; /* with all of the texts */
    oa_value *asked;   /* the latest chunk's, as its provider got it */
    size_t start;      /* of the chunk that is being sent */
    oa_value *items;   /* the vectors or results of the earlier chunks */
    oa_value *checked; /* those, and this chunk's */
    oa_value *replies; /* one for each chunk */
    bool unpriced;     /* whether any chunk's cost is unknown */
    uint64_t chunk_size;
    oa_value *model;        /* that answered the latest chunk */
    uint32_t models_passed; /* by then */
    const oa_value *response;
} progress;

static void progress_clear(progress *self) {
    oa__model_call_clear(&self->call);
    oa_value_free(self->request);
    oa_value_free(self->asked);
    oa_value_free(self->items);
    oa_value_free(self->checked);
    oa_value_free(self->replies);
    oa_value_free(self->model);
}

static oa_status check_texts(const oa_value *request, const char *key, oa_error **err) {
    const oa_value *texts = oa_value_get(request, key);
    if (oa_value_kind(texts) != OA_KIND_LIST)
        return OA__BAD_REQUEST(err, "%s: expected a list of strings, found %s", key,
                               oa_kind_name(oa_value_kind(texts)));
    if (oa_value_count(texts) == 0)
        return OA__BAD_REQUEST(err, "%s: the list is empty", key);
    for (size_t i = 0; i < oa_value_count(texts); i++)
        if (!oa_value_string(oa_value_at(texts, i)))
            return OA__BAD_REQUEST(err, "%s[%zu]: expected a string, found %s", key, i,
                                   oa_kind_name(oa_value_kind(oa_value_at(texts, i))));
    return OA_OK;
}

static oa_status prepare(progress *self, oa_error **err) {
    const oa__operation *operation = self->given.operation;
    self->request = oa_value_pack("{s:{}, s:{}, s:t}", "config", "extras", "headers",
                                  oa__model_call_headers(&self->call));
    OA_TRY(oa__made(self->request, err));
    OA_TRY(oa__made(self->given.arguments, err));
    OA_TRY(oa_value_extend(&self->request, self->given.arguments, err));
    OA_TRY(oa__config_apply(&self->request, self->given.config, operation->config, err));
    OA_TRY(check_texts(self->request, operation->texts, err));
    return operation->check(self->request, err);
}

static oa_status ask(const oa__model_layer *provider, oa__model_call *call, oa_value **out,
                     oa_error **err) {
    oa__value_assign(&((progress *)call)->asked, call->request);
    return provider->retrieve(call->request, call->cancel, provider->data, out, err);
}

static oa_status check_reply(oa__model_call *call, oa_error **err) {
    progress *self = (progress *)call;
    const oa__operation *operation = self->given.operation;
    if (oa__value_depth(call->reply) > OA__MESSAGE_MAX_DEPTH)
        return OA__BAD_ANSWER(err, "nests too deeply");
    oa__value_assign(&self->checked, self->items);
    return operation->gather(call->reply, self->start,
                             oa_value_count(oa_value_get(call->request, operation->texts)),
                             &self->checked, err);
}

static oa_status configure(const oa__model_call *call, oa_value **request, const oa_value *config,
                           oa_error **err) {
    return oa__config_apply(request, config, ((const progress *)call)->given.operation->config,
                            err);
}

static oa__usage measure(const oa__model_call *call) {
    return (oa__usage){.input_tokens = oa__reply_tokens(call->reply, "input_tokens"),
                       .cost = -1,
                       .answered = call->reply != NULL};
}

/* How many texts from `start` fit in a request. There is always one. */
static size_t chunk_length(const progress *self, const oa_value *texts) {
    size_t count = 0;
    uint64_t tokens = 0;
    for (size_t i = self->start; i < oa_value_count(texts); i++, count++) {
        tokens += (uint64_t)oa__estimate_tokens(oa_value_at(texts, i));
        if (count > 0 && (count == self->chunk_size || (self->call.model->chunk_tokens &&
                                                        tokens > self->call.model->chunk_tokens)))
            break;
    }
    return count;
}

static oa_status send_chunk(progress *self, size_t count, oa_error **err) {
    const char *key = self->given.operation->texts;
    OA_AUTO(oa_value) chunk = oa_value_ref(oa_value_get(self->request, key));
    OA_AUTO(oa_value) request = oa_value_ref(self->request);
    if (count < oa_value_count(chunk)) {
        OA_TRY(oa_value_slice(&chunk, self->start, self->start + count, err));
        OA_TRY(oa_value_set(&request, key, chunk, err));
    }
    return oa__model_call_send(&self->call, request, self->given.retry ? &self->retry : NULL, err);
}

/* Tokens are only estimated here, and some scripts take far more of them. */
static bool had_too_many_tokens(const oa_error *error) {
    const char *type = oa_error_type(error);
    return type && strcmp(type, "max_tokens_per_request") == 0;
}

/* Whether a fallback has just changed the model, whose scores have a scale of their own. */
static bool changed_model(progress *self) {
    const oa_value *model = oa_value_get(self->call.answered_by, "model");
    bool changed = self->start > 0 && self->call.models_passed != self->models_passed &&
                   !oa_value_equal(model, self->model);
    self->models_passed = self->call.models_passed;
    oa__value_assign(&self->model, model);
    return changed;
}

static oa_status run_chunks(progress *self, oa_error **err) {
    const oa_value *texts = oa_value_get(self->request, self->given.operation->texts);
    self->chunk_size = self->call.model->chunk_size;
    while (self->start < oa_value_count(texts)) {
        size_t count = chunk_length(self, texts);
        oa_status status = send_chunk(self, count, err);
        if (status && count > 1 && had_too_many_tokens(*err)) {
            oa_error_free(OA_MOVE(*err));
            self->chunk_size = (count + 1) / 2;
            continue;
        }
        OA_TRY(status);
        self->unpriced |= self->call.attempt_cost < 0;
        if (changed_model(self)) {
            oa_value_free(OA_MOVE(self->items));
            oa_value_free(OA_MOVE(self->replies));
            self->start = 0;
            continue;
        }
        oa__value_assign(&self->items, self->checked);
        OA_TRY(oa_value_append(&self->replies, self->call.reply, err));
        self->start += count;
    }
    return OA_OK;
}

/* The sum of only some chunks would be a figure that the provider never gave (§8). */
static int64_t total_figure(const oa_value *replies, const char *name) {
    int64_t total = 0;
    for (size_t i = 0; i < oa_value_count(replies); i++) {
        int64_t part = oa__reply_tokens(oa_value_at(replies, i), name);
        if (part < 0 || __builtin_add_overflow(total, part, &total))
            return OA__UNKNOWN_TOKENS;
    }
    return total;
}

static oa_value *total_usage(const progress *self) {
    const char *const *names = self->given.operation->figures;
    OA_AUTO(oa_value) usage = oa_value_new_map();
    bool reported = false;
    for (size_t i = 0; i < OA__MAX_USAGE_FIGURES && names[i]; i++) {
        int64_t total = total_figure(self->replies, names[i]);
        reported |= total >= 0;
        oa__map_put(&usage, names[i], total < 0 ? oa_value_new_null() : oa_value_new_int(total));
    }
    return reported ? OA_MOVE(usage) : oa_value_new_null();
}

static oa_value *raw_of(const oa_value *reply, const void *unused) {
    (void)unused;
    const oa_value *raw = oa__field(reply, "raw");
    return oa_value_ref(raw ? raw : reply);
}

static const oa_value *first_said(const progress *self, const char *key) {
    return oa__field_text(oa_value_at(self->replies, 0), key);
}

static oa_status stitch(const progress *self, oa_value **out, oa_error **err) {
    const oa_value *model = first_said(self, "model");
    *out = self->given.operation->assemble(self->request, self->items);
    oa__map_put_ref(out, "model", model ? model : oa_value_get(self->call.answered_by, "model"));
    oa__map_put(out, "usage", total_usage(self));
    oa__map_put(out, "response_id", oa_value_pack("v", first_said(self, "response_id")));
    oa__map_put(out, "raw",
                oa_value_count(self->replies) == 1 ? raw_of(oa_value_at(self->replies, 0), NULL)
                                                   : oa__list_convert(self->replies, raw_of, NULL));
    if (!self->unpriced)
        oa__map_put(out, "cost", oa_value_new_float(self->call.cost));
    return oa__made(*out, err);
}

static oa_value *describe(const oa__model_call *call, bool whole) {
    (void)whole; /* it always is, since there is one scope for the call */
    const progress *self = (const progress *)call;
    const oa_value *response = self->response;
    OA_AUTO(oa_value) identity = oa__model_call_identity(call);
    oa_value *fields = self->given.operation->describe(self->given.arguments, response);
    if (fields && oa_value_extend(&fields, identity, NULL) != OA_OK)
        oa_value_free(OA_MOVE(fields));
    oa__call_put_request(&fields, self->asked ? self->asked : self->request);
    oa__call_put_prompt(&fields, self->given.prompt);
    if (response) {
        oa__map_put(&fields, "response_model", oa_value_pack("v", first_said(self, "model")));
        oa__map_put(&fields, "response_id", oa_value_ref(oa_value_get(response, "response_id")));
        oa__map_put(&fields, "usage", oa_value_ref(oa_value_get(response, "usage")));
    }
    bool priced = self->replies && !self->unpriced;
    oa__call_put_ending(&fields, call->started_ns, priced ? call->cost : -1, call->error);
    return fields;
}

static oa_status run(progress *self, oa_value **out, oa_error **err) {
    OA_TRY(prepare(self, err));
    OA_TRY(run_chunks(self, err));
    return stitch(self, out, err);
}

oa_status oa__retrieval_run(const oa__retrieval_call *given, oa_value **out, oa_error **err) {
    const oa__operation *operation = given->operation;
    const oa__model_kind kind = {.scope = operation->scope,
                                 .succeeded = operation->succeeded,
                                 .failed = operation->failed,
                                 .estimate = operation->estimate,
                                 .configure = configure,
                                 .ask = ask,
                                 .check = check_reply,
                                 .measure = measure,
                                 .describe = describe};
    __attribute__((cleanup(progress_clear))) progress self = {.given = *given};
    OA_TRY(OA__READ_OPTIONS(self.retry, given->retry, given->retry_size, err));
    oa__model_call_begin(&self.call, &kind, given->model, given->step, given->cancel);
    self.call.off_record = given->off_record;
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = run(&self, out, &failure);
    self.response = *out;
    oa__model_call_end(&self.call, *out, failure);
    return status ? oa__fail_again(err, failure) : OA_OK;
}

oa_status oa__retrieval_ready(const oa__retrieval_call *probe, oa_error **err) {
    OA_AUTO(oa_value) response = NULL;
    return oa__model_layer_provider(probe->model)->ready
               ? oa__model_layer_ready(probe->model, probe->cancel, err)
               : oa__retrieval_run(probe, &response, err);
}

oa_status oa__retrieval_place(const oa_value *items, size_t count, const oa_value ***out,
                              oa_error **err) {
    OA__AUTO(const oa_value *) placed = (const oa_value **)oa__calloc(count, sizeof *placed);
    OA_TRY(oa__made((const void *)placed, err));
    for (size_t i = 0; i < oa_value_count(items); i++) {
        const oa_value *index = oa_value_get(oa_value_at(items, i), "index");
        uint64_t at = (uint64_t)oa_value_int(index);
        if (oa_value_kind(index) != OA_KIND_INT || at >= count)
            return OA__BAD_ANSWER(err, "has an item without an index from 0 to %zu", count - 1);
        if (placed[at])
            return OA__BAD_ANSWER(err, "has the index %zu twice", (size_t)at);
        placed[at] = oa_value_at(items, i);
    }
    *out = OA_MOVE(placed);
    return OA_OK;
}
