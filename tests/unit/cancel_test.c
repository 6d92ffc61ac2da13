/* Tokens, latches and threads. A wait that should end has no deadline, so a lost wake-up hangs. */
#include "support/harness.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/thread.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define CROWD 300

static void cancelling_reaches_down_but_not_up(void **state) {
    OA_AUTO(oa_cancel) root = oa_cancel_new(NULL, OA_UNLIMITED);
    OA_AUTO(oa_cancel) middle = oa_cancel_new(root, OA_UNLIMITED);
    OA_AUTO(oa_cancel) leaf = oa_cancel_new(middle, OA_UNLIMITED);
    assert_ok(oa_cancel_sleep(leaf, 1, ERR));
    oa_cancel_request(middle);
    assert_fails(oa_cancel_sleep(leaf, OA_UNLIMITED, ERR), OA_ERR_CANCELLED, "cancelled", NULL);
    assert_ok(oa_cancel_check(root, ERR));
    assert_ok(oa_cancel_check(NULL, ERR));
}

static void a_child_keeps_the_earlier_deadline(void **state) {
    OA_AUTO(oa_cancel) parent = oa_cancel_new(NULL, 5);
    OA_AUTO(oa_cancel) child = oa_cancel_new(parent, OA_UNLIMITED - 1);
    assert_fails(oa_cancel_sleep(child, OA_UNLIMITED, ERR), OA_ERR_TIMEOUT, NULL, "timed out");
}

static void a_wait_has_a_deadline_of_its_own(void **state) {
    OA_AUTO(oa_cancel) token = oa_cancel_new(NULL, OA_UNLIMITED);
    oa__latch latch = {0};
    uint64_t deadline_ns = oa__deadline_after(2);
    assert_fails(oa__latch_wait(&latch, token, deadline_ns, ERR), OA_ERR_TIMEOUT, NULL, NULL);
    assert_true(oa__monotonic_ns() >= deadline_ns);
    assert_ok(oa_cancel_check(token, ERR));
    oa__latch_open(&latch);
    assert_ok(oa__latch_wait(&latch, token, deadline_ns, ERR));
}

static _Atomic(oa_cancel *) signalled_token;

static void on_alarm(int number) {
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): that it is safe is what we test. */
    oa_cancel_request(signalled_token);
}

/* The signal lands at varying points of the loop, some of them while a waiter is being listed. */
static void a_signal_handler_may_cancel_at_any_moment(void **state) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    for (int round = 0; round < 200; round++) {
        OA_AUTO(oa_cancel) token = oa_cancel_new(NULL, OA_UNLIMITED);
        signalled_token = token;
        struct itimerval soon = {.it_value.tv_usec = 1 + (long)random_below(300)};
        setitimer(ITIMER_REAL, &soon, NULL);
        while (oa__latch_wait(&(oa__latch){0}, token, 0, NULL) == OA_ERR_TIMEOUT)
            continue;
        assert_fails(oa_cancel_check(token, ERR), OA_ERR_CANCELLED, NULL, NULL);
    }
}

typedef struct sleeper {
    oa_cancel token;
    bool polls;
    oa_status status;
    oa__latch started;
    oa__latch finished;
} sleeper;

static void sleep_until_cancelled(void *argument) {
    sleeper *self = argument;
    oa__latch_open(&self->started);
    self->status = self->polls ? oa__cancel_poll(&self->token, NULL, 0, OA__NO_DEADLINE, NULL)
                               : oa_cancel_sleep(&self->token, OA_UNLIMITED, NULL);
    oa__latch_open(&self->finished);
}

/* The second round runs on the threads that the first left idle. */
static void tasks_all_run_at_once_and_one_request_wakes_them(void **state) {
    static sleeper crowd[CROWD];
    for (int round = 0; round < 2; round++) {
        OA_AUTO(oa_cancel) root = oa_cancel_new(NULL, OA_UNLIMITED);
        for (size_t i = 0; i < CROWD; i++) {
            crowd[i] = (sleeper){.polls = i % 3 == 0};
            oa__cancel_init(&crowd[i].token, root, OA__NO_DEADLINE);
            assert_ok(oa__thread_run(sleep_until_cancelled, &crowd[i], ERR));
            assert_ok(oa__latch_wait(&crowd[i].started, NULL, OA__NO_DEADLINE, ERR));
        }
        oa_cancel_request(root);
        for (size_t i = 0; i < CROWD; i++) {
            assert_ok(oa__latch_wait(&crowd[i].finished, NULL, OA__NO_DEADLINE, ERR));
            assert_int_equal(crowd[i].status, OA_ERR_CANCELLED);
        }
    }
}

static void wait_again_and_again(void *argument) {
    sleeper *self = argument;
    while (oa__latch_wait(&(oa__latch){0}, &self->token, 0, NULL) == OA_ERR_TIMEOUT)
        continue;
    oa__latch_open(&self->finished);
}

/* The other thread mostly holds the waiters' lock, and is then left to wake the sleeper. */
static void a_request_wakes_its_waiter_while_another_comes_and_goes(void **state) {
    sleeper busy = {0};
    oa__cancel_init(&busy.token, NULL, OA__NO_DEADLINE);
    assert_ok(oa__thread_run(wait_again_and_again, &busy, ERR));
    for (int round = 0; round < 100; round++) {
        sleeper one = {0};
        oa__cancel_init(&one.token, NULL, OA__NO_DEADLINE);
        assert_ok(oa__thread_run(sleep_until_cancelled, &one, ERR));
        assert_ok(oa__latch_wait(&one.started, NULL, OA__NO_DEADLINE, ERR));
        oa_cancel_request(&one.token);
        assert_ok(oa__latch_wait(&one.finished, NULL, OA__NO_DEADLINE, ERR));
        assert_int_equal(one.status, OA_ERR_CANCELLED);
    }
    oa_cancel_request(&busy.token);
    assert_ok(oa__latch_wait(&busy.finished, NULL, OA__NO_DEADLINE, ERR));
}

static void polling_reports_what_is_ready(void **state) {
    OA_AUTO(oa_cancel) token = oa_cancel_new(NULL, OA_UNLIMITED);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct pollfd input = {.fd = ends[0], .events = POLLIN};
    assert_fails(oa__cancel_poll(token, &input, 1, oa__deadline_after(1), ERR), OA_ERR_TIMEOUT,
                 NULL, NULL);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_ok(oa__cancel_poll(NULL, &input, 1, OA__NO_DEADLINE, ERR));
    assert_int_equal(input.revents, POLLIN);
    close(ends[0]);
    close(ends[1]);
}

typedef struct thread_facts {
    sigset_t mask;
    size_t stack_bytes;
    oa__latch gathered;
} thread_facts;

static void gather_facts(void *argument) {
    thread_facts *facts = argument;
    pthread_sigmask(SIG_BLOCK, NULL, &facts->mask);
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &facts->stack_bytes);
    pthread_attr_destroy(&attributes);
    oa__latch_open(&facts->gathered);
}

static void our_threads_have_a_full_stack_and_leave_signals_to_the_host(void **state) {
    thread_facts facts = {0};
    assert_ok(oa__thread_run(gather_facts, &facts, ERR));
    assert_ok(oa__latch_wait(&facts.gathered, NULL, OA__NO_DEADLINE, ERR));
    assert_true(facts.stack_bytes >= 8 << 20);
    assert_true(sigismember(&facts.mask, SIGINT) && sigismember(&facts.mask, SIGPIPE));
    assert_false(sigismember(&facts.mask, SIGSEGV));
    pthread_sigmask(SIG_BLOCK, NULL, &facts.mask);
    assert_false(sigismember(&facts.mask, SIGINT));
}

int main(void) {
    return RUN_TESTS(
        TEST(cancelling_reaches_down_but_not_up), TEST(a_child_keeps_the_earlier_deadline),
        TEST(a_wait_has_a_deadline_of_its_own), TEST(a_signal_handler_may_cancel_at_any_moment),
        TEST(tasks_all_run_at_once_and_one_request_wakes_them),
        TEST(a_request_wakes_its_waiter_while_another_comes_and_goes),
        TEST(polling_reports_what_is_ready),
        TEST(our_threads_have_a_full_stack_and_leave_signals_to_the_host));
}
