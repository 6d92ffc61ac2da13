/* Real processes that share a durable store: killed at random, racing for a signal, and replaced.
 *
 * The program starts copies of itself as the workers. Each step prints its own unique name as it
 * begins, and writes that name to the state. So a record says which steps are saved, and the output
 * says which ran. OA_TEST_KILLS sets how many kills there are. */
#include "support/child.h"
#include "support/stores.h"

#include <openarmature/openarmature.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_KILLS = 40,
    NAME_SIZE = 64,
    ROUNDS = 4,
    LOOP_STEPS = 3,
    WIDTH = 3,
    CONCURRENCY = 2,
    STEPS = ROUNDS * (2 * LOOP_STEPS + WIDTH * WIDTH),
    /* Each serial step rewrites this much, so a store compacts every few of them. */
    BALLAST_BYTES = 100000,
    SIGNALLERS = 20,
    EXIT_REFUSED = 2
};

/* The workers. */

static void announce(const char *name) {
    dprintf(STDOUT_FILENO, "%s\n", name);
}

static oa_status log_step(oa_step *step, oa_error **err) {
    size_t count = oa_value_count(oa_step_get(step, "log"));
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "<%s %zu>", oa_step_node_name(step), count);
    announce(name);
    static char ballast[BALLAST_BYTES];
    memset(ballast, (int)('a' + count % 26), sizeof ballast);
    OA_AUTO(oa_value) log = oa_value_ref(oa_step_get(step, "log"));
    OA_TRY(oa_value_append_take(&log, OA_TEMP(oa_value_new_string(name)), err));
    OA_TRY(oa_step_write(step, "log", log, err));
    return oa_step_write_take(step, "ballast", OA_TEMP(oa_value_new_text(ballast, BALLAST_BYTES)),
                              err);
}

static oa_status leaf_step(oa_step *step, oa_error **err) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "<leaf %zu %d %d>", oa_value_count(oa_step_get(step, "log")),
             (int)oa_value_int(oa_step_get(step, "row")),
             (int)oa_value_int(oa_step_get(step, "column")));
    announce(name);
    return oa_step_write_take(step, "name", OA_TEMP(oa_value_new_string(name)), err);
}

/* Repeats "step", then goes on to the node that the edge's data names, or ends. */
static oa_status repeat(oa_route *route, oa_error **err) {
    if (oa_value_count(oa_route_get(route, "log")) % LOOP_STEPS)
        return oa_route_to(route, "step", err);
    const char *next = oa_route_data(route);
    return next ? oa_route_to(route, next, err) : oa_route_end(route);
}

static oa_status next_round(oa_route *route, oa_error **err) {
    bool done = oa_value_count(oa_route_get(route, "names")) == ROUNDS * WIDTH;
    return done ? oa_route_end(route) : oa_route_to(route, "step", err);
}

/* All of the graphs have the same fields. */
static oa_builder *new_builder(const char *entry) {
    oa_builder *builder = oa_builder_new(entry);
    const oa_field_options zero = {.default_json = "0"};
    oa_builder_add_field(builder, "log", "list", &(oa_field_options){.default_json = "[]"});
    oa_builder_add_field(builder, "items", "list", &(oa_field_options){.default_json = "[0,1,2]"});
    oa_builder_add_field(builder, "names", "list",
                         &(oa_field_options){.default_json = "[]", .reducer = oa_reducer_append()});
    for (const char *const *name = (const char *[]){"ballast", "name", "row", "column", NULL};
         *name; name++)
        oa_builder_add_field(builder, *name, "any", &zero);
    oa_builder_set_entry(builder, entry);
    return builder;
}

/* Takes the builder. */
static oa_graph *compile(oa_builder *builder) {
    oa_graph *graph = NULL;
    assert_ok(oa_builder_compile(builder, &graph, ERR));
    oa_builder_free(builder);
    return graph;
}

/* Takes the graph. */
static void add_fan_out(oa_builder *builder, oa_graph *graph, const char *item,
                        const char *collect) {
    OA_AUTO(oa_graph) taken = graph;
    OA_AUTO(oa_value) inputs =
        json(*item == 'r' ? "{'log': 'log'}" : "{'log': 'log', 'row': 'row'}");
    oa_builder_add_fan_out(builder, "spread", taken,
                           &(oa_fan_out_options){.items_field = "items",
                                                 .item_field = item,
                                                 .collect_field = collect,
                                                 .target_field = "names",
                                                 .inputs = inputs,
                                                 .concurrency = CONCURRENCY});
}

/* Each round is a loop, a subgraph with a loop, and a fan-out of fan-outs. */
static oa_graph *crashing_graph(oa_store *store) {
    oa_builder *leaf = new_builder("leaf");
    oa_builder_add_node(leaf, "leaf", leaf_step, NULL);
    oa_builder_add_end_edge(leaf, "leaf");
    oa_builder *row = new_builder("spread");
    add_fan_out(row, compile(leaf), "column", "name");
    oa_builder_add_end_edge(row, "spread");
    oa_builder *loop = new_builder("step");
    oa_builder_add_node(loop, "step", log_step, NULL);
    oa_builder_add_conditional_edge(loop, "step", repeat, NULL);
    OA_AUTO(oa_graph) inner = compile(loop);
    OA_AUTO(oa_value) log = json("{'log': 'log'}");

    oa_builder *outer = new_builder("step");
    oa_builder_add_node(outer, "step", log_step, NULL);
    oa_builder_add_conditional_edge(outer, "step", repeat, "inner");
    oa_builder_add_subgraph(outer, "inner", inner,
                            &(oa_subgraph_options){.inputs = log, .outputs = log});
    oa_builder_add_edge(outer, "inner", "spread");
    add_fan_out(outer, compile(row), "row", "names");
    oa_builder_add_conditional_edge(outer, "spread", next_round, NULL);
    oa_builder_set_checkpointer(outer, store);
    return compile(outer);
}

static oa_status ask(oa_step *step, oa_error **err) {
    return oa_step_suspend(step, "approval", NULL, err);
}

/* Prints the signal's name and then, if the node has data, waits for a line. */
static oa_status act(oa_step *step, oa_error **err) {
    announce(oa_value_string(oa_step_get(step, "name")));
    bool told_to_wait = oa_step_data(step) != NULL;
    if (told_to_wait)
        getchar();
    return oa_step_write_take(step, "row", OA_TEMP(oa_value_new_int(getpid())), err);
}

static oa_graph *pausing_graph(oa_store *store, bool waits) {
    oa_builder *builder = new_builder("ask");
    oa_builder_add_node(builder, "ask", ask, NULL);
    oa_builder_add_edge(builder, "ask", "act");
    oa_builder_add_node(builder, "act", act, waits ? builder : NULL);
    oa_builder_add_end_edge(builder, "act");
    oa_builder_set_checkpointer(builder, store);
    return compile(builder);
}

static oa_status invoke(oa_graph *graph, oa_invoke_options options) {
    OA_AUTO(oa_outcome) outcome = NULL;
    return oa_graph_invoke(graph, NULL, &options, &outcome, ERR);
}

/* The roles are "finish" (start or resume the crashing graph), "signal" and "signal-and-wait". */
static oa_status work(const char *role, const char *location, const char *id) {
    OA_AUTO(oa_store) store = NULL;
    OA_TRY(oa_store_open(location, NULL, &store, ERR));
    if (strcmp(role, "finish") == 0) {
        OA_AUTO(oa_graph) graph = crashing_graph(store);
        oa_status status = invoke(graph, (oa_invoke_options){.resume = id});
        return status == OA_ERR_NOT_FOUND ? invoke(graph, (oa_invoke_options){.invocation_id = id})
                                          : status;
    }
    OA_AUTO(oa_graph) graph = pausing_graph(store, strcmp(role, "signal") != 0);
    OA_AUTO(oa_value) signal = json("{'name': 'acted'}");
    announce("ready");
    getchar();
    return invoke(graph, (oa_invoke_options){.resume = id, .signal = signal});
}

static int worker_main(char **arguments) {
    oa_status status = work(arguments[1], arguments[2], arguments[3]);
    if (status != OA_OK)
        announce(oa_error_category(*ERR) ? oa_error_category(*ERR) : oa_error_summary(*ERR));
    forget_error();
    return status == OA_OK ? EXIT_SUCCESS : EXIT_REFUSED;
}

/* The tests. */

static child start_worker(const char *role, const char *location, const char *id) {
    return child_start((const char *[]){"/proc/self/exe", role, location, id, NULL});
}

static oa_value *load_run(oa_store *store, const char *id) {
    oa_value *record = NULL;
    assert_ok(oa_store_load_run(store, id, &record, ERR));
    return record;
}

/* What a resume goes on from. `recent_steps` is history: a sibling's save can put an instance's
 * step there just before the save of its result. */
static oa_value *record_text(oa_store *store, const char *id) {
    OA_AUTO(oa_value) record = load_run(store, id);
    if (oa_value_get(record, "recent_steps"))
        assert_ok(oa_value_remove(&record, "recent_steps", ERR));
    oa_value *text = NULL;
    assert_ok(oa_value_to_json(record, 0, &text, ERR));
    return text;
}

/* Runs a worker, kills it soon after its `kill_at`th step begins, and gives the steps that began.
 */
static oa_value *run_worker(const char *location, const char *id, size_t kill_at, bool *killed) {
    child worker = start_worker("finish", location, id);
    oa_value *began = oa_value_new_list();
    char name[512];
    do {
        if (oa_value_count(began) == kill_at) {
            usleep((useconds_t)random_below(kill_at ? 3000 : 20000));
            kill(worker.pid, SIGKILL);
        }
    } while (child_read_line(&worker, name, sizeof name) &&
             oa_value_append_take(&began, OA_TEMP(oa_value_new_string(name)), ERR) == OA_OK);
    int status = child_finish(&worker);
    *killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (!*killed && status != 0)
        fail_msg("the worker failed with status %d, after \"%s\"", status, name);
    return began;
}

/* Lets one worker go on with the run. Returns whether it was killed. */
static bool continue_run(oa_store *store, const char *location, const char *id, size_t kill_at) {
    bool killed = false;
    OA_AUTO(oa_value) before = record_text(store, id);
    OA_AUTO(oa_value) began = run_worker(location, id, kill_at, &killed);
    OA_AUTO(oa_value) after = record_text(store, id);
    size_t lost = 0;
    for (size_t i = 0; i < oa_value_count(began); i++) {
        const char *name = oa_value_string(oa_value_at(began, i));
        if (strstr(oa_value_string(before), name))
            fail_msg("step %s of run %s was saved, and ran again", name, id);
        lost += !strstr(oa_value_string(after), name);
    }
    assert_in_range(lost, 0, killed ? CONCURRENCY * CONCURRENCY : 0);
    return killed;
}

static void a_killed_run_resumes_to_the_same_state(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = open_store(location, NULL);
    bool killed = false;
    OA_AUTO(oa_value) steps = run_worker(location, "undisturbed", SIZE_MAX, &killed);
    assert_int_equal(oa_value_count(steps), STEPS);
    OA_AUTO(oa_value) expected = load_run(store, "undisturbed");
    const char *asked = getenv("OA_TEST_KILLS");
    long kills = asked ? strtol(asked, NULL, 10) : DEFAULT_KILLS;
    for (int run = 0; kills > 0; run++) {
        char id[NAME_SIZE];
        snprintf(id, sizeof id, "run-%d", run);
        while (continue_run(store, location, id, kills > 0 ? random_below(14) : SIZE_MAX))
            kills--;
        OA_AUTO(oa_value) record = load_run(store, id);
        assert_json(oa_value_get(record, "status"), "'completed'");
        assert_identical(oa_value_get(record, "state"), oa_value_get(expected, "state"));
    }
}

static void assert_says(const child *worker, const char *expected) {
    char line[512] = "";
    assert_true(child_read_line(worker, line, sizeof line));
    assert_string_equal(line, expected);
}

static void let_go(const child *worker) {
    fputc('\n', worker->input);
    fflush(worker->input);
}

static oa_store *store_with_paused_run(const char *location) {
    oa_store *store = open_store(location, NULL);
    OA_AUTO(oa_graph) graph = pausing_graph(store, false);
    assert_int_equal(invoke(graph, (oa_invoke_options){.invocation_id = "r"}), OA_ERR_SUSPENDED);
    return store;
}

static void assert_completed_by(oa_store *store, pid_t pid, int epoch) {
    OA_AUTO(oa_value) record = load_run(store, "r");
    assert_json(oa_value_get(record, "status"), "'completed'");
    assert_int_equal(oa_value_int(oa_value_get(record, "epoch")), epoch);
    assert_int_equal(oa_value_int(oa_value_get(oa_value_get(record, "state"), "row")), pid);
}

static void twenty_signals_resume_a_run_once(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = store_with_paused_run(location);
    child workers[SIGNALLERS];
    for (size_t i = 0; i < SIGNALLERS; i++)
        workers[i] = start_worker("signal", location, "r");
    for (size_t i = 0; i < SIGNALLERS; i++)
        assert_says(&workers[i], "ready");
    for (size_t i = 0; i < SIGNALLERS; i++)
        let_go(&workers[i]);
    int winners = 0;
    for (size_t i = 0; i < SIGNALLERS; i++) {
        char line[512] = "";
        assert_true(child_read_line(&workers[i], line, sizeof line));
        bool won = child_finish(&workers[i]) == 0;
        assert_string_equal(line, won ? "acted" : "suspension_record_invalid");
        if (won)
            assert_completed_by(store, workers[i].pid, 2);
        winners += won;
    }
    assert_int_equal(winners, 1);
}

static void a_live_run_is_not_resumed_but_can_be_taken_away(void **state) {
    const char *location = new_store_location();
    OA_AUTO(oa_store) store = store_with_paused_run(location);
    child slow = start_worker("signal-and-wait", location, "r");
    assert_says(&slow, "ready");
    let_go(&slow);
    assert_says(&slow, "acted");
    OA_AUTO(oa_graph) graph = pausing_graph(store, false);
    assert_int_equal(invoke(graph, (oa_invoke_options){.resume = "r"}), OA_ERR_CONFLICT);
    OA_AUTO(oa_harness) harness = NULL;
    assert_ok(oa_harness_new(graph, &(oa_harness_options){.stateless = OA_ON}, &harness, ERR));
    assert_ok(oa_harness_cancel(harness, "r", ERR));
    let_go(&slow);
    assert_says(&slow, "checkpoint_save_failed");
    assert_int_not_equal(child_finish(&slow), 0);
    assert_ok(invoke(graph, (oa_invoke_options){.resume = "r"}));
    assert_completed_by(store, getpid(), 4);
}

int main(int count, char **arguments) {
    if (count == 4)
        return worker_main(arguments);
    return RUN_STORE_TESTS(SQLITE_STORE, POSTGRES_STORE,
                           TEST(a_killed_run_resumes_to_the_same_state),
                           TEST(twenty_signals_resume_a_run_once),
                           TEST(a_live_run_is_not_resumed_but_can_be_taken_away));
}
