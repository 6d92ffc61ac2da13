/* One rendering, and what expressions, operators and built-ins share. Values follow Python's
 * rules, and NULL stands for an undefined one. */
#ifndef OA_TEMPLATE_RENDER_H
#define OA_TEMPLATE_RENDER_H

#include "template/syntax.h"
#include "template/unicode.h"

/* How much text counts as one step. */
#define OA__JINJA_BYTES_PER_STEP 32

typedef struct oa__rendering {
    const oa__template *compiled;
    const oa_value *const *maps;
    size_t map_count;
    oa__print_filter_fn filter; /* may be NULL */
    oa_value *locals;
    size_t steps_left;
    const oa__syntax *at; /* what a failure is blamed on */
    oa_kind lacking;      /* the kind of the container in which a member was last missing */
    oa_error **err;
} oa__rendering;

/* render.c */

OA_CHECKED oa_status oa__jinja_fail(oa__rendering *r, const char *format, ...) OA_PRINTF(2, 3);
OA_CHECKED oa_status oa__jinja_spend(oa__rendering *r, size_t steps);
/* Spends on the whole size of a value. Whatever puts one into a new container calls this, since
 * sharing could otherwise make, in a few steps, a value that takes for ever to print. */
OA_CHECKED oa_status oa__jinja_spend_on(oa__rendering *r, const oa_value *value);
/* Appends within the limits. */
OA_CHECKED oa_status oa__jinja_write(oa__rendering *r, oa__buffer *out, oa__substring text);
/* Appends a value as {{ }} shows it. */
OA_CHECKED oa_status oa__jinja_print(oa__rendering *r, oa__buffer *out, const oa_value *value);
/* The text of a body. */
OA_CHECKED oa_status oa__jinja_capture(oa__rendering *r, const oa__syntax *body, oa_value **out);
/* Passes on a value that has just been made, or reports that it could not be. */
OA_CHECKED oa_status oa__jinja_give(oa__rendering *r, oa_value *value, oa_value **out);

/* evaluate.c. `*out` starts NULL, and is the caller's to free even on failure. */

oa__rendering oa__jinja_start(const oa__template *compiled, const oa_value *const *maps,
                              size_t map_count, oa_error **err);
OA_CHECKED oa_status oa__jinja_evaluate(oa__rendering *r, const oa__syntax *node, oa_value **out);
OA_CHECKED oa_status oa__jinja_holds(oa__rendering *r, const oa__syntax *node, bool *out);

/* sequence.c */

/* A key of a map, or an index of a list or a string. NULL, with OA_OK, if there is none. */
OA_CHECKED oa_status oa__jinja_member(oa__rendering *r, const oa_value *container,
                                      const oa_value *key, oa_value **out);
/* `bounds` are the start, stop and step, each of which may be NULL or null. */
OA_CHECKED oa_status oa__jinja_slice(oa__rendering *r, const oa_value *sequence,
                                     oa_value *const bounds[3], oa_value **out);
/* What a loop would pass over, as a list: items, keys or characters. */
OA_CHECKED oa_status oa__jinja_items(oa__rendering *r, const oa_value *value, oa_value **out);
/* Appends a string to a list, within the limits. */
OA_CHECKED oa_status oa__jinja_append_text(oa__rendering *r, oa_value **list, oa__substring text);
/* How many numbers `range` gives. `step` is not 0. */
size_t oa__jinja_range_count(int64_t start, int64_t stop, int64_t step);

/* operators.c */

bool oa__jinja_is_true(const oa_value *value);
/* Booleans count, as 0 and 1. */
bool oa__jinja_is_number(const oa_value *value);
int64_t oa__jinja_int(const oa_value *number);
double oa__jinja_float(const oa_value *number);
const char *oa__jinja_type(const oa_value *value);
/* Refuses an infinity, which no value can hold. */
OA_CHECKED oa_status oa__jinja_give_float(oa__rendering *r, double number, oa_value **out);
OA_CHECKED oa_status oa__jinja_calculate(oa__rendering *r, oa__operator op, const oa_value *left,
                                         const oa_value *right, oa_value **out);
OA_CHECKED oa_status oa__jinja_compare(oa__rendering *r, oa__operator op, const oa_value *left,
                                       const oa_value *right, bool *out);
/* Sets `*out` below, at or above 0. */
OA_CHECKED oa_status oa__jinja_order(oa__rendering *r, const oa_value *left, const oa_value *right,
                                     int *out);

/* cell_text.c */

/* The number, boolean, list, map or none that a string spells, or else the value as it is. */
OA_CHECKED oa_status oa__jinja_read_cell(oa__rendering *r, const oa_value *cell, oa_value **out);
/* Does that to a string that is to be compared with what is none, if the template asks for it. */
OA_CHECKED oa_status oa__jinja_match_cell(oa__rendering *r, oa_value **cell, const oa_value *other);

/* format.c: Python's % on a string. `values` is a list. */
OA_CHECKED oa_status oa__jinja_format(oa__rendering *r, const oa_value *format,
                                      const oa_value *values, oa_value **out);

#endif
