/* Replaces known credentials in text and values. Providers call it for a server's errors, and HTTP
 * tools for all that a server answers. It assumes that no secret is empty or holds NUL. */
#include "base/secrets.h"

#include "base/memory.h"

#include <string.h>

/* The length of the longest, since one secret may begin with another. */
static size_t secret_at(const char *text, const oa_value *secrets) {
    size_t longest = 0;
    for (size_t i = 0; i < oa_value_count(secrets); i++) {
        const oa_value *secret = oa_value_at(secrets, i);
        size_t length = oa_value_count(secret);
        if (length > longest && strncmp(text, oa_value_string(secret), length) == 0)
            longest = length;
    }
    return longest;
}

void oa__append_without_secrets(oa__buffer *out, const oa_value *text, const oa_value *secrets) {
    const char *bytes = oa_value_string(text);
    for (size_t at = 0; at < oa_value_count(text);) {
        size_t hidden = secret_at(bytes + at, secrets);
        if (hidden)
            oa__buffer_append_string(out, "[redacted]");
        else
            oa__buffer_append_byte(out, bytes[at]);
        at += hidden ? hidden : 1;
    }
}

static bool holds_secret(const oa_value *text, const oa_value *secrets) {
    for (size_t i = 0; i < oa_value_count(secrets); i++) {
        const oa_value *secret = oa_value_at(secrets, i);
        if (memmem(oa_value_string(text), oa_value_count(text), oa_value_string(secret),
                   oa_value_count(secret)))
            return true;
    }
    return false;
}

static oa_status remove_from_members(oa_value **value, const oa_value *secrets, oa_error **err) {
    OA_AUTO(oa_value) clean = NULL;
    for (size_t i = 0; i < oa_value_count(*value); i++) {
        OA_AUTO(oa_value) key = oa_value_ref(oa_value_key_at(*value, i));
        OA_AUTO(oa_value) member = oa_value_ref(oa_value_at(*value, i));
        OA_TRY(oa__remove_secrets(&key, secrets, err));
        OA_TRY(oa__remove_secrets(&member, secrets, err));
        OA_TRY(key ? oa_value_put(&clean, key, member, err) : oa_value_append(&clean, member, err));
    }
    oa_value_free(*value);
    *value = OA_MOVE(clean);
    return OA_OK;
}

oa_status oa__remove_secrets(oa_value **value, const oa_value *secrets, oa_error **err) {
    if (oa_value_count(*value) == 0 || oa_value_count(secrets) == 0)
        return OA_OK;
    if (!oa_value_string(*value))
        return remove_from_members(value, secrets, err);
    if (!holds_secret(*value, secrets))
        return OA_OK;
    OA__BUFFER(clean);
    oa__append_without_secrets(&clean, *value, secrets);
    oa_value_free(OA_MOVE(*value));
    return oa__buffer_to_value(&clean, value, err);
}
