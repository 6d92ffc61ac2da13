/* How a request differs from one that was recorded. Either value may be NULL, for an absent one. */
#ifndef OA_GRAPH_CALLS_DIFFERENCE_H
#define OA_GRAPH_CALLS_DIFFERENCE_H

#include "base/buffer.h"

/* About how many bytes differ. */
size_t oa__difference_size(const oa_value *recorded, const oa_value *asked);
/* Writes the first few differences as lines of `text`, and the path of the first one. */
void oa__difference_write(const oa_value *recorded, const oa_value *asked, oa__buffer *first_path,
                          oa__buffer *text);

#endif
