/* A session ends up with each turn once, whether processes are killed or memory runs out.
 *
 * The program starts copies of itself as the workers. */
#include "support/child.h"
#include "support/session_graph.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KILLS = 12,
    ID_SIZE = 32
};

#define TENANT "{'tenant': 'acme'}"

/* Takes turns until it is killed, and says when each begins. */
static int work(const char *location, const char *name) {
    OA_AUTO(oa_store) store = open_store(location, NULL);
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    chat_mended = true;
    for (int turn = 0;; turn++) {
        char id[ID_SIZE];
        snprintf(id, sizeof id, "%s-%d", name, turn);
        dprintf(STDOUT_FILENO, "%s\n", id);
        if (chat_turn(graph, "s", TENANT, id, turn % 2 ? "pay" : id, NULL))
            return EXIT_FAILURE;
    }
}

static oa_status finish_run(const oa_value *summary, void *graph, oa_error **err) {
    return chat_resume(graph, oa_value_string(oa_value_get(summary, "run_id")), NULL, err);
}

static oa_status collect(const oa_value *summary, void *list, oa_error **err) {
    return oa_value_append(list, oa_value_get(summary, "run_id"), err);
}

static size_t count_of(const oa_value *log, const char *word) {
    size_t count = 0;
    for (size_t i = 0; i < oa_value_count(log); i++)
        count += strcmp(oa_value_string(oa_value_at(log, i)), word) == 0;
    return count;
}

static void turns_that_are_killed_and_resumed_late_are_there_once(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = open_store(location, NULL);
    for (unsigned round = 0; round < KILLS; round++) {
        char line[ID_SIZE];
        snprintf(line, sizeof line, "w%u", round);
        child worker = child_start((const char *[]){"/proc/self/exe", location, line, NULL});
        for (unsigned turn = 0; turn <= 1 + round % 2; turn++)
            assert_true(child_read_line(&worker, line, sizeof line));
        usleep(round * round * 60);
        kill(worker.pid, SIGKILL);
        assert_int_equal(child_finish(&worker), SIGKILL);
    }
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    chat_mended = true;
    assert_ok(oa_store_list(store, &(oa_run_filter){.status = "running"}, finish_run, graph, ERR));
    OA_AUTO(oa_value) runs = NULL;
    OA_AUTO(oa_value) session = NULL;
    assert_ok(oa_store_list(store, NULL, collect, (void *)&runs, ERR));
    assert_ok(oa_store_load_session(store, "s", &session, ERR));
    const oa_value *log = oa_value_get(oa_value_get(session, "state"), "log");
    size_t payments = 0;
    for (size_t i = 0; i < oa_value_count(runs); i++) {
        const char *id = oa_value_string(oa_value_at(runs, i));
        bool pays = strtol(strchr(id, '-') + 1, NULL, 10) % 2;
        payments += pays;
        assert_int_equal(count_of(log, id), !pays);
    }
    assert_int_equal(count_of(log, "paid"), payments);
    assert_int_equal(oa_value_count(log), 2 * oa_value_count(runs) + payments);
}

/* The process dies, in effect, between saving the session and saving the run's end. */
static void a_turn_whose_end_was_not_saved_adds_nothing_again(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    OA_AUTO(oa_value) record = NULL;
    assert_ok(chat_turn(graph, "s", TENANT, "r", "a", ERR));
    assert_ok(oa_store_load_run(store, "r", &record, ERR));
    assert_ok(oa_value_set_take(&record, "status", OA_TEMP(oa_value_new_string("running")), ERR));
    assert_ok(oa_store_save(store, record, OA_SAVE_END, ERR));
    assert_ok(chat_turn(graph, "s", TENANT, NULL, "b", ERR));
    assert_ok(chat_resume(graph, "r", NULL, ERR));
    assert_session_log(store, "s", "['a', 'a!', 'b', 'b!']");
}

static oa_status resume_and_erase(oa_graph *graph, oa_store *store, oa_error **err) {
    OA_TRY(chat_resume(graph, "r", NULL, err));
    OA_AUTO(oa_value) receipt = NULL;
    pause_allocation_faults();
    assert_session_log(store, "s", "['pay', 'paid', 'a', 'a!', 'pay!']");
    resume_allocation_faults();
    return oa_store_erase(store, &(oa_erase_options){.session_id = "s"}, &receipt, err);
}

static oa_status late_turn(void *data, oa_error **err) {
    pause_allocation_faults();
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    assert_int_equal(chat_turn(graph, "s", TENANT, "r", "pay", NULL), OA_ERR_FAILED);
    assert_ok(chat_turn(graph, "s", TENANT, NULL, "a", ERR));
    chat_mended = true;
    resume_allocation_faults();
    return resume_and_erase(graph, store, err);
}

static void a_late_turn_and_an_erasure_survive_a_lack_of_memory(void **state) {
    sweep_allocations(late_turn, NULL);
}

static oa_status second_turn(void *graph, oa_error **err) {
    oa_store *store = oa_graph_session_store(graph);
    pause_allocation_faults();
    assert_ok(chat_turn(graph, "s", NULL, NULL, "a", ERR));
    resume_allocation_faults();
    oa_status status = chat_turn(graph, "s", NULL, NULL, "b", err);
    pause_allocation_faults();
    OA_AUTO(oa_value) session = NULL;
    assert_ok(oa_store_load_session(store, "s", &session, ERR));
    const oa_value *log = oa_value_get(oa_value_get(session, "state"), "log");
    assert_json(log, status && oa_value_count(log) == 2 ? "['a', 'a!']" : "['a', 'a!', 'b', 'b!']");
    assert_ok(oa_store_delete_session(store, "s", ERR));
    resume_allocation_faults();
    return status;
}

static void a_stored_history_survives_a_lack_of_memory(void **state) {
    OA_AUTO(oa_store) store = new_store();
    OA_AUTO(oa_graph) graph = session_graph("chat", store, NULL);
    sweep_allocations(second_turn, graph);
}

int main(int count, char **arguments) {
    if (count == 3)
        return work(arguments[1], arguments[2]);
    return RUN_STORE_TESTS(SQLITE_STORE, POSTGRES_STORE,
                           TEST(turns_that_are_killed_and_resumed_late_are_there_once),
                           TEST(a_turn_whose_end_was_not_saved_adds_nothing_again)) |
           RUN_STORE_TESTS(MEMORY_STORE, MEMORY_STORE,
                           TEST(a_late_turn_and_an_erasure_survive_a_lack_of_memory)) |
           RUN_STORE_TESTS(SQLITE_STORE, SQLITE_STORE,
                           TEST(a_stored_history_survives_a_lack_of_memory));
}
