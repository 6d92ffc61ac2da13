/* Builds what a turn gives back: its replies, or its failure and a reply that explains it.
 * harness.c and chat.c finish a turn here, and hosts read it. A finished turn does not change. */
#include "harness/harness.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/value/builders.h"

/* By position, never by content (harness-chat §7). A reducer that drops old messages moves the end
 * of the history towards the front, where it is still the very same value. */
static size_t first_new_index(const oa_value *before, const oa_value *after) {
    size_t index = oa_value_count(before);
    const oa_value *last = oa_value_at(before, index - 1);
    while (index > 0 && oa_value_at(after, index - 1) != last)
        index--;
    return index;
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
    return oa_value_slice(&turn->replies, start, SIZE_MAX, err);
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
