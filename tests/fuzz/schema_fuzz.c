/* The first line is a schema, and each further line an instance. */
#include "fuzz.h"

#include "schema/schema.h"

void fuzz(fuzz_input input) {
    OA_AUTO(oa_value) document = parse_json(take_line(&input));
    OA_AUTO(oa__schema) schema = NULL;
    if (!document || !accepted(oa__schema_compile(document, &schema, ERR)))
        return;
    accepted(oa__schema_validate(schema, document, ERR));
    while (input.length) {
        OA_AUTO(oa_value) instance = parse_json(take_line(&input));
        if (!instance)
            continue;
        require_round_trip(instance);
        accepted(oa__schema_validate(schema, instance, ERR));
    }
}
