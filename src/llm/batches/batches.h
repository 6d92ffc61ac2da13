/* Each vendor's batch API, and the requests that all of them make. */
#ifndef OA_LLM_BATCHES_BATCHES_H
#define OA_LLM_BATCHES_BATCHES_H

#include "provider/batches/batch_api.h"

extern const oa__batch_api oa__openai_batches, oa__anthropic_batches, oa__gemini_batches;

/* In these the path is `before`, `name` with percent-encoding unless it is NULL, and `after`. */

OA_CHECKED oa_status oa__batch_get(const oa__vendor_batch *batch, const char *before,
                                   const char *name, oa_value **out, oa_error **err);
OA_CHECKED oa_status oa__batch_get_lines(const oa__vendor_batch *batch, const char *before,
                                         const char *name, const char *after,
                                         const oa__stream_reader *reader, oa_error **err);
/* What is already gone is no failure. */
OA_CHECKED oa_status oa__batch_delete(const oa__vendor_batch *batch, const char *before,
                                      const char *name, oa_error **err);

/* Posts the bytes, and gives the text that the answer has under `key`. */
OA_CHECKED oa_status oa__batch_post(const oa__vendor_batch *batch, const char *path,
                                    const char *content_type, const oa__buffer *bytes,
                                    const char *key, oa_value **out, oa_error **err);
/* Gives a page of a listing, and fails unless it has a list under `data`. `before` ends with the
 * name of the parameter that takes `last_id`, which is NULL for the first page. */
OA_CHECKED oa_status oa__batch_list(const oa__vendor_batch *batch, const char *before,
                                    const char *last_id, oa_value **out, oa_error **err);
/* The id after which the listing goes on, or NULL if this page is its last. */
const char *oa__batch_next_page(const oa_value *page);

#endif
