/* The subset of Jinja that docs/templates.md describes.
 *
 *     OA_TRY(oa__template_compile("{{ n + 1 }}", OA_TERMINATED, OA__TEMPLATE_VALUE, &next, err));
 *     OA_TRY(oa__template_render(next, &state, 1, &value, err));
 *
 * The summary of a failure reads "line 1, column 4: PROBLEM", and its fields are {problem, offset,
 * line, column}: the offset in bytes from 0, the others from 1. It may name a variable, a key that
 * the template spells out or a filter, and never holds a variable's value.
 *
 * A compiled template is immutable, so any number of threads may render it. */
#ifndef OA_TEMPLATE_TEMPLATE_H
#define OA_TEMPLATE_TEMPLATE_H

#include <openarmature/value.h>

#define OA__TEMPLATE_MAX_SOURCE_BYTES ((size_t)4 << 20)
/* How deep blocks and expressions may nest. Each operator or filter of a chain is a level. */
#define OA__TEMPLATE_MAX_DEPTH 200
/* The work of one rendering: operations, turns of loops, and the items and text passed over. */
#define OA__TEMPLATE_MAX_STEPS 10000000
/* The longest text that a rendering may make. */
#define OA__TEMPLATE_MAX_OUTPUT_BYTES ((size_t)64 << 20)

typedef struct oa__template oa__template;

typedef enum oa__template_form {
    OA__TEMPLATE_TEXT,      /* always gives a string */
    OA__TEMPLATE_VALUE,     /* a lone {{ expression }}, outer spaces aside, keeps its type */
    OA__TEMPLATE_EXPRESSION /* an expression without braces */
} oa__template_form;

/* Refuses, with OA_ERR_INVALID, whatever is malformed or outside the subset.
 * `length` may be OA_TERMINATED. */
OA_CHECKED oa_status oa__template_compile(const char *source, size_t length, oa__template_form form,
                                          oa__template **out, oa_error **err);
void oa__template_free(oa__template *compiled);
OA_DEFINE_AUTO(oa__template);

/* The variables that the template reads and does not set: a map from each name to
 * {offset, line, column, optional}, the place being that of its first use. `optional` is true if
 * the template asks somewhere whether the name is defined, or gives it a default. */
const oa_value *oa__template_variables(const oa__template *compiled);

/* The keys of `known` that stand in single braces in the template's plain text, and that it reads
 * nowhere: a map from each to {offset, line, column}, or NULL. */
OA_CHECKED oa_status oa__template_braced_names(const oa__template *compiled, const oa_value *known,
                                               oa_value **out, oa_error **err);

/* What every rendering gives, if the template is plain text or a lone literal. Otherwise NULL. */
const oa_value *oa__template_constant(const oa__template *compiled);

/* `maps` hold the variables, and the first that has a name wins. Any of them may be NULL. Fails
 * with OA_ERR_INVALID (an undefined name, a wrong type) or OA_ERR_LIMIT. */
OA_CHECKED oa_status oa__template_render(const oa__template *compiled, const oa_value *const *maps,
                                         size_t map_count, oa_value **out, oa_error **err);

/* Whether the result is true as Jinja's `if` sees it. */
OA_CHECKED oa_status oa__template_test(const oa__template *compiled, const oa_value *const *maps,
                                       size_t map_count, bool *out, oa_error **err);

#endif
