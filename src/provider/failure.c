/* Gives a category to whatever went wrong at a model server, and answers questions about such
 * errors. endpoint.c and the scripted provider make errors here, and the layers read them. It
 * assumes that a server's text may quote a prompt or a key, so that text stays out of summaries. */
#include "provider/failure.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/value/builders.h"

#include <openarmature/provider.h>

#include <ctype.h>
#include <string.h>

#define MAX_TYPE_LENGTH 64
#define TEI_INFERENCE_FAILED 424
#define COHERE_INVALID_TOKEN 498
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What an error body says, in whichever vendor's layout. Each member may be NULL. */
typedef struct complaint {
    const oa_value *record;
    const oa_value *message;
    const char *codes[4]; /* the vendor's codes, the most specific first */
} complaint;

static const oa_value *first_text(const oa_value *record, const char *const *keys) {
    for (; *keys; keys++) {
        const oa_value *text = oa_value_get(record, *keys);
        if (oa_value_string(text))
            return text;
    }
    return NULL;
}

/* An event of OpenAI's Responses API has it inside the response. */
static const oa_value *error_in(const oa_value *body) {
    const oa_value *error = oa_value_get(body, "error");
    return error ? error : oa_value_get(oa_value_get(body, "response"), "error");
}

static complaint read_complaint(const oa_value *body) {
    if (oa_value_string(body)) {
        const char *text = oa_value_string(body);
        text += strspn(text, " \t\r\n");
        /* A proxy's page of HTML says no more than its status does. */
        return (complaint){.message = *text == '<' || !*text ? NULL : body};
    }
    if (oa_value_kind(body) == OA_KIND_LIST)
        body = oa_value_at(body, 0);
    const oa_value *inner = error_in(body);
    const oa_value *record = oa_value_kind(inner) == OA_KIND_MAP ? inner : body;
    complaint said = {record, first_text(record, WORDS("message", "error", "detail", "Message"))};
    static const char *const keys[] = {"code", "type", "status", "error_type"};
    for (size_t i = 0; i < OA__COUNT(keys); i++)
        said.codes[i] = oa_value_string(oa_value_get(record, keys[i]));
    return said;
}

static bool contains(const char *text, const char *const *words) {
    for (; text && *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

static bool has_code(const complaint *said, const char *const *words) {
    for (size_t i = 0; i < OA__COUNT(said->codes); i++)
        if (contains(said->codes[i], words))
            return true;
    return false;
}

static bool mentions(const complaint *said, const char *const *words) {
    return has_code(said, words) || contains(oa_value_string(said->message), words);
}

/* The status that an error sent under HTTP 200 stands for. */
static int inner_status(const complaint *said) {
    int64_t code = oa_value_int(oa_value_get(said->record, "code"));
    if (said->codes[0] && !oa__text_parse_int(said->codes[0], strlen(said->codes[0]), &code))
        code = 0;
    if (code >= 400 && code <= 599)
        return (int)code;
    if (has_code(said, WORDS("rate_limit", "quota", "resource_exhausted")))
        return 429;
    if (has_code(said, WORDS("authenticat", "permission", "api_key")))
        return 401;
    if (has_code(said, WORDS("billing")))
        return 402;
    if (has_code(said, WORDS("not_found")))
        return 404;
    return has_code(said, WORDS("invalid_", "policy", "image", "context_length")) ? 400 : 500;
}

/* Gemini words a limit for the minute and one for the day alike. Only the quota's id differs. */
static bool names_daily_quota(const oa_value *details) {
    for (size_t i = 0; i < oa_value_count(details); i++) {
        const oa_value *violations = oa_value_get(oa_value_at(details, i), "violations");
        for (size_t j = 0; j < oa_value_count(violations); j++)
            if (contains(oa_value_string(oa_value_get(oa_value_at(violations, j), "quotaId")),
                         WORDS("PerDay")))
                return true;
    }
    return false;
}

static bool is_out_of_credit(int status, const complaint *said, bool lenient) {
    const oa_value *details = oa_value_get(said->record, "details");
    const char *claude_code = oa_value_string(oa_value_get(details, "error_code"));
    if (status == 402 || (status == 429 && (names_daily_quota(details) ||
                                            contains(claude_code, WORDS("spend_limit_reached")))))
        return true;
    if (!lenient || status >= 500)
        return false;
    return has_code(said, WORDS("insufficient_quota", "billing_hard_limit")) ||
           (status == 400 &&
            mentions(said, WORDS("credit balance is too low", "API usage limits")));
}

static bool rejects_content(const complaint *said) {
    return mentions(said, WORDS("image", "audio", "media type", "media_type", "mime", "file uri",
                                "fileuri", "file_uri", "multimodal")) &&
           mentions(said, WORDS("support", "invalid image", "invalid_image"));
}

/* For Google's errors a code that §8.3.3 lists decides, then a listed status, and else it is 500.
 * 0 for an error of another layout.
 */
static int google_status(int status, const complaint *said) {
    static const struct {
        const char *name;
        int code;
    } listed[] = {{"INVALID_ARGUMENT", 400},   {"UNAUTHENTICATED", 401},
                  {"PERMISSION_DENIED", 403},  {"NOT_FOUND", 404},
                  {"RESOURCE_EXHAUSTED", 429}, {"INTERNAL", 500},
                  {"UNAVAILABLE", 503},        {"DEADLINE_EXCEEDED", 504}};
    const char *name = oa_value_string(oa__field_text(said->record, "status"));
    if (!name || name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
        return 0;
    int by_name = oa_value_kind(oa_value_get(said->record, "code")) == OA_KIND_INT ? 500 : 0;
    for (size_t i = 0; i < OA__COUNT(listed); i++) {
        if (listed[i].code == status)
            return status;
        if (strcmp(listed[i].name, name) == 0)
            by_name = listed[i].code;
    }
    return by_name;
}

static bool refuses_key(int status, const complaint *said, bool lenient) {
    /* Gemini answers a wrong key with 400. */
    if (status == 400)
        return lenient && mentions(said, WORDS("API key not valid", "API key expired"));
    return status == 401 || status == 402 || status == 403 || status == COHERE_INVALID_TOKEN;
}

static const char *categorize(int status, const complaint *said, bool lenient) {
    /* The server could not parse what its model wrote, and another sample may be sound. */
    if (lenient &&
        has_code(said, WORDS("tool_use_failed", "json_validate_failed", "output_parse_failed")))
        return "provider_unavailable";
    if ((status == 400 || status == 403 || (lenient && status == 500)) && rejects_content(said))
        return "provider_unsupported_content_block";
    /* Bedrock denies access to a request whose cache marks its model does not take. */
    if (status == 403 && mentions(said, WORDS("did not allow prompt caching")))
        return "provider_invalid_request";
    int googles = google_status(status, said);
    if (googles)
        status = googles;
    if (refuses_key(status, said, lenient))
        return "provider_authentication";
    if ((status == 404 && (googles || mentions(said, WORDS("model", "DeploymentNotFound")))) ||
        (status == 400 && mentions(said, WORDS("model identifier is invalid"))))
        return "provider_invalid_model";
    if (status == 429)
        return "provider_rate_limit";
    if (status == 503 && mentions(said, WORDS("not loaded", "not_loaded", "loading model",
                                              "is loading", "currently loading", "model_loading")))
        return "provider_model_not_loaded";
    /* llama.cpp's answers to a text that is too long to embed, and to a route that is switched off.
     */
    if (lenient &&
        (status == 501 || (status == 500 && mentions(said, WORDS("too large to process")))))
        return "provider_invalid_request";
    return status >= 500 || status == 408 || status == 409 || status == TEI_INFERENCE_FAILED
               ? "provider_unavailable"
               : "provider_invalid_request";
}

static bool holds_secret(const char *text, const oa_value *secrets) {
    for (size_t i = 0; i < oa_value_count(secrets); i++)
        if (strstr(text, oa_value_string(oa_value_at(secrets, i))))
            return true;
    return false;
}

/* A type is always exported, so only what looks like a code, and not like prose, may become one. */
static const char *vendor_type(const complaint *said, const oa_value *secrets) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    for (size_t i = 0; i < OA__COUNT(said->codes); i++) {
        const char *code = said->codes[i];
        size_t length = code ? strspn(code, letters) : 0;
        if (length > 0 && length <= MAX_TYPE_LENGTH && !code[length] &&
            !isdigit((unsigned char)*code) && !holds_secret(code, secrets))
            return code;
    }
    return NULL;
}

/* Servers built on FastAPI list their objections, in `detail` or in place of a message. */
static oa_value *full_message(const complaint *said) {
    if (said->message)
        return oa_value_ref(said->message);
    const oa_value *objections = oa_value_get(said->record, "detail");
    if (!objections)
        objections = oa_value_get(said->record, "message");
    return oa_value_count(objections) > 0 ? oa__json_text(objections, 0) : oa_value_new_null();
}

/* Google puts the wait in the body, as a duration such as "37s". */
static double retry_after_seconds(const oa__refusal *refusal, const complaint *said) {
    double seconds = (double)refusal->retry_after_ms / 1000;
    const oa_value *details = oa_value_get(said->record, "details");
    for (size_t i = 0; seconds <= 0 && i < oa_value_count(details); i++) {
        const char *delay = oa_value_string(oa_value_get(oa_value_at(details, i), "retryDelay"));
        if (delay && !oa__text_parse_float(delay, strcspn(delay, "s"), &seconds))
            seconds = 0;
    }
    return seconds;
}

static const char *advice(const oa__refusal *refusal, int status, const char *category,
                          bool out_of_credit) {
    if (out_of_credit)
        return "the account is out of credit or quota";
    if (strcmp(category, "provider_authentication") == 0)
        return refusal->key_advice ? refusal->key_advice : "check the API key";
    if (strcmp(category, "provider_invalid_model") == 0)
        return "check the model's name";
    return status == 404 || status == 405 || status < 400 ? "check the base URL" : "";
}

oa_status oa__fail_refused(const oa__refusal *refusal, oa_error **err) {
    complaint said = read_complaint(refusal->body);
    char aws_type[MAX_TYPE_LENGTH + 1];
    if (refusal->aws_type && !said.codes[0]) { /* such as "ThrottlingException:http://..." */
        (void)snprintf(aws_type, sizeof aws_type, "%.*s", (int)strcspn(refusal->aws_type, ":"),
                       refusal->aws_type);
        said.codes[0] = aws_type;
    }
    int status = refusal->status ? refusal->status : inner_status(&said);
    const char *category = categorize(status, &said, refusal->lenient);
    bool out_of_credit = is_out_of_credit(status, &said, refusal->lenient);
    double wait = retry_after_seconds(refusal, &said);

    OA_AUTO(oa_value) fields = oa_value_pack("{s:i}", "status", status);
    OA_TRY(oa__made(fields, err));
    if (wait > 0)
        OA_TRY(oa_value_set_take(&fields, "retry_after_seconds", OA_TEMP(oa_value_new_float(wait)),
                                 err));
    if (out_of_credit)
        OA_TRY(oa_value_set(&fields, "quota_exhausted", oa_value_new_bool(true), err));
    OA__BUFFER(message);
    OA_AUTO(oa_value) text = full_message(&said);
    OA_TRY(oa__made(text, err));
    oa__append_without_secrets(&message, text, refusal->secrets);
    OA_TRY(oa__buffer_check(&message, err));

    const char *type = vendor_type(&said, refusal->secrets);
    const char *next_step = advice(refusal, status, category, out_of_credit);
    oa_error_options options = {.type = type,
                                .message = message.bytes,
                                .message_length = message.length,
                                .fields = fields,
                                .transient = out_of_credit ? OA_OFF : refusal->should_retry};
    return oa__fail_as(err, category, &options, "the model server %s %d%s%s%s%s",
                       refusal->status ? "answered HTTP" : "reported error", status,
                       type ? " " : "", type ? type : "", *next_step ? "; " : "", next_step);
}

bool oa__reports_error(const oa_value *body) {
    return oa_value_count(error_in(body)) > 0 || oa__field_is(body, "type", "error");
}

oa_status oa__fail_transport(oa_status status, const oa_cancel *cancel, oa_error **err) {
    if (status == OA_ERR_NOMEM)
        return status;
    OA_TRY(oa_cancel_check(cancel, err));
    OA_AUTO(oa_error) cause = oa_error_ref(*err);
    const char *category = status == OA_ERR_LIMIT     ? "provider_invalid_response"
                           : status == OA_ERR_INVALID ? "provider_invalid_request"
                                                      : "provider_unavailable";
    oa_error_options options = {.type = oa_error_type(cause),
                                .cause = cause,
                                .transient = oa_error_is_transient(cause) ? OA_DEFAULT : OA_OFF};
    return oa__fail_as(err, category, &options, "%s", oa_error_summary(cause));
}

int oa__error_http_status(const oa_error *error) {
    return (int)oa_value_int(oa_value_get(oa_error_fields(error), "status"));
}

bool oa__error_is(const oa_error *error, const char *category) {
    const char *own = oa_error_category(error);
    return own && strcmp(own, category) == 0;
}

uint64_t oa__error_retry_after_ms(const oa_error *error) {
    double ms = 1000 * oa_value_float(oa_value_get(oa_error_fields(error), "retry_after_seconds"));
    if (ms <= 0)
        return 0;
    return ms < (double)OA__RETRY_AFTER_MAX_MS ? (uint64_t)ms : OA__RETRY_AFTER_MAX_MS;
}

oa_stop_reason oa_error_stop_reason(const oa_error *error) {
    for (; error; error = oa_error_cause(error)) {
        if (oa_value_bool(oa_value_get(oa_error_fields(error), "quota_exhausted")))
            return OA_STOP_QUOTA;
        if (oa__error_is(error, "provider_authentication"))
            return OA_STOP_CREDENTIALS;
        if (oa__error_is(error, "budget_exceeded"))
            return OA_STOP_BUDGET;
    }
    return OA_STOP_NONE;
}

bool oa__error_needs_a_person(const oa_error *error) {
    for (const oa_error *link = error; link; link = oa_error_cause(link)) {
        const char *category = oa_error_category(link);
        if (category && strncmp(category, "suspension_", strlen("suspension_")) == 0)
            return true;
    }
    return oa_error_stop_reason(error) != OA_STOP_NONE;
}
