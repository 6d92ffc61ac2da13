/* Runs a model's `api_key_command`, and reads a credential and its expiry from what it prints.
 * Unlike a tool, the command gets the whole environment: it is the user's own, no model chooses its
 * arguments, and vendors' programs keep their settings there. */
#include "base/clock.h"
#include "base/format/json.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/value/builders.h"
#include "provider/credentials/jwt.h"
#include "provider/credentials/source.h"

#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"

static oa_status whole_environment(oa_value **out, oa_error **err) {
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals)
            continue;
        OA_AUTO(oa_value) name = oa_value_new_text(*entry, (size_t)(equals - *entry));
        OA_AUTO(oa_value) value = oa_value_new_string(equals + 1);
        OA_TRY(name && value ? oa_value_put(out, name, value, err) : oa__nomem(err));
    }
    return OA_OK;
}

static void expire_at(oa__fetch *fetch, double unix_seconds) {
    fetch->lifetime_s = unix_seconds - (double)oa__wall_clock_ns() / (double)OA__NS_PER_S;
}

/* As in RFC 3339. A time that cannot be read is ignored, since a refusal renews the key as well. */
static void expire_at_date(oa__fetch *fetch, const char *date) {
    struct tm parts = {0};
    const char *rest = date ? strptime(date, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return;
    long offset = parts.tm_gmtoff;
    expire_at(fetch, (double)(timegm(&parts) - offset));
}

static oa_status take_key(oa__fetch *fetch, const char *key, size_t length, oa_error **err) {
    fetch->credential = oa_value_pack("{s:t}", "key", oa_value_new_text(key, length));
    OA_TRY(oa__made(fetch->credential, err));
    OA_AUTO(oa_value) claims = oa__jwt_claims(oa_value_string(oa_value_at(fetch->credential, 0)));
    OA_TRY(oa__made(claims, err));
    if (oa__is_number(oa_value_get(claims, "exp")))
        expire_at(fetch, oa_value_float(oa_value_get(claims, "exp")));
    return OA_OK;
}

/* What `aws configure export-credentials`, `az account get-access-token` or an OAuth server gives.
 */
static oa_status take_record(oa__fetch *fetch, const oa_value *record, oa_error **err) {
    const oa_value *id = oa__field_text(record, "AccessKeyId");
    const oa_value *secret = oa__field_text(record, "SecretAccessKey");
    if (id && secret) {
        expire_at_date(fetch, oa_value_string(oa_value_get(record, "Expiration")));
        fetch->credential =
            oa_value_pack("{s:v, s:v, s:v?}", "access_key_id", id, "secret_access_key", secret,
                          "session_token", oa__field_text(record, "SessionToken"));
        return oa__made(fetch->credential, err);
    }
    const oa_value *token = oa__field_text(record, "access_token");
    token = token ? token : oa__field_text(record, "accessToken");
    if (!token)
        return oa_fail(
            err, OA_ERR_INVALID,
            "its JSON has no access_token, accessToken, or AccessKeyId and SecretAccessKey");
    if (oa__is_number(oa_value_get(record, "expires_in")))
        fetch->lifetime_s = oa_value_float(oa_value_get(record, "expires_in"));
    return take_key(fetch, oa_value_string(token), oa_value_count(token), err);
}

static oa_status take_output(oa__fetch *fetch, const char *text, oa_error **err) {
    text += strspn(text, BLANKS);
    if (*text == '{') {
        OA_AUTO(oa_value) record = NULL;
        OA_TRY(oa__json_read_answer(text, strlen(text), &record, err));
        return take_record(fetch, record, err);
    }
    size_t length = strcspn(text, BLANKS);
    const char *rest = text + length + strspn(text + length, " \t\r");
    if (length == 0 || (*rest && *rest != '\n'))
        return oa_fail(err, OA_ERR_INVALID, "the first line that it prints must be the key alone");
    return take_key(fetch, text, length, err);
}

oa_status oa__key_command_fetch(oa__fetch *fetch, oa_error **err) {
    OA_AUTO(oa_value) env = NULL;
    OA_TRY(whole_environment(&env, err));
    oa__process_job job = {.command = oa_value_get(fetch->settings, "api_key_command"),
                           .env = env,
                           .directory = oa_value_string(oa_value_get(fetch->settings, "directory")),
                           .input = "",
                           .timeout_ms = OA__CREDENTIAL_TIMEOUT_MS,
                           .max_output_bytes = OA__CREDENTIAL_MAX_BYTES,
                           .cancel = fetch->cancel};
    OA__BUFFER(output);
    OA_TRY(oa__process_run(&job, &output, err));
    return take_output(fetch, oa__buffer_text(&output), err);
}
