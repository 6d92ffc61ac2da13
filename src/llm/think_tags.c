/* Separates the reasoning that a model wrote between tags from its answer, where the server has not
 * done so. In lenient mode response.c calls it for a whole reply, and attempt.c for a streamed one.
 * It assumes that reasoning comes first, so a tag later in the text is part of the answer. */
#include "llm/think_tags.h"

#include "base/memory.h"
#include "llm/message.h"

#include <string.h>

#define BLANKS " \t\r\n"
#define MAX_LEADING_BLANKS 32

static const struct {
    const char *opening, *closing;
} tags[] = {{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}};

/* Whether the text is the start of the tag, or starts with all of it. */
static bool agrees(const char *text, size_t length, const char *tag) {
    return memcmp(text, tag, length < strlen(tag) ? length : strlen(tag)) == 0;
}

/* Gives the bytes that it has used up. */
static size_t find_opening(oa__think_splitter *self, const char *text, size_t length, bool last) {
    size_t blanks = strspn(text, BLANKS);
    for (size_t i = 0; i < OA__COUNT(tags) && blanks <= MAX_LEADING_BLANKS; i++) {
        if (!agrees(text + blanks, length - blanks, tags[i].opening))
            continue;
        if (length - blanks >= strlen(tags[i].opening)) {
            self->phase = OA__THINK_INSIDE;
            self->closing_tag = tags[i].closing;
            return blanks + strlen(tags[i].opening);
        }
        if (!last)
            return 0;
    }
    self->phase = OA__THINK_ANSWERING;
    return 0;
}

static size_t find_closing(oa__think_splitter *self, const char *text, size_t length, bool last,
                           oa__buffer *reasoning) {
    size_t end = 0;
    while (end < length && !agrees(text + end, length - end, self->closing_tag))
        end++;
    bool closed = length - end >= strlen(self->closing_tag);
    if (last && !closed)
        end = length;
    oa__buffer_append(reasoning, text, end);
    if (closed)
        self->phase = OA__THINK_CLOSED;
    return closed ? end + strlen(self->closing_tag) : end;
}

void oa__think_split(oa__think_splitter *self, const oa_value *text, bool last,
                     oa__buffer *reasoning, oa__buffer *answer) {
    OA__BUFFER(pending);
    oa__buffer_append(&pending, self->held, self->held_length);
    oa__buffer_append_text(&pending, text);
    answer->failed |= pending.failed;
    const char *at = oa__buffer_text(&pending);
    const char *end = at + pending.length;
    if (self->phase == OA__THINK_UNDECIDED)
        at += find_opening(self, at, (size_t)(end - at), last);
    if (self->phase == OA__THINK_INSIDE)
        at += find_closing(self, at, (size_t)(end - at), last, reasoning);
    if (self->phase == OA__THINK_CLOSED) {
        at += strspn(at, BLANKS);
        if (at < end)
            self->phase = OA__THINK_ANSWERING;
    }
    if (self->phase == OA__THINK_ANSWERING) {
        oa__buffer_append(answer, at, (size_t)(end - at));
        at = end;
    }
    self->held_length = (size_t)(end - at);
    memcpy(self->held, at, self->held_length);
}

/* Some chat templates end the prompt with the opening tag, so the reply has only the other. */
static bool lacks_opening(const char *text) {
    return strstr(text, "\n</think>\n") && !strstr(text, "<think>");
}

static void push_text(oa_value **blocks, const char *type, const oa__buffer *text) {
    if (text->failed || text->length > strspn(oa__buffer_text(text), BLANKS))
        oa__list_push(blocks,
                      oa_value_pack("{s:s, s:t}", "type", type, "text", oa__buffer_value(text)));
}

oa_value *oa__think_separate(const oa_value *message) {
    OA_AUTO(oa_value) given = oa__message_blocks(message);
    const oa_value *first = oa_value_at(given, 0);
    OA_AUTO(oa_value) text = given ? oa__message_text(message) : NULL;
    if (!text || !oa__field_is(first, "type", "text") || oa__field(first, "signature"))
        return text ? oa_value_ref(message) : NULL;
    oa__think_splitter splitter = {0};
    if (lacks_opening(oa_value_string(text)))
        splitter = (oa__think_splitter){OA__THINK_INSIDE, tags[0].closing};
    OA__BUFFER(reasoning);
    OA__BUFFER(answer);
    oa__think_split(&splitter, text, true, &reasoning, &answer);
    if (!splitter.closing_tag)
        return answer.failed ? NULL : oa_value_ref(message);
    oa_value *blocks = oa_value_new_list();
    push_text(&blocks, "thinking", &reasoning);
    push_text(&blocks, "text", &answer);
    for (size_t i = 0; i < oa_value_count(given); i++)
        if (!oa__field_is(oa_value_at(given, i), "type", "text"))
            oa__list_push(&blocks, oa_value_ref(oa_value_at(given, i)));
    oa_value *separated = oa_value_ref(message);
    oa__map_put(&separated, "content", oa__content_of(blocks));
    return separated;
}
