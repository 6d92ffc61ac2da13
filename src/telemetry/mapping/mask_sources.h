/* Gives a mask each text that a value holds, as a source of its own. The value may be NULL. */
#ifndef OA_TELEMETRY_MAPPING_MASK_SOURCES_H
#define OA_TELEMETRY_MAPPING_MASK_SOURCES_H

#include "telemetry/mapping/mask.h"

/* Its strings and numbers, and the keys that are not plain names. */
void oa__mask_add_data(oa__mask *mask, const oa_value *data);
/* The same for messages or tool calls, without their roles, types and ids. */
void oa__mask_add_messages(oa__mask *mask, const oa_value *messages);
/* Each key of the data that the schema lacks, which is the model's own word however plain it looks.
 * It adds nothing if `schema` is NULL. */
void oa__mask_add_undeclared_keys(oa__mask *mask, const oa_value *data, const oa_value *schema);
/* The JSON in the text of a reply that does not fit its schema, with its undeclared keys. */
void oa__mask_add_misfit_reply(oa__mask *mask, const oa_value *text, const oa_value *schema);

#endif
