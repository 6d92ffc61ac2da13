/* Makes an encoded item smaller, so that a backend which refuses it for its size still gets the
 * rest. queue.c and send.c call it, with protobuf that the exporter itself wrote. */
#include "telemetry/export/otlp_schema.h"
#include "telemetry/mapping/marker.h"

#include <openarmature/telemetry.h>

static void copy_capped(oa__buffer *out, const oa__otlp_member *schema, oa__pb_view message,
                        size_t cap) {
    for (oa__pb_field field; oa__pb_next(&message, &field);) {
        const oa__otlp_member *member = &schema[field.number];
        if (field.contents.length <= cap || (!member->message && member->kind != OA__OTLP_TEXT)) {
            oa__buffer_append(out, field.whole.bytes, field.whole.length);
            continue;
        }
        size_t begun = oa__pb_begin(out, field.number);
        if (member->message)
            copy_capped(out, member->message, field.contents, cap);
        else
            oa__marker_cut_again(out, field.contents.bytes, field.contents.length, cap);
        oa__pb_end(out, begun);
    }
}

bool oa__otlp_cut(oa__buffer *out, oa__signal signal, oa__pb_view item, size_t max_bytes) {
    size_t start = out->length;
    for (size_t cap = max_bytes;; cap -= cap / 4) {
        bool last_try = cap <= OA_MIN_PAYLOAD_BYTE_CAP;
        copy_capped(out, oa__otlp_scope_schemas[signal], item,
                    last_try ? OA_MIN_PAYLOAD_BYTE_CAP : cap);
        if (!out->failed && out->length - start <= max_bytes)
            return true;
        oa__buffer_truncate(out, start);
        if (last_try || out->failed)
            return false;
    }
}
