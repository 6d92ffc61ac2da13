/* Replaces the bytes of inline images, documents and audio, since they never reach an event or a
 * backend (observability §5.5.5). report.c, attempt.c and the telemetry gate call it. It assumes no
 * shape, and looks through the whole value. */
#include "llm/redact.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "base/value/items.h"

#include <string.h>

enum {
    MIN_QUOTED_BYTES = 20,
    MAX_SEARCHES =
        64 /* each may pass over all the files. After them, a long word is taken as one */
};

/* The request may be an invalid one that is being reported, so a source's type is not asked. */
static oa_value *redact_item(const oa_value *key, const oa_value *item) {
    const oa_value *bytes = oa__value_is(key, "source") ? oa_value_get(item, "base64_data") : NULL;
    if (!bytes)
        return oa__inline_data_redact(item);
    return oa_value_pack("{s:s, s:I}", "type", "inline_redacted", "byte_count",
                         (int64_t)oa_value_count(bytes));
}

oa_value *oa__inline_data_redact(const oa_value *value) {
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

static void find_inline_data(const oa_value *messages, oa_value **found) {
    for (size_t i = 0; oa_value_at(messages, i = oa__list_skip_plain(messages, i)); i++) {
        const oa_value *content = oa_value_get(oa_value_at(messages, i), "content");
        for (size_t j = 0; oa_value_at(content, j); j++) {
            const oa_value *source = oa_value_get(oa_value_at(content, j), "source");
            if (oa__field_text(source, "base64_data"))
                oa__list_push(found, oa_value_ref(oa_value_get(source, "base64_data")));
        }
    }
}

static bool quotes(const char *word, const oa_value *files) {
    for (size_t i = 0; i < oa_value_count(files); i++)
        if (memmem(oa_value_string(oa_value_at(files, i)), oa_value_count(oa_value_at(files, i)),
                   word, MIN_QUOTED_BYTES))
            return true;
    return false;
}

oa_status oa__error_redact(const oa_value *messages, oa_status status, oa_error **err) {
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    const oa_value *message = status && err ? oa_error_message(*err) : NULL;
    if (!message)
        return status;
    OA_AUTO(oa_value) files = oa_value_new_list();
    find_inline_data(messages, &files);
    OA_TRY(oa__made(files, err));
    OA__BUFFER(kept);
    size_t searches = 0;
    for (size_t at = 0; oa_value_count(files) > 0 && at < oa_value_count(message);) {
        const char *word = oa_value_string(message) + at;
        size_t length = strspn(word, alphabet);
        length += length == 0;
        if (length >= MIN_QUOTED_BYTES && (++searches > MAX_SEARCHES || quotes(word, files)))
            oa__buffer_append_string(&kept, "[file]");
        else
            oa__buffer_append(&kept, word, length);
        at += length;
    }
    OA_TRY(oa__buffer_check(&kept, err));
    if (kept.length == 0 || kept.length == oa_value_count(message))
        return status;
    OA_AUTO(oa_error) whole = OA_MOVE(*err);
    oa_error_options options = {.category = oa_error_category(whole),
                                .type = oa_error_type(whole),
                                .message = kept.bytes,
                                .message_length = kept.length,
                                .fields = oa_error_fields(whole),
                                .transient = oa_error_is_transient(whole) ? OA_ON : OA_OFF};
    return oa_fail_with(err, status, &options, "%s", oa_error_summary(whole));
}
