/* Threads that all run the same function, and that can be made fewer while they do. */
#ifndef OA_BATCH_WORKER_POOL_H
#define OA_BATCH_WORKER_POOL_H

#include <openarmature/error.h>

#include <stdatomic.h>

/* Calls `work` on each of `*size` threads, again and again until it gives false or `*size` falls
 * below that thread's number. Until all have ended, it calls `tick` on this thread ten times a
 * second. If the system refuses a thread, it lowers `*size`, warns and goes on. */
OA_CHECKED oa_status oa__worker_pool_run(atomic_size_t *size, bool (*work)(void *data),
                                         void (*tick)(void *data), void *data, oa_error **err);
/* Halves `*size`, down to 1, unless it has fallen since it was `seen`. */
void oa__worker_pool_shrink(atomic_size_t *size, size_t seen);

#endif
