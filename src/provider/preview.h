/* Shows what a built-in wire would send, and sends nothing.
 *
 * Threads: any. Only requests made on the calling thread, during the call, are held back. */
#ifndef OA_PROVIDER_PREVIEW_H
#define OA_PROVIDER_PREVIEW_H

#include "provider/layer.h"

/* Hands the call to a chain that ends in a built-in wire, which stops short of its credentials.
 * Gives {url, body}. Fails as the wire does if it cannot write the request. */
OA_CHECKED oa_status oa__preview_request(const oa__model_layer *layer, oa__model_call *call,
                                         oa_value **out, oa_error **err);

/* For the endpoint, once it has written a request. Fails if that must not be sent. */
OA_CHECKED oa_status oa__preview_hold_back(const char *url, const char *body, oa_error **err);

#endif
