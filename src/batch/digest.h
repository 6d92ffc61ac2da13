/* The first 64 bits of SHA-256, by which a row or a file is recognised later. */
#ifndef OA_BATCH_DIGEST_H
#define OA_BATCH_DIGEST_H

#include <openarmature/value.h>

/* The order of a map's keys does not count. */
OA_CHECKED oa_status oa__digest_value(const oa_value *value, int64_t *out, oa_error **err);
/* Reads the file from its start. `*out` is an integer. */
OA_CHECKED oa_status oa__digest_file(FILE *file, oa_value **out, oa_error **err);

#endif
