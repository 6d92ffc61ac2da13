/* JSON Web Tokens, as far as a client needs them. */
#ifndef OA_PROVIDER_CREDENTIALS_JWT_H
#define OA_PROVIDER_CREDENTIALS_JWT_H

#include "base/buffer.h"

bool oa__is_jwt(const char *text);
/* Its claims, unverified. Null if the text is no JWT, and NULL if memory ran out. */
oa_value *oa__jwt_claims(const char *text);
/* Writes a token that is signed with RS256. `key_id` may be NULL. */
OA_CHECKED oa_status oa__jwt_sign(const oa_value *claims, const char *private_key_pem,
                                  const char *key_id, oa__buffer *out, oa_error **err);

#endif
