/* Hashes bytes for the key index of maps, oa__value_hash() and oa__unique_bytes(). It is
 * SipHash-1-3 under a random key, so that no input can be made to collide. The key differs in each
 * process, so a hash must never be stored. */
#include "base/hash.h"

#include "base/random.h"

#include <pthread.h>
#include <string.h>

static uint64_t process_key[2];

static void draw_key(void) {
    oa__random_bytes(process_key, sizeof process_key);
}

static uint64_t rotate(uint64_t word, unsigned bits) {
    return (word << bits) | (word >> (64 - bits));
}

static inline void sip_round(uint64_t v[4]) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void absorb(uint64_t v[4], uint64_t word) {
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

uint64_t oa__hash_bytes(const void *bytes, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_key);
    uint64_t v[4] = {process_key[0] ^ UINT64_C(0x736f6d6570736575),
                     process_key[1] ^ UINT64_C(0x646f72616e646f6d),
                     process_key[0] ^ UINT64_C(0x6c7967656e657261),
                     process_key[1] ^ UINT64_C(0x7465646279746573)};
    const unsigned char *input = bytes;
    size_t at = 0;
    for (uint64_t word = 0; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, input + at, sizeof word);
        absorb(v, word);
    }
    uint64_t last = (uint64_t)length << 56;
    for (; at < length; at++)
        last |= (uint64_t)input[at] << (at % 8 * 8);
    absorb(v, last);
    v[2] ^= 0xFF;
    for (int i = 0; i < 3; i++)
        sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
