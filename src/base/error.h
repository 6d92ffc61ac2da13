/* Shorthands for making and passing on errors. */
#ifndef OA_BASE_ERROR_H
#define OA_BASE_ERROR_H

#include <openarmature/error.h>

/* Fails with a category. The one table in category.c gives its status and whether it is transient,
 * and `options` (which may be NULL) the rest. A category that is not in the table is OA_ERR_FAILED.
 */
OA_CHECKED oa_status oa__fail_as(oa_error **err, const char *category,
                                 const oa_error_options *options, const char *format, ...)
    OA_PRINTF(4, 5);

/* Fails with the summary, ": " and the system's words for the errno value `number`. */
OA_CHECKED oa_status oa__fail_errno(oa_error **err, oa_status status, int number,
                                    const char *format, ...) OA_PRINTF(4, 5);

/* Reports a wait that ended with OA_ERR_CANCELLED or OA_ERR_TIMEOUT. It does not allocate, so
 * running out of memory cannot hide a cancellation. */
OA_CHECKED oa_status oa__fail_interrupted(oa_error **err, oa_status status);

/* Sets `*err` to another reference to `error`, and returns its status. */
OA_CHECKED oa_status oa__fail_again(oa_error **err, const oa_error *error);

/* Call this on what user code returned: afterwards `*err` is NULL if and only if it succeeded, even
 * if that code failed without setting one or left one behind. `err` is not NULL. */
OA_CHECKED oa_status oa__error_settle(oa_error **err, oa_status status);

/* The text that observability calls `error_message`: the verbatim message, or else the summary. */
const char *oa__error_text(const oa_error *error, size_t *length);

#endif
