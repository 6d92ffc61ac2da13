/* Spares most calls the repair and the full check of their history, by one quick pass over what
 * each message remembers of its own check. request.c calls it. It assumes nothing of the messages
 * but their depth. */
#include "llm/orderly.h"

#include "base/memory.h"
#include "base/value/items.h"
#include "llm/message.h"

typedef struct reading {
    uint64_t *ids; /* an open hash table of the hashes of the calls' ids, made at the first call */
    size_t slots;
    const oa_value *calls; /* of the latest turn */
    size_t unanswered;     /* how many of those */
} reading;

static void reading_clear(reading *self) {
    oa__free(self->ids);
}

/* Each id comes with a result, so the table is at most half full. */
static bool is_new_id(reading *self, const oa_value *id) {
    if (!self->ids && !(self->ids = oa__calloc(self->slots, sizeof *self->ids)))
        return false;
    uint64_t hash = oa__value_hash(id) | (uint64_t)1 << 63;
    size_t slot = hash % self->slots;
    for (; self->ids[slot]; slot = (slot + 1) % self->slots)
        if (self->ids[slot] == hash)
            return false;
    self->ids[slot] = hash;
    return true;
}

static bool is_next_result(reading *self, const oa_value *message) {
    const oa_value *call = oa_value_at(self->calls, oa_value_count(self->calls) - self->unanswered);
    const oa_value *id = oa_value_get(call, "id");
    self->unanswered--;
    return oa_value_equal(id, oa_value_get(message, "tool_call_id")) && is_new_id(self, id);
}

static bool may_follow(reading *self, const oa_value *message) {
    oa__message_form form = oa__message_form_of(message);
    if (form == OA__MESSAGE_UNCHECKED && oa__message_check(message, NULL) == OA_OK)
        form = oa__message_form_of(message);
    if (self->unanswered > 0)
        return form == OA__MESSAGE_RESULT && is_next_result(self, message);
    if (form != OA__MESSAGE_CALLS)
        return form == OA__MESSAGE_USER_TEXT || form == OA__MESSAGE_ASSISTANT_TEXT;
    self->calls = oa_value_get(message, "tool_calls");
    self->unanswered = oa_value_count(self->calls);
    return true;
}

bool oa__messages_are_orderly(const oa_value *messages) {
    if (oa_value_kind(messages) != OA_KIND_LIST)
        return false;
    const oa_value *first = oa_value_at(messages, 0);
    size_t start = oa__messages_system(messages) ? 1 : 0;
    if (start && (oa_value_count(first) != 2 || oa__message_check(first, NULL) != OA_OK))
        return false;
    if (!oa__field_is(oa_value_at(messages, start), "role", "user") ||
        oa__field_is(oa_value_at(messages, oa_value_count(messages) - 1), "role", "assistant"))
        return false;
    __attribute__((cleanup(reading_clear))) reading self = {.slots = 2 * oa_value_count(messages)};
    const oa_value *const *items = NULL;
    for (size_t count; (count = oa__list_items(messages, start, &items)); start += count)
        for (size_t i = 0; i < count; i++)
            if (!may_follow(&self, items[i]))
                return false;
    return self.unanswered == 0;
}
