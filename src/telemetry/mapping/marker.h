/* Cutting text with the truncation marker of observability §5.5.5. */
#ifndef OA_TELEMETRY_MAPPING_MARKER_H
#define OA_TELEMETRY_MAPPING_MARKER_H

#include "base/buffer.h"

/* Appends valid text: whole if it fits `cap`, which is at least 256, or else as much as fits with
 * the marker after it. */
void oa__marker_cut(oa__buffer *out, const char *text, size_t length, size_t cap);
/* The same for text that may have been cut before, whose marker keeps its original total. */
void oa__marker_cut_again(oa__buffer *out, const char *text, size_t length, size_t cap);
/* Ends a text that the caller has cut. */
void oa__marker_append(oa__buffer *out, size_t total_bytes);

#endif
