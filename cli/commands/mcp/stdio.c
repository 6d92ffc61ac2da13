/* Carries MCP's messages on standard input and output, for `oa mcp`. One thread polls the input and
 * each call's run (async.h), and is the only one to write. mcp_server.h has the protocol. */
#include "commands/mcp/stdio.h"

#include "options/arguments.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 65536,
    /* A signal may go to another thread, and so not end the poll. */
    POLL_MS = 200
};

typedef struct tool_call {
    oa_value *asked; /* oa_mcp_server_receive()'s `call` */
    oa_async *async;
    int64_t progress;
    bool cancelled; /* by the client, which wants no reply */
} tool_call;

typedef struct mcp_server {
    const cli_arguments *arguments;
    const oa_pipeline *pipeline;
    const oa_invoke_options *invoking;
    struct evbuffer *line;
    bool is_too_long;
    bool input_ended;
    tool_call calls[CLI_MCP_MAX_CALLS];
    size_t call_count;
} mcp_server;

static void remove_call(mcp_server *self, size_t index) {
    oa_async_free(self->calls[index].async);
    oa_value_free(self->calls[index].asked);
    self->calls[index] = self->calls[--self->call_count];
}

static void server_clear(mcp_server *self) {
    for (size_t i = 0; i < self->call_count; i++)
        oa_async_cancel(self->calls[i].async);
    while (self->call_count > 0)
        remove_call(self, 0);
    if (self->line)
        evbuffer_free(self->line);
}

static oa_status send_message(const oa_value *message, oa_error **err) {
    OA_TRY(cli_print_json(message, err));
    return fflush(stdout) == 0 ? OA_OK : oa_fail(err, OA_ERR_IO, "the client has gone");
}

/* Replying. */

/* Clients start us in a folder of their choice, and the default store is found from there. */
static oa_value *how_to_answer(const mcp_server *self, const char *run_id) {
    char *text = NULL;
    FILE *out = open_memstream(&text, &(size_t){0});
    if (!out)
        return NULL;
    char *folder = getcwd(NULL, 0);
    const char *store = cli_value(self->arguments, "store");
    fputs("Ask the user to answer it at a terminal: cd ", out);
    cli_put_quoted(folder ? folder : ".", out);
    fputs(" && oa resume ", out);
    cli_put_quoted(cli_operand(self->arguments, 0), out);
    fprintf(out, " %s%s", run_id, store ? " --store " : "");
    if (store)
        cli_put_quoted(cli_without_secrets(store), out);
    oa_value *made = fclose(out) == 0 ? oa_value_new_string(text) : NULL;
    free(folder);
    free(text);
    return made;
}

static oa_status refuse_call(const oa_value *asked, const oa_error *error, oa_error **err) {
    const char *category = oa_error_derived_category(error);
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) result =
        oa_value_pack("{s:{s:s, s:s}}", "error", "category",
                      category ? category : "invalid_request", "message", oa_error_summary(error));
    OA_TRY(cli_made(result, err));
    OA_TRY(oa_mcp_server_reply(asked, result, NULL, &reply, err));
    return send_message(reply, err);
}

static oa_status answer_call(const mcp_server *self, const tool_call *call, oa_error **err) {
    OA_AUTO(oa_outcome) outcome = NULL;
    OA_AUTO(oa_error) error = NULL;
    oa_status status = oa_async_finish(call->async, &outcome, &error);
    if (call->cancelled)
        return OA_OK;
    if (!outcome)
        return refuse_call(call->asked, error, err);
    const char *run_id = oa_outcome_run_id(outcome);
    cli_warn_if_scripted(oa_outcome_usage(outcome));
    if (status != OA_OK && oa_outcome_ending(outcome) == OA_FAILED)
        cli_say("oa: run %s failed: %s", run_id, oa_error_summary(error));
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) reply = NULL;
    OA_AUTO(oa_value) advice = how_to_answer(self, run_id);
    OA_TRY(oa_pipeline_result(self->pipeline, outcome, &result, err));
    OA_TRY(oa_mcp_server_reply(call->asked, result, oa_value_string(advice), &reply, err));
    return send_message(reply, err);
}

static oa_status report_progress(tool_call *call, oa_error **err) {
    for (const oa_event *event; (event = oa_async_next(call->async));) {
        if (call->cancelled || oa_event_get_kind(event) != OA_EVENT_NODE_STARTED)
            continue;
        OA_AUTO(oa_value) notice = NULL;
        OA_TRY(oa_mcp_server_progress(call->asked, ++call->progress, oa_event_node_name(event),
                                      &notice, err));
        OA_TRY(send_message(notice, err));
        break; /* a busy run must not keep a cancellation from being read */
    }
    return OA_OK;
}

/* Receiving. */

static oa_status start_call(mcp_server *self, const oa_value *asked, oa_error **err) {
    if (self->call_count == CLI_MCP_MAX_CALLS)
        return oa_fail_with(err, OA_ERR_LIMIT, &(oa_error_options){.category = "overloaded"},
                            "%d calls are in flight; try again shortly", CLI_MCP_MAX_CALLS);
    oa_invoke_options options = *self->invoking;
    options.traceparent = cli_text_at(asked, "traceparent");
    options.tracestate = cli_text_at(asked, "tracestate");
    oa_async_options watching = {
        .events = oa_value_get(asked, "progress_token") ? OA_EVENT_BIT(OA_EVENT_NODE_STARTED) : 0};
    oa_async *async = NULL;
    OA_TRY(oa_graph_start(oa_pipeline_graph(self->pipeline), oa_value_get(asked, "input"), &options,
                          &watching, &async, err));
    self->calls[self->call_count++] = (tool_call){oa_value_ref(asked), async};
    return OA_OK;
}

static oa_status receive(mcp_server *self, const oa_value *message, oa_error **err) {
    OA_AUTO(oa_value) asked = NULL;
    OA_TRY(oa_mcp_server_receive(self->pipeline, message, NULL, NULL, &asked, err));
    if (oa_value_get(asked, "reply"))
        return send_message(oa_value_get(asked, "reply"), err);
    const oa_value *cancelled = oa_value_get(asked, "cancel");
    for (tool_call *at = self->calls; cancelled && at < self->calls + self->call_count; at++)
        if (oa_value_equal(oa_value_get(at->asked, "id"), cancelled)) {
            at->cancelled = true;
            oa_async_cancel(at->async);
        }
    const oa_value *call = oa_value_get(asked, "call");
    OA_AUTO(oa_error) error = NULL;
    return call && start_call(self, call, &error) ? refuse_call(call, error, err) : OA_OK;
}

static oa_status end_line(mcp_server *self, oa_error **err) {
    size_t length = evbuffer_get_length(self->line);
    const char *text = (const char *)evbuffer_pullup(self->line, -1);
    bool is_blank = !self->is_too_long && (!text || (length == 1 && *text == '\r'));
    OA_AUTO(oa_value) message = NULL;
    OA_AUTO(oa_error) error = NULL;
    if (self->is_too_long)
        cli_say("oa: warning: a message is longer than %zu bytes", CLI_MCP_MAX_LINE_BYTES);
    else if (!is_blank && oa_value_parse_json(text, length, &message, &error) != OA_OK)
        cli_say("oa: warning: a message cannot be read: %s", oa_error_summary(error));
    evbuffer_drain(self->line, length);
    self->is_too_long = false;
    return is_blank ? OA_OK : receive(self, message, err);
}

static oa_status read_input(mcp_server *self, oa_error **err) {
    char bytes[READ_BYTES];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return OA_OK;
    self->input_ended = count <= 0;
    if (self->input_ended)
        return end_line(self, err);
    for (const char *at = bytes, *end = bytes + count; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline : end) - at);
        self->is_too_long |= evbuffer_get_length(self->line) + length > CLI_MCP_MAX_LINE_BYTES;
        if (!self->is_too_long && evbuffer_add(self->line, at, length) != 0)
            return cli_made(NULL, err);
        if (!newline)
            break;
        OA_TRY(end_line(self, err));
        at = newline + 1;
    }
    return OA_OK;
}

static oa_status take_turn(mcp_server *self, oa_error **err) {
    struct pollfd ready[CLI_MCP_MAX_CALLS + 1];
    size_t count = self->call_count;
    for (size_t i = 0; i < count; i++)
        ready[i] = (struct pollfd){oa_async_fd(self->calls[i].async), POLLIN};
    ready[count] = (struct pollfd){self->input_ended ? -1 : STDIN_FILENO, POLLIN};
    if (poll(ready, count + 1, POLL_MS) <= 0)
        return OA_OK;
    for (size_t i = count; i-- > 0;) {
        if (!ready[i].revents)
            continue;
        OA_TRY(report_progress(&self->calls[i], err));
        if (!oa_async_ended(self->calls[i].async))
            continue;
        OA_TRY(answer_call(self, &self->calls[i], err));
        remove_call(self, i);
    }
    return ready[count].revents ? read_input(self, err) : OA_OK;
}

oa_status cli_mcp_serve(const cli_arguments *arguments, const oa_pipeline *pipeline,
                        const oa_invoke_options *invoking, oa_error **err) {
    __attribute__((cleanup(server_clear)))
    mcp_server self = {arguments, pipeline, invoking, evbuffer_new()};
    OA_TRY(cli_made(self.line, err));
    while (!self.input_ended || self.call_count > 0) {
        OA_TRY(take_turn(&self, err));
        self.input_ended |= oa_cancel_check(invoking->cancel, NULL) != OA_OK;
    }
    return OA_OK;
}
