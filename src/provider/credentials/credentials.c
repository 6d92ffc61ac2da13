/* Chooses where a model's credential comes from, keeps the latest, and puts it on requests. The
 * endpoint asks it at each request. Callers pass through a queue one at a time, so those that
 * arrive during a fetch wait for it and share its result, even a failure. */
#include "provider/credentials/credentials.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/value/builders.h"
#include "base/wait_queue.h"
#include "net/aws_signature.h"
#include "provider/credentials/jwt.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t\r\n"
/* How long before it expires a credential is replaced, but no sooner than halfway. */
#define RENEWAL_MARGIN_S 300
#define MAX_LIFETIME_S 1e9

struct oa__credentials {
    const oa__site *site;
    oa_http *http;
    char *advice;
    oa__fetch_fn fetch; /* NULL: `current` never changes */
    oa_value *settings;
    oa__wait_queue wait_queue; /* only its first waiter uses the rest */
    oa_value *current;
    oa_error *failure; /* of the latest fetch */
    uint64_t fetched_ns, renew_ns, expires_ns;
};

/* A key that was read from a file often ends in a newline. */
static oa_status set_key(oa__credentials *self, const char *key, oa_error **err) {
    key = key ? key + strspn(key, BLANKS) : "";
    size_t length = strlen(key);
    while (length > 0 && strchr(BLANKS, key[length - 1]))
        length--;
    if (length == 0)
        return OA_OK;
    self->current = oa_value_pack("{s:t}", "key", oa_value_new_text(key, length));
    OA_TRY(oa__made(self->current, err));
    return oa__http_check_header("api_key", oa_value_string(oa_value_at(self->current, 0)), err);
}

/* A name that does not look like a variable's may be a key that was pasted there. */
static char *write_advice(const oa__credentials *self, const char *variable) {
    if (self->fetch == oa__key_command_fetch)
        return oa__strdup("check the key that api_key_command prints");
    if (self->fetch)
        return oa__strdup("check the cloud's credentials, and what they may do");
    if (self->current)
        return oa__strdup("check the API key");
    if (!variable)
        return oa__strdup("check the API key, since api_key_env names none");
    bool is_plain = !variable[strspn(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
    return oa__format("no API key was sent, since the variable %s is not set",
                      is_plain ? variable : "that api_key_env names");
}

static oa_status set_up(oa__credentials *self, const oa_provider_options *options, oa_error **err) {
    const oa_value *command = oa__present(options->api_key_command);
    oa_status status = command ? oa__process_check(command, NULL, err) : OA_OK;
    if (status)
        return oa_error_wrap(err, status, "api_key_command");
    OA_TRY(set_key(self, options->api_key, err));
    if (!self->current && options->api_key_env)
        OA_TRY(set_key(self, getenv(options->api_key_env), err));
    if (!self->current)
        self->fetch = command ? oa__key_command_fetch : self->site->fetch;
    self->settings = oa_value_pack("{s:v?, s:s?, s:s?, s:s?}", "api_key_command", command,
                                   "directory", options->directory, "profile", options->profile,
                                   "credentials_file", options->credentials_file);
    OA_TRY(oa__made(self->settings, err));
    self->advice = write_advice(self, options->api_key_env);
    return oa__made(self->advice, err);
}

oa_status oa__credentials_new(const oa_provider_options *options, const oa__site *site,
                              oa_http *http, oa__credentials **out, oa_error **err) {
    *out = OA__NEW(oa__credentials);
    OA_TRY(oa__made(*out, err));
    **out = (oa__credentials){.site = site, .http = http};
    oa__wait_queue_init(&(*out)->wait_queue);
    oa_status status = set_up(*out, options, err);
    if (status)
        oa__credentials_free(OA_MOVE(*out));
    return status;
}

void oa__credentials_free(oa__credentials *credentials) {
    if (!credentials)
        return;
    oa__wait_queue_destroy(&credentials->wait_queue);
    oa__free(credentials->advice);
    oa_value_free(credentials->settings);
    oa_value_free(credentials->current);
    oa_error_free(credentials->failure);
    oa__free(credentials);
}

const char *oa__credentials_advice(const oa__credentials *credentials) {
    return credentials->advice;
}

static oa_status fetch_checked(const oa__credentials *self, oa__fetch *fetch, oa_error **err) {
    OA_TRY(self->fetch(fetch, err));
    if (!oa_value_get(fetch->credential, "key") && !self->site->aws_service)
        return oa_fail(err, OA_ERR_INVALID, "they are AWS keys, which only Bedrock takes");
    return oa__http_check_headers(fetch->credential, err);
}

static void keep(oa__credentials *self, const oa_value *credential, double lifetime_s) {
    lifetime_s = fmin(fmax(lifetime_s, 0), MAX_LIFETIME_S);
    oa__value_assign(&self->current, credential);
    self->expires_ns = oa__deadline_after((uint64_t)(1000 * lifetime_s));
    self->renew_ns =
        oa__deadline_after((uint64_t)(1000 * fmax(lifetime_s - RENEWAL_MARGIN_S, lifetime_s / 2)));
}

/* A credential that is still good stays, and the next try is halfway to its end. */
static oa_status note_failure(oa__credentials *self, const oa_error *failure, oa_error **err) {
    /* Only the summary is kept: what a command or a token server said may hold a secret. */
    const char *category = oa_error_category(failure);
    const char *source = self->fetch == oa__key_command_fetch ? "api_key_command"
                         : self->site->aws_service            ? "AWS's variables or files"
                                                              : "a Google service account";
    oa_status status =
        oa__fail_as(&self->failure, category ? category : "provider_authentication", NULL,
                    "cannot get credentials from %s: %s", source, oa_error_summary(failure));
    if (self->fetched_ns >= self->expires_ns)
        oa_value_free(OA_MOVE(self->current));
    if (self->current) {
        self->renew_ns = self->fetched_ns + (self->expires_ns - self->fetched_ns) / 2;
        oa__log(OA_LOG_WARNING, "%s; the last ones serve until they expire",
                oa_error_summary(self->failure));
    }
    return status == OA_ERR_NOMEM ? oa__nomem(err) : OA_OK;
}

/* A caller that is cancelled, or out of memory, leaves the fetch to the next. */
static oa_status renew(oa__credentials *self, const oa_cancel *cancel, oa_error **err) {
    oa__fetch fetch = {self->settings, self->http, cancel, .lifetime_s = INFINITY};
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = fetch_checked(self, &fetch, &failure);
    OA_AUTO(oa_value) credential = fetch.credential;
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status)
        OA_TRY(oa_cancel_check(cancel, err));
    oa_error_free(OA_MOVE(self->failure));
    self->fetched_ns = oa__monotonic_ns();
    if (status)
        return note_failure(self, failure, err);
    keep(self, credential, fetch.lifetime_s);
    return OA_OK;
}

typedef struct caller {
    oa__credentials *credentials;
    const oa_value *refused;
    const oa_cancel *cancel;
    uint64_t arrived_ns;
    oa_value **out;
} caller;

// NOLINTNEXTLINE(readability-non-const-parameter): it is an oa__admit_fn
static oa_status admit(void *data, uint64_t *again_ns, oa_error **err) {
    (void)again_ns;
    const caller *call = data;
    oa__credentials *self = call->credentials;
    if (self->current == call->refused)
        self->renew_ns = self->expires_ns = 0;
    bool is_good = self->current && oa__monotonic_ns() < self->renew_ns;
    bool is_fresh = self->fetched_ns > call->arrived_ns;
    if (!is_good && !is_fresh)
        OA_TRY(renew(self, call->cancel, err));
    *call->out = oa_value_ref(self->current);
    return self->current ? OA_OK : oa__fail_again(err, self->failure);
}

oa_status oa__credentials_get(oa__credentials *credentials, const oa_value *refused,
                              const oa_cancel *cancel, oa_value **out, oa_error **err) {
    *out = credentials->fetch ? NULL : oa_value_ref(credentials->current);
    if (!credentials->fetch)
        return OA_OK;
    caller call = {credentials, refused, cancel, oa__monotonic_ns(), out};
    return oa__wait_queue_pass(&credentials->wait_queue, admit, &call, cancel, err);
}

static const char *part(const oa_value *credential, const char *name) {
    return oa_value_string(oa_value_get(credential, name));
}

oa_status oa__credentials_present(const oa__credentials *credentials, const oa_value *credential,
                                  const oa__http_request *request, oa_value **headers,
                                  oa_error **err) {
    const oa__site *site = credentials->site;
    const char *key = part(credential, "key");
    if (!credential)
        return OA_OK;
    if (!key) {
        oa__aws_signer signer = {part(credential, "access_key_id"),
                                 part(credential, "secret_access_key"),
                                 part(credential, "session_token"),
                                 site->aws_region,
                                 site->aws_service,
                                 (time_t)(oa__wall_clock_ns() / OA__NS_PER_S)};
        return oa__aws_sign(&signer, request, headers, err);
    }
    if (site->key_header && !(site->takes_jwt_as_bearer && oa__is_jwt(key)))
        return oa_value_set(headers, site->key_header, oa_value_get(credential, "key"), err);
    OA__BUFFER(bearer);
    oa__buffer_format(&bearer, "Bearer %s", key);
    return oa_value_set_take(headers, "Authorization", OA_TEMP(oa__buffer_value(&bearer)), err);
}
