/* Keeps credentials out of what a server says. Some servers repeat the key that they were sent. */
#ifndef OA_BASE_SECRETS_H
#define OA_BASE_SECRETS_H

#include "base/buffer.h"

/* Shorter values are placeholders, such as the "none" that local servers are given. */
#define OA__MIN_SECRET_LENGTH 8

/* Appends a string with "[redacted]" in place of each of `secrets`, a list of strings or NULL. */
void oa__append_without_secrets(oa__buffer *out, const oa_value *text, const oa_value *secrets);
/* Does that to every string and key inside a value. */
OA_CHECKED oa_status oa__remove_secrets(oa_value **value, const oa_value *secrets, oa_error **err);

#endif
