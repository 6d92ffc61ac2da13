/* The credential for each request to one model: a fixed key, or one that is fetched, shared by all
 * calls, and fetched again when it is about to expire or is refused. source.h gives its shape.
 *
 * Threads: synchronised. */
#ifndef OA_PROVIDER_CREDENTIALS_CREDENTIALS_H
#define OA_PROVIDER_CREDENTIALS_CREDENTIALS_H

#include "provider/site.h"

#define OA__MAX_CREDENTIAL_HEADERS 3

typedef struct oa__credentials oa__credentials;

/* It fetches nothing yet. `site` and `http` are borrowed for its life. */
OA_CHECKED oa_status oa__credentials_new(const oa_provider_options *options, const oa__site *site,
                                         oa_http *http, oa__credentials **out, oa_error **err);
void oa__credentials_free(oa__credentials *credentials);

/* `refused` is NULL, or the credential that the server has just refused. `*out` is NULL if there is
 * none to send. `err` is not NULL. */
OA_CHECKED oa_status oa__credentials_get(oa__credentials *credentials, const oa_value *refused,
                                         const oa_cancel *cancel, oa_value **out, oa_error **err);
/* Adds to a map the headers that present a credential with this very request. */
OA_CHECKED oa_status oa__credentials_present(const oa__credentials *credentials,
                                             const oa_value *credential,
                                             const oa__http_request *request, oa_value **headers,
                                             oa_error **err);
/* What to tell someone whose request is refused for its credentials. */
const char *oa__credentials_advice(const oa__credentials *credentials);

#endif
