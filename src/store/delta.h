/* The difference between two checkpoint records, as JSON. docs/durability.md defines the format. */
#ifndef OA_STORE_DELTA_H
#define OA_STORE_DELTA_H

#include "base/buffer.h"

/* How many indexes may lead from the top of the old record to a value that is built upon. */
#define OA__DELTA_MAX_PATH 3

/* Whether a delta to this record, which may nest a little deeper than it does, can be read. */
bool oa__delta_fits(const oa_value *record);

/* Writes the edit that makes `record` out of `old`. Its cost follows what the two do not share.
 * If memory runs out, `out` says so. */
void oa__delta_write(oa__buffer *out, const oa_value *old, const oa_value *record);

/* Makes `*value` share with `old` every part that the two have alike and in the same place, so that
 * a delta between records that were read separately is short. It costs their size. */
OA_CHECKED oa_status oa__delta_share(oa_value **value, const oa_value *old, oa_error **err);

/* Applies a parsed edit. One that does not fit the record is OA_ERR_INVALID. */
OA_CHECKED oa_status oa__delta_apply(oa_value **record, const oa_value *edit, oa_error **err);

#endif
