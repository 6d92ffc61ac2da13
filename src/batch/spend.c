/* Gives an oa_budget the two callbacks that keep its total in the store's counters. open.c, a
 * cluster's workers and whoever resumes a row make one for a batch that has a budget, and model
 * calls then reach it from any thread. */
#include "batch/spend.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

/* Counters are integers, of billionths of the currency. */
#define UNITS 1e9

enum {
    POLL_MS = 100,
    /* How long to wait, in all, for the calls of other processes to cost less than they hold. */
    MAX_POLLS = 300
};

typedef struct spend_keys {
    char settled[OA__BATCH_KEY_SIZE];
    char committed[OA__BATCH_KEY_SIZE];
    char share[OA__BATCH_KEY_SIZE]; /* of their estimates that calls turn out to cost */
} spend_keys;

struct oa__spend {
    double kept_back; /* for what is in vendors' batches */
    oa_store *store;
    const oa_cancel *cancel;
    spend_keys keys;
    pthread_mutex_t mutex; /* for the rest */
    uint64_t granted, settled, blind;
    double estimated, cost; /* of the calls that the next share is taken from */
    unsigned polls;
};

static spend_keys keys_of(const char *id, int64_t execution) {
    spend_keys keys;
    (void)snprintf(keys.settled, OA__BATCH_KEY_SIZE, "%s/spend/settled", id);
    (void)snprintf(keys.committed, OA__BATCH_KEY_SIZE, "%s/spend/committed/%" PRId64, id,
                   execution);
    (void)snprintf(keys.share, OA__BATCH_KEY_SIZE, "%s/spend/share", id);
    return keys;
}

static int64_t in_units(double amount) {
    return llround(fmin(amount, 2 * OA_BATCH_MAX_BUDGET) * UNITS);
}

/* If there is none, `*out` stays as it was. */
static oa_status read_number(oa_store *store, const char *key, double *out, oa_error **err) {
    OA_AUTO(oa_value) number = NULL;
    OA_TRY(oa_store_get(store, OA__BATCH_PARTS, key, &number, err));
    if (number)
        *out = oa_value_float(number);
    return OA_OK;
}

/* The oa_budget does the waiting while this process has calls of its own in flight. */
static bool should_wait(oa__spend *self) {
    pthread_mutex_lock(&self->mutex);
    bool waits = self->granted == self->settled && self->polls++ < MAX_POLLS;
    pthread_mutex_unlock(&self->mutex);
    return waits;
}

static oa_status reserve(double amount, double limit, bool *granted, void *data, oa_error **err) {
    oa__spend *self = data;
    limit -= self->kept_back;
    for (;;) {
        oa_status status = oa_store_add(self->store, OA__BATCH_PARTS, self->keys.committed,
                                        in_units(amount), in_units(limit), NULL, err);
        if (status == OA_OK)
            break;
        if (status != OA_ERR_LIMIT)
            return status;
        double settled = 0;
        OA_TRY(read_number(self->store, self->keys.settled, &settled, err));
        double committed = 0;
        OA_TRY(read_number(self->store, self->keys.committed, &committed, err));
        bool is_closed = committed / UNITS > OA_BATCH_MAX_BUDGET;
        if (is_closed || settled / UNITS + amount > limit || !should_wait(self))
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
 * the first calls, whose estimates were blind, and stops at 1, because the limiter itself raises
 * estimates that were too low. */
static oa_status learn(oa__spend *self, double reserved, double cost, oa_error **err) {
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
    OA_TRY(oa__made(number, err));
    return oa__document_put(self->store, OA__BATCH_PARTS, self->keys.share, number, err);
}

static oa_status replace_estimate(const oa__spend *self, double reserved, double cost,
                                  oa_error **err) {
    OA_TRY(oa_store_add(self->store, OA__BATCH_PARTS, self->keys.settled, in_units(cost), INT64_MAX,
                        NULL, err));
    return oa_store_add(self->store, OA__BATCH_PARTS, self->keys.committed,
                        in_units(cost) - in_units(reserved), INT64_MAX, NULL, err);
}

void oa__spend_keep_back(oa__spend *spend, double amount) {
    spend->kept_back = amount;
}

oa_status oa__spend_charge(const oa__spend *spend, double cost, oa_error **err) {
    return replace_estimate(spend, 0, cost, err);
}

static oa_status settle(double reserved, double cost, void *data, oa_error **err) {
    oa__spend *self = data;
    oa_status learned = learn(self, reserved, cost, err);
    OA_TRY(replace_estimate(self, reserved, cost, err));
    return learned;
}

static void free_spend(void *data) {
    pthread_mutex_destroy(&((oa__spend *)data)->mutex);
    oa__free(data);
}

oa_status oa__spend_new(double limit, oa__spend **spend, oa_budget **budget, oa_error **err) {
    *spend = OA__NEW(oa__spend);
    OA_TRY(oa__made(*spend, err));
    pthread_mutex_init(&(*spend)->mutex, NULL);
    return oa_budget_new(&(oa_budget_options){limit, reserve, settle, *spend, free_spend}, budget,
                         err);
}

void oa__spend_attach(oa__spend *spend, const oa__batch_record *saved, const oa_cancel *cancel) {
    spend->store = saved->store;
    spend->cancel = cancel;
    spend->keys = keys_of(saved->id, saved->execution);
}

oa_status oa_batch_find_budget(oa_store *store, const char *run_id, const oa_cancel *cancel,
                               oa_budget **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) record = NULL;
    OA_TRY(oa_store_load_run(store, run_id, &record, err));
    const char *id = oa_value_string(oa_value_get(oa_value_get(record, "labels"), "batch"));
    OA_AUTO(oa_value) entry = NULL;
    if (id)
        OA_TRY(oa_store_get(store, OA__BATCHES, id, &entry, err));
    const oa_value *limit = oa_value_get(entry, "budget");
    if (oa_value_kind(limit) == OA_KIND_NULL)
        return OA_OK;
    oa__batch_record saved = {store,
                              .execution = oa_value_int(oa_value_get(entry, OA__EXECUTION_KEY))};
    (void)snprintf(saved.id, sizeof saved.id, "%s", id);
    oa__spend *spend = NULL;
    OA_TRY(oa__spend_new(oa_value_float(limit), &spend, out, err));
    oa__spend_attach(spend, &saved, cancel);
    return OA_OK;
}

oa_status oa__spend_so_far(const oa__batch_record *saved, double recorded, double *out,
                           oa_error **err) {
    spend_keys keys = keys_of(saved->id, saved->execution - 1);
    double settled = 0;
    double committed = 0;
    double share = 1;
    OA_TRY(read_number(saved->store, keys.settled, &settled, err));
    OA_TRY(read_number(saved->store, keys.committed, &committed, err));
    OA_TRY(read_number(saved->store, keys.share, &share, err));
    *out = fmax(recorded, (settled + fmax(committed - settled, 0) * share) / UNITS);
    return OA_OK;
}

oa_status oa__spend_carry_over(const oa__batch_record *saved, double spent, oa_error **err) {
    spend_keys earlier = keys_of(saved->id, saved->execution - 1);
    spend_keys keys = keys_of(saved->id, saved->execution);
    OA_AUTO(oa_value) counters = oa_value_pack("{s:I, s:I, s:n}", keys.settled, in_units(spent),
                                               keys.committed, in_units(spent), earlier.committed);
    OA_TRY(oa__made(counters, err));
    return oa_store_put(saved->store, OA__BATCH_PARTS, counters, NULL, err);
}

oa_status oa__spend_add(const oa__batch_record *saved, double cost, oa_error **err) {
    return oa_store_add(saved->store, OA__BATCH_PARTS, keys_of(saved->id, saved->execution).settled,
                        in_units(fmax(cost, 0)), INT64_MAX, NULL, err);
}

oa_status oa__spend_close(const oa__batch_record *saved, int64_t execution, oa_error **err) {
    OA_AUTO(oa_value) full = oa_value_new_int(in_units(2 * OA_BATCH_MAX_BUDGET));
    OA_TRY(oa__made(full, err));
    spend_keys keys = keys_of(saved->id, execution);
    return oa__document_put(saved->store, OA__BATCH_PARTS, keys.committed, full, err);
}
