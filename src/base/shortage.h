/* Counts the times that the system has refused this process a descriptor, a thread or a child. Such
 * a failure reaches a caller wrapped in many ways, and by the count it can still tell that running
 * less at once would help. Threads: any. */
#ifndef OA_BASE_SHORTAGE_H
#define OA_BASE_SHORTAGE_H

#include <stdint.h>

/* Counts `number`, an errno value, if it is such a refusal. */
void oa__shortage_note(int number);
uint64_t oa__shortage_count(void);

#endif
