#include "retrieval/call.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/random.h"
#include "base/value/record.h"
#include "graph/events/call.h"
#include "provider/retry.h"

#include <math.h>

typedef struct progress {
    oa__retrieval_call call;
    oa_retry_options retry;
    uint64_t started_ns;
    oa__call *scope;
    oa_value *request;
    oa_value *items;   /* the vectors or results so far */
    oa_value *replies; /* one for each chunk */
    double cost;       /* NaN once a chunk's is unknown */
} progress;

static void progress_clear(progress *self) {
    oa__call_free(self->scope);
    oa_value_free(self->request);
    oa_value_free(self->items);
    oa_value_free(self->replies);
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
    const oa__operation *operation = self->call.operation;
    self->request = oa_value_pack("{s:{}, s:{}, s:t}", "config", "extras", "headers",
                                  oa__call_headers(self->scope, self->call.step));
    OA_TRY(oa__made(self->request, err));
    OA_TRY(oa__made(self->call.arguments, err));
    OA_TRY(oa_value_extend(&self->request, self->call.arguments, err));
    OA_TRY(oa__config_apply(&self->request, self->call.config, operation->config, err));
    OA_TRY(check_texts(self->request, operation->texts, err));
    return operation->check(self->request, err);
}

static int64_t figure(const oa_value *reply, const char *name) {
    return oa__token_count(oa_value_get(oa_value_get(reply, "usage"), name));
}

/* One request. */
typedef struct attempt {
    const oa_value *request;
    oa_value *reply;
    double cost; /* negative if it is unknown */
} attempt;

static oa_status ask_within_limits(const progress *self, const oa__retriever *model, attempt *one,
                                   oa_error **err) {
    const oa_cancel *cancel = self->call.cancel;
    if (!model->inner) {
        const oa_retrieval_provider *provider = &model->provider;
        OA_TRY(oa_cancel_check(cancel, err));
        OA_AUTO(oa_value) reply = NULL;
        OA_TRY(oa__error_settle(
            err, provider->answer(one->request, cancel, provider->data, &reply, err)));
        one->reply = OA_MOVE(reply);
        return OA_OK;
    }
    oa__permit permit = {.input_tokens = self->call.operation->estimate_tokens(one->request)};
    OA_TRY(oa__limiter_admit(model->limiter, &permit, cancel, err));
    oa_status status = ask_within_limits(self, model->inner, one, err);
    oa__usage usage = {.input_tokens = figure(one->reply, "input_tokens")};
    double cost = oa__limiter_settle(model->limiter, &permit, status ? NULL : &usage, *err);
    if (cost >= 0)
        one->cost = cost;
    return status;
}

static oa_status try_chunk(progress *self, const oa_value *request, size_t start, oa_error **err) {
    const oa__operation *operation = self->call.operation;
    attempt one = {request, .cost = -1};
    OA_TRY(ask_within_limits(self, self->call.model, &one, err));
    OA_AUTO(oa_value) reply = one.reply;
    oa__step_add_usage(self->call.step, figure(reply, "input_tokens"), 0, one.cost);
    self->cost += one.cost >= 0 ? one.cost : (double)NAN;
    if (oa__value_depth(reply) > OA__RECORD_MAX_DEPTH)
        return OA__BAD_ANSWER(err, "nests too deeply");
    OA_AUTO(oa_value) items = oa_value_ref(self->items);
    OA_TRY(operation->gather(reply, start, oa_value_count(oa_value_get(request, operation->texts)),
                             &items, err));
    oa__value_assign(&self->items, items);
    return oa_value_append(&self->replies, reply, err);
}

static oa_status run_chunk(progress *self, const oa_value *request, size_t start, oa_error **err) {
    const oa_cancel *cancel = self->call.cancel;
    for (uint32_t index = 0;; index++) {
        OA_AUTO(oa_error) failure = NULL;
        if (try_chunk(self, request, start, &failure) == OA_OK)
            return OA_OK;
        if (!self->call.retry || !oa__retry_is_possible(&self->retry, index, failure, cancel))
            return oa__fail_again(err, failure);
        OA_AUTO(oa__step_view) view = oa__step_view_new(self->call.step, self->retry.data, index);
        OA_TRY(oa__made(view, err));
        if (!oa__retry_is_wanted(&self->retry, view, failure))
            return oa__fail_again(err, failure);
        OA_TRY(oa__retry_wait(&self->retry, index, view, failure, cancel, err));
    }
}

static oa_status run_chunks(progress *self, oa_error **err) {
    const char *key = self->call.operation->texts;
    const oa_value *texts = oa_value_get(self->request, key);
    size_t count = oa_value_count(texts);
    uint64_t cap = self->call.model->provider.chunk_size;
    if (cap == 0 || count <= cap)
        return run_chunk(self, self->request, 0, err);
    for (size_t start = 0; start < count; start += cap) {
        OA_AUTO(oa_value) chunk = oa_value_ref(texts);
        OA_AUTO(oa_value) request = oa_value_ref(self->request);
        OA_TRY(oa_value_slice(&chunk, start, start + cap, err));
        OA_TRY(oa_value_set(&request, key, chunk, err));
        OA_TRY(run_chunk(self, request, start, err));
    }
    return OA_OK;
}

/* The sum of only some chunks would be a figure that the provider never gave (§8). */
static int64_t total_figure(const oa_value *replies, const char *name) {
    int64_t total = 0;
    for (size_t i = 0; i < oa_value_count(replies); i++) {
        int64_t part = figure(oa_value_at(replies, i), name);
        if (part < 0 || __builtin_add_overflow(total, part, &total))
            return OA__UNKNOWN_TOKENS;
    }
    return total;
}

static oa_value *total_usage(const progress *self) {
    const char *const *names = self->call.operation->figures;
    OA_AUTO(oa_value) usage = oa_value_new_map();
    bool reported = false;
    for (size_t i = 0; i < OA__MAX_USAGE_FIGURES && names[i]; i++) {
        int64_t total = total_figure(self->replies, names[i]);
        reported |= total >= 0;
        oa__record_put(&usage, names[i], total < 0 ? oa_value_new_null() : oa_value_new_int(total));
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
    *out = self->call.operation->assemble(self->request, self->items);
    oa__record_copy(out, "model",
                    model ? model : oa_value_get(self->call.model->identity, "model"));
    oa__record_put(out, "usage", total_usage(self));
    oa__record_put(out, "response_id", oa_value_pack("v", first_said(self, "response_id")));
    oa__record_put(out, "raw",
                   oa_value_count(self->replies) == 1
                       ? raw_of(oa_value_at(self->replies, 0), NULL)
                       : oa__record_map(self->replies, raw_of, NULL));
    if (!isnan(self->cost))
        oa__record_put(out, "cost", oa_value_new_float(self->cost));
    return oa__made(*out, err);
}

static oa_value *event_fields(const progress *self, const oa_value *response,
                              const oa_error *error) {
    char id[OA__UUID_SIZE];
    oa__uuid_new(id);
    oa_value *fields = self->call.operation->describe(self->call.arguments, response);
    oa__record_copy(&fields, "provider", oa_value_get(self->call.model->identity, "provider"));
    oa__record_copy(&fields, "model", oa_value_get(self->call.model->identity, "model"));
    oa__record_put(&fields, "call_id", oa_value_new_string(id));
    oa__call_put_request(&fields, self->request);
    oa__call_put_prompt(&fields, self->call.prompt);
    if (response) {
        oa__record_put(&fields, "response_model", oa_value_pack("v", first_said(self, "model")));
        oa__record_put(&fields, "response_id", oa_value_ref(oa_value_get(response, "response_id")));
        oa__record_put(&fields, "usage", oa_value_ref(oa_value_get(response, "usage")));
    }
    bool priced = self->replies && !isnan(self->cost);
    oa__call_put_ending(&fields, self->started_ns, priced ? self->cost : -1, error);
    return fields;
}

/* A cancellation has no category, and is no failure of the model's. */
static void announce(const progress *self, const oa_value *response, const oa_error *error) {
    const oa__operation *operation = self->call.operation;
    OA_AUTO(oa_value) fields = event_fields(self, response, error);
    oa__call_close(self->scope, fields, error);
    if (fields && (!error || oa_error_category(error)))
        oa__call_emit(self->scope, error ? operation->failed : operation->succeeded, fields, error);
}

static oa_status run(progress *self, oa_value **out, oa_error **err) {
    OA_TRY(prepare(self, err));
    OA_TRY(run_chunks(self, err));
    return stitch(self, out, err);
}

oa_status oa__retrieval_run(const oa__retrieval_call *call, oa_value **out, oa_error **err) {
    __attribute__((cleanup(progress_clear)))
    progress self = {*call, .started_ns = oa__monotonic_ns()};
    OA_TRY(OA__READ_OPTIONS(self.retry, call->retry, call->retry_size, err));
    if (!call->step)
        self.call.step = oa_step_current();
    if (!call->cancel)
        self.call.cancel = oa_step_cancel(self.call.step);
    self.scope = oa__call_open(self.call.step, call->operation->scope,
                               oa_value_string(oa_value_get(call->model->identity, "model")));
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = run(&self, out, &failure);
    if (self.scope)
        announce(&self, *out, failure);
    return status ? oa__fail_again(err, failure) : OA_OK;
}

oa_status oa__retrieval_ready(const oa__retrieval_call *probe, oa_error **err) {
    const oa_retrieval_provider *provider = &probe->model->provider;
    OA_AUTO(oa_value) response = NULL;
    if (!provider->ready)
        return oa__retrieval_run(probe, &response, err);
    OA_AUTO(oa_error) failure = NULL;
    if (oa__error_settle(&failure, provider->ready(probe->cancel, provider->data, &failure)))
        return oa__fail_again(err, failure);
    return OA_OK;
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
