/* Keeps the one count of shortage.h. Code that opens descriptors or starts threads and processes
 * adds to it, and a batch reads it around each row. */
#include "base/shortage.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_uint_least64_t count;

void oa__shortage_note(int number) {
    if (number == EMFILE || number == ENFILE || number == EAGAIN)
        count++;
}

uint64_t oa__shortage_count(void) {
    return count;
}
