/* Makes the unnamed temporary files that hold a table's copy and a batch's row index, so that
 * memory does not grow with the number of rows. */
#include "table/temp_file.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *folder(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

oa_status oa__temp_file_failed(oa_error **err) {
    return oa__fail_errno(err, OA_ERR_IO, errno,
                          "cannot use a temporary file in %s, which TMPDIR can change", folder());
}

oa_status oa__temp_file_open(FILE **out, oa_error **err) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/oa-XXXXXX", folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return oa__temp_file_failed(err);
    unlink(path);
    *out = fdopen(descriptor, "w+");
    if (!*out)
        close(descriptor);
    return oa__made(*out, err);
}
