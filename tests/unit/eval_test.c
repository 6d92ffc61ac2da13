/* Evaluations through eval.h: the host's checks, and the gate's false alarms by
 * seeded simulation. tests/cli has the commands. */
#include "support/harness.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <openarmature/openarmature.h>

#include <stdatomic.h>

#define PIPELINE                                             \
    "state: {n: int, twice: {type: int, default: 0}}\n"      \
    "output: [twice]\n"                                      \
    "entry: work\n"                                          \
    "nodes: {work: {set: {twice: '{{ twice + 2 * n }}'}}}\n" \
    "checks: {right: twice == case.twice}\n"
#define CASES "id,n,twice\na,1,2\nb,2,5\nc,3,6\n"

static oa_status is_small(const oa_value *subject, void *data, oa_value **out, oa_error **err) {
    ++*(atomic_int *)data;
    int64_t twice = oa_value_int(oa_value_get(oa_value_get(subject, "state"), "twice"));
    if (oa__field_is(oa_value_get(subject, "case"), "id", "c"))
        return oa_fail(err, OA_ERR_FAILED, "cannot say");
    *out = oa_value_pack("{s:b, s:s}", "score", twice < 3, "reason", "by its size");
    return oa__made(*out, err);
}

static oa_status evaluate(oa_store *store, atomic_int *calls, oa_value **out, oa_error **err) {
    oa_batch_options batch = {.pipeline = &(oa_pipeline_options){.store = store}, .concurrency = 1};
    oa_eval_options options = {.batch = &batch,
                               .name = "first",
                               .by = "n",
                               .checks = &(oa_eval_check){"small", is_small, calls},
                               .check_count = 1};
    return oa_eval_run(temp_path("p.yaml"), temp_path("cases.csv"), &options, out, err);
}

static oa_status keep_summary(const oa_value *summary, void *data, oa_error **err) {
    return oa_value_append((oa_value **)data, summary, err);
}

static void a_hosts_function_is_a_check(void **state) {
    temp_file("p.yaml", PIPELINE);
    temp_file("cases.csv", CASES);
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) made = NULL;
    OA_AUTO(oa_value) loaded = NULL;
    OA_AUTO(oa_value) listed = NULL;
    atomic_int calls = 0;
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &store, ERR));
    assert_ok(evaluate(store, &calls, &made, ERR));
    assert_int_equal(calls, 3);
    const oa_value *results = oa_value_get(made, "results");
    assert_json(oa_value_get(oa_value_at(results, 1), "checks"),
                "{'right': {'score': 0.0, 'expected': 5, 'actual': 4},"
                " 'small': {'score': 0.0, 'reason': 'by its size'}}");
    assert_json(oa_value_get(oa_value_get(oa_value_at(results, 2), "checks"), "small"),
                "{'score': 0.0, 'error': 'cannot say'}");
    assert_json(oa_value_get(made, "failures"),
                "[{'check': 'small', 'message': 'small could not be computed for 1 run'}]");
    assert_ok(oa_eval_load(store, "first", &loaded, ERR));
    assert_true(oa_value_equal(oa_value_get(loaded, "results"), results));
    assert_ok(oa_eval_list(store, keep_summary, (void *)&listed, ERR));
    assert_int_equal(oa_value_count(listed), 1);
    assert_true(oa_value_equal(oa_value_get(oa_value_at(listed, 0), "checks"),
                               oa_value_get(made, "checks")));
    OA_AUTO(oa_value) none = NULL;
    assert_fails(oa_eval_load(store, "second", &none, ERR), OA_ERR_NOT_FOUND, NULL, "second");
    assert_fails(oa_eval_diff(made, listed, &none, ERR), OA_ERR_INVALID, NULL, "not a finished");
}

static oa_status evaluate_and_compare(void *data, oa_error **err) {
    OA_AUTO(oa_store) store = NULL;
    OA_AUTO(oa_value) made = NULL;
    OA_AUTO(oa_value) loaded = NULL;
    OA_AUTO(oa_value) diff = NULL;
    OA_AUTO(oa_value) all = NULL;
    OA_AUTO(oa_value) xml = NULL;
    OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &store, err));
    OA_TRY(evaluate(store, data, &made, err));
    if (oa_value_get(made, "unfinished"))
        return OA_OK;
    OA_TRY(oa_eval_load(store, "first", &loaded, err));
    OA_TRY(oa_eval_diff(loaded, made, &diff, err));
    assert_json(oa_value_get(diff, "changed"), "[]");
    OA_TRY(oa_value_append(&all, made, err));
    OA_TRY(oa_eval_rank(&all, err));
    return oa_eval_to_junit(all, &xml, err);
}

static void running_out_of_memory_is_an_error(void **state) {
    temp_file("p.yaml", PIPELINE);
    temp_file("cases.csv", "id,n,twice\nb,2,5\n");
    atomic_int calls = 0;
    sweep_allocations(evaluate_and_compare, &calls);
}

static oa_value *variant(const char *name, double mean, const char *cost, double seconds) {
    return oa_value_pack("{s:s, s:{s:{s:f}}, s:{s:t}, s:{s:f}}", "name", name, "checks", "right",
                         "mean", mean, "uncached_usage", "cost", json(cost), "seconds", "median",
                         seconds);
}

static void a_variant_is_beaten_only_by_one_that_is_behind_in_nothing(void **state) {
    OA_AUTO(oa_value) all = oa_value_pack(
        "[t, t, t, t, t, t]", variant("best", 0.9, "2", 2), variant("cheap", 0.5, "1", 2),
        variant("quick", 0.5, "2", 1), variant("poor", 0.8, "3", 3), variant("twin", 0.9, "2", 2.1),
        variant("unpriced", 0.1, "null", 9));
    OA_AUTO(oa_value) winners = NULL;
    assert_ok(oa_eval_rank(&all, ERR));
    for (size_t i = 0; i < oa_value_count(all); i++)
        assert_ok(oa_value_append(&winners, oa_value_get(oa_value_at(all, i), "beaten_by"), ERR));
    assert_json(winners, "[null, null, null, 'best', null, null]");
}

/* Simulation. */

typedef struct world {
    int cases, checks, repeats_before, repeats_after;
    double loss; /* of each case's chance to pass the first check, after */
} world;

/* SplitMix64. */
static double draw(uint64_t *seed) {
    uint64_t bits = *seed += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

/* Cases differ in how hard they are, and a version suits some better than others. So a case's
 * repeats are alike, and taking each run for a case would raise false alarms. */
static oa_value *simulate(const world *self, int repeats, double loss, uint64_t *seed) {
    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    oa_value *scores[] = {json("{'score': 0}"), json("{'score': 1}")};
    oa_value *definitions = oa_value_new_map();
    oa_value *results = oa_value_new_list();
    for (int id = 0; id < self->cases; id++) {
        double chances[OA__COUNT(names)];
        for (int check = 0; check < self->checks; check++)
            chances[check] = 0.2 + 0.1 * (id % 4) + 0.5 * draw(seed) - (check == 0 ? loss : 0);
        for (int repeat = 0; repeat < repeats; repeat++) {
            oa_value *checks = oa_value_new_map();
            for (int check = 0; check < self->checks; check++)
                oa__map_put_ref(&checks, names[check], scores[draw(seed) < chances[check]]);
            oa__list_push(&results, oa_value_pack("{s:i, s:t}", "id", id, "checks", checks));
        }
    }
    for (int check = 0; check < self->checks; check++)
        oa__map_put(&definitions, names[check], oa_value_new_bool(true));
    oa_value_free(scores[0]);
    oa_value_free(scores[1]);
    return oa_value_pack("{s:s, s:t, s:t}", "name", "x", "definitions", definitions, "results",
                         results);
}

/* The share of trials in which some check is found worse, as fails the gate. */
static double alarm_rate(world self, int trials) {
    uint64_t seed = 1;
    int alarms = 0;
    for (int trial = 0; trial < trials; trial++) {
        OA_AUTO(oa_value) before = simulate(&self, self.repeats_before, 0, &seed);
        OA_AUTO(oa_value) after = simulate(&self, self.repeats_after, self.loss, &seed);
        OA_AUTO(oa_value) diff = NULL;
        assert_ok(oa_eval_diff(before, after, &diff, ERR));
        const oa_value *checks = oa_value_get(diff, "checks");
        bool is_worse = false;
        for (size_t i = 0; i < oa_value_count(checks); i++)
            is_worse |= oa__field_is(oa_value_at(checks, i), "verdict", "worse");
        alarms += is_worse;
    }
    print_message("%d cases, %d checks, %d and %d repeats, loss %g: %d alarms in %d\n", self.cases,
                  self.checks, self.repeats_before, self.repeats_after, self.loss, alarms, trials);
    return (double)alarms / trials;
}

static void with_no_true_difference_the_gate_fails_at_most_one_time_in_twenty(void **state) {
    assert_true(alarm_rate((world){40, 1, 1, 1}, 500) <= 0.05);
    assert_true(alarm_rate((world){40, 8, 1, 1}, 500) <= 0.05);
    assert_true(alarm_rate((world){14, 5, 3, 3}, 500) <= 0.05);
    assert_true(alarm_rate((world){14, 5, 1, 4}, 500) <= 0.05);
}

static void a_real_loss_is_found(void **state) {
    assert_true(alarm_rate((world){100, 4, 1, 1, 0.3}, 100) >= 0.9);
}

int main(void) {
    return RUN_TESTS(TEST(a_hosts_function_is_a_check), TEST(running_out_of_memory_is_an_error),
                     TEST(a_variant_is_beaten_only_by_one_that_is_behind_in_nothing),
                     TEST(with_no_true_difference_the_gate_fails_at_most_one_time_in_twenty),
                     TEST(a_real_loss_is_found));
}
