/* The chat provider that answers from canned replies, which oa_llm_open() makes for the api
 * "scripted". The first reply that fits the request answers it. Nothing but `times` depends on
 * earlier calls, so runs that share the model do not disturb each other. */
#include "llm/scripted.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/value/items.h"
#include "llm/message.h"
#include "provider/failure.h"
#include "provider/usage.h"

#include <openarmature/sys/llm_provider.h>

#include <math.h>
#include <string.h>

typedef struct script {
    oa_value *replies;
    bool lenient;
    _Atomic int64_t uses[]; /* for each reply */
} script;

/* What a reply's `when` is compared with. */
typedef struct cue {
    const char *text; /* of the last message */
    const char *system;
    const oa_value *role;
    const oa_value *messages;
} cue;

static bool holds(const char *text, const oa_value *wanted) {
    return !wanted || (text && strcasestr(text, oa_value_string(wanted)));
}

static bool is_reply(const oa_value *message) {
    oa__message_form form = oa__message_form_of(message);
    if (form == OA__MESSAGE_UNCHECKED || form == OA__MESSAGE_OTHER)
        return oa__field_is(message, "role", "assistant");
    return form == OA__MESSAGE_CALLS || form == OA__MESSAGE_ASSISTANT_TEXT;
}

static bool is_turn(const oa_value *messages, int64_t wanted) {
    int64_t turn = 1;
    const oa_value *const *items = NULL;
    for (size_t at = 0, count; turn <= wanted && (count = oa__list_items(messages, at, &items));
         at += count)
        for (size_t i = 0; i < count; i++)
            turn += is_reply(items[i]);
    return turn == wanted;
}

static bool fits(const oa_value *when, const cue *asked) {
    const oa_value *role = oa_value_get(when, "role");
    const oa_value *turn = oa_value_get(when, "turn");
    return holds(asked->text, oa_value_get(when, "contains")) &&
           holds(asked->system, oa_value_get(when, "system")) &&
           (!role || oa_value_equal(role, asked->role)) &&
           (!turn || is_turn(asked->messages, oa_value_int(turn)));
}

static oa_status choose(script *self, const oa_value *messages, const oa_value **out,
                        oa_error **err) {
    const oa_value *first = oa_value_at(messages, 0);
    const oa_value *last = oa_value_at(messages, oa_value_count(messages) - 1);
    OA_AUTO(oa_value) text = oa__message_text(last);
    OA_TRY(oa__made(text, err));
    cue asked = {
        .text = oa_value_string(text), .role = oa_value_get(last, "role"), .messages = messages};
    if (oa__field_is(first, "role", "system"))
        asked.system = oa_value_string(oa_value_get(first, "content"));

    for (size_t i = 0; i < oa_value_count(self->replies); i++) {
        *out = oa_value_at(self->replies, i);
        const oa_value *times = oa_value_get(*out, "times");
        if (fits(oa_value_get(*out, "when"), &asked) &&
            (!times || atomic_fetch_add(&self->uses[i], 1) < oa_value_int(times)))
            return OA_OK;
    }
    return oa__fail_as(err, "provider_invalid_request", NULL,
                       "no scripted reply fits this request; a last one without `when` fits all");
}

static oa_status refuse(const script *self, const oa_value *error, oa_error **err) {
    double wait_ms = fmin(1000 * oa_value_float(oa_value_get(error, "retry_after_s")), UINT32_MAX);
    return oa__fail_refused(
        &(oa__refusal){.status = (int)oa_value_int(oa_value_get(error, "status")),
                       .body = error,
                       .retry_after_ms = (uint64_t)wait_ms,
                       .lenient = self->lenient},
        err);
}

static oa_value *make_tool_call(const oa_value *given, const void *unused) {
    (void)unused;
    oa_value *call =
        oa_value_pack("{s:t, s:n, s:{}}", "id", oa__tool_call_id(), "name", "arguments");
    if (call && oa_value_extend(&call, given, NULL))
        oa__value_assign(&call, NULL);
    return call;
}

static oa_value *make_message(const oa_value *reply) {
    const oa_value *json = oa_value_get(reply, "json");
    OA_AUTO(oa_value) text =
        json ? oa__json_text(json, 0) : oa_value_ref(oa__field_text(reply, "text"));
    oa_value *blocks = json && !text ? NULL : oa_value_new_list();
    oa__list_push(&blocks, oa__block_new("thinking", oa__field_text(reply, "reasoning"), NULL));
    oa__list_push(&blocks, oa__block_new("text", text, NULL));
    return oa__assistant_message(
        oa__content_of(blocks),
        oa__list_convert(oa_value_get(reply, "tool_calls"), make_tool_call, NULL));
}

static oa_value *make_usage(const oa_value *given, const oa_value *request,
                            const oa_value *message) {
    oa_value *usage = given ? oa_value_ref(given)
                            : oa_value_pack("{s:I, s:I}", "prompt_tokens",
                                            oa__messages_tokens(oa_value_get(request, "messages")),
                                            "completion_tokens", oa__estimate_tokens(message));
    const oa_value *input = oa__field(usage, "prompt_tokens");
    const oa_value *output = oa__field(usage, "completion_tokens");
    if (input && output && oa_value_int(input) <= INT64_MAX - oa_value_int(output))
        oa__map_put(&usage, "total_tokens",
                    oa_value_new_int(oa_value_int(input) + oa_value_int(output)));
    return usage;
}

static oa_status emit_words(oa_llm_attempt *attempt, oa_delta_kind kind, const oa_value *whole,
                            oa_error **err) {
    const char *text = oa_value_string(whole);
    for (size_t at = 0, length = 0; at < oa_value_count(whole); at += length) {
        const char *space = memchr(text + at, ' ', oa_value_count(whole) - at);
        length = space ? (size_t)(space - text) + 1 - at : oa_value_count(whole) - at;
        OA_AUTO(oa_value) word = oa_value_new_text(text + at, length);
        OA_TRY(oa__made(word, err));
        oa_llm_attempt_emit(attempt, kind, word);
    }
    return OA_OK;
}

static oa_status stream(oa_llm_attempt *attempt, const oa_value *reply, const oa_value *message,
                        oa_error **err) {
    OA_AUTO(oa_value) text = oa__message_text(message);
    OA_TRY(oa__made(text, err));
    OA_TRY(emit_words(attempt, OA_DELTA_REASONING, oa_value_get(reply, "reasoning"), err));
    return emit_words(attempt, OA_DELTA_CONTENT, text, err);
}

static oa_status complete(oa_llm_attempt *attempt, void *data, oa_value **out, oa_error **err) {
    const oa_value *request = oa_llm_attempt_request(attempt);
    const oa_value *reply = NULL;
    OA_TRY(choose(data, oa_value_get(request, "messages"), &reply, err));
    OA_TRY(oa_cancel_sleep(oa_llm_attempt_cancel(attempt),
                           (uint64_t)oa_value_int(oa_value_get(reply, "delay_ms")), err));
    if (oa_value_get(reply, "error"))
        return refuse(data, oa_value_get(reply, "error"), err);
    OA_AUTO(oa_value) message = make_message(reply);
    OA_TRY(oa__made(message, err));
    if (oa_value_bool(oa_value_get(request, "stream")))
        OA_TRY(stream(attempt, reply, message, err));
    const char *reason = oa_value_string(oa_value_get(reply, "finish_reason"));
    const char *natural = oa_value_get(message, "tool_calls") ? "tool_calls" : "stop";
    *out = oa_value_pack("{s:v, s:s, s:t, s:v}", "message", message, "finish_reason",
                         reason ? reason : natural, "usage",
                         make_usage(oa_value_get(reply, "usage"), request, message), "raw", reply);
    return oa__made(*out, err);
}

static void script_free(void *data) {
    script *self = data;
    oa_value_free(self->replies);
    oa__free(self);
}

oa_status oa__scripted_open(const oa_provider_options *options, oa_llm **out, oa_error **err) {
    OA_AUTO(oa_value) replies = NULL;
    OA_TRY(oa__script_load(options, &replies, err));
    script *self = oa__calloc(1, sizeof *self + oa_value_count(replies) * sizeof *self->uses);
    OA_TRY(oa__made(self, err));
    self->replies = OA_MOVE(replies);
    self->lenient = oa__switch_is_on(options->lenient, false);
    return oa_llm_new(&(oa_llm_provider){.system = options->system,
                                         .model = options->model ? options->model : "scripted",
                                         .complete = complete,
                                         .data = self,
                                         .free_data = script_free,
                                         .streams = OA_ON,
                                         .lenient = options->lenient},
                      out, err);
}
