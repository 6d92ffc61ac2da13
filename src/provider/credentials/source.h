/* The places that a credential can be fetched from. A credential is {key}, or AWS keys:
 * {access_key_id, secret_access_key, session_token?}. No error of a source quotes what it read. */
#ifndef OA_PROVIDER_CREDENTIALS_SOURCE_H
#define OA_PROVIDER_CREDENTIALS_SOURCE_H

#include "base/error.h"

#include <openarmature/cancel.h>
#include <openarmature/http.h>
#include <openarmature/value.h>

#include <stdlib.h>

#define OA__CREDENTIAL_MAX_BYTES ((size_t)1 << 20)
#define OA__CREDENTIAL_TIMEOUT_MS 60000

typedef struct oa__fetch {
    /* {api_key_command?, directory?, profile?, credentials_file?}, from the provider's options */
    const oa_value *settings;
    oa_http *http;
    const oa_cancel *cancel;

    /* The source sets these. */
    oa_value *credential;
    double lifetime_s; /* from now. It starts as INFINITY. */
} oa__fetch;

/* `err` is never NULL. A failure without a category is taken for `provider_authentication`. */
typedef oa_status (*oa__fetch_fn)(oa__fetch *fetch, oa_error **err);

oa_status oa__key_command_fetch(oa__fetch *fetch, oa_error **err);
oa_status oa__service_account_fetch(oa__fetch *fetch, oa_error **err);
oa_status oa__aws_keys_fetch(oa__fetch *fetch, oa_error **err);

/* NULL if it is unset or empty. */
static inline const char *oa__variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A setting, or else a variable, or else NULL. */
static inline const char *oa__fetch_setting(const oa__fetch *fetch, const char *key,
                                            const char *variable) {
    const char *given = oa_value_string(oa_value_get(fetch->settings, key));
    return given ? given : oa__variable(variable);
}

#endif
