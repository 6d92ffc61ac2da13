/* Randomness for ids and jitter. It cannot fail, and rarely makes a system call. */
#ifndef OA_BASE_RANDOM_H
#define OA_BASE_RANDOM_H

#include <openarmature/common.h>

#define OA__UUID_SIZE 37

/* Bytes that nobody can predict. Whoever knows a run's id can resume it, so it is made of these. */
void oa__random_bytes(void *out, size_t count);
/* Evenly spread bytes for an id that is no secret, such as a span's, at a third of the cost.
 * `count` is a multiple of 8. */
void oa__unique_bytes(void *out, size_t count);
/* From 0 up to, but without, `bound`. 0 if `bound` is. */
uint64_t oa__random_below(uint64_t bound);
/* A random UUID (version 4). */
void oa__uuid_new(char out[OA__UUID_SIZE]);
/* Formats 16 bytes as a version 4 UUID, overwriting the version and variant bits. */
void oa__uuid_format(const uint8_t bytes[16], char out[OA__UUID_SIZE]);
/* Exponential backoff with full jitter: up to `base_ms` * 2^`attempt`, and at most `cap_ms`. */
uint64_t oa__backoff_ms(uint32_t attempt, uint64_t base_ms, uint64_t cap_ms);

#endif
