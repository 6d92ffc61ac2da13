/* Says where a YAML text is wrong, and what commonly lies behind that. */
#ifndef OA_BASE_FORMAT_YAML_ERROR_H
#define OA_BASE_FORMAT_YAML_ERROR_H

#include "base/format/yaml.h"

#include <yaml.h>

#define OA__YAML_QUOTING_ADVICE "put quotes around a value that holds {{, {% or ${"

oa__yaml_place oa__yaml_place_of(yaml_mark_t mark);
/* If `status` is a failure, gives the error just made its place. */
oa_status oa__yaml_blame(oa__yaml_place place, oa_status status, oa_error **err);

static inline oa_status oa__yaml_refuse(oa__yaml_place place, const char *problem, oa_error **err) {
    oa_status status = oa__yaml_blame(place, oa_fail(err, OA_ERR_INVALID, "%s", problem), err);
    return status == OA_ERR_NOMEM ? OA_ERR_NOMEM : OA_ERR_INVALID;
}

/* Reports why libyaml stopped reading `text`. */
oa_status oa__yaml_fail_syntax(const yaml_parser_t *parser, const char *text, size_t length,
                               oa_error **err);

#endif
