/* Parses server-sent events, for streamed model replies and for MCP. It assumes that the bytes may
 * be split anywhere, and that one thread reads a stream. */
#include "net/sse.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
/* A reader that has fallen behind is handed all that arrived meanwhile, and copies it in slices. */
#define SLICE_BYTES ((size_t)64 << 10)

void oa__sse_free(oa__sse *sse) {
    oa__buffer_free(&sse->input);
    oa__buffer_free(&sse->name);
    oa__buffer_free(&sse->data);
    oa__buffer_free(&sse->id);
    oa__buffer_free(&sse->next_id);
}

void oa__sse_feed(oa__sse *sse, const char *bytes, size_t length) {
    oa__buffer *input = &sse->input;
    if (sse->line > 0) {
        memmove(input->bytes, input->bytes + sse->line, input->length - sse->line);
        oa__buffer_truncate(input, input->length - sse->line);
        sse->scanned -= sse->line;
        sse->line = 0;
    }
    sse->ended = length == 0;
    if (sse->ended) /* ends the last line and the last event, whatever came before */
        oa__buffer_append_string(input, "\r\r");
    else
        oa__buffer_append(input, bytes, length);
}

/* The next whole line without its ending, or NULL. */
static const char *next_line(oa__sse *sse, size_t *length) {
    const char *bytes = sse->input.bytes;
    size_t end = sse->input.length;
    if (sse->after_cr && sse->line < end) {
        sse->after_cr = false;
        if (bytes[sse->line] == '\n')
            sse->scanned = ++sse->line;
    }
    while (sse->scanned < end && bytes[sse->scanned] != '\n' && bytes[sse->scanned] != '\r')
        sse->scanned++;
    if (sse->scanned == end)
        return NULL;
    size_t mark = sizeof BYTE_ORDER_MARK - 1;
    if (!sse->started && strncmp(bytes + sse->line, BYTE_ORDER_MARK, mark) == 0)
        sse->line += mark;
    sse->started = true;
    const char *line = bytes + sse->line;
    *length = sse->scanned - sse->line;
    sse->after_cr = bytes[sse->scanned] == '\r';
    sse->line = ++sse->scanned;
    return line;
}

/* Where a field's value goes, or NULL for a comment or a field of no interest. */
static oa__buffer *field_buffer(oa__sse *sse, const char *name, size_t length) {
    if (length == 4 && memcmp(name, "data", length) == 0)
        return &sse->data;
    if (length == 5 && memcmp(name, "event", length) == 0)
        return &sse->name;
    if (length == 2 && memcmp(name, "id", length) == 0)
        return &sse->next_id;
    return NULL;
}

static void read_field(oa__sse *sse, const char *line, size_t length) {
    const char *end = line + length;
    const char *colon = memchr(line, ':', length);
    oa__buffer *field = field_buffer(sse, line, colon ? (size_t)(colon - line) : length);
    if (!field)
        return;
    const char *value = colon ? colon + 1 : end;
    if (value < end && *value == ' ')
        value++;
    if (field != &sse->data)
        oa__buffer_truncate(field, 0);
    oa__buffer_append(field, value, (size_t)(end - value));
    if (field == &sse->data)
        oa__buffer_append_byte(field, '\n');
    sse->has_next_id |= field == &sse->next_id;
}

static void start_event(oa__sse *sse) {
    oa__buffer_truncate(&sse->name, 0);
    oa__buffer_truncate(&sse->data, 0);
    sse->event.data = NULL;
}

/* False if the event is empty, as those that only keep a connection alive are. */
static bool end_event(oa__sse *sse) {
    if (sse->has_next_id) {
        oa__buffer_free(&sse->id);
        sse->id = sse->next_id;
        sse->next_id = (oa__buffer){0};
        sse->has_next_id = false;
    }
    if (strspn(oa__buffer_text(&sse->data), " \t\n") == sse->data.length) {
        start_event(sse);
        return false;
    }
    oa__buffer_truncate(&sse->data, sse->data.length - 1);
    sse->event = (oa__sse_event){.name = sse->name.length > 0 ? sse->name.bytes : "message",
                                 .data = sse->data.bytes,
                                 .length = sse->data.length,
                                 .id = oa__buffer_text(&sse->id)};
    return true;
}

oa_status oa__sse_next(oa__sse *sse, const oa__sse_event **out, oa_error **err) {
    *out = NULL;
    OA_TRY(oa__buffer_check(&sse->input, err));
    if (sse->event.data)
        start_event(sse);
    size_t length = 0;
    for (const char *line; !*out && (line = next_line(sse, &length));) {
        read_field(sse, line, length);
        OA_TRY(oa__buffer_check(&sse->name, err));
        OA_TRY(oa__buffer_check(&sse->data, err));
        OA_TRY(oa__buffer_check(&sse->next_id, err));
        if (length == 0 && end_event(sse))
            *out = &sse->event;
    }
    return OA_OK;
}

oa_status oa__sse_read(oa__sse *sse, oa__http_response *response, const oa__sse_event **out,
                       oa_error **err) {
    for (;;) {
        OA_TRY(oa__sse_next(sse, out, err));
        if (*out || sse->ended)
            return OA_OK;
        const oa__buffer *body = oa__http_body(response);
        if (sse->unfed == 0) {
            OA_TRY(oa__http_read(response, err));
            sse->unfed = body->length;
        }
        size_t count = sse->unfed < SLICE_BYTES ? sse->unfed : SLICE_BYTES;
        oa__sse_feed(sse, oa__buffer_text(body) + body->length - sse->unfed, count);
        sse->unfed -= count;
    }
}
