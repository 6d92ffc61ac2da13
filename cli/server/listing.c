/* Handles GET /runs, on a worker: a page of the runs that the caller may see, newest first. The
 * token's metadata also goes into the filter, but only so that the store can use its index. */
#include "runs.h"

#include "body.h"

#include <stdlib.h>
#include <string.h>

typedef struct page {
    const serve_call *call;
    const char *status; /* NULL: any */
    uint64_t limit;
    oa_value *runs;
    size_t bytes;
    bool has_more;
} page;

static void page_clear(page *self) {
    oa_value_free(self->runs);
}

/* The query. */

/* A misspelt filter would otherwise list runs that it was meant to leave out. */
static oa_status check_names(const http_request *request, oa_error **err) {
    static const char *const known[] = {"status", "where", "limit", "cursor", "pipeline"};
    for (size_t i = 0; http_query_name(request, i); i++) {
        const char *name = http_query_name(request, i);
        if (*name && !serve_is_one_of(name, known, CLI_COUNT(known)))
            return oa_fail(err, OA_ERR_INVALID,
                           "there is no parameter \"%.80s\"; use status, where, limit and cursor",
                           name);
        if (strcmp(name, "where") != 0 && http_query(request, name, 1))
            return oa_fail(err, OA_ERR_INVALID, "the parameter %s is given twice", name);
    }
    return OA_OK;
}

/* One that is empty, as a form sends it, counts as absent. */
static const char *parameter(const page *self, const char *name) {
    const char *value = http_query(self->call->request, name, 0);
    return value && *value ? value : NULL;
}

static oa_status read_status(page *self, oa_error **err) {
    static const char *const known[] = {"running", "suspended", "completed", "failed"};
    self->status = parameter(self, "status");
    if (!self->status || serve_is_one_of(self->status, known, CLI_COUNT(known)))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "status must be running, suspended, completed or failed");
}

static oa_status read_limit(page *self, oa_error **err) {
    const char *given = parameter(self, "limit");
    self->limit = given ? strtoull(given, NULL, 10) : SERVE_DEFAULT_PAGE_RUNS;
    if (self->limit >= 1 && self->limit <= SERVE_MAX_PAGE_RUNS &&
        (!given || !given[strspn(given, "0123456789")]))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "limit must be a whole number from 1 to %d",
                   SERVE_MAX_PAGE_RUNS);
}

oa_status serve_read_conditions(const http_request *request, oa_value **where, oa_error **err) {
    for (size_t i = 0; http_query(request, "where", i); i++) {
        const char *pair = http_query(request, "where", i);
        const char *equals = strchr(pair, '=');
        if (!*pair)
            continue;
        if (!equals || equals == pair)
            return oa_fail(err, OA_ERR_INVALID, "where must be KEY=TEXT, such as tenant=acme");
        OA_AUTO(oa_value) key = oa_value_new_text(pair, (size_t)(equals - pair));
        OA_TRY(cli_made(key, err));
        if (oa_value_find(*where, key))
            return oa_fail(err, OA_ERR_INVALID, "where names the key \"%.80s\" twice",
                           oa_value_string(key));
        OA_TRY(oa_value_set_take(where, oa_value_string(key),
                                 OA_TEMP(oa_value_new_string(equals + 1)), err));
    }
    return OA_OK;
}

/* The time taken to pass over another tenant's runs would tell how many it has. */
static bool names_another(const serve_token *token, const oa_value *where) {
    for (size_t i = 0; i < oa_value_count(token->texts); i++) {
        const oa_value *asked = oa_value_find(where, oa_value_key_at(token->texts, i));
        if (asked && !oa_value_equal(asked, oa_value_at(token->texts, i)))
            return true;
    }
    return false;
}

/* The store matches text to a number as serve_may_see() does, but not to a list. */
static oa_status add_tokens_metadata(const serve_token *token, oa_value **where, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(token->texts); i++) {
        const oa_value *key = oa_value_key_at(token->texts, i);
        if (!oa_value_find(*where, key) &&
            oa_value_kind(oa_value_find(token->metadata, key)) != OA_KIND_LIST)
            OA_TRY(oa_value_put(where, key, oa_value_at(token->texts, i), err));
    }
    return OA_OK;
}

static oa_status read_cursor(const page *self, oa_value **last, oa_error **err) {
    const char *cursor = parameter(self, "cursor");
    oa_status status = cursor ? serve_load_run(self->call, cursor, last, err) : OA_OK;
    if (status != OA_ERR_NOT_FOUND)
        return status;
    return oa_fail(err, OA_ERR_INVALID,
                   "the cursor is not from this listing, or its run has been removed; begin again "
                   "without it");
}

/* The page. */

/* A result shows a cancelled run as failed, and so does a listing. */
static bool belongs(const oa_value *run, void *data) {
    const page *self = data;
    const char *status = cli_text_at(run, "status");
    if (status && !strcmp(status, "cancelled"))
        status = "failed";
    return serve_may_see(self->call, run) &&
           (!self->status || (status && !strcmp(status, self->status)));
}

static oa_status add_run(const oa_value *summary, void *data, oa_error **err) {
    page *self = data;
    const serve_server *server = self->call->server;
    self->has_more =
        oa_value_count(self->runs) == self->limit || self->bytes > SERVE_MAX_PAGE_BYTES;
    if (self->has_more)
        return OA_ERR_LIMIT;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(server->store, cli_text_at(summary, "run_id"), &record, err));
    if (!belongs(record, self))
        return OA_OK; /* it has moved on, or was removed */
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) json = NULL;
    const serve_pipeline *served = serve_find_pipeline(server, cli_text_at(record, "graph"));
    OA_TRY(oa_pipeline_stored_result(served->pipeline, record, &result, err));
    OA_TRY(oa_value_to_json(result, 0, &json, err));
    self->bytes += oa_value_count(json);
    return oa_value_append(&self->runs, result, err);
}

static oa_status fill(page *self, oa_error **err) {
    const serve_call *call = self->call;
    OA_AUTO(oa_value) where = NULL;
    OA_AUTO(oa_value) last = NULL;
    OA_TRY(serve_read_conditions(call->request, &where, err));
    OA_TRY(add_tokens_metadata(call->token, &where, err));
    OA_TRY(read_cursor(self, &last, err));
    if (names_another(call->token, where))
        return OA_OK;
    bool has_two_names = self->status && !strcmp(self->status, "failed");
    oa_run_filter filter = {.status = has_two_names ? NULL : self->status,
                            .graph = call->pipeline ? call->pipeline->name : NULL,
                            .metadata = where,
                            .accept = belongs,
                            .data = self,
                            .flags = OA_LIST_NEWEST_FIRST,
                            .after = cli_text_at(last, "run_id")};
    oa_status status = oa_store_list(call->server->store, &filter, add_run, self, err);
    return self->has_more ? OA_OK : status;
}

oa_status serve_list_runs(http_request *request, oa_error **err) {
    __attribute__((cleanup(page_clear)))
    page self = {serve_call_of(request), .runs = oa_value_new_list()};
    OA_TRY(cli_made(self.runs, err));
    OA_TRY(serve_require_store(self.call->server, "a listing", err));
    OA_TRY(check_names(request, err));
    OA_TRY(read_status(&self, err));
    OA_TRY(read_limit(&self, err));
    OA_TRY(fill(&self, err));
    const oa_value *last =
        self.has_more ? oa_value_at(self.runs, oa_value_count(self.runs) - 1) : NULL;
    OA_AUTO(oa_value) reply =
        oa_value_pack("{s:v, s:s}", "runs", self.runs, "cursor", cli_text_at(last, "run_id"));
    http_reply(request, HTTP_OK, NULL, reply);
    return OA_OK;
}
