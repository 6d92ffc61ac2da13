#include "span_log.h"

#include <pthread.h>
#include <stdlib.h>

struct cli_span_log {
    pthread_mutex_t mutex;
    oa_value *spans;
    oa_value *parents; /* the keys of a map: the ids of the kept spans' parents */
    size_t left_out;
};

static oa_status keep(cli_span_log *log, const oa_value *span, oa_error **err) {
    const oa_value *parent = oa_value_get(span, "parent_span_id");
    if (oa_value_count(log->spans) >= CLI_MAX_LOGGED_SPANS &&
        !oa_value_find(log->parents, oa_value_get(span, "span_id"))) {
        log->left_out++;
        return OA_OK;
    }
    if (oa_value_string(parent))
        OA_TRY(oa_value_put(&log->parents, parent, oa_value_new_null(), err));
    return oa_value_append(&log->spans, span, err);
}

static oa_status receive(const oa_span *span, void *data, oa_error **err) {
    cli_span_log *log = data;
    OA_AUTO(oa_value) described = NULL;
    OA_TRY(oa_span_describe(span, &described, err));
    pthread_mutex_lock(&log->mutex);
    oa_status status = keep(log, described, err);
    pthread_mutex_unlock(&log->mutex);
    return status;
}

static void free_log(void *data) {
    cli_span_log *log = data;
    oa_value_free(log->spans);
    oa_value_free(log->parents);
    pthread_mutex_destroy(&log->mutex);
    free(log);
}

oa_status cli_span_log_open(cli_span_log **log, oa_observer **observer, oa_error **err) {
    *log = calloc(1, sizeof **log);
    OA_TRY(cli_made(*log, err));
    pthread_mutex_init(&(*log)->mutex, NULL);
    OA_AUTO(oa_sink) sink = NULL;
    OA_TRY(oa_sink_new(&(oa_sink_backend){.span = receive, .data = *log, .free_data = free_log},
                       &sink, err));
    return oa_otel_observer_new(sink, &(oa_otel_options){.disable_exception_message = OA_ON},
                                observer, err);
}

oa_value *cli_span_log_take(cli_span_log *log, size_t *left_out) {
    pthread_mutex_lock(&log->mutex);
    oa_value *spans = OA_MOVE(log->spans);
    oa_value_free(OA_MOVE(log->parents));
    *left_out = log->left_out;
    log->left_out = 0;
    pthread_mutex_unlock(&log->mutex);
    return spans ? spans : oa_value_new_list();
}
