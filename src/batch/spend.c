/* Gives an oa_budget the two callbacks that keep its total in the store's counters. open.c, a
 * cluster's workers and whoever resumes a row make one for a batch that has a budget, and model
 * calls then reach it from any thread. */
#include "batch/spend.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"
#include "batch/waves/waves.h"
#include "provider/budget.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* Counters are integers, of billionths of the currency. */
#define UNITS 1e9

enum {
    POLL_MS = 100,
    /* How long to wait, in all, for the calls of other processes to cost less than they hold. */
    MAX_POLLS = 300,
    /* A block pays for one more call with every so many that have settled, up to a limit. */
    CALLS_PER_BLOCK_CALL = 64,
    MAX_BLOCK_CALLS = 16,
    /* None is taken once the budget has fewer than this many left. */
    SPARE_BLOCKS = 64
};

/* What this process has added to a counter ahead of its calls. */
typedef struct advance {
    int64_t units;
    double total; /* of what its calls have needed, which gives their mean */
    bool is_growing;
} advance;

typedef struct spend_keys {
    char settled[OA__BATCH_KEY_SIZE];
    char committed[OA__BATCH_KEY_SIZE];
    char collected[OA__BATCH_KEY_SIZE];
    char outside_runs[OA__BATCH_KEY_SIZE];
    char share[OA__BATCH_KEY_SIZE]; /* of their estimates that calls turn out to cost */
} spend_keys;

struct oa__spend {
    double kept_back; /* for vendors' batches, open and collected */
    oa_store *store;
    const oa_cancel *cancel;
    spend_keys keys;
    pthread_mutex_t mutex; /* for the rest */
    uint64_t granted, settled, blind;
    double estimated, cost; /* of the calls that the next share is taken from */
    unsigned polls;
    bool takes_blocks;
    advance set_aside; /* of the counter `committed` */
    advance prepaid;   /* of `settled` */
};

static spend_keys keys_of(const char *id, int64_t execution) {
    spend_keys keys;
    (void)snprintf(keys.settled, OA__BATCH_KEY_SIZE, "%s/spend/settled", id);
    (void)snprintf(keys.committed, OA__BATCH_KEY_SIZE, "%s/spend/committed/%" PRId64, id,
                   execution);
    (void)snprintf(keys.collected, OA__BATCH_KEY_SIZE, "%s/spend/collected", id);
    (void)snprintf(keys.outside_runs, OA__BATCH_KEY_SIZE, "%s/spend/outside_runs", id);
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

static int64_t block_of(const oa__spend *self, const advance *ahead) {
    uint64_t calls = MIN(self->settled / CALLS_PER_BLOCK_CALL, MAX_BLOCK_CALLS);
    if (!self->takes_blocks || calls == 0)
        return 0;
    double mean = ahead->total / (double)self->settled;
    return in_units(fmin(mean * (double)calls, OA_BATCH_MAX_BUDGET / SPARE_BLOCKS));
}

/* Covers as much of the units as it can, and gives the rest, which is to be added to the counter. A
 * refund, which is negative, is kept as far as two blocks hold it. */
static int64_t draw(oa__spend *self, advance *ahead, int64_t units) {
    OA__LOCKED(&self->mutex);
    int64_t left = ahead->units - units;
    int64_t most = MAX(ahead->units, 2 * block_of(self, ahead));
    ahead->units = left < 0 ? 0 : MIN(left, most);
    return ahead->units - left;
}

/* Gives a block to add to the counter, or 0 if there is none or another thread is adding one. */
static int64_t begin_block(oa__spend *self, advance *ahead) {
    OA__LOCKED(&self->mutex);
    int64_t block = ahead->is_growing ? 0 : block_of(self, ahead);
    ahead->is_growing |= block > 0;
    return block;
}

/* Adds the units to a counter, and a block too if that stays well below the ceiling. Calls draw on
 * the block only once it is stored. */
static oa_status add_with_block(oa__spend *self, advance *ahead, const char *key, int64_t units,
                                int64_t ceiling, oa_error **err) {
    int64_t block = begin_block(self, ahead);
    if (block > 0) {
        OA_AUTO(oa_error) failure = NULL;
        oa_status status = oa_store_add(self->store, OA__BATCH_PARTS, key, units + block,
                                        ceiling - SPARE_BLOCKS * block, NULL, &failure);
        OA__LOCKED(&self->mutex);
        ahead->is_growing = false;
        ahead->units += status == OA_OK ? block : 0;
        if (status != OA_ERR_LIMIT)
            return oa__fail_again(err, failure);
        self->takes_blocks = false;
    }
    return oa_store_add(self->store, OA__BATCH_PARTS, key, units, ceiling, NULL, err);
}

/* `lacking` is the part of the amount that was not set aside already. */
static oa_status wait_for_room(oa__spend *self, double amount, int64_t lacking, double limit,
                               bool *granted, oa_error **err) {
    for (;;) {
        oa_status status = add_with_block(self, &self->set_aside, self->keys.committed, lacking,
                                          in_units(limit), err);
        *granted = status == OA_OK;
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
}

static oa_status reserve(double amount, double limit, bool *granted, void *data, oa_error **err) {
    oa__spend *self = data;
    int64_t lacking = draw(self, &self->set_aside, in_units(amount));
    *granted = lacking == 0;
    oa_status status =
        *granted ? OA_OK
                 : wait_for_room(self, amount, lacking, limit - self->kept_back, granted, err);
    OA__LOCKED(&self->mutex);
    if (*granted) {
        self->granted++;
        self->polls = 0;
    } else {
        self->set_aside.units += in_units(amount) - lacking;
    }
    return status;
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
    self->set_aside.total += reserved;
    self->prepaid.total += cost;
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

static oa_status adjust(oa_store *store, const char *key, int64_t units, oa_error **err) {
    return units ? oa_store_add(store, OA__BATCH_PARTS, key, units, INT64_MAX, NULL, err) : OA_OK;
}

static oa_status replace_estimate(oa__spend *self, double reserved, double cost, oa_error **err) {
    int64_t unpaid = draw(self, &self->prepaid, in_units(cost));
    if (unpaid > 0)
        OA_TRY(add_with_block(self, &self->prepaid, self->keys.settled, unpaid, INT64_MAX, err));
    return adjust(self->store, self->keys.committed,
                  draw(self, &self->set_aside, in_units(cost) - in_units(reserved)), err);
}

void oa__spend_begin_blocks(oa__spend *spend) {
    spend->takes_blocks = true;
}

oa_status oa__spend_end_blocks(oa__spend *spend, oa_error **err) {
    spend->takes_blocks = false;
    int64_t prepaid = spend->prepaid.units;
    int64_t set_aside = spend->set_aside.units;
    spend->prepaid.units = spend->set_aside.units = 0;
    OA_TRY(adjust(spend->store, spend->keys.settled, -prepaid, err));
    return adjust(spend->store, spend->keys.committed, -set_aside, err);
}

void oa__spend_keep_back(oa__spend *spend, double amount) {
    spend->kept_back = amount;
}

oa_status oa__spend_note_collected(const oa__batch_record *saved, double total, oa_value **parts,
                                   oa_error **err) {
    return oa_value_set_take(parts, keys_of(saved->id, saved->execution).collected,
                             OA_TEMP(oa_value_new_int(in_units(total))), err);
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

static oa_status grant(double amount, double limit, bool *granted, void *data, oa_error **err) {
    (void)amount, (void)limit, (void)data, (void)err;
    *granted = true;
    return OA_OK;
}

static oa_status count(double reserved, double cost, void *saved, oa_error **err) {
    (void)reserved;
    return oa__spend_add(saved, cost, err);
}

oa_status oa__spend_new_unlimited(const oa__batch_record *saved, oa_budget **out, oa_error **err) {
    oa__batch_record *copy = OA__NEW(oa__batch_record);
    OA_TRY(oa__made(copy, err));
    *copy = *saved;
    copy->entry = NULL;
    return oa_budget_new(&(oa_budget_options){OA__NO_BUDGET_LIMIT, grant, count, copy, oa__free},
                         out, err);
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
    bool has_limit = oa_value_kind(limit) != OA_KIND_NULL;
    if (!has_limit && !oa_value_bool(oa_value_get(entry, OA__HAS_WAVES_KEY)))
        return OA_OK;
    oa__batch_record saved = {store,
                              .execution = oa_value_int(oa_value_get(entry, OA__EXECUTION_KEY))};
    (void)snprintf(saved.id, sizeof saved.id, "%s", id);
    if (!has_limit)
        return oa__spend_new_unlimited(&saved, out, err);
    double collected = 0;
    OA_TRY(read_number(store, keys_of(id, saved.execution).collected, &collected, err));
    oa__spend *spend = NULL;
    OA_TRY(oa__spend_new(oa_value_float(limit), &spend, out, err));
    oa__spend_attach(spend, &saved, cancel);
    oa__spend_keep_back(spend, collected / UNITS);
    return OA_OK;
}

oa_status oa__spend_so_far(const oa__batch_record *saved, double recorded, double *out,
                           oa_error **err) {
    spend_keys keys = keys_of(saved->id, saved->execution - 1);
    double settled = 0;
    double committed = 0;
    double collected = 0;
    double outside_runs = 0;
    double share = 1;
    OA_TRY(read_number(saved->store, keys.settled, &settled, err));
    OA_TRY(read_number(saved->store, keys.committed, &committed, err));
    OA_TRY(read_number(saved->store, keys.collected, &collected, err));
    OA_TRY(read_number(saved->store, keys.outside_runs, &outside_runs, err));
    OA_TRY(read_number(saved->store, keys.share, &share, err));
    *out = fmax(recorded + outside_runs / UNITS,
                (settled + collected + fmax(committed - settled, 0) * share) / UNITS);
    return OA_OK;
}

oa_status oa__spend_by_now(const oa__batch_record *saved, double recorded, double *out,
                           oa_error **err) {
    oa__batch_record next = *saved;
    next.execution++;
    return oa__spend_so_far(&next, recorded, out, err);
}

oa_status oa__spend_carry_over(const oa__batch_record *saved, double spent, oa_error **err) {
    spend_keys earlier = keys_of(saved->id, saved->execution - 1);
    spend_keys keys = keys_of(saved->id, saved->execution);
    OA_AUTO(oa_value) counters =
        oa_value_pack("{s:I, s:I, s:n, s:n}", keys.settled, in_units(spent), keys.committed,
                      in_units(spent), earlier.committed, keys.collected);
    OA_TRY(oa__made(counters, err));
    return oa_store_put(saved->store, OA__BATCH_PARTS, counters, NULL, err);
}

oa_status oa__spend_set_outside_runs(const oa__batch_record *saved, double amount, oa_error **err) {
    spend_keys keys = keys_of(saved->id, saved->execution);
    double units = 0;
    OA_TRY(read_number(saved->store, keys.outside_runs, &units, err));
    return adjust(saved->store, keys.outside_runs, in_units(amount) - llround(units), err);
}

oa_status oa__spend_add_outside_runs(const oa__batch_record *saved, double cost, oa_error **err) {
    return adjust(saved->store, keys_of(saved->id, saved->execution).outside_runs, in_units(cost),
                  err);
}

oa_status oa__spend_add(const oa__batch_record *saved, double cost, oa_error **err) {
    return adjust(saved->store, keys_of(saved->id, saved->execution).settled, in_units(cost), err);
}

oa_status oa__spend_close(const oa__batch_record *saved, int64_t execution, oa_error **err) {
    OA_AUTO(oa_value) full = oa_value_new_int(in_units(2 * OA_BATCH_MAX_BUDGET));
    OA_TRY(oa__made(full, err));
    spend_keys keys = keys_of(saved->id, execution);
    return oa__document_put(saved->store, OA__BATCH_PARTS, keys.committed, full, err);
}
