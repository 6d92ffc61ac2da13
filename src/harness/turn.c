/* Builds what a turn gives back: its replies, or its failure and a reply that explains it.
 * harness.c and chat.c finish a turn here, and hosts read it. A finished turn does not change. */
#include "harness/harness.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"
#include "graph/run/outcome.h"
#include "llm/message.h"

#include <string.h>

/* By position, never by content (harness-chat §7). A reducer that drops old messages moves the end
 * of the history towards the front, where it is still the very same value. */
static size_t first_new_index(const oa_value *before, const oa_value *after) {
    size_t index = oa_value_count(before);
    const oa_value *last = oa_value_at(before, index - 1);
    while (index > 0 && oa_value_at(after, index - 1) != last)
        index--;
    return index;
}

/* The text without the blanks around it, which a template may have trimmed. */
static const char *trimmed(const oa_value *text, size_t *length) {
    const char *start = oa_value_string(text) + strspn(oa_value_string(text), " \t\r\n");
    *length = strlen(start);
    while (*length > 0 && strchr(" \t\r\n", start[*length - 1]))
        --*length;
    return start;
}

static bool ends_with(const oa_value *text, const oa_value *ending) {
    size_t length = 0;
    size_t wanted = 0;
    const char *whole = trimmed(text, &length);
    const char *part = trimmed(ending, &wanted);
    return wanted ? length >= wanted && !memcmp(whole + length - wanted, part, wanted) : !length;
}

/* A message that a node has built from a model's incomplete text is incomplete too. */
static oa_value *with_finish_reason(const oa_value *message, const void *incomplete) {
    OA_AUTO(oa_value) text = oa__message_text(message);
    oa_value *marked = text ? oa_value_ref(message) : NULL;
    if (!oa__field_is(marked, "role", "assistant") || oa__field(marked, "finish_reason"))
        return marked;
    for (size_t i = 0; i < oa_value_count(incomplete); i++)
        if (ends_with(text, oa_value_key_at(incomplete, i)))
            oa__map_put_ref(&marked, "finish_reason", oa_value_at(incomplete, i));
    return marked;
}

static oa_status extract_replies(oa_turn *turn, oa_error **err) {
    const oa_value *after = turn->first_state && !turn->error
                                ? oa_value_get(oa_outcome_state(turn->outcome), "messages")
                                : NULL;
    if (oa_value_kind(after) != OA_KIND_LIST) {
        turn->replies = oa_value_new_list();
        return OA_OK;
    }
    size_t start = first_new_index(oa_value_get(turn->first_state, "messages"), after);
    turn->replies = oa_value_ref(after);
    OA_TRY(oa_value_slice(&turn->replies, start, SIZE_MAX, err));
    if (!turn->outcome->incomplete)
        return OA_OK;
    OA_AUTO(oa_value) plain = OA_MOVE(turn->replies);
    turn->replies = oa__list_convert(plain, with_finish_reason, turn->outcome->incomplete);
    return oa__made(turn->replies, err);
}

static oa_value *reply_text(const oa_harness *harness, const oa_turn *turn) {
    if (turn->bucket == OA_BUCKET_SESSION_TERMINATING)
        return oa_value_new_string("This conversation can't continue. Please start a new one.");
    if (turn->bucket == OA_BUCKET_RETRYABLE_TRANSIENT)
        return oa_value_new_string("I had trouble responding. Try again in a moment.");
    const oa_error *cause = oa_error_classify(turn->error);
    const oa_value *message = oa_error_message(turn->error);
    OA__BUFFER(text);
    oa__buffer_format(&text, "That request couldn't be processed: %s",
                      oa_error_summary(cause ? cause : turn->error));
    if (message && harness->options.reveal_error_message == OA_ON)
        oa__buffer_format(&text, " (%s)", oa_value_string(message));
    oa__buffer_format(&text, ". Please adjust your message and try again.");
    return oa__buffer_value(&text);
}

static oa_status explain(const oa_harness *harness, oa_turn *turn, const oa_error *error,
                         oa_error **err) {
    turn->error = oa_error_ref(error);
    turn->bucket = oa__bucket_of(turn);
    turn->error_reply =
        oa_value_pack("{s:s, s:t}", "role", "system", "content", reply_text(harness, turn));
    return oa__made(turn->error_reply, err);
}

oa_status oa__turn_finish(const oa_harness *harness, oa_turn **turn, oa_status status,
                          const oa_error *error, oa_turn **out, oa_error **err) {
    if (status != OA_OK && status != OA_ERR_SUSPENDED)
        OA_TRY(explain(harness, *turn, error, err));
    OA_TRY(extract_replies(*turn, err));
    *out = OA_MOVE(*turn);
    if ((*out)->path == OA_PATH_RESUME && (*out)->first_state && (*out)->session_id)
        oa__session_table_notify(harness->sessions, *out);
    return status ? oa__fail_again(err, error) : OA_OK;
}

void oa_turn_free(oa_turn *turn) {
    if (!turn)
        return;
    oa_value_free(turn->session_id);
    oa_value_free(turn->owner);
    oa_value_free(turn->session_key);
    oa_value_free(turn->first_state);
    oa_outcome_free(turn->outcome);
    oa_error_free(turn->error);
    oa_value_free(turn->replies);
    oa_value_free(turn->error_reply);
    oa__free(turn);
}

oa_path oa_turn_path(const oa_turn *turn) {
    return turn->path;
}

oa_ending oa_turn_ending(const oa_turn *turn) {
    return turn->error ? OA_FAILED : oa_outcome_ending(turn->outcome);
}

const char *oa_turn_session_id(const oa_turn *turn) {
    return oa_value_string(turn->session_id);
}

const oa_outcome *oa_turn_outcome(const oa_turn *turn) {
    return turn->outcome;
}

const oa_value *oa_turn_replies(const oa_turn *turn) {
    return turn->replies;
}

const oa_error *oa_turn_error(const oa_turn *turn) {
    return turn->error;
}

oa_bucket oa_turn_bucket(const oa_turn *turn) {
    return turn->bucket;
}

const oa_value *oa_turn_error_reply(const oa_turn *turn) {
    return turn->error_reply;
}
