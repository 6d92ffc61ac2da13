/* Vectors as they are stored and compared.
 *
 * A vector is scaled to length 1, and kept as little-endian 32-bit floats. Its code is a quarter of
 * the size: one such float, and then a signed byte for each dimension, to be multiplied by it. */
#ifndef OA_INDEX_VECTORS_H
#define OA_INDEX_VECTORS_H

#include "base/buffer.h"

/* With more, the product of a code and a probe could overflow. */
#define OA__MAX_DIMENSIONS 16384

static inline size_t oa__vector_dimensions(const oa_value *vector) {
    return oa_value_count(vector) / sizeof(float);
}
static inline size_t oa__code_size(size_t dimensions) {
    return sizeof(float) + dimensions;
}

/* From a list of numbers. NULL if memory ran out. */
oa_value *oa__vector_from_list(const oa_value *numbers);
/* The cosine of two vectors, or 0 if they differ in size. */
double oa__vector_similarity(const oa_value *left, const oa_value *right);
void oa__code_append(oa__buffer *codes, const oa_value *vector);

/* Writes the integers that a query is compared with codes as. False if the vector is all zeros. */
bool oa__probe_write(const oa_value *vector, int16_t *probe);
/* Nearly the similarity, times a factor that is the same for every code. */
float oa__code_score(const char *code, const int16_t *probe, size_t dimensions);

#endif
