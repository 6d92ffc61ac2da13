/* The few things that the Python package cannot do, or not cheaply, through cffi alone. */
#ifndef OA_PYTHON_BRIDGE_H
#define OA_PYTHON_BRIDGE_H

#include <openarmature/openarmature.h>

/* Each call from Python gives up the GIL and takes it again. So these two fetch what every node and
 * edge needs before they enter Python, which takes the reference to the state. */
oa_status bridge_node(oa_step *step, oa_error **err);
oa_status bridge_route(oa_route *route, oa_error **err);
oa_status python_node(void *data, oa_value *state, oa_step *step, oa_error **err);
oa_status python_route(void *data, oa_value *state, oa_route *route, oa_error **err);
/* Takes the value. */
oa_status bridge_write(oa_step *step, const char *field, oa_value *value, oa_error **err);

/* oa_fail_with(), which is a macro. */
oa_status bridge_fail(oa_error **err, oa_status status, const oa_error_options *options,
                      const char *summary);

/* The log's handler, and whether this thread is in it. */
void bridge_log(oa_log_level level, const char *text, void *data);
bool bridge_is_logging(void);
void python_log(oa_log_level level, const char *text);

/* Gives a token that the next SIGINT cancels, after which Python's own handler runs as usual. Call
 * it on the main thread, while Python has a handler. NULL if memory ran out. */
const oa_cancel *bridge_interrupt_token(void);
/* For the child of a fork, where a lock of the library's may be held for good. */
void bridge_forget_interrupts(void);

#endif
