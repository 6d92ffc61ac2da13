/* Cuts text to a cap, between two characters, and ends it with the truncation marker. gate.c and
 * export/otlp_cut.c call it, with valid UTF-8. */
#include "telemetry/mapping/marker.h"

#include "base/text.h"

#include <string.h>

#define OPENING "…[truncated, "
#define CLOSING " bytes total]"

enum {
    MARKER_SIZE = 64
};

static void cut_with(oa__buffer *out, const char *text, size_t length, size_t cap,
                     const char *marker, size_t marker_length) {
    oa__buffer_append(out, text, oa__utf8_floor(text, length, cap - marker_length));
    oa__buffer_append(out, marker, marker_length);
}

void oa__marker_append(oa__buffer *out, size_t total_bytes) {
    oa__buffer_format(out, OPENING "%zu" CLOSING, total_bytes);
}

void oa__marker_cut(oa__buffer *out, const char *text, size_t length, size_t cap) {
    char marker[MARKER_SIZE] = "";
    if (length > cap)
        (void)snprintf(marker, sizeof marker, OPENING "%zu" CLOSING, length);
    cut_with(out, text, length, cap, marker, strlen(marker));
}

void oa__marker_cut_again(oa__buffer *out, const char *text, size_t length, size_t cap) {
    const char *end = text + length;
    const char *marker = NULL;
    if (length > cap && memcmp(end - strlen(CLOSING), CLOSING, strlen(CLOSING)) == 0)
        marker = memmem(end - MARKER_SIZE, MARKER_SIZE, OPENING, strlen(OPENING));
    if (marker)
        cut_with(out, text, length, cap, marker, (size_t)(end - marker));
    else
        oa__marker_cut(out, text, length, cap);
}
