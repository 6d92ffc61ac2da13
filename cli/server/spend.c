/* Keeps what each token has spent today in a counter of the store, so that it outlasts a restart
 * and servers share it. tokens.c opens the budgets, and model calls reach them from any thread.
 * A day is one of UTC. */
#include "spend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COLLECTION "oa.token_spend"
/* Counters are integers, of billionths of the currency. */
#define UNITS 1e9
#define KEY_SIZE (sizeof "2000-01-01/" + SERVE_MAX_TOKEN_NAME_BYTES)

enum {
    DAY_S = 86400
};

typedef struct account {
    oa_store *store;
    char name[SERVE_MAX_TOKEN_NAME_BYTES + 1];
} account;

static void todays_key(const char *name, char out[KEY_SIZE]) {
    size_t length =
        strftime(out, KEY_SIZE, "%F/", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    (void)snprintf(out + length, KEY_SIZE - length, "%s", name);
}

static int64_t in_units(double amount) {
    return llround(fmin(amount, 2 * OA_BATCH_MAX_BUDGET) * UNITS);
}

static oa_status add(const account *self, int64_t units, int64_t ceiling, oa_error **err) {
    char key[KEY_SIZE];
    todays_key(self->name, key);
    return oa_store_add(self->store, COLLECTION, key, units, ceiling, NULL, err);
}

static oa_status reserve(double amount, double limit, bool *granted, void *data, oa_error **err) {
    oa_status status = add(data, in_units(amount), in_units(limit), err);
    *granted = status == OA_OK;
    return status == OA_ERR_LIMIT ? OA_OK : status;
}

static oa_status settle(double reserved, double cost, void *data, oa_error **err) {
    return add(data, in_units(cost) - in_units(reserved), INT64_MAX, err);
}

static oa_status check_prices(const serve_pipeline *served, oa_error **err) {
    const oa_value *models = oa_value_get(oa_pipeline_describe(served->pipeline), "models");
    for (size_t i = 0; i < oa_value_count(models); i++)
        if (oa_value_kind(oa_value_get(oa_value_at(models, i), "price")) == OA_KIND_NULL)
            return oa_fail(err, OA_ERR_INVALID,
                           "the model \"%s\" has no price, and \"budget_per_day\" needs one: add "
                           "price: {input: ..., output: ...}, for a million tokens",
                           oa_value_string(oa_value_key_at(models, i)));
    return OA_OK;
}

oa_status serve_open_budget(const serve_server *server, serve_token *token, oa_error **err) {
    if (!server->store)
        return oa_fail(err, OA_ERR_INVALID,
                       "\"budget_per_day\" needs a store, and this server's is \"none\"");
    for (size_t i = 0; i < server->pipeline_count; i++)
        OA_TRY(check_prices(&server->pipelines[i], err));
    account *self = malloc(sizeof *self);
    OA_TRY(cli_made(self, err));
    self->store = server->store;
    (void)snprintf(self->name, sizeof self->name, "%s", token->name);
    return oa_budget_new(&(oa_budget_options){token->budget_per_day, reserve, settle, self, free},
                         &token->budget, err);
}

oa_status serve_check_budget(const serve_server *server, const serve_token *token, oa_error **err) {
    if (!token || !token->budget)
        return OA_OK;
    char key[KEY_SIZE];
    OA_AUTO(oa_value) spent = NULL;
    todays_key(token->name, key);
    OA_TRY(oa_store_get(server->store, COLLECTION, key, &spent, err));
    if (oa_value_int(spent) < in_units(token->budget_per_day))
        return OA_OK;
    return oa_fail_with(err, OA_ERR_LIMIT, &(oa_error_options){.category = SERVE_BUDGET_CATEGORY},
                        "today's budget of %g is spent; it begins again at midnight, UTC",
                        token->budget_per_day);
}

int serve_seconds_left_today(void) {
    return DAY_S - (int)(time(NULL) % DAY_S);
}
