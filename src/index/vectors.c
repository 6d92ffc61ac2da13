/* Converts, quantises and compares vectors, for the rest of this folder. oa__code_score() is where
 * a search spends its time. It is a plain loop that compilers vectorise with the instructions that
 * every x86-64 or ARM64 processor has. */
#include "index/vectors.h"

#include "base/value/value.h"

#include <endian.h>
#include <math.h>
#include <string.h>

enum {
    CODE_RANGE = 127,
    PROBE_RANGE = 1023
};
_Static_assert((int64_t)OA__MAX_DIMENSIONS *(CODE_RANGE + 1) * PROBE_RANGE <= INT32_MAX,
               "a product must fit in its sum");

static float read_float(const char *bytes, size_t index) {
    uint32_t bits = 0;
    float number = 0;
    memcpy(&bits, bytes + index * sizeof bits, sizeof bits);
    bits = le32toh(bits);
    memcpy(&number, &bits, sizeof number);
    return number;
}

static void write_float(char *bytes, size_t index, float number) {
    uint32_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits = htole32(bits);
    memcpy(bytes + index * sizeof bits, &bits, sizeof bits);
}

oa_value *oa__vector_from_list(const oa_value *numbers) {
    size_t count = oa_value_count(numbers);
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double number = oa_value_float(oa_value_at(numbers, i));
        squares += number * number;
    }
    double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    OA__BUFFER(vector);
    char *bytes = oa__buffer_extend(&vector, count * sizeof(float));
    for (size_t i = 0; bytes && i < count; i++)
        write_float(bytes, i, (float)(oa_value_float(oa_value_at(numbers, i)) * scale));
    return bytes ? oa__value_new_bytes(bytes, vector.length) : NULL;
}

double oa__vector_similarity(const oa_value *left, const oa_value *right) {
    const char *first = oa_value_string(left);
    const char *second = oa_value_string(right);
    size_t count = oa_value_count(left) == oa_value_count(right) ? oa__vector_dimensions(left) : 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)read_float(first, i) * read_float(second, i);
    return isfinite(sum) ? sum : 0;
}

static float largest(const char *bytes, size_t count) {
    float most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmaxf(most, fabsf(read_float(bytes, i)));
    return most;
}

void oa__code_append(oa__buffer *codes, const oa_value *vector) {
    const char *bytes = oa_value_string(vector);
    size_t count = oa__vector_dimensions(vector);
    char *code = oa__buffer_extend(codes, oa__code_size(count));
    if (!code)
        return;
    float step = largest(bytes, count) / CODE_RANGE;
    write_float(code, 0, step);
    for (size_t i = 0; i < count; i++)
        code[sizeof step + i] = (char)(step > 0 ? lrintf(read_float(bytes, i) / step) : 0);
}

bool oa__probe_write(const oa_value *vector, int16_t *probe) {
    const char *bytes = oa_value_string(vector);
    size_t count = oa__vector_dimensions(vector);
    float step = largest(bytes, count) / PROBE_RANGE;
    for (size_t i = 0; step > 0 && i < count; i++)
        probe[i] = (int16_t)lrintf(read_float(bytes, i) / step);
    return step > 0;
}

float oa__code_score(const char *code, const int16_t *probe, size_t dimensions) {
    const int8_t *steps = (const int8_t *)code + sizeof(float);
    int32_t sum = 0;
    /* At -O2, GCC vectorises only a loop that leaves no remainder. */
    size_t whole = dimensions & ~(size_t)31;
    for (size_t i = 0; i < whole; i++)
        sum += (int16_t)steps[i] * probe[i];
    for (size_t i = whole; i < dimensions; i++)
        sum += steps[i] * probe[i];
    return (float)sum * read_float(code, 0);
}
