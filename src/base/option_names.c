/* Remembers whether the host is the command, whose users know an option by its flag. Batches,
 * tables and evaluations ask when they word a message, from any thread. */
#include "base/option_names.h"

#include <openarmature/batch.h>

#include <stdatomic.h>

static atomic_bool names_flags;

void oa_name_options_as_flags(void) {
    names_flags = true;
}

const char *oa__option_name(const char *flag, const char *field) {
    return names_flags ? flag : field;
}
