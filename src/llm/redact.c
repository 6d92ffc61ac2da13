/* Replaces inline images with a note of their size, since they never reach an event or a backend
 * (observability §5.5.5). report.c and the telemetry gate call it. It assumes no shape, and looks
 * through the whole value. */
#include "llm/redact.h"

#include "base/value/value.h"

/* The request may be an invalid one that is being reported, so a source's type is not asked. */
static oa_value *redact_item(const oa_value *key, const oa_value *item) {
    const oa_value *bytes = oa__value_is(key, "source") ? oa_value_get(item, "base64_data") : NULL;
    if (!bytes)
        return oa__images_redact(item);
    return oa_value_pack("{s:s, s:I}", "type", "inline_redacted", "byte_count",
                         (int64_t)oa_value_count(bytes));
}

oa_value *oa__images_redact(const oa_value *value) {
    OA_AUTO(oa_value) shown = oa_value_ref(value);
    for (size_t i = 0; oa_value_at(value, i); i++) {
        const oa_value *item = oa_value_at(value, i);
        if (oa__value_depth(item) == 0)
            continue;
        OA_AUTO(oa_value) redacted = redact_item(oa_value_key_at(value, i), item);
        if (redacted != item && oa_value_set_at(&shown, i, redacted, NULL) != OA_OK)
            return NULL;
    }
    return OA_MOVE(shown);
}
