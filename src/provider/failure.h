/* The one mapping from what went wrong at a model server to the categories of llm-provider §7. */
#ifndef OA_PROVIDER_FAILURE_H
#define OA_PROVIDER_FAILURE_H

#include <openarmature/cancel.h>
#include <openarmature/value.h>

/* The longest that a server may make its callers wait at a time. */
#define OA__RETRY_AFTER_MAX_MS UINT64_C(120000)

enum {
    OA__HTTP_OK = 200,
    OA__HTTP_BAD_REQUEST = 400,
    OA__HTTP_NOT_FOUND = 404
};

typedef struct oa__refusal {
    int status;              /* the HTTP status, or 0 to take it from the body */
    const oa_value *body;    /* the JSON of the body, its text as a string, or NULL */
    uint64_t retry_after_ms; /* 0 if the server did not say */
    const oa_value *secrets; /* a list of strings to keep out of the error, or NULL */
    bool lenient;
    oa_switch should_retry; /* what the server said in `x-should-retry` */
    const char *aws_type;   /* its `x-amzn-ErrorType`, or NULL */
    const char *key_advice; /* what to do about refused credentials, or NULL */
} oa__refusal;

/* Fails with the error that provider.h describes. */
OA_CHECKED oa_status oa__fail_refused(const oa__refusal *refusal, oa_error **err);
/* Whether a body or a stream's event reports an error in place of a result. */
bool oa__reports_error(const oa_value *body);

/* Gives a category to the failure of an HTTP call, which is in `*err`. A cancellation, the token's
 * own timeout and a lack of memory stay as they are. */
OA_CHECKED oa_status oa__fail_transport(oa_status status, const oa_cancel *cancel, oa_error **err);

bool oa__error_is(const oa_error *error, const char *category);
/* The status of a server's refusal. 0 for any other error. */
int oa__error_http_status(const oa_error *error);
/* How long the server asked to wait, up to OA__RETRY_AFTER_MAX_MS. 0 if it did not. */
uint64_t oa__error_retry_after_ms(const oa_error *error);

/* Whether this is a stop, or a pause that could not be made. A run that absorbed one would end as
 * completed without its work, or without the answer that it meant to wait for. */
bool oa__error_needs_a_person(const oa_error *error);

#endif
