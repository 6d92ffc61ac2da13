/* Gives a request its digests, writes them on its run, and finds the run that has them. Handlers
 * call it on their worker. It assumes that the store refuses a second run with the same id, and a
 * second claim of the same epoch: that is what settles two requests at the same instant. */
#include "parts.h"

#include "server/body.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

/* The name of the request that began a run, which the store's index finds. */
#define BEGAN_LABEL "request"
/* Followed by the name of a request that the run has accepted. Its value is the content's digest.
 */
#define ACCEPTED_LABEL "request."
#define LABEL_SIZE (sizeof ACCEPTED_LABEL + SERVE_DIGEST_SIZE)

/* `parts` is taken. */
static oa_status digest_of(oa_value *parts, char out[SERVE_DIGEST_SIZE], oa_error **err) {
    OA_AUTO(oa_value) owned = parts;
    OA_AUTO(oa_value) json = NULL;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    OA_TRY(cli_made(owned, err));
    OA_TRY(oa_value_to_json(owned, OA_JSON_SORTED, &json, err));
    OA_TRY(cli_made(
        SHA256((const unsigned char *)oa_value_string(json), oa_value_count(json), digest), err));
    for (size_t i = 0; i < SERVE_DIGEST_SIZE / 2; i++)
        (void)snprintf(out + 2 * i, 3, "%02x", digest[i]);
    return OA_OK;
}

static oa_status check_key(const serve_call *call, const char *key, oa_error **err) {
    size_t length = 0;
    while (key[length] >= ' ' && key[length] <= '~')
        length++;
    if (key[length] || length == 0 || length > SERVE_MAX_KEY_BYTES)
        return oa_fail(err, OA_ERR_INVALID,
                       "Idempotency-Key must be 1 to %d printable ASCII characters",
                       SERVE_MAX_KEY_BYTES);
    return serve_require_store(call->server, "Idempotency-Key", err);
}

/* `wait` and `Accept` are left out, since they only choose the form of the reply. */
static oa_status identify(const serve_call *call, const oa_value *body, const char *key,
                          serve_repeatable *self, oa_error **err) {
    const http_request *request = call->request;
    OA_TRY(digest_of(oa_value_pack("[s, s, s, v]", http_route_of(request)->path,
                                   http_header(request, "X-Session-Id"),
                                   http_query(request, "signal_id", 0), body),
                     self->content, err));
    return digest_of(oa_value_pack("[s, s, s, s, s]", call->pipeline->name, call->token->scope, key,
                                   key ? NULL : call->token->name, key ? NULL : self->content),
                     self->name, err);
}

/* A UUID of version 8, which is the one for a hash of one's own choice. */
static oa_value *derive_run_id(const char *name) {
    char id[sizeof "00000000-0000-8000-8000-000000000000"];
    (void)snprintf(id, sizeof id, "%.8s-%.4s-8%.3s-8%.3s-%.12s", name, name + 8, name + 13,
                   name + 17, name + 20);
    return oa_value_new_string(id);
}

static void write_label(const serve_repeatable *self, char out[LABEL_SIZE]) {
    (void)snprintf(out, LABEL_SIZE, ACCEPTED_LABEL "%s", self->name);
}

oa_status serve_mark_run(const serve_call *call, oa_error **err) {
    const serve_repeatable *self = call->repeatable;
    serve_run *run = call->unstarted;
    if (!self)
        return OA_OK;
    char label[LABEL_SIZE];
    write_label(self, label);
    run->has_key = self->has_key;
    OA_TRY(
        oa_value_set_take(&run->labels, label, OA_TEMP(oa_value_new_string(self->content)), err));
    if (self->continues)
        return OA_OK;
    OA_TRY(serve_run_keep(run, self->run_id, err));
    run->options.invocation_id = oa_value_string(self->run_id);
    return oa_value_set_take(&run->labels, BEGAN_LABEL, OA_TEMP(oa_value_new_string(self->name)),
                             err);
}

static oa_status take_id(const oa_value *summary, void *id, oa_error **err) {
    (void)err;
    *(oa_value **)id = oa_value_ref(oa_value_get(summary, "run_id"));
    return OA_OK;
}

/* By its label, since a request may have chosen another id than the one that its key gives. */
oa_status serve_list_begun(const serve_repeatable *self, uint64_t limit, oa_summary_fn visit,
                           void *data, oa_error **err) {
    OA_AUTO(oa_value) labels = oa_value_pack("{s:s}", BEGAN_LABEL, self->name);
    OA_TRY(cli_made(labels, err));
    oa_run_filter filter = {.labels = labels, .limit = limit, .flags = OA_LIST_NEWEST_FIRST};
    return oa_store_list(self->server->store, &filter, visit, data, err);
}

oa_status serve_find_first(const serve_repeatable *self, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) id = self->continues ? oa_value_ref(self->run_id) : NULL;
    OA_AUTO(oa_value) record = NULL;
    if (!id)
        OA_TRY(serve_list_begun(self, 1, take_id, (void *)&id, err));
    if (id)
        OA_TRY(oa_store_load_run(self->server->store, oa_value_string(id), &record, err));
    char label[LABEL_SIZE];
    write_label(self, label);
    const char *content = cli_text_at(oa_value_get(record, "labels"), label);
    if (content && strcmp(content, self->content) != 0)
        return oa_fail_with(err, OA_ERR_INVALID,
                            &(oa_error_options){.category = SERVE_KEY_REUSED_CATEGORY},
                            "this Idempotency-Key was first sent with another request; use a new "
                            "key for each");
    *out = content ? OA_MOVE(record) : NULL;
    return OA_OK;
}

oa_status serve_check_repeat(serve_call *call, const oa_value *body, serve_replay replay,
                             bool *is_repeat, oa_error **err) {
    const char *key = http_header(call->request, "Idempotency-Key");
    /* OpenAI's and Anthropic's clients send it with every try. */
    const char *retries = http_header(call->request, "X-Stainless-Retry-Count");
    *is_repeat = false;
    if (!call->pipeline || (!key && !retries))
        return OA_OK;
    if (key)
        OA_TRY(check_key(call, key, err));
    serve_repeatable *self = call->repeatable = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    *self = (serve_repeatable){.server = call->server,
                               .pipeline = call->pipeline,
                               .has_key = key != NULL,
                               .run_id = oa_value_ref(oa_value_get(call->record, "run_id")),
                               .continues = call->record != NULL,
                               .call = call,
                               .replay = replay};
    OA_TRY(identify(call, body, key, self, err));
    if (!key)
        return strtoul(retries, NULL, 10) > 0 ? serve_check_retry(self, err) : OA_OK;
    if (!self->continues)
        OA_TRY(cli_made(self->run_id = derive_run_id(self->name), err));
    OA_TRY(serve_find_first(self, &self->record, err));
    *is_repeat = self->record != NULL;
    if (*is_repeat)
        serve_follow_first(self);
    return OA_OK;
}
