/* Passes the library's warnings to the handler that the host set, each as one line of valid UTF-8.
 * Any thread may log, and no lock is held while the handler runs. With no handler, nothing is
 * printed. */
#include "base/log.h"

#include "base/text.h"
#include "base/thread.h"

#include <string.h>

/* Lines are built on the stack, so that running out of memory can be reported too. */
#define MAX_LINE_BYTES 2048

typedef struct log_handler {
    oa_log_fn call;
    void *data;
} log_handler;

static pthread_mutex_t handler_mutex = PTHREAD_MUTEX_INITIALIZER;
static log_handler current_handler;

void oa_set_log_handler(oa_log_fn handler, void *data) {
    OA__LOCKED(&handler_mutex);
    current_handler = (log_handler){handler, data};
}

static log_handler read_handler(void) {
    OA__LOCKED(&handler_mutex);
    return current_handler;
}

void oa__log(oa_log_level level, const char *format, ...) {
    log_handler handler = read_handler();
    if (!handler.call)
        return;
    char line[MAX_LINE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    for (size_t at = 0; (at += oa__utf8_valid_length(line + at, length - at)) < length;)
        line[at] = '?';
    oa__text_flatten(line, length);
    handler.call(level, line, handler.data);
}
