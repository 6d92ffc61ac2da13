/** @file
 *  The library's warnings: a failed observer, lost spans, a setting that could not be read. It
 *  prints nothing itself. To log from a node, with the run's ids attached, see oa_step_log().
 *
 *      static void warn(oa_log_level level, const char *text, void *data) {
 *          fprintf(stderr, "openarmature: %s\n", text);
 *      }
 *      oa_set_log_handler(warn, NULL);
 *
 *  Threads: the handler may be set from any.
 */
#ifndef OPENARMATURE_LOG_H
#define OPENARMATURE_LOG_H

#include <openarmature/common.h>

OA_BEGIN_DECLS

/** The numbers are OpenTelemetry's severities. */
typedef enum oa_log_level {
    OA_LOG_DEBUG = 5,
    OA_LOG_INFO = 9,
    OA_LOG_WARNING = 13,
    OA_LOG_ERROR = 17
} oa_log_level;

/** Receives one line, which holds no payload. Threads: called from any, and calls overlap. */
typedef void (*oa_log_fn)(oa_log_level level, const char *text, void *data);

/** Sets the handler of the whole process. NULL, the default, discards the warnings. */
OA_API void oa_set_log_handler(oa_log_fn handler, void *data);

OA_END_DECLS

#endif
