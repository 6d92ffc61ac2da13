/* Loads the keys that `llm` and `agent` nodes share, and turns them and a state into a chat
 * request. llm.c and agent.c call it. What is loaded never changes, so runs can share it. */
#include "pipeline/nodes/chat.h"

#include "llm/file_blocks.h"
#include "llm/message.h"
#include "pipeline/checks/checks.h"

#include <string.h>

enum {
    DEFAULT_REASK_ATTEMPTS = 3
};

#define DEFAULT_CORRECTION \
    "Your reply did not fit the JSON schema:\n%s\nReply again, with only the corrected JSON."

static const oa__key_rule prompt_rules[] = {
    {"name", OA__TEXT, OA__REQUIRED, .help = "The prompt's name."},
    {"label", OA__TEXT, .help = "Which version to use."},
    {"variables", OA__ANY, .help = "The template's variables. By default the state.",
     .keywords = "{type: [object, string]}"},
    {0},
};

static const oa__key_rule reask_rules[] = {
    {"max_attempts", OA__COUNTING,
     .help = "The number of calls, the first included: 3 by default."},
    {"user", OA__TEMPLATE,
     .help = "The correction. It also sees `error.message` and `output_content`."},
    {0},
};

static const oa__key_rule history_rules[] = {
    {"max_tokens", OA__COUNTING,
     .help = "About the most that a request may hold. By default, whatever the server takes."},
    {"summarize", OA__TEXT, .help = "An entry of `models`, to summarise what is left out."},
    {0},
};

const oa__key_rule oa__chat_rules[] = {
    {"model", OA__TEXT, OA__REQUIRED, .help = "An entry of `models`."},
    {"system", OA__TEMPLATE, .help = "The system message: a template, or `{file: PATH}`."},
    {"user", OA__MESSAGE,
     .help = "The user's message: a template, `{file: PATH}`, or a list of texts, files and "
             "content blocks."},
    {"messages", OA__ANY,
     .help = "Earlier messages, such as \"{{ messages }}\". They go between `system` and `user`.",
     .keywords = "{type: [array, string]}"},
    {"prompt", OA__MAP, .help = "A stored prompt, in place of `system`, `messages` and `user`.",
     .map = OA__KEYS("prompt", prompt_rules)},
    {"schema", OA__SCHEMA,
     .help = "The JSON Schema of an object that the reply must fit, or the path of one."},
    {"stream", OA__BOOL, .help = "Ask for the reply token by token."},
    {"prompt_cache", OA__BOOL,
     .help = "Ask Claude to cache the prompt. On by default for an agent."},
    {"allow_incomplete", OA__BOOL,
     .help = "Accept the text of a reply that was cut off, filtered, refused or empty."},
    {"config", OA__ANY, .help = "`temperature`, `max_tokens` and so on.",
     .keywords = "{type: [object, string]}"},
    {"reask", OA__MAP, .help = "Answer a reply that does not fit `schema` with a correction.",
     .map = OA__KEYS("reask", reask_rules)},
    {"history", OA__MAP, .help = "Leave old turns out of a request, or summarise them, to fit.",
     .map = OA__KEYS("history", history_rules)},
    {"into", OA__FIELD,
     .help = "The field for the text or, with `schema`, the object. Needed unless there is "
             "`messages_into` or `stream: true`."},
    {"messages_into", OA__FIELD, .help = "The field for a list of the new messages."},
    {0},
};

static oa_status load_prompt(const oa__part *part, oa__item *body, oa__chat *chat, oa_error **err) {
    oa__loader *loader = part->loader;
    oa__item *item = oa__given(body, "prompt");
    OA_TRY(oa__read_keys(part, item, prompt_rules, NULL, err));
    chat->prompts = loader->prompts;
    if (!chat->prompts)
        return oa__refuse(loader, item, err,
                          "a prompt needs a backend; add one at the top, such as "
                          "prompts: [{dir: ./prompts}]");
    OA_TRY(oa__templated_load(part, oa__given(item, "name"), OA__TEMPLATE_TEXT, &chat->prompt_name,
                              err));
    OA_TRY(oa__templated_load(part, oa__given(item, "label"), OA__TEMPLATE_TEXT,
                              &chat->prompt_label, err));
    OA_TRY(oa__templated_load_as(part, oa__given(item, "variables"), OA_KIND_MAP,
                                 &chat->prompt_variables, err));
    const oa_value *name = oa__templated_constant(chat->prompt_name);
    const oa_value *label = oa__templated_constant(chat->prompt_label);
    if (!name || (chat->prompt_label && !label))
        return OA_OK;
    OA_TRY(oa__check_prompt(part, body, oa_value_string(name), oa_value_string(label), err));
    return oa_value_append_take(&loader->named_prompts,
                                OA_TEMP(oa_value_pack("{s:v, s:v?}", "name", name, "label", label)),
                                err);
}

static bool is_lone_expression(const oa__item *item) {
    const char *text = oa__is(item, OA_KIND_STRING) ? oa__text_of(item) : "";
    text += strspn(text, " \t\r\n");
    return strncmp(text, "{{", 2) == 0 && !strstr(text + 2, "{{");
}

static oa_status load_messages(const oa__part *part, const char *name, oa__item *body,
                               oa__chat *chat, oa_error **err) {
    oa__item *system = oa__given(body, "system");
    oa__item *messages = oa__given(body, "messages");
    oa__item *user = oa__given(body, "user");
    oa__item *prompt = oa__given(body, "prompt");
    if (prompt && (system || messages || user))
        return oa__refuse(
            part->loader, oa__yaml_key(body, "prompt"), err,
            "\"prompt\" gives every message; remove it, or system, user and messages");
    if (prompt)
        return load_prompt(part, body, chat, err);
    if (!messages && !user && !oa__is_only_handed_to(part, name))
        return oa__refuse(part->loader, body, err,
                          "\"user\", \"messages\" or \"prompt\" is missing here");
    OA_TRY(oa__templated_load(part, system, OA__TEMPLATE_TEXT, &chat->system, err));
    OA_TRY(oa__templated_load_messages(part, messages, &chat->messages, err));
    if (is_lone_expression(user))
        OA_TRY(oa__templated_load(part, user, OA__TEMPLATE_VALUE, &chat->user_value, err));
    return oa__templated_load_with(
        part, user, &(oa__templated_options){.form = OA__TEMPLATE_TEXT, .holds_messages = true},
        &chat->user, err);
}

/* Corrections and the model's own retries draw on one count of attempts (llm-provider §7.1). */
static oa_status load_reask(const oa__part *part, oa__item *item, oa__chat *chat, oa_error **err) {
    static const char *const names[] = {"error", "error_message", "output_content", NULL};
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, reask_rules, &settings, err));
    if (!chat->schema)
        return oa__refuse(part->loader, item, err, "\"reask\" needs a \"schema\" beside it");
    uint64_t attempts = oa__setting_count(settings, "max_attempts");
    chat->retry.max_attempts = attempts ? attempts : DEFAULT_REASK_ATTEMPTS;
    chat->reasks = true;
    oa__templated_options options = {.form = OA__TEMPLATE_TEXT, .extra_names = names};
    return oa__templated_load_with(part, oa__given(item, "user"), &options, &chat->reask, err);
}

static oa_status load_history(const oa__part *part, oa__item *item, oa__window *window,
                              oa_error **err) {
    const oa_value *settings = NULL;
    OA_TRY(oa__read_keys(part, item, history_rules, &settings, err));
    uint64_t max_tokens = oa__setting_count(settings, "max_tokens");
    window->max_tokens = max_tokens ? max_tokens : OA_UNLIMITED;
    oa__item *name = oa__given(item, "summarize");
    if (!name)
        return OA_OK;
    const oa__model *model = NULL;
    OA_TRY(oa__find_chat_model(part->loader, name, &model, err));
    window->summarizer = (oa__chat_model){model->llm, model->config};
    window->retry = &model->retry;
    return oa__check_chat_config(part->loader, name, model->llm, model->config, true, err);
}

/* What a template gives, or takes away, shows only in a run. */
static oa_status check_config(const oa__part *part, oa__item *body, const oa__chat *chat,
                              oa_error **err) {
    const oa_value *own = oa__templated_constant(chat->config);
    if (chat->config && !own)
        return OA_OK;
    OA_AUTO(oa_value) config = oa_value_ref(chat->model->config);
    if (own)
        OA_TRY(oa_value_extend(&config, own, err));
    return oa__check_chat_config(part->loader, oa__given(body, own ? "config" : "model"),
                                 chat->model->llm, config, !chat->prompts, err);
}

oa_status oa__chat_load(const oa__part *part, const char *name, oa__item *body,
                        const oa__key_rule *more, const oa__chat **out, const oa_value **settings,
                        oa_error **err) {
    const oa_value *given = NULL;
    OA_TRY(oa__read_more_keys(part, body, oa__chat_rules, more, &given, err));
    oa__chat *chat = OA__ARENA_NEW(part->loader->arena, oa__chat);
    OA_TRY(oa__made(chat, err));
    *chat = (oa__chat){.schema = oa_value_get(given, "schema"),
                       .stream = oa__setting_switch(given, "stream"),
                       .prompt_cache = oa__setting_switch(given, "prompt_cache"),
                       .allow_incomplete = oa__setting_switch(given, "allow_incomplete") == OA_ON,
                       .into = oa__setting_text(given, "into"),
                       .messages_into = oa__setting_text(given, "messages_into")};
    bool replies = part == &part->loader->main && !chat->schema &&
                   oa__field_is(given, "messages_into", "messages");
    if (replies && chat->stream == OA_DEFAULT)
        chat->stream = part->loader->options.stream_replies;
    *out = chat;
    if (settings)
        *settings = given;
    OA_TRY(oa__find_chat_model(part->loader, oa__given(body, "model"), &chat->model, err));
    chat->retry = chat->model->retry;
    OA_TRY(oa__load_handoffs(part, name, &chat->handoffs, err));
    OA_TRY(load_messages(part, name, body, chat, err));
    OA_TRY(oa__check_target(part, body, "into", chat->schema ? OA_KIND_MAP : OA_KIND_STRING, err));
    OA_TRY(oa__check_target(part, body, "messages_into", OA_KIND_LIST, err));
    OA_TRY(oa__check_config_overrides(part->loader, oa__given(body, "config"), err));
    OA_TRY(oa__templated_load_as(part, oa__given(body, "config"), OA_KIND_MAP, &chat->config, err));
    OA_TRY(check_config(part, body, chat, err));
    if (oa__given(body, "history"))
        OA_TRY(load_history(part, oa__given(body, "history"), &chat->window, err));
    return oa__given(body, "reask") ? load_reask(part, oa__given(body, "reask"), chat, err) : OA_OK;
}

static oa_status add_blocks(const oa_value *content, oa_value **list, oa_error **err) {
    oa_value *message =
        oa_value_pack("{s:s, s:t}", "role", "user", "content", oa__content_as_blocks(content));
    return oa_value_append_take(list, &message, err);
}

static oa_status add_message(const char *role, const oa__templated *templated,
                             const oa_value *state, oa_value **list, oa_error **err) {
    OA_AUTO(oa_value) content = NULL;
    OA_TRY(oa__templated_render(templated, state, NULL, &content, err));
    if (!content)
        return OA_OK;
    if (oa_value_kind(content) == OA_KIND_LIST)
        return add_blocks(content, list, err);
    return oa_value_append_take(
        list, OA_TEMP(oa_value_pack("{s:s, s:v}", "role", role, "content", content)), err);
}

/* One block is enough, so that a mistake in another is reported, and not sent as JSON text. */
static bool has_a_block(const oa_value *value) {
    for (size_t i = 0; oa_value_kind(value) == OA_KIND_LIST && i < oa_value_count(value); i++) {
        const oa_value *item = oa_value_at(value, i);
        if ((oa__field_is(item, "type", "text") && oa_value_get(item, "text")) ||
            ((oa__field_is(item, "type", "image") || oa__field_is(item, "type", "document") ||
              oa__field_is(item, "type", "audio")) &&
             oa_value_get(oa_value_get(item, "source"), "type")) ||
            oa__field_is(item, "type", "image_url"))
            return true;
    }
    return false;
}

static oa_status add_user_message(const oa__chat *chat, const oa_value *state, oa_value **list,
                                  oa_error **err) {
    OA_AUTO(oa_value) blocks = NULL;
    OA_TRY(oa__templated_render(chat->user_value, state, NULL, &blocks, err));
    if (has_a_block(blocks) || oa__content_has_file(blocks))
        return add_blocks(blocks, list, err);
    return add_message("user", chat->user, state, list, err);
}

static oa_status write_messages(oa__chat_turn *turn, const oa_value *state, oa_error **err) {
    OA_TRY(add_message("system", turn->chat->system, state, &turn->messages, err));
    if (oa__value_is(oa_value_get(oa_value_at(turn->messages, 0), "content"), ""))
        oa__value_assign(&turn->messages, NULL);
    if (!turn->history) {
        OA_TRY(oa__templated_render_as(turn->chat->messages, state, OA_KIND_LIST, &turn->history,
                                       err));
        OA_TRY(add_user_message(turn->chat, state, &turn->new_messages, err));
    }
    OA_TRY(oa__messages_add_history(&turn->messages, turn->history, err));
    return oa_value_extend(&turn->messages, turn->new_messages, err);
}

static oa_status fetch_messages(oa__chat_turn *turn, oa_step *step, oa_error **err) {
    const oa__chat *chat = turn->chat;
    const oa_value *state = turn->state;
    OA_AUTO(oa_value) name = NULL;
    OA_AUTO(oa_value) label = NULL;
    OA_AUTO(oa_value) variables = NULL;
    OA_TRY(oa__templated_render(chat->prompt_name, state, NULL, &name, err));
    OA_TRY(oa__templated_render(chat->prompt_label, state, NULL, &label, err));
    OA_TRY(oa__templated_render_as(chat->prompt_variables, state, OA_KIND_MAP, &variables, err));
    if (!variables) {
        variables = oa_value_ref(state);
        if (!oa_value_get(state, OA__META_NAME))
            OA_TRY(oa_value_set(&variables, OA__META_NAME, oa_step_metadata(step), err));
    }
    oa_prompt_fetch_options options = {.label = oa_value_string(label),
                                       .cancel = oa_step_cancel(step)};
    OA_TRY(oa_prompt_manager_get(chat->prompts, oa_value_string(name), variables, &options,
                                 &turn->prompt, err));
    turn->messages = oa_value_ref(oa_value_get(turn->prompt, "messages"));
    if (turn->history) {
        OA_TRY(
            oa_value_slice(&turn->messages, 0, oa__messages_system(turn->messages) ? 1 : 0, err));
        OA_TRY(oa__messages_add_history(&turn->messages, turn->history, err));
    }
    const oa_value *sampling = oa_value_get(turn->prompt, "sampling");
    return oa_value_count(sampling) ? oa_value_extend(&turn->config, sampling, err) : OA_OK;
}

static oa_status correct(const oa_error *failure, void *data, oa_value **out, oa_error **err) {
    const oa__chat_turn *turn = data;
    const oa_value *violations = oa_value_get(oa_error_fields(failure), "error_message");
    const oa_value *reply = oa_value_get(oa_error_fields(failure), "output_content");
    if (!turn->chat->reask) {
        OA__BUFFER(text);
        oa__buffer_format(&text, DEFAULT_CORRECTION, violations ? oa_value_string(violations) : "");
        return oa__buffer_to_value(&text, out, err);
    }
    OA_AUTO(oa_value) extra =
        oa_value_pack("{s:{s:s, s:v}, s:v, s:v}", "error", "category", oa_error_category(failure),
                      "message", violations, "error_message", violations, "output_content", reply);
    OA_TRY(oa__made(extra, err));
    return oa__templated_render(turn->chat->reask, turn->state, extra, out, err);
}

oa_status oa__chat_begin(const oa__chat *chat, oa_step *step, const oa_value *state,
                         oa__chat_turn *turn, oa_error **err) {
    turn->chat = chat;
    turn->state = state;
    turn->history = oa_value_ref(oa__handoffs_received(chat->handoffs, state));
    OA_TRY(chat->prompts ? fetch_messages(turn, step, err) : write_messages(turn, state, err));
    OA_AUTO(oa_value) config = NULL;
    OA_TRY(oa__templated_render_as(chat->config, state, OA_KIND_MAP, &config, err));
    if (config)
        OA_TRY(oa_value_extend(&turn->config, config, err));
    turn->request = (oa_llm_request){.messages = turn->messages,
                                     .config = turn->config,
                                     .step = step,
                                     .prompt = turn->prompt,
                                     .prompt_cache = chat->prompt_cache};
    return OA_OK;
}

oa_status oa__chat_complete(oa__chat_turn *turn, oa_value **response, oa_error **err) {
    const oa__model *model = turn->chat->model;
    turn->request.response_schema = turn->chat->schema;
    turn->request.retry = &turn->chat->retry;
    turn->request.reask = turn->chat->reasks ? correct : NULL;
    turn->request.data = turn;
    turn->request.stream = turn->chat->stream;
    return oa__window_complete(&turn->chat->window, (oa__chat_model){model->llm, model->config},
                               &turn->request, response, err);
}

void oa__chat_turn_free(oa__chat_turn *turn) {
    oa_value_free(turn->messages);
    oa_value_free(turn->new_messages);
    oa_value_free(turn->history);
    oa_value_free(turn->config);
    oa_value_free(turn->prompt);
}
