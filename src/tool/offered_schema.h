/* A tool's schema in a form that every vendor's API takes. */
#ifndef OA_TOOL_OFFERED_SCHEMA_H
#define OA_TOOL_OFFERED_SCHEMA_H

#include <openarmature/value.h>

/* The copy admits all that `parameters` admits, and perhaps more. */
OA_CHECKED oa_status oa__offered_schema(const oa_value *parameters, oa_value **out, oa_error **err);

#endif
