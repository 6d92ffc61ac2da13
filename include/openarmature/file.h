/** @file
 *  Files (docs/files.md). A field of type `file` is given as a `data:` URL or, if the invocation
 *  has `allow_file_paths`, as a path. A step sees `{name, media_type, size, sha256}`, which leads
 *  to the bytes only in a run that was given them.
 *
 *      const oa_value *doc = oa_value_get(oa_step_state(step), "doc");
 *      OA_TRY(oa_file_text(step, doc, &text, err));
 *
 *  To send the file itself, put `{type: "file", file: FILE}` among the blocks of a user's message,
 *  and set the request's `step`.
 *
 *  A failure has the file's name as its message, and one of these types: `file_not_given`,
 *  `file_changed`, `file_broken`, `file_encrypted`, `file_has_no_text`, `file_partly_scanned` and
 *  `file_unsupported`.
 *
 *  Threads: any, while the step runs.
 */
#ifndef OPENARMATURE_FILE_H
#define OPENARMATURE_FILE_H

#include <openarmature/step.h>

OA_BEGIN_DECLS

/** Gives the text of a PDF, DOCX, HTML or plain file, which is never blank. A form feed ends each
 *  page of a PDF. */
OA_API OA_CHECKED oa_status oa_file_text(const oa_step *step, const oa_value *file, oa_value **out,
                                         oa_error **err);
/** Writes the file's bytes to a stream, such as one from open_memstream() or popen(). */
OA_API OA_CHECKED oa_status oa_file_write(const oa_step *step, const oa_value *file, FILE *stream,
                                          oa_error **err);

OA_END_DECLS

#endif
