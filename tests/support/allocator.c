/* The allocator of every test program. It counts, and fails on demand. */
#include "support/harness.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define SETTLE_STEP_US 500
#define SETTLE_STEPS 20000

/* Relaxed, so that counting does not order threads and hide their races from ThreadSanitizer. */
#define ADD(counter, amount) atomic_fetch_add_explicit(&(counter), amount, memory_order_relaxed)
#define READ(counter) atomic_load_explicit(&(counter), memory_order_relaxed)

static atomic_size_t live;
static atomic_size_t total;
static atomic_size_t total_bytes;

/* The allocations numbered from `first_fault` to `last_fault` fail. 0 is none. */
static atomic_size_t first_fault;
static atomic_size_t last_fault;
static atomic_size_t attempts;
static size_t planned_first_fault;
static _Thread_local int pauses;

static bool should_fail(void) {
    size_t first = READ(first_fault);
    if (!first || pauses)
        return false;
    size_t attempt = ADD(attempts, 1) + 1;
    return attempt >= first && attempt <= READ(last_fault);
}

static void *counting_allocator(void *block, size_t size, void *data) {
    if (size == 0) {
        free(block);
        atomic_fetch_sub_explicit(&live, 1, memory_order_release);
        return NULL;
    }
    size_t added = block ? 0 : 1;
    void *resized = should_fail() ? NULL : realloc(block, size);
    if (resized) {
        ADD(live, added);
        ADD(total, 1);
        ADD(total_bytes, size);
    }
    return resized;
}

__attribute__((constructor)) static void install(void) {
    if (oa_set_allocator(counting_allocator, NULL) != OA_OK)
        abort();
}

size_t live_allocations(void) {
    return atomic_load_explicit(&live, memory_order_acquire);
}

size_t total_allocations(void) {
    return READ(total);
}

size_t total_allocated_bytes(void) {
    return READ(total_bytes);
}

bool allocations_settle_to(size_t expected) {
    end_allocation_faults(); /* an assertion may have cut a sweep short */
    for (int step = 0; step < SETTLE_STEPS && live_allocations() > expected; step++)
        usleep(SETTLE_STEP_US);
    return live_allocations() <= expected;
}

void pause_allocation_faults(void) {
    pauses++;
}

void resume_allocation_faults(void) {
    pauses--;
}

void end_allocation_faults(void) {
    atomic_store(&first_fault, 0);
}

void restart_allocation_faults(void) {
    atomic_store(&attempts, 0);
    atomic_store(&first_fault, planned_first_fault);
}

/* Whether the run got as far as its fault. */
static bool run_with_fault(scenario_fn scenario, void *data, size_t first, bool lasting) {
    const char *mode = lasting ? " and all after it" : "";
    forget_error();
    size_t before = live_allocations();
    atomic_store(&last_fault, lasting ? SIZE_MAX : first);
    planned_first_fault = first;
    restart_allocation_faults();
    oa_error *error = NULL;
    oa_status status = scenario(data, &error);
    bool fired = atomic_load(&attempts) >= first;
    if (status != OA_OK && !fired)
        fail_msg("the scenario fails with no fault: %s", oa_error_summary(error));
    if (status != OA_OK && !error)
        fail_msg("failing allocation %zu%s gives a status but no error", first, mode);
    oa_error_free(error);
    forget_error();
    if (!allocations_settle_to(before))
        fail_msg("failing allocation %zu%s leaks %zu", first, mode, live_allocations() - before);
    return fired;
}

void sweep_allocations(scenario_fn scenario, void *data) {
    for (int lasting = 0; lasting <= 1; lasting++) {
        size_t first = 1;
        while (run_with_fault(scenario, data, first, lasting))
            first++;
        if (first == 1)
            fail_msg("%s", "the scenario allocates nothing");
    }
}
