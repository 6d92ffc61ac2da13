/* Text files that a pipeline or a prompt takes in. */
#ifndef OA_BASE_TEXT_FILE_H
#define OA_BASE_TEXT_FILE_H

#include "base/buffer.h"

/* Finds the plain file `name`, which is relative to `folder`, and refuses it unless it lies below
 * `root` once every symbolic link is followed. Gives its path from `root`, with no links.
 * OA_ERR_NOT_FOUND if it does not exist. */
OA_CHECKED oa_status oa__find_file_below(const char *root, const char *folder, const char *name,
                                         oa_value **out, oa_error **err);

/* Appends a file's bytes as the same text, whichever editor saved them: without a byte order mark,
 * and with "\n" for each line end. Refuses what is not UTF-8, and names the line. */
OA_CHECKED oa_status oa__text_of_file(const char *bytes, size_t length, oa__buffer *out,
                                      oa_error **err);

#endif
