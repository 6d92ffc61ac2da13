/* Helps the Python package where cffi is not enough: it saves calls on each step, and lets Ctrl-C
 * end a wait in the library, during which Python runs no signal handler. Only the package calls it,
 * always without the GIL. */
#include "bridge.h"

#include <signal.h>
#include <stdatomic.h>

oa_status bridge_node(oa_step *step, oa_error **err) {
    return python_node(oa_step_data(step), oa_value_ref(oa_step_state(step)), step, err);
}

oa_status bridge_route(oa_route *route, oa_error **err) {
    return python_route(oa_route_data(route), oa_value_ref(oa_route_state(route)), route, err);
}

oa_status bridge_write(oa_step *step, const char *field, oa_value *value, oa_error **err) {
    return oa_step_write_take(step, field, &value, err);
}

oa_status bridge_fail(oa_error **err, oa_status status, const oa_error_options *options,
                      const char *summary) {
    return oa_fail_with(err, status, options, "%s", summary);
}

static _Thread_local int log_depth;

void bridge_log(oa_log_level level, const char *text, void *data) {
    (void)data;
    log_depth++;
    python_log(level, text);
    log_depth--;
}

bool bridge_is_logging(void) {
    return log_depth > 0;
}

/* One that was cancelled is never freed, since runs may still point at it. */
static _Atomic(oa_cancel *) interrupt_token;
static _Atomic(void (*)(int)) pythons_handler;

static void on_interrupt(int number) {
    /* Python hears first, so that it has a KeyboardInterrupt by the time that the run ends. */
    pythons_handler(number);
    oa_cancel_request(interrupt_token);
}

const oa_cancel *bridge_interrupt_token(void) {
    if (!interrupt_token || oa_cancel_check(interrupt_token, NULL) != OA_OK)
        interrupt_token = oa_cancel_new(NULL, OA_UNLIMITED);
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && !(action.sa_flags & SA_SIGINFO) &&
        action.sa_handler != on_interrupt && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN) {
        pythons_handler = action.sa_handler;
        action.sa_handler = on_interrupt;
        sigaction(SIGINT, &action, NULL);
    }
    return interrupt_token;
}

void bridge_forget_interrupts(void) {
    interrupt_token = NULL;
}
