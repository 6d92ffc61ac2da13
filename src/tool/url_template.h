/* The URL of an HTTP tool. Whatever values go into it, it stays on the server that its author
 * named, and below the path that they wrote. */
#ifndef OA_TOOL_URL_TEMPLATE_H
#define OA_TOOL_URL_TEMPLATE_H

#include "tool/value_template.h"

/* Refuses a URL that is malformed, or has a template before its path. */
OA_CHECKED oa_status oa__url_template_check(const char *url, oa_error **err);
/* Appends the URL and then `query`, a map or NULL. A value that cannot go there is
 * OA_ERR_INVALID. */
OA_CHECKED oa_status oa__url_template_render(const oa__value_template *url,
                                             const oa__template_names *names, const oa_value *query,
                                             oa__buffer *out, oa_error **err);

#endif
