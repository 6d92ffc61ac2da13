/* Time. A deadline is a reading of the monotonic clock. */
#ifndef OA_BASE_CLOCK_H
#define OA_BASE_CLOCK_H

#include <openarmature/common.h>

#include <time.h>

#define OA__NS_PER_MS UINT64_C(1000000)
#define OA__NS_PER_S UINT64_C(1000000000)
#define OA__NO_DEADLINE UINT64_MAX

uint64_t oa__monotonic_ns(void);
/* Since the Unix epoch. */
uint64_t oa__wall_clock_ns(void);
/* Saturates, so OA_UNLIMITED gives OA__NO_DEADLINE. */
uint64_t oa__deadline_after(uint64_t timeout_ms);
struct timespec oa__timespec_from_ns(uint64_t ns);

#endif
