/* Sessions on every store: their owners, turns that overlap or come late, and erasing. */
#include "support/session_graph.h"

#include <openarmature/sys/store.h>

#include <pthread.h>
#include <unistd.h>

#define ACME "{'tenant': 'acme'}"
#define GLOBEX "{'tenant': 'globex'}"

static void owners_share_nothing(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) sales = session_graph("sales", store, NULL);
    OA_AUTO(oa_graph) help = session_graph("help", store, NULL);
    OA_AUTO(oa_graph) twin = session_graph("twin", store, &(oa_session_options){.name = "sales"});
    assert_ok(chat_turn(sales, "s", ACME, NULL, "a", ERR));
    assert_ok(chat_turn(sales, "s", GLOBEX, NULL, "b", ERR));
    assert_ok(chat_turn(sales, "s", NULL, "none", "c", ERR));
    assert_ok(chat_turn(help, "s", ACME, "help", "d", ERR));
    assert_ok(chat_turn(twin, "s", "{'tenant': 'acme', 'user': 'ada'}", "twin", "e", ERR));
    assert_run_log(store, "none", "['c', 'c!']");
    assert_run_log(store, "help", "['d', 'd!']");
    assert_run_log(store, "twin", "['a', 'a!', 'e', 'e!']");
    assert_session_log(store, "s", "['a', 'a!', 'e', 'e!']");
    assert_ok(oa_store_delete_session(store, "s", ERR));
    assert_ok(chat_turn(sales, "s", GLOBEX, "later", "f", ERR));
    assert_run_log(store, "later", "['b', 'b!', 'f', 'f!']");

    assert_ok(chat_turn(sales, "t", "{'tenantId': 40}", NULL, "g", ERR));
    assert_ok(chat_turn(sales, "t", "{'tenantId': '40'}", "text", "h", ERR));
    assert_run_log(store, "text", "['g', 'g!', 'h', 'h!']");
}

static oa_status collect(const oa_value *session, void *list, oa_error **err) {
    return oa_value_append(list, session, err);
}

static void a_key_given_as_an_id_opens_nothing(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) globex = json(GLOBEX);
    OA_AUTO(oa_value) found = NULL;
    assert_ok(chat_turn(graph, "s", ACME, NULL, "a", ERR));
    assert_ok(chat_turn(graph, "s", GLOBEX, NULL, "b", ERR));
    assert_ok(oa_store_find_sessions(store, "s", globex, collect, (void *)&found, ERR));
    assert_int_equal(oa_value_count(found), 1);
    const char *key = oa_value_string(oa_value_get(oa_value_at(found, 0), "stored_as"));
    assert_ok(chat_turn(graph, key, ACME, "r", "c", ERR));
    assert_run_log(store, "r", "['c', 'c!']");
    assert_session_log(store, key, "['b', 'b!']");
}

static void seed(oa_store *store) {
    OA_AUTO(oa_value) old = json("{'session_id': 's', 'schema_version': '', 'updated_at': 1.0,"
                                 " 'state': {'log': ['old']}}");
    assert_ok(oa_store_save_session(store, old, ERR));
}

static void a_session_without_an_owner_goes_to_the_first_run(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    seed(store);
    assert_int_equal(chat_turn(graph, "s", ACME, NULL, "fail", ERR), OA_ERR_FAILED);
    assert_ok(chat_turn(graph, "s", GLOBEX, "second", "b", ERR));
    assert_run_log(store, "second", "['b', 'b!']");
    assert_ok(chat_turn(graph, "s", ACME, NULL, "a", ERR));
    assert_session_log(store, "s", "['old', 'a', 'a!']");
}

typedef struct speaker {
    pthread_t thread;
    oa_graph *graph;
    const char *word;
    oa_status status;
    bool has_no_tenant;
} speaker;

static void *speak(void *data) {
    speaker *self = data;
    self->status = chat_turn(self->graph, "s", self->has_no_tenant ? NULL : ACME, self->word,
                             self->word, NULL);
    return NULL;
}

static void start_holding(speaker *holder, oa_graph *graph) {
    holder->graph = graph;
    holder->word = "hold";
    assert_int_equal(pthread_create(&holder->thread, NULL, speak, holder), 0);
    while (!chat_holding)
        usleep(1000);
}

static void overlapping_turns_take_turns(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = open_store(location, NULL);
    OA_AUTO(oa_store) other =
        tested_store == MEMORY_STORE ? oa_store_ref(store) : open_store(location, NULL);
    OA_AUTO(oa_graph) here = session_graph("chat", store, NULL);
    OA_AUTO(oa_graph) there = session_graph("chat", other, NULL);
    speaker all[] = {{0},
                     {.graph = here, .word = "a"},
                     {.graph = there, .word = "b"},
                     {.graph = there, .word = "c"}};
    start_holding(&all[0], here);
    for (size_t i = 1; i < 4; i++)
        assert_int_equal(pthread_create(&all[i].thread, NULL, speak, &all[i]), 0);
    assert_ok(chat_turn(there, "s", GLOBEX, NULL, "another tenant does not wait", ERR));
    chat_holding = false;
    size_t lengths = 0; /* a bit for each: every turn saw all that came before it */
    for (size_t i = 0; i < 4; i++) {
        pthread_join(all[i].thread, NULL);
        assert_int_equal(all[i].status, OA_OK);
        OA_AUTO(oa_value) run = NULL;
        assert_ok(oa_store_load_run(store, all[i].word, &run, ERR));
        lengths |= 1U << oa_value_count(oa_value_get(oa_value_get(run, "state"), "log")) / 2;
    }
    assert_int_equal(lengths, 2 + 4 + 8 + 16);
}

static void a_late_resume_adds_to_the_session(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    assert_ok(chat_turn(graph, "s", NULL, NULL, "a", ERR));
    assert_int_equal(chat_turn(graph, "s", NULL, "failed", "fail", ERR), OA_ERR_FAILED);
    assert_session_log(store, "s", "['a', 'a!']");
    assert_int_equal(chat_turn(graph, "s", NULL, "paused", "wait", ERR), OA_ERR_SUSPENDED);
    assert_ok(chat_turn(graph, "s", NULL, NULL, "b", ERR));
    assert_ok(chat_resume(graph, "paused", "{}", ERR));
    OA_AUTO(oa_value) session = NULL;
    assert_ok(oa_store_load_session(store, "s", &session, ERR));
    assert_json(oa_value_get(session, "state"),
                "{'word': 'b', 'log': ['a', 'a!', 'wait', 'b', 'b!', 'wait!'],"
                " 'notes': {'a': true, 'b': true, 'wait': true}}");
    chat_mended = true;
    assert_ok(chat_resume(graph, "failed", NULL, ERR));
    assert_session_log(store, "s", "['a', 'a!', 'wait', 'b', 'b!', 'wait!', 'fail', 'fail!']");
}

static void a_turn_that_1_0_0_paused_adds_only_its_rest(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) old = json("{'session_id': 's', 'schema_version': '', 'updated_at': 1.0,"
                                 " 'state': {'word': 'wait', 'log': ['old', 'wait']}}");
    assert_ok(oa_store_save_session(store, old, ERR));
    assert_ok(save_record(store, "r", "r", 1, OA_SAVE_CLAIM,
                          "{'status': 'suspended', 'session_id': 's', 'correlation_id': 'c',"
                          " 'schema_version': '', 'metadata': " ACME ", 'parent_states': [],"
                          " 'completed_positions': [], 'suspension': {'signal_id': 'go'},"
                          " 'frames': [{'node': 'answer', 'at': 'before', 'steps': 1}],"
                          " 'state': {'word': 'wait', 'log': ['old', 'wait']}}"));
    assert_ok(chat_turn(graph, "s", ACME, NULL, "a", ERR));
    assert_ok(chat_resume(graph, "r", "{}", ERR));
    assert_session_log(store, "s", "['old', 'wait', 'a', 'a!', 'wait!']");
}

static void a_late_resume_does_not_bring_a_removed_session_back(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    assert_ok(chat_turn(graph, "s", NULL, NULL, "a", ERR));
    assert_int_equal(chat_turn(graph, "s", NULL, "paused", "wait", ERR), OA_ERR_SUSPENDED);
    assert_ok(oa_store_delete_session(store, "s", ERR));
    assert_ok(chat_resume(graph, "paused", "{}", ERR));
    assert_run_log(store, "paused", "['a', 'a!', 'wait', 'wait!']");
    assert_session_log(store, "s", "['wait', 'wait!']");
}

static void a_tool_call_is_in_the_session_once_however_its_turn_ends(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    assert_int_equal(chat_turn(graph, "s", NULL, "r", "pay", ERR), OA_ERR_FAILED);
    assert_ok(chat_turn(graph, "s", NULL, "next", "a", ERR));
    assert_run_log(store, "next", "['pay', 'paid', 'a', 'a!']");
    assert_int_equal(chat_resume(graph, "r", NULL, ERR), OA_ERR_FAILED);
    chat_mended = true;
    assert_ok(chat_resume(graph, "r", NULL, ERR));
    assert_session_log(store, "s", "['pay', 'paid', 'a', 'a!', 'pay!']");
    assert_int_equal(chat_payments, 1);
}

/* A backend for 1.0.0 with a column for each of the specification's four fields. */

static oa_status save_columns(void *inner, const oa_value *record, oa_error **err) {
    OA_AUTO(oa_value) row = NULL;
    for (const char *const *name =
             (const char *[]){"session_id", "schema_version", "state", "updated_at", NULL};
         *name; name++)
        OA_TRY(oa_value_set(&row, *name, oa_value_get(record, *name), err));
    return oa_store_save_session(inner, row, err);
}

static oa_status load_columns(void *inner, const char *id, oa_value **out, oa_error **err) {
    OA_TRY(oa_store_load_session(inner, id, out, err));
    return oa_value_remove(out, "version", err);
}

static oa_status save_run(void *inner, const oa_value *record, oa_save_reason reason,
                          oa_error **err) {
    return oa_store_save(inner, record, reason, err);
}

static oa_status load_run(void *inner, const char *id, oa_value **out, oa_error **err) {
    return oa_store_load_run(inner, id, out, err);
}

static void a_backend_that_keeps_four_fields_still_isolates_and_merges(void **state) {
    OA_AUTO(oa_store) inner = new_store();
    OA_AUTO(oa_store) store = NULL;
    oa_store_backend backend = {.data = inner,
                                .save = save_run,
                                .load_run = load_run,
                                .save_session = save_columns,
                                .load_session = load_columns};
    assert_ok(oa_store_new(&backend, NULL, &store, ERR));
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    seed(store);
    assert_ok(chat_turn(graph, "s", ACME, NULL, "a", ERR));
    assert_ok(chat_turn(graph, "s", GLOBEX, "globex", "b", ERR));
    assert_ok(chat_turn(graph, "s", ACME, "acme", "c", ERR));
    assert_run_log(store, "globex", "['b', 'b!']");
    assert_run_log(store, "acme", "['old', 'a', 'a!', 'c', 'c!']");

    assert_int_equal(chat_turn(graph, "t", NULL, "paused", "wait", ERR), OA_ERR_SUSPENDED);
    assert_ok(chat_turn(graph, "t", NULL, NULL, "d", ERR));
    assert_ok(chat_resume(graph, "paused", "{}", ERR));
    assert_session_log(store, "t", "['wait', 'd', 'd!', 'wait!']");
}

/* Erasing. */

static oa_status erase(oa_store *store, const char *metadata, oa_erase_options options,
                       oa_value **receipt) {
    OA_AUTO(oa_value) where = metadata ? json(metadata) : NULL;
    options.metadata = where;
    oa_value_free(OA_MOVE(*receipt));
    return oa_store_erase(store, &options, receipt, ERR);
}

static void a_run_opens_whole_whatever_else_has_gone(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = open_store(location, NULL);
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    for (const char *const *word = (const char *[]){"a", "b", "c", "d", NULL}; *word; word++)
        assert_ok(chat_turn(graph, "s", NULL, *word, *word, ERR));
    assert_ok(oa_store_prune(store, &(oa_run_filter){.limit = 1}, NULL, ERR));
    assert_ok(oa_store_delete(store, "b", ERR));
    assert_ok(oa_store_delete_session(store, "s", ERR));
    assert_ok(chat_turn(graph, "s", NULL, "e", "e", ERR));
    OA_AUTO(oa_store) fresh =
        tested_store == MEMORY_STORE ? oa_store_ref(store) : open_store(location, NULL);
    assert_run_log(fresh, "b", "null");
    assert_run_log(fresh, "d", "['a', 'a!', 'b', 'b!', 'c', 'c!', 'd', 'd!']");
    assert_run_log(fresh, "c", "['a', 'a!', 'b', 'b!', 'c', 'c!']");
    assert_run_log(fresh, "e", "['e', 'e!']");
}

static void erasing_a_turn_leaves_none_of_its_text_and_takes_no_other_turn(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) receipt = NULL;
    assert_ok(chat_turn(graph, "s", NULL, "first", "a", ERR));
    assert_int_equal(chat_turn(graph, "s", NULL, "failed", "fail", ERR), OA_ERR_FAILED);
    assert_int_equal(chat_turn(graph, "s", NULL, "paid", "pay", ERR), OA_ERR_FAILED);
    assert_ok(chat_turn(graph, "s", ACME, "only", "b", ERR));
    for (const char *const *id = (const char *[]){"first", "paid", NULL}; *id; id++)
        assert_fails(erase(store, NULL, (oa_erase_options){.run_id = *id}, &receipt),
                     OA_ERR_INVALID, NULL, "erase the session \"s~");
    assert_ok(erase(store, NULL, (oa_erase_options){.run_id = "failed"}, &receipt));
    assert_json(oa_value_get(receipt, "runs"), "['failed']");
    assert_ok(erase(store, NULL, (oa_erase_options){.run_id = "only"}, &receipt));
    assert_json(oa_value_get(receipt, "runs"), "['only']");
    assert_json(oa_value_get(receipt, "sessions"),
                "[{'session_id': 's', 'name': 'chat', 'isolation': " ACME "}]");
    assert_ok(oa_store_delete(store, "paid", ERR));
    assert_fails(erase(store, NULL, (oa_erase_options){.run_id = "first"}, &receipt),
                 OA_ERR_INVALID, NULL, "other turns");
    assert_session_log(store, "s", "['a', 'a!', 'pay', 'paid']");
}

static void spans_that_come_after_an_erasure_are_dropped(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) receipt = NULL;
    assert_ok(chat_turn(graph, NULL, NULL, "gone", "a", ERR));
    assert_ok(chat_turn(graph, NULL, NULL, "kept", "a", ERR));
    assert_ok(erase(store, NULL, (oa_erase_options){.run_id = "gone"}, &receipt));
    for (const char *const *id = (const char *[]){"gone", "kept", NULL}; *id; id++) {
        OA_AUTO(oa_value) spans = oa_value_pack("{s:i}", *id, 1);
        assert_ok(oa_store_put(store, "oa.spans", spans, *id, ERR));
    }
    OA_AUTO(oa_value) left = NULL;
    assert_ok(oa_store_scan(store, "oa.spans", "", NULL, 10, &left, ERR));
    assert_json(left, "{'kept': 1}");
}

static void erasing_a_person_takes_their_sessions_with_every_turn(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) receipt = NULL;
    assert_ok(chat_turn(graph, "pruned", "{'user': 'ada'}", NULL, "a", ERR));
    assert_ok(oa_store_prune(store, NULL, NULL, ERR));
    assert_ok(chat_turn(graph, "s", GLOBEX, "other", "b", ERR));
    assert_ok(chat_turn(graph, "s", "{'tenant': 'acme', 'user': 'ada'}", "hers", "c", ERR));
    assert_int_equal(chat_turn(graph, "s", ACME, "after", "wait", ERR), OA_ERR_SUSPENDED);
    assert_ok(chat_turn(graph, NULL, "{'user': 'ada'}", "alone", "d", ERR));
    assert_fails(erase(store, "{}", (oa_erase_options){0}, &receipt), OA_ERR_INVALID, NULL,
                 "needs");
    assert_fails(erase(store, NULL, (oa_erase_options){.session_id = "s"}, &receipt),
                 OA_ERR_INVALID, NULL, "several tenants");
    assert_ok(erase(store, "{'user': 'ada'}", (oa_erase_options){0}, &receipt));
    assert_json(receipt, "{'runs': ['hers', 'after', 'alone'], 'sessions': ["
                         " {'session_id': 's', 'name': 'chat', 'isolation': " ACME "},"
                         " {'session_id': 'pruned', 'name': 'chat', 'isolation': {}}],"
                         " 'spans': 0, 'memories': 0, 'batches': [], 'traces': [], 'live': []}");
    assert_session_log(store, "s", "['b', 'b!']");
    assert_ok(erase(store, NULL, (oa_erase_options){.session_id = "s"}, &receipt));
    assert_json(oa_value_get(receipt, "runs"), "['other']");
    OA_AUTO(oa_value) left = NULL;
    assert_ok(oa_store_find_sessions(store, NULL, NULL, collect, (void *)&left, ERR));
    assert_ok(oa_store_list(store, NULL, collect, (void *)&left, ERR));
    assert_null(left);
}

static void an_old_run_does_not_take_a_later_session_with_its_id(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) receipt = NULL;
    assert_ok(save_record(store, "old", "old", 1, OA_SAVE_CLAIM,
                          "{'session_id': 's', 'last_saved_at': 1.0, 'metadata': " GLOBEX "}"));
    assert_ok(chat_turn(graph, "s", ACME, NULL, "a", ERR));
    assert_ok(erase(store, GLOBEX, (oa_erase_options){0}, &receipt));
    assert_json(oa_value_get(receipt, "runs"), "['old']");
    assert_session_log(store, "s", "['a', 'a!']");
}

static void what_is_live_is_spared_and_named(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) by_tenant = NULL;
    OA_AUTO(oa_value) by_run = NULL;
    assert_ok(chat_turn(graph, NULL, ACME, "done", "a", ERR));
    speaker holder = {0};
    start_holding(&holder, graph);
    oa_status first = erase(store, ACME, (oa_erase_options){0}, &by_tenant);
    oa_status second = erase(store, NULL, (oa_erase_options){.run_id = "hold"}, &by_run);
    chat_holding = false;
    pthread_join(holder.thread, NULL);
    assert_true(first == OA_ERR_CONFLICT && second == OA_ERR_CONFLICT && holder.status == OA_OK);
    assert_json(oa_value_get(by_tenant, "runs"), "['done']");
    assert_json(oa_value_get(by_tenant, "live"), "[{'session_id': 's'}]");
    assert_json(oa_value_get(by_run, "live"), "[{'session_id': 's'}]");
    assert_session_log(store, "s", "['hold', 'hold!']");
}

static void pruning_spares_a_session_that_a_turn_is_using(void **state) {
    for (int has_owner = 0; has_owner < 2; has_owner++) {
        OA_AUTO(oa_store) store = new_store();
        OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
        seed(store);
        if (has_owner)
            assert_ok(chat_turn(graph, "s", NULL, NULL, "a", ERR));
        assert_ok(chat_turn(graph, "idle", NULL, NULL, "a", ERR));
        speaker holder = {.has_no_tenant = true};
        start_holding(&holder, graph);
        uint64_t removed = 0;
        oa_status status = oa_store_prune_sessions(store, 1e12, &removed, ERR);
        chat_holding = false;
        pthread_join(holder.thread, NULL);
        assert_true(status == OA_OK && removed == 1 && holder.status == OA_OK);
        assert_session_log(store, "idle", "null");
        assert_session_log(store, "s",
                           has_owner ? "['old', 'a', 'a!', 'hold', 'hold!']"
                                     : "['old', 'hold', 'hold!']");
    }
}

int main(void) {
    return RUN_STORE_TESTS(
        MEMORY_STORE, POSTGRES_STORE, TEST(owners_share_nothing),
        TEST(a_key_given_as_an_id_opens_nothing),
        TEST(a_session_without_an_owner_goes_to_the_first_run), TEST(overlapping_turns_take_turns),
        TEST(a_late_resume_adds_to_the_session), TEST(a_turn_that_1_0_0_paused_adds_only_its_rest),
        TEST(a_late_resume_does_not_bring_a_removed_session_back),
        TEST(a_tool_call_is_in_the_session_once_however_its_turn_ends),
        TEST(a_backend_that_keeps_four_fields_still_isolates_and_merges),
        TEST(a_run_opens_whole_whatever_else_has_gone),
        TEST(erasing_a_turn_leaves_none_of_its_text_and_takes_no_other_turn),
        TEST(spans_that_come_after_an_erasure_are_dropped),
        TEST(erasing_a_person_takes_their_sessions_with_every_turn),
        TEST(an_old_run_does_not_take_a_later_session_with_its_id),
        TEST(what_is_live_is_spared_and_named),
        TEST(pruning_spares_a_session_that_a_turn_is_using));
}
