/* The layer that asks a spare model with its own config, in place of the first model's. */
#ifndef OA_PROVIDER_RECONFIGURE_H
#define OA_PROVIDER_RECONFIGURE_H

#include "provider/layer.h"

/* Each config may be NULL. What a call has set otherwise than `first` does stays as it is. Of the
 * rest, `own` goes over the declared fields, and replaces the extras, which belong to one vendor.
 */
OA_CHECKED oa_status oa__reconfigure(oa__model_layer *next, const oa_value *first,
                                     const oa_value *own, oa__model_layer **out, oa_error **err);

#endif
