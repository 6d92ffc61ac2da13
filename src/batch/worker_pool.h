/* A fixed number of threads that all run the same function. */
#ifndef OA_BATCH_WORKER_POOL_H
#define OA_BATCH_WORKER_POOL_H

#include <openarmature/error.h>

/* Calls `work` once on each of `size` threads and, until all have returned, `tick` on this one ten
 * times a second. Fails if no thread starts. With fewer than were asked for, it warns and goes on.
 */
OA_CHECKED oa_status oa__worker_pool_run(size_t size, void (*work)(void *data),
                                         void (*tick)(void *data), void *data, oa_error **err);

#endif
