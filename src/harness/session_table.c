/* Makes the turns of one session run one after another, and keeps each session's listeners.
 * harness.c takes the locks, turn.c notifies, and hosts subscribe. It knows only the turns of its
 * own harness. */
#include "harness/harness.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"
#include "graph/durable/session_owner.h"

enum {
    SLOT_COUNT = 256
};

struct oa_subscription {
    TAILQ_ENTRY(oa_subscription) link;
    oa__session_table *table;
    size_t holders; /* its owner and the calls under way; it stays in its slot while it has any */
    bool ended;
    uint64_t number;
    oa_value *key;
    oa_listener_fn listener;
    void *data;
    oa_free_fn free_data;
};

/* Sessions share slots by hash. Both lists are in order of arrival. */
typedef struct hash_slot {
    TAILQ_HEAD(, oa__session_lock) locks;
    TAILQ_HEAD(, oa_subscription) subscriptions;
} hash_slot;

struct oa__session_table {
    oa__refs refs;
    pthread_mutex_t mutex;
    atomic_uint_fast64_t subscriptions_made;
    hash_slot slots[SLOT_COUNT];
};

oa__session_table *oa__session_table_new(void) {
    oa__session_table *table = OA__NEW(oa__session_table);
    if (!table)
        return NULL;
    table->refs = 1;
    pthread_mutex_init(&table->mutex, NULL);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        TAILQ_INIT(&table->slots[i].locks);
        TAILQ_INIT(&table->slots[i].subscriptions);
    }
    return table;
}

void oa__session_table_free(oa__session_table *table) {
    if (!table || !oa__release(&table->refs))
        return;
    pthread_mutex_destroy(&table->mutex);
    oa__free(table);
}

static hash_slot *slot_of(oa__session_table *table, const oa_value *key) {
    return &table->slots[oa__value_hash(key) % SLOT_COUNT];
}

static void admit_first(hash_slot *line, const oa_value *key) {
    oa__session_lock *lock = TAILQ_FIRST(&line->locks);
    while (lock && !oa_value_equal(lock->key, key))
        lock = TAILQ_NEXT(lock, link);
    if (lock)
        oa__latch_open(&lock->first);
}

static void join(oa__session_lock *lock) {
    hash_slot *line = slot_of(lock->table, lock->key);
    OA__LOCKED(&lock->table->mutex);
    TAILQ_INSERT_TAIL(&line->locks, lock, link);
    admit_first(line, lock->key);
}

oa_status oa__session_table_lock(oa__session_table *table, const oa_value *key,
                                 oa__session_lock *lock, const oa_cancel *cancel, oa_error **err) {
    *lock = (oa__session_lock){.table = table, .key = key};
    join(lock);
    return oa__latch_wait(&lock->first, cancel, OA__NO_DEADLINE, err);
}

void oa__session_lock_release(oa__session_lock *lock) {
    if (!lock->table)
        return;
    hash_slot *line = slot_of(lock->table, lock->key);
    OA__LOCKED(&lock->table->mutex);
    TAILQ_REMOVE(&line->locks, lock, link);
    admit_first(line, lock->key);
}

static void destroy(oa_subscription *subscription) {
    if (subscription->free_data)
        subscription->free_data(subscription->data);
    oa_value_free(subscription->key);
    oa__session_table_free(subscription->table);
    oa__free(subscription);
}

static void enrol(oa__session_table *table, oa_subscription *subscription) {
    oa__retain(&table->refs);
    subscription->table = table;
    hash_slot *line = slot_of(table, subscription->key);
    OA__LOCKED(&table->mutex);
    subscription->number = ++table->subscriptions_made;
    TAILQ_INSERT_TAIL(&line->subscriptions, subscription, link);
}

static oa_status key_to_hear(const oa_harness *harness, const char *session_id,
                             const oa_value *metadata, oa_listener_fn listener, oa_value **key,
                             oa_error **err) {
    if (!session_id || !*session_id || !listener || oa__harness_is_stateless(harness))
        return oa_fail(err, OA_ERR_INVALID,
                       "subscribing needs a session id, a listener and a harness that is "
                       "not stateless");
    OA_AUTO(oa_value) id = oa_value_new_string(session_id);
    OA_AUTO(oa_value) owner = NULL;
    OA_TRY(oa__made(id, err));
    OA_TRY(oa__session_owner(harness->graph, id, NULL, metadata, &owner, err));
    return oa__session_own_key(owner, key, err);
}

oa_status oa_harness_subscribe(oa_harness *harness, const char *session_id, oa_listener_fn listener,
                               void *data, oa_free_fn free_data, oa_subscription **out,
                               oa_error **err) {
    return oa_harness_subscribe_as(harness, session_id, NULL, listener, data, free_data, out, err);
}

oa_status oa_harness_subscribe_as(oa_harness *harness, const char *session_id,
                                  const oa_value *metadata, oa_listener_fn listener, void *data,
                                  oa_free_fn free_data, oa_subscription **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) key = NULL;
    oa_status status = key_to_hear(harness, session_id, metadata, listener, &key, err);
    oa_subscription *made = status ? NULL : OA__NEW(oa_subscription);
    if (!made) {
        if (free_data)
            free_data(data);
        return status ? status : oa__nomem(err);
    }
    *made = (oa_subscription){.holders = 1,
                              .key = OA_MOVE(key),
                              .listener = listener,
                              .data = data,
                              .free_data = free_data};
    enrol(harness->sessions, made);
    *out = made;
    return OA_OK;
}

static void let_go(oa_subscription *subscription, bool by_owner) {
    oa__session_table *table = subscription->table;
    hash_slot *line = slot_of(table, subscription->key);
    pthread_mutex_lock(&table->mutex);
    subscription->ended |= by_owner;
    bool last = --subscription->holders == 0;
    if (last)
        TAILQ_REMOVE(&line->subscriptions, subscription, link);
    pthread_mutex_unlock(&table->mutex);
    if (last)
        destroy(subscription);
}

void oa_subscription_free(oa_subscription *subscription) {
    if (subscription)
        let_go(subscription, true);
}

/* Holds the session's first live subscription whose number is above `after`. */
static oa_subscription *hold_next(oa__session_table *table, const oa_value *key, uint64_t after) {
    hash_slot *line = slot_of(table, key);
    OA__LOCKED(&table->mutex);
    oa_subscription *next = TAILQ_FIRST(&line->subscriptions);
    while (next && (next->number <= after || next->ended || !oa_value_equal(next->key, key)))
        next = TAILQ_NEXT(next, link);
    if (next)
        next->holders++;
    return next;
}

/* Someone who listens by the id alone would otherwise wait for a tenant's turn in silence. */
static void warn_if_unheard(oa__session_table *table, const oa_turn *turn) {
    OA_AUTO(oa_value) owner = oa_value_ref(turn->owner);
    OA_AUTO(oa_value) key = NULL;
    if (oa_value_set(&owner, "metadata", oa_value_new_map(), NULL) ||
        oa__session_own_key(owner, &key, NULL) || oa_value_equal(key, turn->session_key))
        return;
    oa_subscription *subscription = hold_next(table, key, 0);
    if (!subscription)
        return;
    oa__log(OA_LOG_WARNING,
            "a listener to session \"%.200s\" did not hear a turn, since that has a tenant: see "
            "oa_harness_subscribe_as()",
            oa_turn_session_id(turn));
    let_go(subscription, false);
}

void oa__session_table_notify(oa__session_table *table, const oa_turn *turn) {
    if (table->subscriptions_made)
        warn_if_unheard(table, turn);
    /* One that a listener makes is for later turns. */
    uint64_t last = table->subscriptions_made;
    for (uint64_t number = 0; number < last;) {
        oa_subscription *subscription = hold_next(table, turn->session_key, number);
        if (!subscription)
            return;
        number = subscription->number;
        if (number <= last)
            subscription->listener(turn, subscription->data);
        let_go(subscription, false);
    }
}
