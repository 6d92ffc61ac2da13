/* Chooses where a long conversation is cut, and asks a model with the rest. oa_llm_complete() and a
 * pipeline's model nodes call it. It assumes nothing of the messages, which the call itself checks.
 *
 * It goes through the conversation as it grew. Whenever a request would have passed the limit, the
 * cut moves on until half of the room is free. So a conversation that has grown is cut where it was
 * before, until the room is used up again, and its requests share a prefix for the vendor's cache.
 */
#include "llm/window/window.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "llm/message.h"
#include "provider/usage.h"

#define NOTE_KEY "history"
#define LEFT_OUT "(Earlier messages of this conversation are left out here.)"
#define SUMMARY_LEAD "(Earlier messages of this conversation are left out here. In summary:)\n\n"
#define RESULT_CUT "\n[The result is cut here, to fit the model's context.]"
#define NONE SIZE_MAX

enum {
    GAP_BYTES = 100, /* the message that stands for the gap, without a summary */
    MIN_RESULT_BYTES = 200
};

typedef enum speaker {
    NOBODY,
    SYSTEM,
    USER,
    ASSISTANT,
    TOOL
} speaker;

/* The place before a message. Sizes are bytes of text, as oa__text_bytes() counts them. */
typedef struct place {
    size_t offset;  /* the size of the messages from `start` to it that a cut can leave out */
    size_t request; /* the user's message that a cut here would part from its answer, or NONE */
    size_t request_size; /* what that message adds to the messages after the cut */
    bool may_cut;
    speaker speaker; /* of the message */
} place;

typedef struct view {
    const oa__window *window;
    const oa_llm_request *request;
    size_t count;
    size_t start;   /* the last cut that was noted: a call looks at little before it */
    size_t opening; /* before `start`, only these first messages can be ones that always stay */
    place *places;  /* from `start` to `count`, with both */
    size_t task;    /* the first user message if it always stays, or NONE */
    size_t fixed;   /* the size of what always stays */
    size_t cut;     /* 0 if nothing is left out */
    oa_value *summary;
    bool has_gap;
    bool is_news;            /* the next call could not work this cut out */
    size_t max_result_bytes; /* 0, unless leaving turns out was not enough */
} view;

static void view_clear(view *self) {
    oa__free(self->places);
    oa_value_free(self->summary);
}

static const oa_value *message_at(const view *self, size_t index) {
    return oa_value_at(self->request->messages, index);
}

/* A message that was checked before knows its form, which spares a long history the lookups. */
static speaker speaker_of(const oa_value *message) {
    static const char *const roles[] = {
        [SYSTEM] = "system", [USER] = "user", [ASSISTANT] = "assistant", [TOOL] = "tool"};
    switch (oa__message_form_of(message)) {
    case OA__MESSAGE_USER_TEXT: return USER;
    case OA__MESSAGE_ASSISTANT_TEXT:
    case OA__MESSAGE_CALLS: return ASSISTANT;
    case OA__MESSAGE_RESULT: return TOOL;
    default: break;
    }
    speaker found = TOOL;
    while (found != NOBODY && !oa__field_is(message, "role", roles[found]))
        found--;
    return found;
}

static place *place_at(const view *self, size_t index) {
    return &self->places[index - self->start];
}

static bool is_from(const view *self, size_t index, speaker wanted) {
    if (index < self->start)
        return speaker_of(message_at(self, index)) == wanted;
    return place_at(self, index)->speaker == wanted;
}

static size_t max_bytes(const view *self) {
    uint64_t tokens = self->window->max_tokens;
    return tokens > SIZE_MAX / OA__BYTES_PER_TOKEN ? SIZE_MAX
                                                   : (size_t)tokens * OA__BYTES_PER_TOKEN;
}

static size_t size_at(const view *self, size_t index) {
    const oa_value *message = message_at(self, index);
    /* Only a message that has been checked remembers its size. */
    (void)!oa__message_check(message, NULL);
    const oa_value *note = is_from(self, index, ASSISTANT) ? oa_value_get(message, NOTE_KEY) : NULL;
    return oa__message_bytes(message) - (note ? oa__text_bytes(note) + sizeof NOTE_KEY - 1 : 0);
}

static bool always_stays(const view *self, size_t index) {
    return index == self->task || is_from(self, index, SYSTEM);
}

static size_t movable_size_at(const view *self, size_t index) {
    return always_stays(self, index) ? 0 : size_at(self, index);
}

static int64_t noted_limit(const view *self) {
    return self->window->max_tokens > INT64_MAX ? 0 : (int64_t)self->window->max_tokens;
}

/* Nodes with other limits may share the conversation, and each goes by its own notes. */
static bool is_own_note(const view *self, const oa_value *note) {
    return oa_value_int(oa_value_get(note, "kept")) > 0 &&
           oa_value_int(oa_value_get(note, "max_tokens")) == noted_limit(self) &&
           !oa__field_text(note, "summary") == !self->window->summarizer.llm;
}

/* Starts from the latest note. Gives the index after its reply, or 0 if there is none. */
static size_t recall(view *self) {
    for (size_t i = self->count; i-- > 0;) {
        const oa_value *note = oa_value_get(message_at(self, i), NOTE_KEY);
        if (!note || !is_own_note(self, note))
            continue;
        uint64_t kept = (uint64_t)oa_value_int(oa_value_get(note, "kept"));
        self->start = self->cut = kept < i ? i - (size_t)kept : 0;
        self->summary = oa_value_ref(oa__field_text(note, "summary"));
        self->has_gap = true;
        return i + 1;
    }
    return 0;
}

/* A first message that fills the window stays only for as long as the model is answering it. */
static void measure_opening(view *self) {
    size_t first = 0;
    while (first < self->count && !is_from(self, first, USER))
        first++;
    bool stays = first < self->count && size_at(self, first) <= max_bytes(self) / 4;
    self->task = stays ? first : NONE;
    self->opening = first < self->start ? first + 1 : self->start;
    self->fixed =
        oa__text_bytes(self->request->tools) + oa__text_bytes(self->request->response_schema);
    for (size_t i = 0; i < self->opening; i++)
        self->fixed += always_stays(self, i) ? size_at(self, i) : 0;
}

static size_t request_before(const view *self, size_t index) {
    while (index-- > 0)
        if (is_from(self, index, USER))
            return index;
    return NONE;
}

static oa_status measure(view *self, oa_error **err) {
    self->places = oa__calloc(self->count - self->start + 1, sizeof *self->places);
    OA_TRY(oa__made(self->places, err));
    for (size_t i = self->start; i < self->count; i++)
        place_at(self, i)->speaker = speaker_of(message_at(self, i));
    measure_opening(self);
    size_t request = request_before(self, self->start);
    size_t request_size = request == NONE ? 0 : movable_size_at(self, request);
    for (size_t i = self->start; i < self->count; i++) {
        bool from_user = is_from(self, i, USER);
        size_t movable = movable_size_at(self, i);
        self->fixed += always_stays(self, i) ? size_at(self, i) : 0;
        place *here = place_at(self, i);
        here[1].offset = here->offset + movable;
        here->request = from_user ? NONE : request;
        here->request_size = from_user ? 0 : request_size;
        request = from_user ? i : request;
        request_size = from_user ? movable : request_size;
    }
    /* A user's message may stand between a call and its result. */
    bool result_follows = false;
    for (size_t i = self->count; i-- > self->start;) {
        bool from_model = is_from(self, i, ASSISTANT);
        result_follows = !from_model && (result_follows || is_from(self, i, TOOL));
        place_at(self, i)->may_cut = from_model || (!result_follows && is_from(self, i, USER));
    }
    return OA_OK;
}

/* The size of the messages from `cut` up to `end`, with the request that they answer. */
static size_t size_between(const view *self, size_t cut, size_t end) {
    const place *first = place_at(self, cut);
    return place_at(self, end)->offset - first->offset + first->request_size;
}

static size_t overhead(const view *self) {
    return self->fixed + (self->has_gap ? GAP_BYTES + oa_value_count(self->summary) : 0);
}

static size_t room_in(const view *self, size_t bytes) {
    return bytes > overhead(self) ? bytes - overhead(self) : 0;
}

/* Moves the cut until the messages up to `end` take no more than `room`, or one turn is left. */
static oa_status cut_to(view *self, size_t room, size_t end, oa_error **err) {
    size_t cut = self->cut;
    for (size_t i = cut + 1; i < end && size_between(self, cut, end) > room; i++)
        if (place_at(self, i)->may_cut && size_between(self, i, end) < size_between(self, cut, end))
            cut = i;
    if (cut == self->cut)
        return OA_OK;
    if (self->window->summarizer.llm) {
        OA_TRY(
            oa__summary_extend(self->window, self->request, self->cut, cut, &self->summary, err));
        self->is_news = true;
    }
    self->cut = cut;
    self->has_gap = true;
    return OA_OK;
}

static oa_status fit(view *self, oa_error **err) {
    size_t resumed = recall(self);
    OA_TRY(measure(self, err));
    while (self->cut + 1 < resumed && !place_at(self, self->cut)->may_cut)
        self->cut++;
    for (size_t end = resumed; end <= self->count; end++) {
        bool was_asked = end == self->count || is_from(self, end, ASSISTANT);
        /* A new summary takes room too, so one cut may not be enough. */
        for (size_t before = NONE; was_asked && before != self->cut;) {
            size_t room = room_in(self, max_bytes(self));
            before = self->cut;
            if (size_between(self, before, end) > room)
                OA_TRY(cut_to(self, room / 2, end, err));
        }
    }
    return OA_OK;
}

/* After a refusal. `*shrunk` is false if there is nothing to take out. */
static oa_status shrink(view *self, const oa_error *refusal, bool *shrunk, oa_error **err) {
    size_t before = self->cut;
    size_t sent = overhead(self) + size_between(self, before, self->count);
    size_t room = room_in(self, (size_t)((double)sent * oa__too_long_share(refusal))) / 2;
    OA_TRY(cut_to(self, room, self->count, err));
    *shrunk = self->cut != before;
    self->is_news |= *shrunk;
    size_t results = 0;
    for (size_t i = self->cut; i < self->count; i++)
        results += is_from(self, i, TOOL);
    if (results == 0 || size_between(self, self->cut, self->count) <= room)
        return OA_OK;
    self->max_result_bytes = room / results > MIN_RESULT_BYTES ? room / results : MIN_RESULT_BYTES;
    for (size_t i = self->cut; i < self->count; i++)
        *shrunk |=
            is_from(self, i, TOOL) &&
            oa_value_count(oa_value_get(message_at(self, i), "content")) > self->max_result_bytes;
    return OA_OK;
}

/* The next three give NULL if memory ran out. */

static oa_value *as_sent(const view *self, size_t index) {
    oa_value *message = oa_value_ref(message_at(self, index));
    if (oa_value_get(message, NOTE_KEY))
        oa__map_drop(&message, NOTE_KEY);
    const oa_value *content = oa__field_text(message_at(self, index), "content");
    size_t limit = self->max_result_bytes;
    if (limit && oa_value_count(content) > limit && is_from(self, index, TOOL)) {
        OA__BUFFER(text);
        oa__buffer_append(&text, oa_value_string(content),
                          oa__utf8_floor(oa_value_string(content), oa_value_count(content), limit));
        oa__buffer_append_string(&text, RESULT_CUT);
        oa__map_put(&message, "content", oa__buffer_value(&text));
    }
    return message;
}

/* It is no system message, since a summary may repeat what a user or a tool has said. */
static oa_value *gap_message(const view *self) {
    OA__BUFFER(text);
    oa__buffer_append_string(&text, self->summary ? SUMMARY_LEAD : LEFT_OUT);
    if (self->summary)
        oa__buffer_append_text(&text, self->summary);
    return oa_value_pack("{s:s, s:t}", "role", "user", "content", oa__buffer_value(&text));
}

static oa_value *visible_messages(const view *self) {
    if (!self->has_gap && !self->max_result_bytes)
        return oa_value_ref(self->request->messages);
    oa_value *list = oa_value_new_list();
    size_t request = place_at(self, self->cut)->request;
    for (size_t i = 0; i < self->opening; i++)
        if (always_stays(self, i))
            oa__list_push(&list, as_sent(self, i));
    for (size_t i = self->start; i < self->cut; i++)
        if (always_stays(self, i))
            oa__list_push(&list, as_sent(self, i));
    if (self->has_gap)
        oa__list_push(&list, gap_message(self));
    if (request != NONE && request != self->task)
        oa__list_push(&list, as_sent(self, request));
    for (size_t i = self->cut; i < self->count; i++)
        oa__list_push(&list, as_sent(self, i));
    return list;
}

static oa_status ask(const view *self, oa__chat_model model, oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) messages = visible_messages(self);
    OA_TRY(oa__made(messages, err));
    oa_llm_request request = *self->request;
    request.messages = messages;
    return oa__llm_complete_over(model, &request, out, err);
}

static oa_status add_note(const view *self, oa_value **response, oa_error **err) {
    oa_value *message = oa_value_ref(oa_value_get(*response, "message"));
    oa__map_put(&message, NOTE_KEY,
                oa_value_pack("{s:I, s:I, s:v?}", "max_tokens", noted_limit(self), "kept",
                              (int64_t)(self->count - self->cut), "summary", self->summary));
    return oa_value_set_take(response, "message", &message, err);
}

oa_status oa__window_complete(const oa__window *window, oa__chat_model model,
                              const oa_llm_request *request, oa_value **out, oa_error **err) {
    *out = NULL;
    if (!window->max_tokens || oa_value_kind(request->messages) != OA_KIND_LIST)
        return oa__llm_complete_over(model, request, out, err);
    __attribute__((cleanup(view_clear)))
    view self = {window, request, oa_value_count(request->messages)};
    OA_TRY(fit(&self, err));
    OA_AUTO(oa_value) response = NULL;
    OA_AUTO(oa_error) failure = NULL;
    if (ask(&self, model, &response, &failure) != OA_OK) {
        bool shrunk = false;
        if (oa__error_is_too_long(failure))
            OA_TRY(shrink(&self, failure, &shrunk, err));
        OA_TRY(shrunk ? ask(&self, model, &response, err) : oa__fail_again(err, failure));
    }
    if (self.is_news)
        OA_TRY(add_note(&self, &response, err));
    *out = OA_MOVE(response);
    return OA_OK;
}
