#include "spend.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Counters are integers, of billionths of the currency. */
#define UNITS 1e9

enum {
    POLL_MS = 100,
    /* How long to wait, in all, for the calls of other processes to cost less than they hold. */
    MAX_POLLS = 300
};

typedef struct spend_keys {
    char settled[LEDGER_KEY_SIZE];
    char committed[LEDGER_KEY_SIZE];
    char share[LEDGER_KEY_SIZE]; /* of their estimates that calls turn out to cost */
} spend_keys;

struct batch_spend {
    oa_store *store;
    const oa_cancel *cancel;
    spend_keys keys;
    pthread_mutex_t mutex; /* for the rest */
    uint64_t granted, settled, blind;
    double estimated, cost; /* of the calls that the next share is taken from */
    unsigned polls;
};

static spend_keys keys_of(const char *id, int64_t sitting) {
    spend_keys keys;
    (void)snprintf(keys.settled, LEDGER_KEY_SIZE, "%s/spend/settled", id);
    (void)snprintf(keys.committed, LEDGER_KEY_SIZE, "%s/spend/committed/%" PRId64, id, sitting);
    (void)snprintf(keys.share, LEDGER_KEY_SIZE, "%s/spend/share", id);
    return keys;
}

static int64_t in_units(double amount) {
    return llround(fmin(amount, 2 * SPEND_MAX_BUDGET) * UNITS);
}

/* If there is none, `*out` stays as it was. */
static oa_status read_number(oa_store *store, const char *key, double *out, oa_error **err) {
    OA_AUTO(oa_value) number = NULL;
    OA_TRY(oa_store_get(store, LEDGER_PARTS, key, &number, err));
    if (number)
        *out = oa_value_float(number);
    return OA_OK;
}

/* The library does the waiting while this process has calls of its own in flight. */
static bool should_wait(batch_spend *self) {
    pthread_mutex_lock(&self->mutex);
    bool waits = self->granted == self->settled && self->polls++ < MAX_POLLS;
    pthread_mutex_unlock(&self->mutex);
    return waits;
}

static oa_status reserve(double amount, double limit, bool *granted, void *data, oa_error **err) {
    batch_spend *self = data;
    for (;;) {
        oa_status status = oa_store_add(self->store, LEDGER_PARTS, self->keys.committed,
                                        in_units(amount), in_units(limit), NULL, err);
        if (status == OA_OK)
            break;
        if (status != OA_ERR_LIMIT)
            return status;
        double settled = 0;
        OA_TRY(read_number(self->store, self->keys.settled, &settled, err));
        if (settled / UNITS + amount > limit || !should_wait(self))
            return OA_OK;
        OA_TRY(oa_cancel_sleep(self->cancel, POLL_MS, err));
    }
    pthread_mutex_lock(&self->mutex);
    self->granted++;
    self->polls = 0;
    pthread_mutex_unlock(&self->mutex);
    *granted = true;
    return OA_OK;
}

/* The share is that of the calls since it was last saved, which is ever more rarely. It leaves out
 * the first calls, whose estimates were blind, and stops at 1, because the library itself raises
 * estimates that were too low. */
static oa_status learn(batch_spend *self, double reserved, double cost, oa_error **err) {
    pthread_mutex_lock(&self->mutex);
    if (self->settled++ == 0)
        self->blind = self->granted;
    uint64_t calls = self->settled > self->blind ? self->settled - self->blind : 0;
    bool is_due = (calls & (calls - 1)) == 0;
    self->estimated += reserved;
    self->cost += cost;
    double share = self->cost > 0 && self->estimated > 0 ? self->cost / self->estimated : 1;
    if (is_due)
        self->estimated = self->cost = 0;
    pthread_mutex_unlock(&self->mutex);
    if (!is_due || calls == 0)
        return OA_OK;
    OA_AUTO(oa_value) number = oa_value_new_float(fmin(share, 1));
    OA_TRY(cli_made(number, err));
    return ledger_put(self->store, LEDGER_PARTS, self->keys.share, number, err);
}

static oa_status settle(double reserved, double cost, void *data, oa_error **err) {
    batch_spend *self = data;
    oa_status learned = learn(self, reserved, cost, err);
    OA_TRY(oa_store_add(self->store, LEDGER_PARTS, self->keys.settled, in_units(cost), INT64_MAX,
                        NULL, err));
    OA_TRY(oa_store_add(self->store, LEDGER_PARTS, self->keys.committed,
                        in_units(cost) - in_units(reserved), INT64_MAX, NULL, err));
    return learned;
}

static void free_spend(void *data) {
    pthread_mutex_destroy(&((batch_spend *)data)->mutex);
    free(data);
}

oa_status spend_new(double limit, batch_spend **spend, oa_budget **budget, oa_error **err) {
    *spend = calloc(1, sizeof **spend);
    OA_TRY(cli_made(*spend, err));
    pthread_mutex_init(&(*spend)->mutex, NULL);
    return oa_budget_new(&(oa_budget_options){limit, reserve, settle, *spend, free_spend}, budget,
                         err);
}

void spend_attach(batch_spend *spend, const batch_ledger *ledger, const oa_cancel *cancel) {
    spend->store = ledger->store;
    spend->cancel = cancel;
    spend->keys = keys_of(ledger->id, ledger->sitting);
}

oa_status spend_so_far(const batch_ledger *ledger, double recorded, double *out, oa_error **err) {
    spend_keys keys = keys_of(ledger->id, ledger->sitting - 1);
    double settled = 0;
    double committed = 0;
    double share = 1;
    OA_TRY(read_number(ledger->store, keys.settled, &settled, err));
    OA_TRY(read_number(ledger->store, keys.committed, &committed, err));
    OA_TRY(read_number(ledger->store, keys.share, &share, err));
    *out = fmax(recorded, (settled + fmax(committed - settled, 0) * share) / UNITS);
    return OA_OK;
}

oa_status spend_carry_over(const batch_ledger *ledger, double spent, oa_error **err) {
    spend_keys earlier = keys_of(ledger->id, ledger->sitting - 1);
    spend_keys keys = keys_of(ledger->id, ledger->sitting);
    OA_AUTO(oa_value) counters = oa_value_pack("{s:I, s:I, s:n}", keys.settled, in_units(spent),
                                               keys.committed, in_units(spent), earlier.committed);
    OA_TRY(cli_made(counters, err));
    return oa_store_put(ledger->store, LEDGER_PARTS, counters, NULL, err);
}

oa_status spend_add(const batch_ledger *ledger, double cost, oa_error **err) {
    return oa_store_add(ledger->store, LEDGER_PARTS, keys_of(ledger->id, ledger->sitting).settled,
                        in_units(fmax(cost, 0)), INT64_MAX, NULL, err);
}

oa_status spend_close(const batch_ledger *ledger, int64_t sitting, oa_error **err) {
    OA_AUTO(oa_value) full = oa_value_new_int(in_units(2 * SPEND_MAX_BUDGET));
    OA_TRY(cli_made(full, err));
    spend_keys keys = keys_of(ledger->id, sitting);
    return ledger_put(ledger->store, LEDGER_PARTS, keys.committed, full, err);
}
