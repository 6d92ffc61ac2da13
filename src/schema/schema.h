/* JSON Schema 2020-12. `format` and the content keywords are annotations, unknown keywords are
 * ignored, assertions of other dialects are honoured or refused, and nothing is ever fetched: a
 * reference must stay inside the document.
 *
 * A compiled schema is immutable, so any number of threads may validate with it. */
#ifndef OA_SCHEMA_SCHEMA_H
#define OA_SCHEMA_SCHEMA_H

#include <openarmature/value.h>

/* How many subschemas a document may hold. */
#define OA__SCHEMA_MAX_SUBSCHEMAS 100000
/* How many subschemas may apply one inside another, references included. */
#define OA__SCHEMA_MAX_DEPTH 1024
/* The work of one validation: subschemas applied, and steps taken by patterns. */
#define OA__SCHEMA_MAX_STEPS 50000000
/* How many violations a failure lists. The rest are counted. */
#define OA__SCHEMA_MAX_VIOLATIONS 1000

typedef struct oa__schema oa__schema;

/* A malformed schema is OA_ERR_INVALID, with the place as a JSON Pointer in the summary and in the
 * field `pointer`. */
OA_CHECKED oa_status oa__schema_compile(const oa_value *document, oa__schema **out, oa_error **err);
void oa__schema_free(oa__schema *schema);
OA_DEFINE_AUTO(oa__schema);

/* OA_ERR_INVALID if the instance does not conform. The summary holds nothing of the instance. The
 * message has a line for each violation, fit to send back to a model, and the fields are
 * {violations: [{pointer, keyword, message}]}. OA_ERR_LIMIT if there was too much work to tell. */
OA_CHECKED oa_status oa__schema_validate(const oa__schema *schema, const oa_value *instance,
                                         oa_error **err);

/* Whether the value is a number with no fraction. */
bool oa__schema_is_integer(const oa_value *value);

#endif
