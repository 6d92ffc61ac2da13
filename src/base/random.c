/* Makes the bytes of run, trace and span ids, and the jitter of retries, for any thread. Randomness
 * comes from getrandom(). One call costs as much as a whole short run, so each thread asks for many
 * bytes at once and hands them out. */
#include "base/random.h"

#include "base/hash.h"
#include "base/text.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static _Thread_local struct {
    size_t unread; /* bytes at the start of `bytes` */
    uint8_t bytes[512];
} stock;
/* Counts up from a random start. 0 until this thread first needs it. */
static _Thread_local uint64_t serial;

static void start_afresh(void) {
    stock.unread = 0;
    serial = 0;
}

/* A server that forks its workers must not give them all the same ids. */
static void watch_forks(void) {
    pthread_atfork(NULL, NULL, start_afresh);
}

/* libcrypto takes 2 ms to start, so it serves only where a sandbox denies the system call. With
 * neither, ids would repeat, and runs would overwrite each other. */
static void refill_stock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    ssize_t count = getrandom(stock.bytes, sizeof stock.bytes, 0);
    if (count <= 0 && RAND_bytes(stock.bytes, sizeof stock.bytes) != 1)
        abort();
    stock.unread = count > 0 ? (size_t)count : sizeof stock.bytes;
}

void oa__random_bytes(void *out, size_t count) {
    while (count) {
        if (!stock.unread)
            refill_stock();
        size_t taken = count < stock.unread ? count : stock.unread;
        stock.unread -= taken;
        count -= taken;
        memcpy((char *)out + count, stock.bytes + stock.unread, taken);
    }
}

void oa__unique_bytes(void *out, size_t count) {
    if (!serial)
        oa__random_bytes(&serial, sizeof serial);
    for (size_t at = 0; at < count; at += sizeof serial, serial++)
        memcpy((char *)out + at, &(uint64_t){oa__hash_bytes(&serial, sizeof serial)},
               sizeof serial);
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
