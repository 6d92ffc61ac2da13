/* Each thread runs ChaCha8 under its own key from the kernel. Whoever knows a run's id can resume
 * it, so ids must not be predictable from earlier ones. libcrypto's generator would do, but takes
 * milliseconds to start, which is longer than a whole short run. */
#include "base/random.h"

#include "base/clock.h"
#include "base/text.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>

#define BLOCK_WORDS 16
#define ROUNDS 8

typedef struct generator {
    union {
        uint32_t words[BLOCK_WORDS];
        struct {
            char constant[16];
            uint8_t key[32];
            uint64_t counter;
            uint64_t nonce;
        };
    } input;
    uint32_t block[BLOCK_WORDS];
    size_t unread; /* bytes at the start of `block` */
} generator;

static _Thread_local generator own_generator;

static void forget_key(void) {
    own_generator = (generator){0};
}

/* A server that forks its workers must not give them all the same ids. */
static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_key);
}

static void seed(generator *state) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    memcpy(state->input.constant, "expand 32-byte k", sizeof state->input.constant);
    state->input.nonce = oa__monotonic_ns() ^ ((uint64_t)(uintptr_t)state << 16);
    /* Where a sandbox denies the call, the kernel's 16 random bytes for the process remain. */
    if (getrandom(state->input.key, sizeof state->input.key, 0) < 0)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how getauxval() gives an address. */
        memcpy(state->input.key, (const void *)getauxval(AT_RANDOM), 16);
}

static inline void mix(uint32_t *sum, uint32_t addend, uint32_t *mixed, unsigned bits) {
    *sum += addend;
    *mixed ^= *sum;
    *mixed = (*mixed << bits) | (*mixed >> (32 - bits));
}

static inline void quarter_round(uint32_t *x, size_t a, size_t b, size_t c, size_t d) {
    mix(&x[a], x[b], &x[d], 16);
    mix(&x[c], x[d], &x[b], 12);
    mix(&x[a], x[b], &x[d], 8);
    mix(&x[c], x[d], &x[b], 7);
}

static void refill(generator *state) {
    if (state->input.counter == 0)
        seed(state);
    uint32_t x[BLOCK_WORDS];
    memcpy(x, state->input.words, sizeof x);
    for (int round = 0; round < ROUNDS; round += 2) {
        quarter_round(x, 0, 4, 8, 12);
        quarter_round(x, 1, 5, 9, 13);
        quarter_round(x, 2, 6, 10, 14);
        quarter_round(x, 3, 7, 11, 15);
        quarter_round(x, 0, 5, 10, 15);
        quarter_round(x, 1, 6, 11, 12);
        quarter_round(x, 2, 7, 8, 13);
        quarter_round(x, 3, 4, 9, 14);
    }
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        state->block[i] = x[i] + state->input.words[i];
    state->input.counter++;
    state->unread = sizeof state->block;
}

void oa__random_bytes(void *out, size_t count) {
    generator *state = &own_generator;
    while (count) {
        if (!state->unread)
            refill(state);
        size_t taken = count < state->unread ? count : state->unread;
        state->unread -= taken;
        count -= taken;
        memcpy((char *)out + count, (char *)state->block + state->unread, taken);
    }
}

uint64_t oa__random_below(uint64_t bound) {
    if (bound == 0)
        return 0;
    uint64_t biased_below = -bound % bound;
    uint64_t draw = 0;
    do
        oa__random_bytes(&draw, sizeof draw);
    while (draw < biased_below);
    return draw % bound;
}

void oa__uuid_format(const uint8_t bytes[16], char out[OA__UUID_SIZE]) {
    uint8_t marked[16];
    memcpy(marked, bytes, sizeof marked);
    marked[6] = (marked[6] & 0x0F) | 0x40;
    marked[8] = (marked[8] & 0x3F) | 0x80;
    oa__hex_encode(marked, 4, out);
    oa__hex_encode(marked + 4, 2, out + 9);
    oa__hex_encode(marked + 6, 2, out + 14);
    oa__hex_encode(marked + 8, 2, out + 19);
    oa__hex_encode(marked + 10, 6, out + 24);
    out[8] = out[13] = out[18] = out[23] = '-';
}

void oa__uuid_new(char out[OA__UUID_SIZE]) {
    uint8_t bytes[16];
    oa__random_bytes(bytes, sizeof bytes);
    oa__uuid_format(bytes, out);
}

uint64_t oa__backoff_ms(uint32_t attempt, uint64_t base_ms, uint64_t cap_ms) {
    if (base_ms == 0)
        return 0;
    uint64_t ceiling = attempt < 64 && base_ms <= cap_ms >> attempt ? base_ms << attempt : cap_ms;
    return oa__random_below(ceiling == UINT64_MAX ? ceiling : ceiling + 1);
}
