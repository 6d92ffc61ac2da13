/* Sends a line to the host's log handler. Like a summary, it must hold no payload or credential. */
#ifndef OA_BASE_LOG_H
#define OA_BASE_LOG_H

#include <openarmature/log.h>

void oa__log(oa_log_level level, const char *format, ...) OA_PRINTF(2, 3);

#endif
