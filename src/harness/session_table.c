#include "harness/harness.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "base/value/value.h"

enum {
    SHELF_COUNT = 256
};

struct oa_subscription {
    TAILQ_ENTRY(oa_subscription) link;
    oa__roster *roster;
    size_t holders; /* its owner and the calls under way; it stays on its shelf while it has any */
    bool ended;
    uint64_t number;
    oa_value *session_id;
    oa_listener_fn listener;
    void *data;
    oa_free_fn free_data;
};

/* Sessions share shelves by hash. Both lists are in order of arrival. */
typedef struct shelf {
    TAILQ_HEAD(, oa__place) places;
    TAILQ_HEAD(, oa_subscription) subscriptions;
} shelf;

struct oa__roster {
    oa__refs refs;
    pthread_mutex_t mutex;
    atomic_uint_fast64_t subscriptions_made;
    shelf shelves[SHELF_COUNT];
};

oa__roster *oa__roster_new(void) {
    oa__roster *roster = OA__NEW(oa__roster);
    if (!roster)
        return NULL;
    roster->refs = 1;
    pthread_mutex_init(&roster->mutex, NULL);
    for (size_t i = 0; i < SHELF_COUNT; i++) {
        TAILQ_INIT(&roster->shelves[i].places);
        TAILQ_INIT(&roster->shelves[i].subscriptions);
    }
    return roster;
}

void oa__roster_free(oa__roster *roster) {
    if (!roster || !oa__release(&roster->refs))
        return;
    pthread_mutex_destroy(&roster->mutex);
    oa__free(roster);
}

static shelf *shelf_of(oa__roster *roster, const oa_value *session_id) {
    return &roster->shelves[oa__value_hash(session_id) % SHELF_COUNT];
}

static void admit_first(shelf *line, const oa_value *session_id) {
    oa__place *place = TAILQ_FIRST(&line->places);
    while (place && !oa_value_equal(place->session_id, session_id))
        place = TAILQ_NEXT(place, link);
    if (place)
        oa__latch_open(&place->first);
}

static void join(oa__place *place) {
    shelf *line = shelf_of(place->roster, place->session_id);
    OA__LOCKED(&place->roster->mutex);
    TAILQ_INSERT_TAIL(&line->places, place, link);
    admit_first(line, place->session_id);
}

oa_status oa__roster_wait(oa__roster *roster, const oa_value *session_id, oa__place *place,
                          const oa_cancel *cancel, oa_error **err) {
    *place = (oa__place){.roster = roster, .session_id = session_id};
    join(place);
    return oa__latch_wait(&place->first, cancel, OA__NO_DEADLINE, err);
}

void oa__place_leave(oa__place *place) {
    if (!place->roster)
        return;
    shelf *line = shelf_of(place->roster, place->session_id);
    OA__LOCKED(&place->roster->mutex);
    TAILQ_REMOVE(&line->places, place, link);
    admit_first(line, place->session_id);
}

static void destroy(oa_subscription *subscription) {
    if (subscription->free_data)
        subscription->free_data(subscription->data);
    oa_value_free(subscription->session_id);
    oa__roster_free(subscription->roster);
    oa__free(subscription);
}

static void enrol(oa__roster *roster, oa_subscription *subscription) {
    oa__retain(&roster->refs);
    subscription->roster = roster;
    shelf *line = shelf_of(roster, subscription->session_id);
    OA__LOCKED(&roster->mutex);
    subscription->number = ++roster->subscriptions_made;
    TAILQ_INSERT_TAIL(&line->subscriptions, subscription, link);
}

oa_status oa_harness_subscribe(oa_harness *harness, const char *session_id, oa_listener_fn listener,
                               void *data, oa_free_fn free_data, oa_subscription **out,
                               oa_error **err) {
    *out = NULL;
    bool valid = session_id && *session_id && listener && !oa__harness_is_stateless(harness);
    OA_AUTO(oa_value) id = valid ? oa_value_new_string(session_id) : NULL;
    oa_subscription *made = id ? OA__NEW(oa_subscription) : NULL;
    if (!made) {
        if (free_data)
            free_data(data);
        return valid ? oa__nomem(err)
                     : oa_fail(err, OA_ERR_INVALID,
                               "subscribing needs a session id, a listener and a harness that is "
                               "not stateless");
    }
    *made = (oa_subscription){.holders = 1,
                              .session_id = OA_MOVE(id),
                              .listener = listener,
                              .data = data,
                              .free_data = free_data};
    enrol(harness->roster, made);
    *out = made;
    return OA_OK;
}

static void let_go(oa_subscription *subscription, bool by_owner) {
    oa__roster *roster = subscription->roster;
    shelf *line = shelf_of(roster, subscription->session_id);
    pthread_mutex_lock(&roster->mutex);
    subscription->ended |= by_owner;
    bool last = --subscription->holders == 0;
    if (last)
        TAILQ_REMOVE(&line->subscriptions, subscription, link);
    pthread_mutex_unlock(&roster->mutex);
    if (last)
        destroy(subscription);
}

void oa_subscription_free(oa_subscription *subscription) {
    if (subscription)
        let_go(subscription, true);
}

/* Holds the session's first live subscription whose number is above `after`. */
static oa_subscription *hold_next(oa__roster *roster, const oa_value *session_id, uint64_t after) {
    shelf *line = shelf_of(roster, session_id);
    OA__LOCKED(&roster->mutex);
    oa_subscription *next = TAILQ_FIRST(&line->subscriptions);
    while (next &&
           (next->number <= after || next->ended || !oa_value_equal(next->session_id, session_id)))
        next = TAILQ_NEXT(next, link);
    if (next)
        next->holders++;
    return next;
}

void oa__roster_announce(oa__roster *roster, const oa_turn *turn) {
    /* One that a listener makes is for later turns. */
    uint64_t last = roster->subscriptions_made;
    for (uint64_t number = 0; number < last;) {
        oa_subscription *subscription = hold_next(roster, turn->session_id, number);
        if (!subscription)
            return;
        number = subscription->number;
        if (number <= last)
            subscription->listener(turn, subscription->data);
        let_go(subscription, false);
    }
}
