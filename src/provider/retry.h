/* The layer that repeats a failed request. */
#ifndef OA_PROVIDER_RETRY_H
#define OA_PROVIDER_RETRY_H

#include "provider/layer.h"

/* A policy comes with each call, so this layer lives on the stack and borrows both arguments. A
 * NULL policy gives each model one attempt. */
oa__model_layer oa__retry_layer(oa_retry_options *policy, oa__model_layer *next);

#endif
