/* URIs as names. Nothing is ever fetched from one. */
#ifndef OA_SCHEMA_URI_H
#define OA_SCHEMA_URI_H

#include "base/buffer.h"

/* Resolves `reference` against `base`, which has no fragment (RFC 3986 §5.2), into the empty `out`.
 * The fragment, if there is one that is not empty, follows with its percent escapes decoded.
 * Returns the length of what precedes it. */
size_t oa__uri_resolve(oa__buffer *out, const char *base, const char *reference);

#endif
