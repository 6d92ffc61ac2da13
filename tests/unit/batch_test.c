/* Batches through batch.h, with a `call` node as their work. tests/cli has the table formats,
 * budgets, crashes and clusters. */
#include "support/harness.h"

#include "base/buffer.h"
#include "graph/durable/store_handle.h"

#include <openarmature/openarmature.h>

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PIPELINE                                        \
    "state: {n: int, twice: {type: int, default: 0}}\n" \
    "output: [twice]\n"                                 \
    "entry: work\n"                                     \
    "nodes: {work: {call: double_it}}\n"
#define ROWS "Number,Tenant,Note\n1,acme,=x\n13,acme,\nmany,globex,\n4,globex,\n"

typedef struct fixture {
    const char *pipeline_path, *rows_path, *output_path;
    oa_store *store;
    oa_value *columns, *metadata_columns;
    oa_cancel *cancel; /* if set, the first call cancels it */
    bool accepts_13;
    atomic_int calls;
    const char *const *given; /* JSON for each row that the host has yet to give, and then NULL */
    pthread_t host_thread;
    bool left_host_thread;
    oa_value *events[OA_BATCH_NOTICE + 1]; /* of each kind, the facts or else the error's summary */
} fixture;

static void fixture_clear(fixture *self) {
    oa_store_free(self->store);
    oa_value_free(self->columns);
    oa_value_free(self->metadata_columns);
    for (size_t i = 0; i <= OA_BATCH_NOTICE; i++)
        oa_value_free(self->events[i]);
}

static void fixture_init(fixture *self) {
    self->pipeline_path = temp_file("pipeline.yaml", PIPELINE);
    self->rows_path = temp_file("rows.csv", ROWS);
    self->output_path = temp_path("out.csv");
    self->columns = json("{'n': 'Number'}");
    self->metadata_columns = json("{'tenant': 'Tenant'}");
    self->host_thread = pthread_self();
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &self->store, ERR));
}

#define FIXTURE(name)                                           \
    __attribute__((cleanup(fixture_clear))) fixture name = {0}; \
    fixture_init(&(name))

static oa_status double_it(oa_step *step, oa_error **err) {
    fixture *self = oa_step_data(step);
    int64_t number = oa_value_int(oa_step_get(step, "n"));
    self->calls++;
    if (self->cancel) {
        oa_cancel_request(self->cancel);
        return oa_cancel_check(self->cancel, err);
    }
    if (number == 13 && !self->accepts_13)
        return oa_fail_with(err, OA_ERR_FAILED, &(oa_error_options){.category = "unlucky"}, "no");
    return oa_step_write_take(step, "twice", OA_TEMP(oa_value_new_int(2 * number)), err);
}

static void keep_event(oa_batch_event event, const oa_value *facts, const oa_error *error,
                       void *data) {
    fixture *self = data;
    self->left_host_thread |= !pthread_equal(pthread_self(), self->host_thread);
    oa_value *kept = facts ? oa_value_ref(facts) : oa_value_new_string(oa_error_summary(error));
    oa_status ignored = oa_value_append_take(&self->events[event], &kept, NULL);
    (void)ignored;
}

static oa_status open_batch(fixture *self, oa_batch_options options, oa_batch **out,
                            oa_error **err) {
    oa_pipeline_function function = {"double_it", double_it, self};
    options.pipeline =
        &(oa_pipeline_options){.store = self->store, .functions = &function, .function_count = 1};
    options.columns = self->columns;
    options.metadata_columns = self->metadata_columns;
    options.on_event = keep_event;
    options.data = self;
    return oa_batch_open(self->pipeline_path, self->rows_path, self->output_path, &options, out,
                         err);
}

/* Leaves the summary in `*summary`, in place of what was there. */
static oa_status run(fixture *self, oa_batch_options options, oa_value **summary, oa_error **err) {
    oa_value_free(OA_MOVE(*summary));
    OA_AUTO(oa_batch) batch = NULL;
    OA_TRY(open_batch(self, options, &batch, err));
    return oa_batch_run(batch, summary, err);
}

static void assert_counts(const oa_value *summary, int completed, int failed, int pending) {
    assert_int_equal(oa_value_int(oa_value_get(summary, "completed")), completed);
    assert_int_equal(oa_value_int(oa_value_get(summary, "failed")), failed);
    assert_int_equal(oa_value_int(oa_value_get(summary, "pending")), pending);
}

static void assert_output_has(const fixture *self, const char *part) {
    OA__BUFFER(text);
    pause_allocation_faults();
    assert_ok(oa__buffer_read_file(&text, self->output_path, 1 << 20, ERR));
    resume_allocation_faults();
    assert_contains(oa__buffer_text(&text), part);
}

static void rows_end_in_the_output_and_the_summary(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){0}, &summary, ERR));
    assert_counts(summary, 2, 2, 0);
    assert_json(oa_value_get(summary, "invalid"), "1");
    assert_json(oa_value_get(summary, "written"), "true");
    assert_json(oa_value_get(oa_value_get(oa_value_get(summary, "failures"), "unlucky"), "row"),
                "2");
    assert_output_has(&self, "\"1\",\"acme\",\"'=x\",\"2\",\"completed\",\r\n\"13\",");
}

static void events_arrive_on_the_calling_thread(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){0}, &summary, ERR));
    assert_false(self.left_host_thread);
    assert_json(self.events[OA_BATCH_COLUMNS],
                "[{'header_line': 1, 'fields': {'n': 'Number'}, 'metadata': {'tenant': 'Tenant'}, "
                "'ignored': ['Note']}]");
    assert_int_equal(oa_value_count(self.events[OA_BATCH_FAILURE]), 1);
    assert_contains(oa_value_string(oa_value_at(self.events[OA_BATCH_FAILURE], 0)), "row 2: ");
    const oa_value *progress = self.events[OA_BATCH_PROGRESS];
    const oa_value *last = oa_value_at(progress, oa_value_count(progress) - 1);
    assert_json(oa_value_get(last, "ended"), "true");
    assert_json(oa_value_get(last, "done"), "3");
}

static void opening_again_continues_and_repeats_no_row(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){.limit = 1}, &summary, ERR));
    assert_counts(summary, 1, 1, 2);
    assert_ok(run(&self, (oa_batch_options){0}, &summary, ERR));
    assert_int_equal(self.calls, 3);
    self.accepts_13 = true;
    assert_ok(run(&self, (oa_batch_options){.retry_failed = OA_ON}, &summary, ERR));
    assert_counts(summary, 3, 1, 0);
    assert_int_equal(self.calls, 4);
}

static struct {
    oa_store_backend backend;
    pthread_t host_thread;
    atomic_int completed; /* runs that were loaded on another thread */
} loads;

static oa_status count_load(void *data, const char *id, oa_value **out, oa_error **err) {
    OA_TRY(loads.backend.load_run(data, id, out, err));
    const char *status = oa_value_string(oa_value_get(*out, "status"));
    if (status && !pthread_equal(pthread_self(), loads.host_thread))
        loads.completed += strcmp(status, "completed") == 0;
    return OA_OK;
}

static void workers_load_no_completed_run_between_retried_rows(void **state) {
    FIXTURE(self);
    self.rows_path = temp_file("apart.csv", "Number,Tenant\n13,a\n1,a\n2,a\n13,b\n3,b\n13,c\n");
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){0}, &summary, ERR));
    assert_counts(summary, 3, 3, 0);
    loads.backend = self.store->backend;
    loads.host_thread = self.host_thread;
    self.store->backend.load_run = count_load;
    self.accepts_13 = true;
    assert_ok(run(&self, (oa_batch_options){.retry_failed = OA_ON}, &summary, ERR));
    assert_counts(summary, 6, 0, 0);
    assert_int_equal(loads.completed, 0);
}

static void the_store_counts_rows_that_a_limit_left_unchecked(void **state) {
    FIXTURE(self);
    OA__BUFFER(rows);
    oa__buffer_append_string(&rows, "Number,Tenant\n");
    for (int row = 0; row < 1002; row++)
        oa__buffer_append_string(&rows, "1,acme\n");
    self.rows_path = temp_file("long.csv", rows.bytes);
    OA_AUTO(oa_value) summary = NULL;
    for (int done = 1; done <= 2; done++) {
        assert_ok(run(&self, (oa_batch_options){.limit = 1}, &summary, ERR));
        assert_counts(summary, done, 0, 1002 - done);
        OA_AUTO(oa_value) stored = NULL;
        assert_ok(oa_batch_load(self.store, oa_value_string(oa_value_get(summary, "id")), NULL,
                                NULL, &stored, ERR));
        assert_counts(stored, done, 0, 1002 - done);
    }
}

static void cancelled_rows_stay_pending(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_cancel) cancel = self.cancel = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){.cancel = cancel, .concurrency = 1}, &summary, ERR));
    assert_counts(summary, 0, 1, 3);
    assert_output_has(&self, "\"pending\"");
}

static void a_dry_run_calls_and_writes_nothing(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){.dry_run = OA_ON}, &summary, ERR));
    assert_json(oa_value_get(oa_value_get(summary, "estimate"), "rows"), "3");
    assert_json(self.events[OA_BATCH_INVALID_ROW], "[{'row': 3}]");
    assert_int_equal(self.calls, 0);
    assert_int_not_equal(access(self.output_path, F_OK), 0);
}

static void changed_rows_are_refused_unless_allowed(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){0}, &summary, ERR));
    temp_file("rows.csv", "Number,Tenant\n4,globex\n5,acme\n");
    assert_fails(run(&self, (oa_batch_options){0}, &summary, ERR), OA_ERR_CONFLICT, NULL, "row 1");
    assert_null(summary);
    assert_ok(run(&self, (oa_batch_options){.allow_changes = OA_ON}, &summary, ERR));
    assert_counts(summary, 2, 0, 0);
    assert_int_equal(self.calls, 4);
}

static void misuse_is_refused(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_batch) batch = NULL;
    assert_fails(open_batch(&self, (oa_batch_options){.budget = -1}, &batch, ERR), OA_ERR_INVALID,
                 NULL, "budget");
    assert_fails(open_batch(&self, (oa_batch_options){.budget = NAN}, &batch, ERR), OA_ERR_INVALID,
                 NULL, "budget");
    assert_fails(open_batch(&self, (oa_batch_options){.concurrency = 4097}, &batch, ERR),
                 OA_ERR_LIMIT, NULL, "4096");
    assert_fails(
        oa_batch_open(self.pipeline_path, self.rows_path, self.rows_path, NULL, &batch, ERR),
        OA_ERR_INVALID, NULL, "would replace");
    OA_AUTO(oa_value) where = json("{'tenant': 40}");
    assert_fails(open_batch(&self, (oa_batch_options){.where = where}, &batch, ERR), OA_ERR_INVALID,
                 NULL, "`where`");
    assert_ok(open_batch(&self, (oa_batch_options){0}, &batch, ERR));
    OA_AUTO(oa_value) first = NULL;
    OA_AUTO(oa_value) second = NULL;
    assert_ok(oa_batch_run(batch, &first, ERR));
    assert_fails(oa_batch_run(batch, &second, ERR), OA_ERR_INVALID, NULL, "open it again");
    assert_ok(oa_value_set(&self.columns, "n", oa_value_new_null(), ERR));
    assert_fails(run(&self, (oa_batch_options){0}, &second, ERR), OA_ERR_INVALID, NULL,
                 "`columns`");
}

static oa_status give_row(void *data, oa_value **out, oa_error **err) {
    fixture *self = data;
    return *self->given ? oa_value_parse_json(*self->given++, OA_TERMINATED, out, err) : OA_OK;
}

static oa_status keep_result(const oa_value *result, void *list, oa_error **err) {
    oa_value *kept = oa_value_pack("[v, v, v]", oa_value_get(result, "row"),
                                   oa_value_get(result, "status"), oa_value_get(result, "state"));
    return oa_value_append_take(list, &kept, err);
}

static void a_host_gives_the_rows_and_takes_the_results(void **state) {
    FIXTURE(self);
    self.rows_path = self.output_path = NULL;
    oa_batch_options options = {.next_row = give_row};
    const char *const rows[] = {"{\"Number\": 2, \"Tenant\": \"acme\"}", "{}", "{\"Number\": 3}",
                                NULL};
    for (int round = 1; round <= 2; round++) {
        self.given = rows;
        OA_AUTO(oa_batch) batch = NULL;
        OA_AUTO(oa_value) summary = NULL;
        OA_AUTO(oa_value) results = NULL;
        assert_ok(open_batch(&self, options, &batch, ERR));
        assert_fails(oa_batch_list_results(batch, keep_result, &results, ERR), OA_ERR_INVALID, NULL,
                     "has not been run");
        assert_ok(oa_batch_run(batch, &summary, ERR));
        assert_ok(oa_batch_list_results(batch, keep_result, &results, ERR));
        assert_json(results, "[[1, 'completed', {'twice': 4}], [2, 'failed', {}],"
                             " [3, 'completed', {'twice': 6}]]");
        assert_int_equal(self.calls, 2 * round);
    }
    OA_AUTO(oa_batch) batch = NULL;
    self.given = (const char *const[]){"{}", "[]", NULL};
    assert_fails(open_batch(&self, options, &batch, ERR), OA_ERR_INVALID, NULL, "row 2 is");
    self.given = (const char *const[]){"{", NULL};
    assert_fails(open_batch(&self, options, &batch, ERR), OA_ERR_INVALID, NULL, "the table: ");
    assert_fails(open_batch(&self, (oa_batch_options){0}, &batch, ERR), OA_ERR_INVALID, NULL,
                 "`next_row`");
    OA_AUTO(oa_value) summary = NULL;
    self.given = (const char *const[]){NULL};
    assert_ok(open_batch(&self, options, &batch, ERR));
    assert_ok(oa_batch_run(batch, &summary, ERR));
    assert_json(oa_value_get(summary, "rows"), "0");
}

static uint64_t prune(fixture *self, oa_switch include_unfinished) {
    uint64_t removed = 0;
    oa_run_filter filter = {0};
    assert_ok(oa_batch_prune(self->store, INFINITY, include_unfinished, ERR));
    assert_ok(oa_store_prune(self->store, &filter, &removed, ERR));
    return removed;
}

static void pruning_spares_an_unfinished_batch(void **state) {
    FIXTURE(self);
    OA_AUTO(oa_value) summary = NULL;
    assert_ok(run(&self, (oa_batch_options){.limit = 1}, &summary, ERR));
    assert_int_equal(prune(&self, OA_DEFAULT), 0);
    assert_int_equal(prune(&self, OA_ON), 1);
}

/* Whichever allocation fails, running the batch again finishes it. */
static oa_status run_and_recover(void *rows, oa_error **err) {
    __attribute__((cleanup(fixture_clear))) fixture self = {.accepts_13 = true};
    pause_allocation_faults();
    fixture_init(&self);
    self.rows_path = temp_file("rows.txt", rows);
    unlink(self.output_path);
    resume_allocation_faults();
    OA_AUTO(oa_value) summary = NULL;
    oa_batch_options options = {.concurrency = 1, .budget = 1, .retry_failed = OA_ON};
    oa_status status = run(&self, options, &summary, err);
    end_allocation_faults();
    assert_ok(run(&self, options, &summary, ERR));
    assert_counts(summary, 1, 1, 0);
    assert_output_has(&self, "\"13\",\"acme\",\"26\",\"completed\"");
    return status;
}

static void running_out_of_memory_loses_no_row(void **state) {
    static char csv[] = "Title\nNumber;Tenant\n13;acme\n\"1\"x;acme\n";
    static char json_lines[] = "{\"Number\": 13, \"Tenant\": \"acme\"}\n{\"number\": \"x\"}\n";
    sweep_allocations(run_and_recover, csv);
    sweep_allocations(run_and_recover, json_lines);
}

static void opening_a_cluster_leaves_sigpipe_as_it_was(void **state) {
    struct sigaction before;
    struct sigaction after;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    OA_AUTO(oa_cluster) cluster = NULL;
    assert_int_not_equal(oa_cluster_open("no URL", NULL, &cluster, NULL), OA_OK);
    sigaction(SIGPIPE, &before, &after);
    assert_true(after.sa_handler == SIG_DFL);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGPIPE));
}

int main(void) {
    return RUN_TESTS(
        TEST(rows_end_in_the_output_and_the_summary), TEST(events_arrive_on_the_calling_thread),
        TEST(opening_again_continues_and_repeats_no_row),
        TEST(workers_load_no_completed_run_between_retried_rows),
        TEST(the_store_counts_rows_that_a_limit_left_unchecked), TEST(cancelled_rows_stay_pending),
        TEST(a_dry_run_calls_and_writes_nothing), TEST(changed_rows_are_refused_unless_allowed),
        TEST(misuse_is_refused), TEST(a_host_gives_the_rows_and_takes_the_results),
        TEST(pruning_spares_an_unfinished_batch), TEST(opening_a_cluster_leaves_sigpipe_as_it_was),
        TEST(running_out_of_memory_loses_no_row));
}
