/** @file
 *  Errors. A fallible call returns an oa_status and ends with an `oa_error **err`, which may be
 *  NULL. On failure `*err` is replaced (an error already there is freed) and is yours to free.
 *
 *  An error keeps two texts apart. The *summary* is safe for logs and spans: it names keys, sizes
 *  and positions. The *message* is a provider's or a tool's own text, which may quote a prompt.
 *
 *      if (!customer)
 *          return oa_fail(err, OA_ERR_NOT_FOUND, "no customer in row %d", row);
 *
 *  Threads: immutable.
 */
#ifndef OPENARMATURE_ERROR_H
#define OPENARMATURE_ERROR_H

#include <openarmature/common.h>

#include <stdio.h>

OA_BEGIN_DECLS

typedef struct oa_error_options {
    const char *category;   /**< The specification's, such as "provider_rate_limit", or yours. */
    const char *type;       /**< A vendor's code or a class name. It is always exported. */
    const char *message;    /**< Text that is not safe to export. */
    size_t message_length;  /**< 0: `message` ends at its first NUL. */
    const oa_value *fields; /**< A map of the facts that the category defines. */
    const oa_error *cause;
    oa_switch transient; /**< OA_DEFAULT: as the specification classifies `category`. */
    uint32_t reserved;
} oa_error_options;

/** Sets `*err` to a new error with this summary.
 *  @return `status`, or OA_ERR_NOMEM if the error could not be made. */
OA_API OA_CHECKED oa_status oa_fail(oa_error **err, oa_status status, const char *format, ...)
    OA_PRINTF(3, 4);

/** The size comes before the options, whose commas would split a macro argument. */
OA_API OA_CHECKED oa_status oa_fail_with_sized(oa_error **err, oa_status status, size_t size,
                                               const oa_error_options *options, const char *format,
                                               ...) OA_PRINTF(5, 6);
/** `oa_fail_with(err, status, options, format, ...)` is oa_fail() with options. `options->cause`
 *  may be `*err` itself. */
#define oa_fail_with(err, status, ...) \
    oa_fail_with_sized(err, status, sizeof(oa_error_options), __VA_ARGS__)

/** Puts a fact and ": " before the summary of `*err`, and keeps everything else about it.
 *  @return `status`, so that `return oa_error_wrap(err, status, ...)` passes a failure on. */
OA_API OA_CHECKED oa_status oa_error_wrap(oa_error **err, oa_status status, const char *format, ...)
    OA_PRINTF(3, 4);

OA_API oa_error *oa_error_ref(const oa_error *error);
OA_API void oa_error_free(oa_error *error);
OA_DEFINE_AUTO(oa_error);

/* The accessors accept NULL, and then give OA_OK, "", NULL or false. */

OA_API oa_status oa_error_status(const oa_error *error);
/** One line, never NULL. That of a carrier includes its cause's. */
OA_API const char *oa_error_summary(const oa_error *error);
/** This error's own category, or NULL. */
OA_API const char *oa_error_category(const oa_error *error);
/** This error's own type, or NULL. */
OA_API const char *oa_error_type(const oa_error *error);
/** The verbatim text, as a string value, of this error or else of its nearest cause that has one.
 *  NULL if there is none. Treat it as you would a prompt. */
OA_API const oa_value *oa_error_message(const oa_error *error);
/** A map such as `{"node": "draft", "recoverable_state": {...}}`, or NULL. It may hold payloads. */
OA_API const oa_value *oa_error_fields(const oa_error *error);
OA_API const oa_error *oa_error_cause(const oa_error *error);

/** Whether the engine made this error only to carry its cause out of a node, as `node_exception`
 *  and `parallel_branches_branch_failed` do. */
OA_API bool oa_error_is_carrier(const oa_error *error);
/** Whether trying again may help: the error is transient, or carries one that is, one level down
 *  (pipeline-utilities §6.1). */
OA_API bool oa_error_is_transient(const oa_error *error);
/** The link of the cause chain that classifies a failure (pipeline-utilities §6.4): the outermost
 *  that is no carrier and has a category, or else the outermost that is no carrier. NULL if every
 *  link is a carrier. */
OA_API const oa_error *oa_error_classify(const oa_error *error);
/** The category to show a person: that of oa_error_classify(), or else the innermost carrier's.
 *  NULL if no link has one. */
OA_API const char *oa_error_derived_category(const oa_error *error);

/** Writes the summary and the derived category as one line. The message is left out. */
OA_API void oa_error_print(const oa_error *error, FILE *stream);

OA_END_DECLS

#endif
