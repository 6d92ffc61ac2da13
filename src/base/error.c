/* Makes, wraps, reads and prints oa_error, for the whole library and its hosts. An error is
 * immutable and counts its references, so threads can share it. The out-of-memory error is static,
 * so reporting it cannot fail. */
#include "base/error.h"

#include "base/category.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/shortage.h"
#include "base/text.h"

#include <string.h>

struct oa_error {
    oa__refs refs;
    oa_status status;
    bool is_static;
    bool transient;
    bool carrier;
    const char *summary; /* the three texts lie in `texts` */
    const char *category;
    const char *type;
    oa_value *message;
    oa_value *fields;
    oa_error *cause;
    char *texts;
};

static oa_error out_of_memory = {
    .status = OA_ERR_NOMEM, .is_static = true, .summary = "out of memory"};
static oa_error timed_out = {.status = OA_ERR_TIMEOUT, .is_static = true, .summary = "timed out"};
static oa_error cancelled = {
    .status = OA_ERR_CANCELLED, .is_static = true, .summary = "cancelled", .category = "cancelled"};

const char *oa_status_name(oa_status status) {
    switch (status) {
#define STATUS_CASE(constant, number, name) \
    case constant: return name;
        OA_STATUSES(STATUS_CASE)
#undef STATUS_CASE
    }
    return "unknown status";
}

oa_error *oa_error_ref(const oa_error *error) {
    oa_error *shared = (oa_error *)error;
    if (shared && !shared->is_static)
        oa__retain(&shared->refs);
    return shared;
}

void oa_error_free(oa_error *error) {
    while (error && !error->is_static && oa__release(&error->refs)) {
        oa_error *cause = error->cause;
        oa_value_free(error->message);
        oa_value_free(error->fields);
        oa__free(error->texts);
        oa__free(error);
        error = cause;
    }
}

/* The old error goes last, because the new one may have been made from it. */
static oa_status replace(oa_error **err, oa_error *error) {
    oa_status status = error->status;
    oa_error_free(err ? *err : error);
    if (err)
        *err = error;
    return status;
}

void oa__set_nomem(oa_error **err) {
    replace(err, &out_of_memory);
}

oa_status oa__fail_interrupted(oa_error **err, oa_status status) {
    return replace(err, status == OA_ERR_TIMEOUT ? &timed_out : &cancelled);
}

oa_status oa__fail_again(oa_error **err, const oa_error *error) {
    return error ? replace(err, oa_error_ref(error)) : OA_OK;
}

/* The texts reach terminals and exporters, so each is made one line of valid UTF-8. */
static size_t add_text(oa__buffer *texts, const char *text) {
    size_t start = texts->length;
    if (text)
        oa__utf8_repair(texts, text, strlen(text));
    if (texts->length > start)
        oa__text_flatten(texts->bytes + start, texts->length - start);
    oa__buffer_append_byte(texts, '\0');
    return start;
}

/* A new error that owns copies of all that `model` borrows. NULL if memory ran out. */
static oa_error *error_copy(const oa_error *model) {
    OA__BUFFER(texts);
    size_t summary = add_text(&texts, model->summary);
    size_t category = add_text(&texts, model->category);
    size_t type = add_text(&texts, model->type);
    oa_error *error = texts.failed ? NULL : oa__alloc(sizeof *error);
    if (!error)
        return NULL;
    *error = (oa_error){.refs = 1,
                        .status = model->status,
                        .transient = model->transient,
                        .carrier = model->carrier,
                        .summary = texts.bytes + summary,
                        .category = model->category ? texts.bytes + category : NULL,
                        .type = model->type ? texts.bytes + type : NULL,
                        .message = oa_value_ref(model->message),
                        .fields = oa_value_ref(model->fields),
                        .cause = oa_error_ref(model->cause)};
    error->texts = OA_MOVE(texts.bytes);
    return error;
}

OA_PRINTF(4, 0)
static oa_status fail(oa_error **err, oa_status status, const oa_error_options *options,
                      const char *format, va_list arguments) {
    if (status == OA_OK)
        status = OA_ERR_FAILED;
    if (!err)
        return status;
    OA__BUFFER(summary);
    oa__buffer_vformat(&summary, format, arguments);
    OA_TRY(oa__buffer_check(&summary, err));
    OA_AUTO(oa_value) message = NULL;
    if (options->message) {
        size_t length = options->message_length ? options->message_length : OA_TERMINATED;
        message = oa_value_new_text(options->message, length);
        OA_TRY(oa__made(message, err));
    }
    const oa__category *category = oa__category_find(options->category);
    oa_error *error = error_copy(
        &(oa_error){.status = status,
                    .transient = oa__switch_is_on(options->transient, category->transient),
                    .carrier = category->carrier,
                    .summary = oa__buffer_text(&summary),
                    .category = options->category,
                    .type = options->type,
                    .message = message,
                    .fields = (oa_value *)options->fields,
                    .cause = (oa_error *)options->cause});
    return replace(err, error ? error : &out_of_memory);
}

oa_status oa_fail(oa_error **err, oa_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status = fail(err, status, &(oa_error_options){0}, format, arguments);
    va_end(arguments);
    return status;
}

oa_status oa_fail_with_sized(oa_error **err, oa_status status, size_t size,
                             const oa_error_options *options, const char *format, ...) {
    oa_error_options known;
    OA_TRY(OA__READ_OPTIONS(known, options, size, err));
    va_list arguments;
    va_start(arguments, format);
    status = fail(err, status, &known, format, arguments);
    va_end(arguments);
    return status;
}

oa_status oa__fail_as(oa_error **err, const char *category, const oa_error_options *options,
                      const char *format, ...) {
    oa_error_options known = options ? *options : (oa_error_options){0};
    known.category = category;
    va_list arguments;
    va_start(arguments, format);
    oa_status status = fail(err, oa__category_find(category)->status, &known, format, arguments);
    va_end(arguments);
    return status;
}

oa_status oa__fail_errno(oa_error **err, oa_status status, int number, const char *format, ...) {
    oa__shortage_note(number);
    OA__BUFFER(fact);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&fact, format, arguments);
    va_end(arguments);
    OA_TRY(oa__buffer_check(&fact, err));
    char words[128];
    return oa_fail(err, status, "%s: %s", oa__buffer_text(&fact),
                   strerror_r(number, words, sizeof words));
}

oa_status oa_error_wrap(oa_error **err, oa_status status, const char *format, ...) {
    if (!err || status == OA_OK)
        return status;
    (void)!oa__error_settle(err, status);
    OA__BUFFER(summary);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&summary, format, arguments);
    va_end(arguments);
    const oa_error *inner = *err;
    oa__buffer_format(&summary, ": %s", inner->summary);
    oa_error *wrapped = summary.failed ? NULL
                                       : error_copy(&(oa_error){.status = inner->status,
                                                                .transient = inner->transient,
                                                                .carrier = inner->carrier,
                                                                .summary = summary.bytes,
                                                                .category = inner->category,
                                                                .type = inner->type,
                                                                .message = inner->message,
                                                                .fields = inner->fields,
                                                                .cause = inner->cause});
    if (wrapped)
        replace(err, wrapped);
    return status;
}

oa_status oa__error_settle(oa_error **err, oa_status status) {
    if (status == OA_OK) {
        oa_error_free(OA_MOVE(*err));
        return OA_OK;
    }
    if (*err)
        return status;
    if (status == OA_ERR_NOMEM)
        return oa__nomem(err);
    if (status == OA_ERR_CANCELLED || status == OA_ERR_TIMEOUT)
        return oa__fail_interrupted(err, status);
    return oa_fail(err, status, "%s", oa_status_name(status));
}

oa_status oa_error_status(const oa_error *error) {
    return error ? error->status : OA_OK;
}

const char *oa_error_summary(const oa_error *error) {
    return error ? error->summary : "";
}

const char *oa_error_category(const oa_error *error) {
    return error ? error->category : NULL;
}

const char *oa_error_type(const oa_error *error) {
    return error ? error->type : NULL;
}

const oa_value *oa_error_message(const oa_error *error) {
    while (error && !error->message)
        error = error->cause;
    return error ? error->message : NULL;
}

const oa_value *oa_error_fields(const oa_error *error) {
    return error ? error->fields : NULL;
}

const oa_error *oa_error_cause(const oa_error *error) {
    return error ? error->cause : NULL;
}

bool oa_error_is_carrier(const oa_error *error) {
    return error && error->carrier;
}

bool oa_error_is_transient(const oa_error *error) {
    return error &&
           (error->transient || (error->carrier && error->cause && error->cause->transient));
}

const oa_error *oa_error_classify(const oa_error *error) {
    const oa_error *outermost = NULL;
    for (; error; error = error->cause) {
        if (error->carrier)
            continue;
        if (error->category)
            return error;
        if (!outermost)
            outermost = error;
    }
    return outermost;
}

const char *oa_error_derived_category(const oa_error *error) {
    const char *category = oa_error_category(oa_error_classify(error));
    if (category)
        return category;
    for (; error; error = error->cause)
        if (error->carrier)
            category = error->category;
    return category;
}

const char *oa__error_text(const oa_error *error, size_t *length) {
    const oa_value *message = oa_error_message(error);
    const char *text = message ? oa_value_string(message) : oa_error_summary(error);
    if (length)
        *length = message ? oa_value_count(message) : strlen(text);
    return text;
}

void oa_error_print(const oa_error *error, FILE *stream) {
    const char *category = oa_error_derived_category(error);
    if (category)
        (void)fprintf(stream, "%s (%s)\n", oa_error_summary(error), category);
    else
        (void)fprintf(stream, "%s\n", oa_error_summary(error));
}
