/* The input is a `traceparent`. A regular expression of the W3C grammar judges the reading. */
#include "fuzz.h"

#include "graph/events/scope.h"

#include <regex.h>
#include <string.h>

static bool is_valid(const char *text) {
    static regex_t grammar;
    static bool compiled;
    if (!compiled)
        compiled = !regcomp(&grammar, "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-|$)",
                            REG_EXTENDED | REG_NOSUB);
    REQUIRE(compiled);
    return regexec(&grammar, text, 0, NULL, 0) == 0 && strncmp(text, "ff", 2) != 0 &&
           (strncmp(text, "00", 2) != 0 || strlen(text) == OA_TRACEPARENT_SIZE - 1) &&
           strspn(text + 3, "0") < 32 && strspn(text + 36, "0") < 16;
}

void fuzz(fuzz_input input) {
    OA__AUTO(char) text = oa__strndup(input.bytes, input.length);
    OA_AUTO(oa_scope) root = oa__scope_new_root(text);
    REQUIRE(root->identity->has_remote_parent == is_valid(text));
    char passed_on[OA_TRACEPARENT_SIZE];
    oa__scope_traceparent(root, passed_on);
    REQUIRE(is_valid(passed_on));
    REQUIRE(!root->identity->has_remote_parent || strncmp(passed_on + 3, text + 3, 32) == 0);
}
