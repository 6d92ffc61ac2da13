/* The layer that asks a spare model with its own config and retry, in place of the first model's.
 */
#ifndef OA_PROVIDER_SPARE_H
#define OA_PROVIDER_SPARE_H

#include "provider/layer.h"

#include <openarmature/middleware.h>

/* Each config may be NULL. What these point at must outlive the layer. */
typedef struct oa__spare {
    const oa_value *first_config, *config;
    const oa_retry_options *retry;
    bool same_api; /* as the first model, so it knows all that a call may set */
} oa__spare;

OA_CHECKED oa_status oa__spare_wrap(oa__model_layer *next, const oa__spare *spare,
                                    oa__model_layer **out, oa_error **err);

#endif
