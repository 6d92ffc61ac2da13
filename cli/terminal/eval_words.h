/* The pieces that the reports of `oa eval`, `oa evals` and `oa diff` share, on standard output.
 * Values may be anyone's text, and are escaped and cut short. */
#ifndef CLI_EVAL_WORDS_H
#define CLI_EVAL_WORDS_H

#include "terminal/columns.h"

static inline double cli_number_at(const oa_value *map, const char *key) {
    return oa_value_float(oa_value_get(map, key));
}
static inline const char *cli_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* Writes `before`, which is ours, and then a string as it is or anything else as JSON. */
void cli_put_brief(const char *before, const oa_value *value);
/* Writes the first few of a list, with commas. */
void cli_put_some(const oa_value *list);
/* Writes a line with what a run gave, or why it gave nothing. `other`, which may be NULL, is an
 * output to set it against: then only the fields that differ are shown, from where they do. */
void cli_print_outcome(const char *before, const oa_value *result, const oa_value *other);

/* Writes a line with one run's score in a check, and why. */
void cli_print_score(const char *before, const oa_value *check, const oa_value *entry);

/* Adds a check's mean and interval, or a dash for NULL. */
void cli_table_add_estimate(cli_table *table, const oa_value *check);
/* Adds the `cost` of a usage, or a dash if it is unknown. */
void cli_table_add_cost(cli_table *table, const oa_value *usage);

#endif
