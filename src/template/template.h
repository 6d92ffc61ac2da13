/* The subset of Jinja that docs/templates.md describes.
 *
 *     OA_TRY(oa__template_compile("{{ n + 1 }}", OA_TERMINATED, OA__TEMPLATE_VALUE, &next, err));
 *     OA_TRY(oa__template_render(next, &state, 1, &value, err));
 *
 * The summary of a failure reads "line 1, column 4: PROBLEM", and its fields are {problem, offset,
 * line, column}: the offset in bytes from 0, the others from 1. In a template that is a file, the
 * fields also have `file`, with which the summary begins. It may name a variable, a key that the
 * template spells out or a filter, and never holds a variable's value.
 *
 * A compiled template is immutable, so any number of threads may render it. */
#ifndef OA_TEMPLATE_TEMPLATE_H
#define OA_TEMPLATE_TEMPLATE_H

#include "base/buffer.h"

#include <openarmature/value.h>

#define OA__TEMPLATE_MAX_SOURCE_BYTES ((size_t)4 << 20)
/* How deep blocks and expressions may nest. Each operator or filter of a chain is a level. */
#define OA__TEMPLATE_MAX_DEPTH 200
/* The work of one rendering: operations, turns of loops, and the items and text passed over. */
#define OA__TEMPLATE_MAX_STEPS 10000000
/* The longest text that a rendering may make. */
#define OA__TEMPLATE_MAX_OUTPUT_BYTES ((size_t)64 << 20)
/* Of one oa__template_files. */
#define OA__TEMPLATE_MAX_FILES 1000
#define OA__TEMPLATE_MAX_INCLUDED_BYTES ((size_t)16 << 20)

typedef struct oa__template oa__template;

/* The files that templates may include. One thread at a time. */
typedef struct oa__template_files {
    const char *folder; /* NULL: there are only those of `found` */
    /* The owner frees it. It maps each name that was looked for to the file's text, to null if
     * there is none, or to {problem}. It maps each pattern with `*` to a list of names. */
    oa_value *found;
    size_t byte_count;
} oa__template_files;

/* Lends the entry of `found` for a name or a pattern, which it makes if there is a folder. */
OA_CHECKED oa_status oa__template_files_get(oa__template_files *files, const char *name,
                                            const oa_value **out, oa_error **err);

typedef enum oa__template_form {
    OA__TEMPLATE_TEXT,      /* always gives a string */
    OA__TEMPLATE_VALUE,     /* a lone {{ expression }}, outer spaces aside, keeps its type */
    OA__TEMPLATE_EXPRESSION /* an expression without braces */
} oa__template_form;

/* Refuses, with OA_ERR_INVALID, whatever is malformed or outside the subset.
 * `length` may be OA_TERMINATED. */
OA_CHECKED oa_status oa__template_compile(const char *source, size_t length, oa__template_form form,
                                          oa__template **out, oa_error **err);
/* The same for a template that may include `files`, which it needs only during the call. `name` is
 * that of its own file. Either may be NULL. */
OA_CHECKED oa_status oa__template_compile_with(const oa_value *source, oa__template_form form,
                                               const oa_value *name, oa__template_files *files,
                                               oa__template **out, oa_error **err);
void oa__template_free(oa__template *compiled);
OA_DEFINE_AUTO(oa__template);

/* The variables that the template reads and does not set: a map from each name to
 * {file?, offset, line, column, optional}, the place being that of its first use. `optional` is
 * true if the template asks somewhere whether the name is defined, or gives it a default. */
const oa_value *oa__template_variables(const oa__template *compiled);

/* The keys of `known` that stand in single braces in the template's plain text, and that it reads
 * nowhere: a map from each to {file?, offset, line, column}, or NULL. */
OA_CHECKED oa_status oa__template_braced_names(const oa__template *compiled, const oa_value *known,
                                               oa_value **out, oa_error **err);

/* Adds to the map `*keys` those of a variable that the template spells out, as in `case.team`. Sets
 * `*reads_all` if it uses the variable in any other way. A key maps to true once a template needs
 * it: one that has no such other use, and does not allow for the key's absence. */
OA_CHECKED oa_status oa__template_members(const oa__template *compiled, const char *variable,
                                          oa_value **keys, bool *reads_all, oa_error **err);
/* If the template is `A == B` and just one side reads the variable, gives a list of that side's
 * value and the other's. Otherwise NULL. */
OA_CHECKED oa_status oa__template_sides(const oa__template *compiled, const char *variable,
                                        const oa_value *const *maps, size_t map_count,
                                        oa_value **out, oa_error **err);
/* Makes its comparisons read a string as the value that it spells, if the other side is no string.
 * Call it before the template is shared. */
void oa__template_compare_cells(oa__template *compiled);

/* What every rendering gives, if the template is plain text or a lone literal. Otherwise NULL. */
const oa_value *oa__template_constant(const oa__template *compiled);

/* `maps` hold the variables, and the first that has a name wins. Any of them may be NULL. Fails
 * with OA_ERR_INVALID (an undefined name, a wrong type) or OA_ERR_LIMIT. */
OA_CHECKED oa_status oa__template_render(const oa__template *compiled, const oa_value *const *maps,
                                         size_t map_count, oa_value **out, oa_error **err);

/* Sees each value that a `{{ }}` is about to print after the text `before`. It may refuse it, or
 * give another to print in `*out`. */
typedef oa_status (*oa__print_filter_fn)(const oa__buffer *before, const oa_value *value,
                                         oa_value **out, oa_error **err);
/* oa__template_render() with such a filter, which may be NULL. */
OA_CHECKED oa_status oa__template_render_filtered(const oa__template *compiled,
                                                  const oa_value *const *maps, size_t map_count,
                                                  oa__print_filter_fn filter, oa_value **out,
                                                  oa_error **err);

/* Whether the result is true as Jinja's `if` sees it. */
OA_CHECKED oa_status oa__template_test(const oa__template *compiled, const oa_value *const *maps,
                                       size_t map_count, bool *out, oa_error **err);

#endif
