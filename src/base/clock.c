/* Reads the monotonic clock for deadlines and durations, and the wall clock for timestamps. Any
 * thread of the library may call it. Times are nanoseconds in 64 bits. */
#include "base/clock.h"

static uint64_t read_clock(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * OA__NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t oa__monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t oa__wall_clock_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

uint64_t oa__deadline_after(uint64_t timeout_ms) {
    uint64_t deadline_ns = 0;
    if (__builtin_mul_overflow(timeout_ms, OA__NS_PER_MS, &deadline_ns) ||
        __builtin_add_overflow(deadline_ns, oa__monotonic_ns(), &deadline_ns))
        return OA__NO_DEADLINE;
    return deadline_ns;
}

struct timespec oa__timespec_from_ns(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / OA__NS_PER_S),
                             .tv_nsec = (long)(ns % OA__NS_PER_S)};
}
