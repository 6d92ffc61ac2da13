/* The runtime config of a call to a model (llm-provider §6): its declared fields, its extras, and
 * how extras meet the fields of a wire body. Failures are `provider_invalid_request`. */
#ifndef OA_PROVIDER_CONFIG_H
#define OA_PROVIDER_CONFIG_H

#include <openarmature/value.h>

/* A table of these ends with a NULL name. */
typedef struct oa__config_field {
    const char *name;
    oa_kind kind; /* a float may be given as an integer, and a list is one of strings */
} oa__config_field;

/* Lays `config` over the maps `config` and `extras` of a request. A null counts as absent. */
OA_CHECKED oa_status oa__config_apply(oa_value **request, const oa_value *config,
                                      const oa__config_field *fields, oa_error **err);

/* Adds an extra to a body, unless the body has that key: then their values must be equal. */
OA_CHECKED oa_status oa__config_add_extra(oa_value **body, const oa_value *key,
                                          const oa_value *extra, oa_error **err);
/* Merges an extra into the list that the body has under that key, without repeats. One that is not
 * a list of strings counts as absent. */
OA_CHECKED oa_status oa__config_merge_extra(oa_value **body, const oa_value *key,
                                            const oa_value *extra, oa_error **err);

#endif
