/* Spares most calls the repair and the full check of their history, by one quick pass over what
 * each message remembers of its own check. request.c calls it. It assumes nothing of the messages
 * but their depth. */
#include "llm/orderly.h"

#include "base/memory.h"
#include "base/value/items.h"
#include "base/value/value.h"
#include "llm/message.h"

#include <string.h>

typedef struct reading {
    uint64_t *ids; /* an open hash table of the hashes of the calls' ids, made at the first call */
    size_t slots;
    const oa_value *calls; /* of the latest turn */
    size_t unanswered;     /* how many of those */
} reading;

static void reading_clear(reading *self) {
    oa__free(self->ids);
}

/* Each id comes with a result, and there are more messages than results, so a slot is free. */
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

static bool begins_with(const oa_value *messages, const oa_value *earlier) {
    const oa_value *const *ours = NULL;
    const oa_value *const *theirs = NULL;
    for (size_t at = 0, count; (count = oa__list_items(earlier, at, &theirs)); at += count)
        if (oa__list_items(messages, at, &ours) < count ||
            memcmp((const void *)ours, (const void *)theirs, count * sizeof *ours) != 0)
            return false;
    return true;
}

/* A memo is [messages that were orderly, the bytes of their table]. Gives how many of these
 * messages it spares reading: none once the table is too small, which then doubles. */
static size_t recall(reading *self, const oa_value *messages, const oa_value *memo) {
    const oa_value *table = oa_value_at(memo, 1);
    size_t slots = oa_value_count(table) / sizeof *self->ids;
    if (slots < oa_value_count(messages) || !begins_with(messages, oa_value_at(memo, 0)) ||
        !(self->ids = oa__alloc(oa_value_count(table))))
        return 0;
    memcpy(self->ids, oa_value_string(table), oa_value_count(table));
    self->slots = slots;
    return oa_value_count(oa_value_at(memo, 0));
}

static void remember(const reading *self, const oa_value *messages, oa_value **memo) {
    if (!self->ids) /* with no calls, reading again costs no more than comparing would */
        return;
    oa_value_free(*memo);
    *memo = oa_value_pack("[v, t]", messages,
                          oa__value_new_bytes(self->ids, self->slots * sizeof *self->ids));
}

bool oa__messages_are_orderly(const oa_value *messages, oa_value **memo) {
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
    size_t known = recall(&self, messages, *memo);
    start = known ? known : start;
    const oa_value *const *items = NULL;
    for (size_t count; (count = oa__list_items(messages, start, &items)); start += count)
        for (size_t i = 0; i < count; i++)
            if (!may_follow(&self, items[i]))
                return false;
    if (self.unanswered == 0)
        remember(&self, messages, memo);
    return self.unanswered == 0;
}
