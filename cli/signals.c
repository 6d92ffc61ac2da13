/* Turns SIGINT, SIGTERM and SIGHUP into the cancellation of one token, and remembers which came
 * first. Commands that run pipelines call it. The handler may use only what is safe in a signal
 * handler. */
#include "signals.h"

#include "clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Wrappers such as timeout(1) deliver one signal twice, which must not skip the saving. */
enum {
    ECHO_MS = 1000
};

static oa_cancel *stop;
static atomic_int first_signal;
static atomic_llong first_signal_ms;
static _Atomic(oa_cancel *) diverted_to;
static atomic_bool was_diverted;

static void on_signal(int number) {
    long long now_ms = (long long)cli_now_ms();
    bool diverts = number == SIGINT && diverted_to && !first_signal;
    if (diverts && !was_diverted) {
        first_signal_ms = now_ms;
        was_diverted = true;
        oa_cancel_request(diverted_to);
    } else if (!diverts && !first_signal) {
        first_signal_ms = now_ms;
        first_signal = number;
        oa_cancel_request(stop);
    } else if (now_ms - first_signal_ms >= ECHO_MS) {
        _exit(CLI_EXIT_SIGNALLED + number);
    }
}

oa_status cli_stop_token(const oa_cancel **out, oa_error **err) {
    if (!stop)
        stop = oa_cancel_new(NULL, OA_UNLIMITED);
    *out = stop;
    return cli_made(stop, err);
}

oa_status cli_catch_signals(const oa_cancel **out, oa_error **err) {
    OA_TRY(cli_stop_token(out, err));
    struct sigaction catch = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct sigaction on_hangup;
    sigfillset(&catch.sa_mask);
    sigaction(SIGINT, &catch, NULL);
    sigaction(SIGTERM, &catch, NULL);
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &catch, NULL);
    /* A closed pipe is an error to report, and tools need their exit statuses. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    return OA_OK;
}

int cli_signal_exit_status(void) {
    int number = first_signal ? first_signal : was_diverted ? SIGINT : 0;
    return number ? CLI_EXIT_SIGNALLED + number : 0;
}

void cli_divert_interrupt(oa_cancel *token) {
    diverted_to = token;
    was_diverted = false;
}

void cli_let_signals_end_reads(bool they_do) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < CLI_COUNT(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler != on_signal)
            continue;
        action.sa_flags = they_do ? 0 : SA_RESTART;
        sigaction(numbers[i], &action, NULL);
    }
}
