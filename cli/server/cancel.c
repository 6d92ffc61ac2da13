/* Handles DELETE /runs/ID. If this server has the run in flight, the loop stops it and waits for
 * its end. A worker then gives the run up in the store. */
#include "runs.h"

#include "failure.h"

#include <stdlib.h>

static oa_status cancel_stored(serve_call *call, oa_error **err) {
    serve_notifier *notifier = call->server->settings.notifier;
    OA_AUTO(oa_value) before = OA_MOVE(call->record);
    const char *id = cli_text_at(before, "run_id");
    serve_notice *notice = serve_promise_cancellation(notifier, before);
    oa_status status = oa_harness_cancel(call->pipeline->sessioned, id, err);
    if (status == OA_OK)
        status = serve_load_run(call, id, &call->record, err);
    /* Only a cancellation from outside raises the epoch. A run that stopped here has told. */
    if (cli_int_at(call->record, "epoch") > cli_int_at(before, "epoch"))
        serve_notice_send(notifier, notice, OA_FAILED);
    else if (status == OA_OK || status == OA_ERR_CONFLICT)
        serve_notice_withdraw(notifier, notice);
    else
        serve_notice_leave(notifier, notice);
    return status ? status : serve_get_run(call->request, err);
}

static void work(void *data) {
    serve_call *call = data;
    OA_AUTO(oa_error) error = NULL;
    if (cancel_stored(call, &error) != OA_OK)
        serve_report_error(call->request, error);
}

static void done(void *data) {
    const serve_call *call = data;
    http_end(call->request);
}

static void stop_run(http_request *request) {
    serve_call *call = serve_call_of(request);
    serve_run *run = serve_find_run(call->server, cli_text_at(call->record, "run_id"));
    if (run) {
        serve_run_abandon(run);
        serve_run_listen(run, &call->listener);
    } else {
        http_server_work(call->server->http, call->data);
    }
}

/* A signal may have started it again meanwhile. */
static void on_end(void *data, const serve_run *run) {
    (void)run;
    const serve_call *call = data;
    stop_run(call->request);
}

oa_status serve_delete_run(http_request *request, oa_error **err) {
    serve_call *call = serve_call_of(request);
    http_job *job = malloc(sizeof *job);
    OA_TRY(cli_made(job, err));
    *job = (http_job){work, done, call};
    call->data = job;
    call->free_data = free;
    call->listener.on_end = on_end;
    http_defer(request, stop_run);
    return OA_OK;
}
