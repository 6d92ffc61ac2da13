/* AWS Signature Version 4, as every service but S3 takes it. */
#ifndef OA_NET_AWS_SIGNATURE_H
#define OA_NET_AWS_SIGNATURE_H

#include "net/http.h"

#include <time.h>

typedef struct oa__aws_signer {
    const char *access_key_id, *secret_access_key;
    const char *session_token; /* or NULL */
    const char *region, *service;
    time_t now;
} oa__aws_signer;

/* Signs the request's method, URL and body, and adds the headers that say so to a map. The URL's
 * query must be percent-encoded already. */
OA_CHECKED oa_status oa__aws_sign(const oa__aws_signer *signer, const oa__http_request *request,
                                  oa_value **headers, oa_error **err);

#endif
