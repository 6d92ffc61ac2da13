/* A value whose strings are templates, such as a tool's `bind` or the body of its HTTP request. It
 * is immutable. Every function accepts a NULL one, which gives nothing. */
#ifndef OA_TOOL_VALUE_TEMPLATE_H
#define OA_TOOL_VALUE_TEMPLATE_H

#include "template/template.h"

typedef struct oa__value_template oa__value_template;

/* A NULL `written` gives NULL. The names that it reads join `*variables`, a map like that of
 * oa__template_variables(). */
OA_CHECKED oa_status oa__value_template_compile(const oa_value *written, oa__template_form form,
                                                oa_value **variables, oa__value_template **out,
                                                oa_error **err);
void oa__value_template_free(oa__value_template *compiled);
OA_DEFINE_AUTO(oa__value_template);

/* What the templates see. The first map that has a name wins, and either may be NULL. */
typedef struct oa__template_names {
    const oa_value *maps[2];
    /* A map. A string that is just `{{ name }}`, for one of these keys that has no value, is left
     * out of its list or map. */
    const oa_value *optional;
} oa__template_names;

/* `filter` may be NULL. */
OA_CHECKED oa_status oa__value_template_render(const oa__value_template *compiled,
                                               const oa__template_names *names,
                                               oa__print_filter_fn filter, oa_value **out,
                                               oa_error **err);

#endif
