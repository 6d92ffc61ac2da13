/* The store contract for sessions, documents and counters, which every store must keep. */
#include "support/stores.h"

#include <pthread.h>

static oa_status save_session(oa_store *store, const char *record_json) {
    OA_AUTO(oa_value) record = json(record_json);
    return oa_store_save_session(store, record, ERR);
}

static void assert_session(oa_store *store, const char *id, const char *expected) {
    OA_AUTO(oa_value) record = NULL;
    assert_ok(oa_store_load_session(store, id, &record, ERR));
    assert_json(record ? record : oa_value_new_null(), expected);
}

static void the_last_write_to_a_session_wins(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_session(store, "s", "null");
    assert_ok(save_session(store, "{'session_id': 's', 'state': {'n': 1}, 'updated_at': 1.5}"));
    assert_ok(save_session(store, "{'session_id': 's', 'state': {'n': 2.0}, 'updated_at': 9.0}"));
    assert_session(store, "s",
                   "{'session_id': 's', 'state': {'n': 2.0}, 'updated_at': 9.0,"
                   " 'created_at': 1.5, 'version': 2}");
    assert_ok(oa_store_delete_session(store, "s", ERR));
    assert_ok(oa_store_delete_session(store, "s", ERR));
    assert_session(store, "s", "null");
    assert_fails(save_session(store, "{'state': {}}"), OA_ERR_INVALID, NULL, "session_id");
}

static void a_session_with_a_stale_version_conflicts(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_session(store, "{'session_id': 's', 'state': 1, 'version': 0}"));
    assert_fails(save_session(store, "{'session_id': 's', 'state': 2, 'version': 0}"),
                 OA_ERR_CONFLICT, "session_write_conflict", "is at version 1");
    assert_ok(save_session(store, "{'session_id': 's', 'state': 3, 'version': 1}"));
    assert_fails(save_session(store, "{'session_id': 's', 'state': 4, 'version': 1}"),
                 OA_ERR_CONFLICT, "session_write_conflict", NULL);
    assert_session(store, "s", "{'session_id': 's', 'state': 3, 'version': 2}");
}

static oa_status collect_session(const oa_value *summary, void *ids, oa_error **err) {
    assert_null(oa_value_get(summary, "state"));
    return oa_value_append(ids, oa_value_get(summary, "session_id"), err);
}

static oa_value *sessions(oa_store *store, oa_session_filter filter) {
    oa_value *ids = oa_value_new_list();
    assert_ok(oa_store_list_sessions(store, &filter, collect_session, (void *)&ids, ERR));
    return ids;
}

static void assert_sessions(oa_store *store, oa_session_filter filter, const char *expected) {
    OA_AUTO(oa_value) ids = sessions(store, filter);
    assert_json(ids, expected);
}

static void sessions_are_listed_by_filter_across_pages(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_session(store, "{'session_id': 'b', 'state': {}, 'updated_at': 10}"));
    assert_ok(save_session(store, "{'session_id': 'a', 'schema_version': '2', 'updated_at': 20}"));
    assert_ok(save_session(store, "{'session_id': 'b', 'state': {}, 'updated_at': 30}"));
    assert_sessions(store, (oa_session_filter){0}, "['a', 'b']");
    assert_sessions(store, (oa_session_filter){.updated_after = 25}, "['b']");
    assert_sessions(store, (oa_session_filter){.updated_before = 25}, "['a']");
    assert_sessions(store, (oa_session_filter){.created_after = 15}, "['a']");
    assert_sessions(store, (oa_session_filter){.schema_version = "2"}, "['a']");
    for (int i = 0; i < 260; i++) {
        char record[64];
        snprintf(record, sizeof record, "{'session_id': 'n%d'}", i);
        assert_ok(save_session(store, record));
    }
    OA_AUTO(oa_value) all = sessions(store, (oa_session_filter){0});
    assert_int_equal(oa_value_count(all), 262);
}

static oa_status put(oa_store *store, const char *collection, const char *documents_json,
                     const char *run_id) {
    OA_AUTO(oa_value) documents = json(documents_json);
    return oa_store_put(store, collection, documents, run_id, ERR);
}

static void assert_page(oa_store *store, const char *prefix, const char *after, size_t limit,
                        const char *expected) {
    OA_AUTO(oa_value) page = NULL;
    assert_ok(oa_store_scan(store, "c", prefix, after, limit, &page, ERR));
    assert_json(page, expected);
}

static void documents_are_replaced_and_removed_all_or_none(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(put(store, "c", "{'a': [1.0], 'b': false, 'c': 3}", NULL));
    assert_ok(put(store, "c2", "{'a': 'elsewhere'}", NULL));
    assert_ok(put(store, "c", "{'b': 0, 'c': null, 'd': null}", NULL));
    assert_ok(put(store, "c", "{}", NULL));
    assert_fails(put(store, "c", "{\"a\": 9, \"\\u0000\": 9}", NULL), OA_ERR_INVALID, NULL, "NUL");
    assert_fails(put(store, "c", "[1]", NULL), OA_ERR_INVALID, NULL, "must be a map");
    assert_page(store, NULL, NULL, SIZE_MAX, "{'a': [1.0], 'b': 0}");
    OA_AUTO(oa_value) document = NULL;
    assert_ok(oa_store_get(store, "c", "c", &document, ERR));
    assert_null(document);
    assert_ok(oa_store_get(store, "c2", "a", &document, ERR));
    assert_json(document, "'elsewhere'");
}

#define LAST_CODE_POINT "\xf4\x8f\xbf\xbf"

static void scans_go_by_prefix_in_byte_order(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(put(store, "c",
                  "{'p/b': 1, 'p/B': 2, 'p/" LAST_CODE_POINT "z': 3, 'p/': 4, 'p0': 5, 'p': 6,"
                  " 'p/b ': 7, '%': 8}",
                  NULL));
    assert_page(store, "p/", NULL, 3, "{'p/': 4, 'p/B': 2, 'p/b': 1}");
    assert_page(store, "p/", "p/b", 3, "{'p/b ': 7, 'p/" LAST_CODE_POINT "z': 3}");
    assert_page(store, "p/", "a", 1, "{'p/': 4}");
    assert_page(store, "p/", "q", 1, "{}");
    assert_page(store, "%", NULL, 9, "{'%': 8}");
}

static void documents_go_with_the_run_that_owns_them(void **state) {
    OA_AUTO(oa_store) store = new_store();
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM, "{}"));
    assert_ok(put(store, "c", "{'owned': 1, 'freed': 1, 'moved': 1, 'counted': 1}", "r"));
    assert_ok(put(store, "c", "{'freed': 2}", NULL));
    assert_ok(put(store, "c", "{'moved': 2}", "r2"));
    assert_ok(oa_store_add(store, "c", "counted", 1, INT64_MAX, NULL, ERR));
    assert_ok(oa_store_prune(store, NULL, NULL, ERR));
    assert_page(store, NULL, NULL, 9, "{'freed': 2, 'moved': 2}");
}

static void a_counter_stops_at_its_ceiling(void **state) {
    OA_AUTO(oa_store) store = new_store();
    int64_t total = 0;
    assert_ok(oa_store_add(store, "c", "n", 7, 10, &total, ERR));
    assert_fails(oa_store_add(store, "c", "n", 4, 10, &total, ERR), OA_ERR_LIMIT, NULL, "at 7");
    assert_ok(oa_store_add(store, "c", "n", 3, 10, &total, ERR));
    assert_ok(oa_store_add(store, "c", "n", -1, 5, &total, ERR));
    assert_int_equal(total, 9);
    assert_fails(oa_store_add(store, "c", "n", INT64_MAX, INT64_MAX, NULL, ERR), OA_ERR_LIMIT, NULL,
                 NULL);
    assert_ok(put(store, "c", "{'t': 'text'}", NULL));
    assert_fails(oa_store_add(store, "c", "t", 1, 9, NULL, ERR), OA_ERR_INVALID, NULL, "an int");
    assert_page(store, NULL, NULL, 9, "{'n': 9, 't': 'text'}");
}

enum {
    SPENDERS = 6,
    BUDGET = 100
};

typedef struct spender {
    pthread_t thread;
    const char *location;
    oa_store *store; /* NULL: the spender opens its own, as another process would */
    int spent;
    oa_status last;
} spender;

static void *spend(void *data) {
    spender *self = data;
    if (!self->store && (self->last = oa_store_open(self->location, NULL, &self->store, NULL)))
        return NULL;
    while (!(self->last = oa_store_add(self->store, "c", "budget", 1, BUDGET, NULL, NULL)))
        self->spent++;
    return NULL;
}

static void a_budget_holds_across_connections_that_create_the_store_at_once(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) shared = tested_store == MEMORY_STORE ? new_store() : NULL;
    spender spenders[SPENDERS];
    for (spender *each = spenders; each < spenders + SPENDERS; each++) {
        *each = (spender){.location = location, .store = oa_store_ref(shared)};
        assert_int_equal(pthread_create(&each->thread, NULL, spend, each), 0);
    }
    int spent = 0;
    for (spender *each = spenders; each < spenders + SPENDERS; each++) {
        pthread_join(each->thread, NULL);
        oa_store_free(each->store);
        assert_int_equal(each->last, OA_ERR_LIMIT);
        spent += each->spent;
    }
    assert_int_equal(spent, BUDGET);
}

int main(void) {
    return RUN_STORE_TESTS(MEMORY_STORE, POSTGRES_STORE, TEST(the_last_write_to_a_session_wins),
                           TEST(a_session_with_a_stale_version_conflicts),
                           TEST(sessions_are_listed_by_filter_across_pages),
                           TEST(documents_are_replaced_and_removed_all_or_none),
                           TEST(scans_go_by_prefix_in_byte_order),
                           TEST(documents_go_with_the_run_that_owns_them),
                           TEST(a_counter_stops_at_its_ceiling),
                           TEST(a_budget_holds_across_connections_that_create_the_store_at_once));
}
