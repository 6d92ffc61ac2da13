/* The functions of file.h, with which a step reads the files that its run was given. Users' nodes
 * call them from any thread, while the step lasts. */
#include "graph/run/step_files.h"

#include "base/error.h"
#include "graph/run/invocation.h"

#include <errno.h>

oa__file_access oa__step_files(const oa_step *step) {
    return step ? (oa__file_access){&step->dispatch->frame->invocation->files, step->cancel}
                : oa__current_files;
}

oa_status oa_file_text(const oa_step *step, const oa_value *file, oa_value **out, oa_error **err) {
    return oa__file_derive(oa__step_files(step), file, OA__FILE_TEXT, out, err);
}

oa_status oa_file_write(const oa_step *step, const oa_value *file, FILE *stream, oa_error **err) {
    OA__BUFFER(bytes);
    OA_TRY(oa__file_bytes(oa__step_files(step), file, &bytes, err));
    if (fwrite(oa__buffer_text(&bytes), 1, bytes.length, stream) < bytes.length)
        return oa__fail_errno(err, OA_ERR_IO, errno, "cannot write the file's bytes");
    return OA_OK;
}
