/* Usage: validate_yaml SCHEMA DOCUMENT
 * Both arguments are text: a JSON Schema and some YAML. Exits with 1 if the document does not fit,
 * and with 2 if either is malformed. */
#include "base/format/yaml.h"
#include "schema/schema.h"

#include <openarmature/error.h>

int main(int count, char **words) {
    OA_AUTO(oa_error) err = NULL;
    OA_AUTO(oa__yaml) rules = NULL;
    OA_AUTO(oa__yaml) document = NULL;
    OA_AUTO(oa__schema) schema = NULL;
    if (count != 3)
        return 2;
    if (oa__yaml_parse(words[1], OA_TERMINATED, &rules, &err) ||
        oa__schema_compile(oa__yaml_root(rules)->value, &schema, &err) ||
        oa__yaml_parse(words[2], OA_TERMINATED, &document, &err)) {
        oa_error_print(err, stdout);
        return 2;
    }
    if (oa__schema_validate(schema, oa__yaml_root(document)->value, &err) == OA_OK)
        return 0;
    puts(oa_value_string(oa_error_message(err)));
    return 1;
}
