/* A run's trace as one HTML file that needs nothing else. The page itself is trace_page.html. */
#ifndef CLI_TRACE_PAGE_H
#define CLI_TRACE_PAGE_H

#include "command.h"

/* @param run  {run_id, pipeline, status, metadata, usage, error?, node?, signal_id?}
 * @param rows From oa_trace_load(). */
OA_CHECKED oa_status cli_write_trace_page(const oa_value *run, const oa_value *rows,
                                          const char *path, oa_error **err);

#endif
