/* The first line chooses where a credential comes from. The rest is an AWS profile file, what a key
 * command prints, or a service account's file. The credential then signs a request. */
#include "http_peer.h"

#include "base/process.h"
#include "provider/credentials/credentials.h"

#include <stdlib.h>

enum {
    AWS_PROFILE,
    KEY_COMMAND,
    SERVICE_ACCOUNT,
    SOURCE_COUNT
};

static fuzz_input given;

http_answer next_answer(void) {
    return (http_answer){200, .body = given};
}

oa_status oa__process_run(const oa__process_job *job, oa__buffer *output, oa_error **err) {
    oa__buffer_append(output, given.bytes, given.length);
    return OA_OK;
}

void fuzz(fuzz_input input) {
    size_t source = digit_at(take_line(&input), 0) % SOURCE_COUNT;
    given = input;
    const char *path = source == KEY_COMMAND ? NULL : write_file("credentials", input);
    REQUIRE(clearenv() == 0);
    OA_AUTO(oa_value) command = oa_value_pack("[s]", "key");
    oa_provider_options options = {.api = "anthropic",
                                   .base_url = "http://127.0.0.1:1",
                                   .cloud = source == SERVICE_ACCOUNT ? "vertex" : "bedrock",
                                   .region = "r",
                                   .project = source == SERVICE_ACCOUNT ? "p" : NULL,
                                   .api_key_command = path ? NULL : command,
                                   .credentials_file = path};
    __attribute__((cleanup(oa__site_clear))) oa__site site = {0};
    oa__credentials *credentials = NULL;
    REQUIRE(!oa__site_open(&(oa__vendor){0}, &options, &site, ERR) &&
            !oa__credentials_new(&options, &site, NULL, &credentials, ERR));
    OA_AUTO(oa_value) credential = NULL;
    OA_AUTO(oa_value) headers = NULL;
    oa__http_request request = {.url = site.url.bytes};
    if (accepted(oa__credentials_get(credentials, NULL, NULL, &credential, ERR)) &&
        accepted(oa__credentials_present(credentials, credential, &request, &headers, ERR)))
        REQUIRE(oa_value_get(headers, "Authorization") != NULL);
    oa__credentials_free(credentials);
}
