/* Files in a user's message. In state and in histories a file is the block `{type: file, file}`,
 * which has no bytes. A request that a provider receives has this in its place, or a text block:
 *
 *     {type: image | document | audio, media_type, name, source: {type: inline, base64_data}} */
#ifndef OA_LLM_FILE_BLOCKS_H
#define OA_LLM_FILE_BLOCKS_H

#include "document/files.h"

/* Whether the value is a file, or a list with one among its items. */
bool oa__content_has_file(const oa_value *content);
/* Makes blocks of a file, or of a list of blocks, files, strings and such lists. Null and empty
 * items are left out. NULL if memory ran out. */
oa_value *oa__content_as_blocks(const oa_value *content);

/* Replaces each file block of valid messages. */
OA_CHECKED oa_status oa__messages_read_files(oa__file_access access, oa_value **messages,
                                             oa_error **err);

#endif
