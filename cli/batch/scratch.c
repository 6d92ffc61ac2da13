#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *folder(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

oa_status scratch_failed(oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "cannot use a temporary file in %s, which TMPDIR can change: %s",
                   folder(), strerror(errno));
}

oa_status scratch_open(FILE **out, oa_error **err) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/oa-XXXXXX", folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return scratch_failed(err);
    unlink(path);
    *out = fdopen(descriptor, "w+");
    if (!*out)
        close(descriptor);
    return cli_made(*out, err);
}
