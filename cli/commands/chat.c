/* `oa chat`: runs each message of standard input as a turn of one session. main.c calls it. On a
 * terminal it asks for approvals, and Ctrl-C ends only the turn. A pipe approves nothing, since its
 * lines were written before anyone saw the call. */
#include "commands/invocation.h"

#include "signals.h"
#include "terminal/approval.h"
#include "terminal/chat_view.h"
#include "terminal/line_editor.h"
#include "terminal/terminal.h"

#include <string.h>

typedef struct chat {
    const cli_arguments *arguments;
    bool is_attended;
    oa_pipeline *pipeline;
    oa_harness *harness;
    cli_line_editor *editor;
    oa_value *input, *metadata;
    const char *field;    /* that takes a message's text, or NULL to append to `messages` */
    oa_value *session_id; /* NULL until the first turn, unless it was given */
    uint64_t max_steps;
    const oa_cancel *stop;
    oa_cancel *interrupt; /* of the current turn */
    int exit_status;
} chat;

static void chat_clear(chat *self) {
    cli_divert_interrupt(NULL);
    oa_cancel_free(self->interrupt);
    cli_line_editor_free(self->editor);
    oa_harness_free(self->harness);
    oa_pipeline_free(self->pipeline);
    oa_value_free(self->input);
    oa_value_free(self->metadata);
    oa_value_free(self->session_id);
}

static bool has_category(const oa_error *error, const char *category) {
    return oa_error_category(error) && strcmp(oa_error_category(error), category) == 0;
}

/* One turn. */

/* Runs it or goes on with it, and shows what it says. `*turn` has any failure of its own. */
static oa_status advance(chat *self, cli_chat_view *view, const oa_value *input,
                         oa_invoke_options options, oa_turn **turn, oa_error **err) {
    OA_AUTO(oa_observer) observer = NULL;
    OA_TRY(cli_chat_view_observer(view, &observer, err));
    options.observers = &observer;
    options.observer_count = 1;
    options.cancel = self->interrupt;
    options.max_steps = self->max_steps;
    options.allow_file_paths = OA_ON;
    OA_AUTO(oa_error) failure = NULL;
    (void)!oa_harness_dispatch(self->harness, OA_PATH_UNKNOWN, input, &options, turn, &failure);
    OA_TRY(oa_graph_drain(oa_pipeline_graph(self->pipeline), OA_UNLIMITED, NULL, err));
    OA_TRY(cli_made(*turn, err));
    return cli_chat_view_show(view, oa_turn_replies(*turn), err);
}

static oa_status settle_approvals(chat *self, cli_chat_view *view, oa_turn **turn, oa_error **err) {
    __attribute__((cleanup(cli_approvals_clear))) cli_approvals approvals = {0};
    while (self->is_attended) {
        OA_AUTO(oa_value) answers = NULL;
        OA_TRY(cli_ask_approvals(&approvals, oa_turn_outcome(*turn), &answers, err));
        if (!answers)
            break;
        oa_invoke_options options = {.resume = oa_outcome_run_id(oa_turn_outcome(*turn)),
                                     .signals = answers};
        OA_AUTO(oa_turn) next = NULL;
        OA_TRY(advance(self, view, NULL, options, &next, err));
        if (has_category(oa_turn_error(next), "suspension_resume_payload_invalid")) {
            cli_report(oa_turn_error(next));
        } else {
            oa_turn_free(*turn);
            *turn = OA_MOVE(next);
        }
    }
    return OA_OK;
}

static oa_status conclude(chat *self, const cli_chat_view *view, const oa_turn *turn,
                          oa_error **err) {
    const oa_outcome *outcome = oa_turn_outcome(turn);
    oa_ending ending = oa_turn_ending(turn);
    cli_warn_if_scripted(oa_outcome_usage(outcome));
    if (ending == OA_COMPLETED) {
        if (oa_value_count(view->shown) == 0)
            cli_say("oa: the turn added no reply to \"messages\"");
        self->exit_status = self->is_attended ? CLI_EXIT_OK : self->exit_status;
    } else if (cli_signal_exit_status()) {
        cli_say("oa: the turn is stopped");
        if (ending == OA_SUSPENDED && oa_cancel_check(self->stop, NULL) == OA_OK)
            OA_TRY(oa_harness_cancel(self->harness, oa_outcome_run_id(outcome), err));
        self->exit_status = CLI_EXIT_OK;
    } else {
        if (outcome)
            cli_explain_outcome(self->arguments, oa_pipeline_graph(self->pipeline), outcome);
        else
            cli_report(oa_turn_error(turn));
        self->exit_status = ending == OA_SUSPENDED ? CLI_EXIT_PAUSED : CLI_EXIT_FAILED;
    }
    return OA_OK;
}

static oa_status take_turn(chat *self, const oa_value *input, oa_invoke_options options,
                           oa_turn **turn, oa_error **err) {
    __attribute__((cleanup(cli_chat_view_clear))) cli_chat_view view = {0};
    OA_TRY(advance(self, &view, input, options, turn, err));
    if (!self->session_id && oa_turn_outcome(*turn))
        OA_TRY(cli_made(self->session_id = oa_value_new_string(oa_turn_session_id(*turn)), err));
    if (has_category(oa_turn_error(*turn), "session_paused"))
        return OA_OK;
    OA_TRY(settle_approvals(self, &view, turn, err));
    return conclude(self, &view, *turn, err);
}

static oa_status make_input(const chat *self, const oa_value *text, oa_value **out,
                            oa_error **err) {
    *out = oa_value_ref(self->input);
    if (self->field)
        return oa_value_set(out, self->field, text, err);
    return oa_value_set_take(
        out, "messages", OA_TEMP(oa_value_pack("[{s:s, s:v}]", "role", "user", "content", text)),
        err);
}

/* An earlier turn that is still paused comes first. */
static oa_status send_message(chat *self, const oa_value *text, oa_error **err) {
    OA_AUTO(oa_value) input = NULL;
    OA_TRY(make_input(self, text, &input, err));
    oa_invoke_options options = {.session_id = oa_value_string(self->session_id),
                                 .metadata = self->metadata,
                                 .labels =
                                     oa_value_get(oa_pipeline_describe(self->pipeline), "labels")};
    for (;;) {
        OA_AUTO(oa_turn) turn = NULL;
        OA_TRY(take_turn(self, input, options, &turn, err));
        if (!has_category(oa_turn_error(turn), "session_paused"))
            return OA_OK;
        oa_invoke_options earlier = {
            .resume = cli_text_at(oa_error_fields(oa_turn_error(turn)), "run_id")};
        OA_AUTO(oa_turn) paused = NULL;
        cli_say("oa: an earlier turn of this session is paused");
        OA_TRY(take_turn(self, NULL, earlier, &paused, err));
        if (oa_turn_ending(paused) != OA_COMPLETED) {
            cli_say("oa: your message was not sent");
            return OA_OK;
        }
    }
}

/* The conversation. */

static oa_status renew_interrupt(chat *self, oa_error **err) {
    oa_cancel *fresh = oa_cancel_new(self->stop, OA_UNLIMITED);
    OA_TRY(cli_made(fresh, err));
    if (self->is_attended)
        cli_divert_interrupt(fresh);
    oa_cancel_free(self->interrupt);
    self->interrupt = fresh;
    return OA_OK;
}

static oa_status converse(chat *self, oa_error **err) {
    while (oa_cancel_check(self->stop, NULL) == OA_OK && !ferror(stdout)) {
        OA_AUTO(oa_value) text = NULL;
        OA_TRY(renew_interrupt(self, err));
        OA_TRY(cli_read_message(self->editor, &text, err));
        if (!text && !cli_signal_exit_status())
            break;
        if (text)
            OA_TRY(send_message(self, text, err));
        if (self->exit_status == CLI_EXIT_PAUSED && !self->is_attended)
            break;
    }
    return OA_OK;
}

static void print_farewell(const chat *self) {
    if (!self->session_id || cli_value(self->arguments, "session") ||
        cli_wants_no_store(self->arguments))
        return;
    cli_say("oa: to go on with this conversation, add --session %s",
            oa_value_string(self->session_id));
}

/* Setting out. */

/* A required text that nothing else fills can only be meant for the message. */
static const char *find_lone_input(const chat *self, const oa_value *fields) {
    const char *found = NULL;
    for (size_t i = 0; i < oa_value_count(fields); i++) {
        const oa_value *name = oa_value_key_at(fields, i);
        const char *type = cli_text_at(oa_value_at(fields, i), "type");
        if (oa_value_get(oa_value_at(fields, i), "default") || oa_value_find(self->input, name))
            continue;
        if (found || strcmp(type, "string") != 0)
            return NULL;
        found = oa_value_string(name);
    }
    return found;
}

static oa_status choose_field(chat *self, oa_error **err) {
    oa_graph *graph = oa_pipeline_graph(self->pipeline);
    const oa_value *fields = oa_value_get(oa_graph_describe(graph), "fields");
    const char *reducer = cli_text_at(oa_value_get(fields, "messages"), "reducer");
    if (!reducer || strcmp(reducer, "last_write_wins") == 0)
        return oa_fail(err, OA_ERR_INVALID,
                       "a chat needs this field in the pipeline's state: "
                       "messages: {type: list, default: [], reducer: append}");
    self->field = cli_value(self->arguments, "field");
    if (!self->field)
        self->field = find_lone_input(self, fields);
    OA_AUTO(oa_value) text = oa_value_new_string("Hello");
    OA_AUTO(oa_value) input = NULL;
    OA_TRY(cli_made(text, err));
    OA_TRY(make_input(self, text, &input, err));
    /* A session may supply what the input lacks. */
    return self->session_id ? OA_OK : oa_graph_check_input(graph, input, err);
}

/* Without a store, the conversation lasts as long as the process. */
static oa_status load(chat *self, oa_error **err) {
    OA_AUTO(oa_value) overrides = NULL;
    OA_TRY(cli_read_overrides(self->arguments, &overrides, err));
    oa_pipeline_options loading = {.overrides = overrides, .stream_replies = OA_ON};
    OA_TRY(cli_read_call_options(self->arguments, &loading, err));
    if (!cli_wants_no_store(self->arguments))
        return cli_load_pipeline(self->arguments, loading, &self->pipeline, err);
    if (self->session_id)
        return oa_fail(err, OA_ERR_INVALID, "--session needs a store, and the store is \"none\"");
    OA_AUTO(oa_store) memory = NULL;
    OA_TRY(oa_store_open(OA_STORE_MEMORY, NULL, &memory, err));
    loading.store = memory;
    return oa_pipeline_load(cli_operand(self->arguments, 0), &loading, &self->pipeline, err);
}

static oa_status prepare(chat *self, oa_error **err) {
    const cli_arguments *arguments = self->arguments;
    const char *input = cli_value(arguments, "input");
    if (input && strcmp(input, "-") == 0)
        return oa_fail(err, OA_ERR_INVALID, "standard input has the messages, so --input cannot");
    if (cli_value(arguments, "session"))
        OA_TRY(
            cli_made(self->session_id = oa_value_new_string(cli_value(arguments, "session")), err));
    OA_TRY(cli_read_object(arguments, "input", &self->input, err));
    OA_TRY(cli_read_metadata(arguments, &self->metadata, err));
    OA_TRY(cli_read_count(arguments, "max-steps", &self->max_steps, err));
    OA_TRY(load(self, err));
    OA_TRY(choose_field(self, err));
    OA_TRY(oa_harness_new(oa_pipeline_graph(self->pipeline), NULL, &self->harness, err));
    OA_TRY(cli_catch_signals(&self->stop, err));
    return cli_line_editor_new(self->is_attended, &self->editor, err);
}

static oa_status run(const cli_arguments *arguments, int *exit_status, oa_error **err) {
    __attribute__((cleanup(chat_clear))) chat self = {arguments, cli_can_ask()};
    OA_TRY(prepare(&self, err));
    OA_AUTO(oa_telemetry) telemetry = NULL;
    oa_store *store = oa_graph_checkpointer(oa_pipeline_graph(self.pipeline));
    OA_TRY(oa_telemetry_start(self.pipeline, &(oa_telemetry_options){.span_store = store},
                              &telemetry, err));
    if (self.is_attended)
        cli_say("oa: Ctrl-C stops a turn, and Ctrl-D ends the chat");
    oa_status status = converse(&self, err);
    cli_divert_interrupt(NULL);
    oa_telemetry_finish(telemetry, NULL);
    print_farewell(&self);
    *exit_status = cli_signal_exit_status() ? cli_signal_exit_status()
                   : status                 ? CLI_EXIT_FAILED
                                            : self.exit_status;
    return status;
}

static const cli_option options[] = {
    {"session", "ID", "The conversation to begin or to go on with (default: a new one)"},
    {"field", "NAME", "Put each message's text in this field, and not on `messages`"},
    {"input", "JSON|@PATH", "An object of other fields, for every turn"},
    CLI_META_OPTIONS,
    CLI_OVERRIDE_OPTION,
    {"max-steps", "N", "Fail a turn after this many steps in any one graph (default: 10000)"},
    CLI_CALL_OPTIONS,
    CLI_STORE_OPTION,
    {0},
};

const cli_command cli_chat_command = {
    .name = "chat",
    .operands = "FILE",
    .summary = "Talk to a pipeline, at the terminal or from a pipe",
    .example = "oa chat desk.yaml --session ada --meta tenant=acme",
    .options = options,
    .run = run,
};
