/* Structured output: from the text of a reply to the object that fits the schema. */
#ifndef OA_LLM_OUTPUT_H
#define OA_LLM_OUTPUT_H

#include "schema/schema.h"

/* With `lenient`, text that is not JSON may hold the object among other words. A failure's text
 * says what is wrong in a way that can be sent back to the model. */
OA_CHECKED oa_status oa__output_read(const oa_value *text, const oa__schema *schema, bool lenient,
                                     oa_value **out, oa_error **err);

/* The length of the object that the text begins with, or 0 if its braces never close. */
size_t oa__json_object_length(const char *text);

#endif
