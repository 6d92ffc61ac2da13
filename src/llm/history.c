/* Repairs a conversation before it is sent. request.c calls it in lenient mode, and wire.c again
 * for a server that wants roles to alternate. It assumes nothing of the messages but their depth.
 * Equal histories get equal repairs, so that a vendor's prefix cache still hits. */
#include "llm/history.h"

#include "base/error.h"
#include "base/memory.h"
#include "llm/message.h"

#define MISSING_START "(The start of this conversation is left out.)"
#define MISSING_END "(Go on from here.)"
#define MISSING_RESULT "Error: this call has no result. It may or may not have run."
#define RESULT_WITHOUT_CALL "The result of an earlier tool call:\n"

typedef struct repair {
    oa__history_shape shape;
    oa__buffer system;
    oa_value *turns;   /* all but the system message; NULL once memory has run out */
    oa_value *ids;     /* of the calls in `turns`, as keys */
    oa_value *results; /* from the id of a call of the latest turn to its result */
    oa_value *missing; /* from the id of an earlier call without a result to its place in `turns` */
    oa_value *later;   /* the other messages since that turn */
    oa_value *turn;    /* the latest assistant message, which is not yet in `turns` */
} repair;

static void repair_clear(repair *self) {
    oa__buffer_free(&self->system);
    oa_value_free(self->turns);
    oa_value_free(self->ids);
    oa_value_free(self->results);
    oa_value_free(self->missing);
    oa_value_free(self->later);
    oa_value_free(self->turn);
}

static bool has_role(const oa_value *message, const char *role) {
    return oa__field_is(message, "role", role);
}

static const oa_value *calls_of(const oa_value *message) {
    return oa_value_get(message, "tool_calls");
}

static oa_value *unless_empty(const oa_value *block, const void *unused) {
    (void)unused;
    bool empty = oa__field_is(block, "text", "") && !oa__field(block, "signature");
    return empty ? oa_value_new_null() : oa_value_ref(block);
}

static oa_value *without_empty_blocks(const oa_value *message) {
    const oa_value *content = oa_value_get(message, "content");
    oa_value *tidied = oa_value_ref(message);
    if (oa_value_kind(content) == OA_KIND_LIST)
        oa__map_put(&tidied, "content", oa__list_convert(content, unless_empty, NULL));
    return tidied;
}

static bool says_nothing(const oa_value *message) {
    const oa_value *content = oa__field(message, "content");
    bool empty = !content || oa__value_is(content, "") ||
                 (oa_value_kind(content) == OA_KIND_LIST && oa_value_count(content) == 0);
    return empty && oa_value_count(calls_of(message)) == 0 &&
           (has_role(message, "system") || has_role(message, "user") ||
            has_role(message, "assistant"));
}

static oa_value *joined(const oa_value *earlier, const oa_value *later) {
    OA_AUTO(oa_value) gap = oa_value_pack("{s:s, s:s}", "type", "text", "text", "\n\n");
    OA_AUTO(oa_value) more = oa__message_blocks(later);
    oa_value *blocks = more && gap ? oa__message_blocks(earlier) : NULL;
    oa__list_push(&blocks, oa_value_ref(gap));
    oa__list_push_each(&blocks, more, unless_empty, NULL);
    oa_value *message = oa_value_ref(later);
    oa__map_drop(&message, "replay");
    oa__map_put(&message, "content", oa__content_of(blocks));
    return message;
}

static const oa_value *last_turn(const repair *self) {
    size_t count = oa_value_count(self->turns);
    return count ? oa_value_at(self->turns, count - 1) : NULL;
}

/* Takes the message. */
static void push(repair *self, oa_value *message) {
    const oa_value *last = last_turn(self);
    if (self->shape == OA__HISTORY_ANY || !message || has_role(last, "tool") ||
        !oa_value_equal(oa_value_get(last, "role"), oa_value_get(message, "role"))) {
        oa__list_push(&self->turns, message);
        return;
    }
    OA_AUTO(oa_value) both = joined(last, message);
    oa_value_free(message);
    if (!both ||
        oa_value_set_at(&self->turns, oa_value_count(self->turns) - 1, both, NULL) != OA_OK)
        oa__value_assign(&self->turns, NULL);
}

/* Some servers number the calls of every turn from the start, which others refuse. */
static oa_status claim_id(repair *self, const oa_value *given, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) id = oa_value_ref(given);
    for (size_t number = oa_value_count(self->ids); oa_value_find(self->ids, id); number++) {
        OA__BUFFER(text);
        oa__buffer_format(&text, "%s_%zu", oa_value_string(given), number);
        oa_value_free(OA_MOVE(id));
        OA_TRY(oa__buffer_to_value(&text, &id, err));
    }
    OA_TRY(oa_value_put(&self->ids, id, id, err));
    *out = OA_MOVE(id);
    return OA_OK;
}

/* Adds the call and its result to the two lists, which become NULL if memory runs out. */
static oa_status pair_call(repair *self, const oa_value *given, oa_value **calls,
                           oa_value **results, oa_error **err) {
    const oa_value *known = oa__present(oa_value_find(self->results, oa_value_get(given, "id")));
    OA_AUTO(oa_value) id = NULL;
    OA_TRY(claim_id(self, oa_value_get(given, "id"), &id, err));
    oa_value *call = oa_value_ref(given);
    oa_value *result = known ? oa_value_ref(known)
                             : oa_value_pack("{s:s, s:s, s:b}", "role", "tool", "content",
                                             MISSING_RESULT, "is_error", true);
    if (!known || id != oa_value_get(given, "id")) {
        oa__map_put_ref(&call, "id", id);
        oa__map_put_ref(&result, "tool_call_id", id);
    }
    oa__list_push(calls, call);
    oa__list_push(results, result);
    return OA_OK;
}

static oa_status note_if_missing(repair *self, const oa_value *id, oa_error **err) {
    if (oa__present(oa_value_find(self->results, id)))
        return OA_OK;
    OA_AUTO(oa_value) place = oa_value_new_int((int64_t)oa_value_count(self->turns));
    return oa_value_put(&self->missing, id, place, err);
}

/* Writes the latest turn, a result for each of its calls, and then what else followed it. */
static oa_status close_turn(repair *self, oa_error **err) {
    OA_AUTO(oa_value) turn = OA_MOVE(self->turn);
    OA_AUTO(oa_value) given = oa_value_ref(calls_of(turn));
    OA_AUTO(oa_value) calls = oa_value_new_list();
    OA_AUTO(oa_value) results = oa_value_new_list();
    for (size_t i = 0; i < oa_value_count(given); i++)
        OA_TRY(pair_call(self, oa_value_at(given, i), &calls, &results, err));
    OA_TRY(oa__made(calls, err));
    OA_TRY(oa__made(results, err));
    if (oa_value_count(calls) > 0)
        OA_TRY(oa_value_set(&turn, "tool_calls", calls, err));
    if (turn && oa_value_count(self->turns) == 0)
        push(self, oa_value_pack("{s:s, s:s}", "role", "user", "content", MISSING_START));
    if (turn)
        push(self, OA_MOVE(turn));
    for (size_t i = 0; i < oa_value_count(results); i++) {
        OA_TRY(note_if_missing(self, oa_value_get(oa_value_at(given, i), "id"), err));
        push(self, oa_value_ref(oa_value_at(results, i)));
    }
    for (size_t i = 0; i < oa_value_count(self->later); i++)
        push(self, oa_value_ref(oa_value_at(self->later, i)));
    oa__value_assign(&self->results, NULL);
    oa__value_assign(&self->later, NULL);
    return oa__made(self->turns, err);
}

static oa_status open_turn(repair *self, const oa_value *message, oa_error **err) {
    OA_TRY(close_turn(self, err));
    self->turn = oa_value_ref(message);
    for (size_t i = 0; i < oa_value_count(calls_of(message)); i++)
        OA_TRY(oa_value_put(&self->results, oa_value_get(oa_value_at(calls_of(message), i), "id"),
                            oa_value_new_null(), err));
    return OA_OK;
}

/* A turn that waited for an approval adds its result after the turns that came meanwhile. */
static oa_status take_late_result(repair *self, const oa_value *message, oa_error **err) {
    const oa_value *id = oa_value_get(message, "tool_call_id");
    size_t place = (size_t)oa_value_int(oa_value_find(self->missing, id));
    OA_AUTO(oa_value) result = oa_value_ref(message);
    OA_TRY(oa__made(self->turns, err));
    OA_TRY(oa_value_set(&result, "tool_call_id",
                        oa_value_get(oa_value_at(self->turns, place), "tool_call_id"), err));
    OA_TRY(oa_value_set_at(&self->turns, place, result, err));
    return oa_value_put(&self->missing, id, oa_value_new_null(), err);
}

/* A result whose call is gone is left out, unless it is what the model is asked to respond to. */
static oa_status take_result(repair *self, const oa_value *message, bool at_end, oa_error **err) {
    const oa_value *id = oa_value_get(message, "tool_call_id");
    const oa_value *known = oa_value_find(self->results, id);
    if (known)
        return oa__present(known) ? OA_OK : oa_value_put(&self->results, id, message, err);
    if (oa__present(oa_value_find(self->missing, id)))
        OA_TRY(take_late_result(self, message, err));
    if (!at_end)
        return OA_OK;
    OA__BUFFER(text);
    oa__buffer_append_string(&text, RESULT_WITHOUT_CALL);
    oa__buffer_append_text(&text, oa_value_get(message, "content"));
    return oa_value_append_take(
        &self->later,
        OA_TEMP(oa_value_pack("{s:s, s:t}", "role", "user", "content", oa__buffer_value(&text))),
        err);
}

/* Most of a long conversation is text that was checked before, and follows no call. */
static bool needs_no_repair(const repair *self, const oa_value *message) {
    oa__message_form form = oa__message_form_of(message);
    return (form == OA__MESSAGE_USER_TEXT || form == OA__MESSAGE_ASSISTANT_TEXT) &&
           !self->results && self->shape == OA__HISTORY_ANY && oa_value_count(self->turns) > 0;
}

static oa_status take(repair *self, const oa_value *given, bool at_end, oa_error **err) {
    if (needs_no_repair(self, given)) {
        if (self->turn || self->later)
            OA_TRY(close_turn(self, err));
        return oa_value_append(&self->turns, given, err);
    }
    OA_AUTO(oa_value) message = without_empty_blocks(given);
    OA_TRY(oa__made(message, err));
    if (says_nothing(message) && !(at_end && has_role(message, "user")))
        return OA_OK;
    OA_TRY(oa__message_check(message, err));
    if (has_role(message, "assistant"))
        return open_turn(self, message, err);
    if (has_role(message, "tool"))
        return take_result(self, message, at_end, err);
    if (has_role(message, "user"))
        return oa_value_append(&self->later, message, err);
    oa__buffer_append_string(&self->system, self->system.length ? "\n\n" : "");
    oa__buffer_append_text(&self->system, oa_value_get(message, "content"));
    return oa__buffer_check(&self->system, err);
}

oa_status oa__history_repair(const oa_value *messages, oa__history_shape shape, oa_value **out,
                             oa_error **err) {
    __attribute__((cleanup(repair_clear))) repair self = {shape, .turns = oa_value_new_list()};
    size_t count = oa_value_kind(messages) == OA_KIND_LIST ? oa_value_count(messages) : 0;
    size_t end = count; /* just after the last message that is no tool result */
    while (end > 0 && has_role(oa_value_at(messages, end - 1), "tool"))
        end--;
    for (size_t i = 0; i < count; i++) {
        oa_status status = take(&self, oa_value_at(messages, i), i >= end || i + 1 == count, err);
        if (status)
            return oa_error_wrap(err, status, "message %zu", i + 1);
    }
    OA_TRY(close_turn(&self, err));
    if (has_role(last_turn(&self), "assistant"))
        push(&self, oa_value_pack("{s:s, s:s}", "role", "user", "content", MISSING_END));
    OA_TRY(oa__made(self.turns, err));
    OA_AUTO(oa_value) repaired = self.system.length
                                     ? oa_value_pack("[{s:s, s:t}]", "role", "system", "content",
                                                     oa__buffer_value(&self.system))
                                     : oa_value_new_list();
    OA_TRY(oa__made(repaired, err));
    OA_TRY(oa_value_extend(&repaired, self.turns, err));
    *out = OA_MOVE(repaired);
    return OA_OK;
}
