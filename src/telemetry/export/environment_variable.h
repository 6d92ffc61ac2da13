/* Reading variables as OpenTelemetry does: empty means unset, case does not count, and a value that
 * cannot be read is logged, without quoting it, and leaves the setting as it was. */
#ifndef OA_TELEMETRY_EXPORT_ENVIRONMENT_VARIABLE_H
#define OA_TELEMETRY_EXPORT_ENVIRONMENT_VARIABLE_H

#include <openarmature/value.h>

typedef struct oa__variable {
    char name[64];
    const char *text; /* NULL if it is unset */
    size_t length;    /* without the spaces and line ends around it, as `text` is */
} oa__variable;

oa__variable oa__variable_get(const char *format, ...) OA_PRINTF(1, 2);
static inline oa__variable oa__variable_or(oa__variable first, oa__variable second) {
    return first.text ? first : second;
}

/* A copy with a NUL after it, or NULL if the variable is unset. Free it with oa__free_secret(). */
OA_CHECKED oa_status oa__variable_copy(oa__variable variable, char **out, oa_error **err);
bool oa__variable_is(oa__variable variable, const char *word);
/* The place of the value among `words`, which end with NULL, or else `fallback`. */
int oa__variable_choice(oa__variable variable, const char *const *words, int fallback);
void oa__variable_count(oa__variable variable, uint64_t least, uint64_t *setting);
/* In milliseconds, where 0 is unlimited. */
void oa__variable_timeout(oa__variable variable, uint64_t *setting_ms);
void oa__variable_seconds(oa__variable variable, uint64_t *setting_ms);
void oa__variable_ratio(oa__variable variable, double *setting);
/* "key=value,key=value", percent-encoded, as a map. NULL if it is unset or malformed. */
OA_CHECKED oa_status oa__variable_pairs(oa__variable variable, oa_value **out, oa_error **err);
void oa__variable_ignore(const oa__variable *variable, const char *expected);

#endif
