/* The counters of a batch's budget, as a kill at any moment would leave them. tests/cli has whole
 * batches with budgets. */
#include "support/harness.h"

#include "batch/spend.h"
#include "provider/budget.h"

#include <openarmature/openarmature.h>

enum {
    CALLS = 2000,
    ESTIMATE = 3, /* of a call, which then costs 1 */
    MOST_AHEAD = 48
};

typedef struct fixture {
    oa__batch_record saved;
    oa__spend *spend;
    oa_budget *budget;
} fixture;

static void fixture_clear(fixture *self) {
    oa_budget_free(self->budget);
    oa_store_free(self->saved.store);
}

static void fixture_init(fixture *self, double limit) {
    assert_ok(oa_store_open(OA_STORE_MEMORY, NULL, &self->saved.store, ERR));
    assert_ok(oa__spend_new(limit, &self->spend, &self->budget, ERR));
    oa__spend_attach(self->spend, &self->saved, NULL);
    oa__spend_begin_blocks(self->spend);
}

#define FIXTURE(name, limit)                                                                \
    __attribute__((cleanup(fixture_clear))) fixture name = {{.id = "abc", .execution = 1}}; \
    fixture_init(&(name), limit)

static double estimate(void *data, bool alone) {
    (void)data;
    (void)alone;
    return ESTIMATE;
}

static oa_status reserve(const fixture *self, oa_error **err) {
    double reserved = 0;
    return oa__budget_reserve(self->budget, &(oa__cost_estimate){estimate}, NULL, &reserved, err);
}

/* What the next execution would start from. */
static double stored(const fixture *self) {
    oa__batch_record next = self->saved;
    next.execution++;
    double spent = 0;
    assert_ok(oa__spend_so_far(&next, 0, &spent, ERR));
    return spent;
}

static void assert_stored(const fixture *self, int calls, int most_ahead) {
    double ahead = stored(self) - calls;
    assert_true(ahead > -1e-6 && ahead < most_ahead + 1e-6);
}

static void a_kill_never_loses_a_call_and_adds_few(void **state) {
    FIXTURE(self, 100 * CALLS);
    int changes = 0;
    for (int calls = 1; calls <= CALLS; calls++) {
        double before = stored(&self);
        assert_ok(reserve(&self, ERR));
        assert_stored(&self, calls, MOST_AHEAD);
        oa__budget_settle(self.budget, ESTIMATE, 1);
        assert_stored(&self, calls, calls < 64 ? 0 : MOST_AHEAD);
        changes += stored(&self) != before;
    }
    assert_true(changes < CALLS / 4);
    assert_ok(oa__spend_end_blocks(self.spend, ERR));
    assert_stored(&self, CALLS, 0);
}

static void the_budget_is_used_to_its_end_and_no_further(void **state) {
    FIXTURE(self, 2 * CALLS);
    for (int calls = 0; calls + ESTIMATE <= 2 * CALLS; calls++) {
        assert_ok(reserve(&self, ERR));
        oa__budget_settle(self.budget, ESTIMATE, 1);
    }
    assert_fails(reserve(&self, ERR), OA_ERR_LIMIT, "budget_exceeded", "budget");
    assert_stored(&self, 2 * CALLS - ESTIMATE + 1, 0);
}

static void a_call_that_costs_more_than_a_block_is_stored_at_once(void **state) {
    FIXTURE(self, 100 * CALLS);
    for (int calls = 1; calls <= CALLS; calls++) {
        assert_ok(reserve(&self, ERR));
        oa__budget_settle(self.budget, ESTIMATE, calls < CALLS ? 1 : 1001);
    }
    assert_stored(&self, CALLS + 1000, MOST_AHEAD);
    assert_ok(oa__spend_end_blocks(self.spend, ERR));
    assert_stored(&self, CALLS + 1000, 0);
}

int main(void) {
    return RUN_TESTS(TEST(a_kill_never_loses_a_call_and_adds_few),
                     TEST(the_budget_is_used_to_its_end_and_no_further),
                     TEST(a_call_that_costs_more_than_a_block_is_stored_at_once));
}
