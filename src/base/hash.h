/* A keyed hash, whose key is random and differs in each process. */
#ifndef OA_BASE_HASH_H
#define OA_BASE_HASH_H

#include <openarmature/common.h>

uint64_t oa__hash_bytes(const void *bytes, size_t length);

#endif
