/* AWS signatures, the clouds' public addresses, and credentials when memory runs out. Nothing here
 * sends a request. tests/cli/test_clouds.py has the rest. */
#include "base/memory.h"
#include "net/aws_signature.h"
#include "provider/credentials/credentials.h"
#include "support/harness.h"

/* The example keys, time and cases of AWS's Signature Version 4 test suite. */
static void signatures_match_the_published_ones(void **state) {
    const oa__aws_signer signer = {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY",
                                   NULL,          "us-east-1",
                                   "service",     1440938160};
    const char *const cases[][3] = {
        {"GET", "https://example.amazonaws.com/",
         "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {"GET", "https://example.amazonaws.com:443",
         "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {"POST", "https://example.amazonaws.com/",
         "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"},
        {"GET", "https://example.amazonaws.com/?Param2=value2&Param1=value1",
         "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"}};
    for (size_t i = 0; i < OA__COUNT(cases); i++) {
        OA_AUTO(oa_value) headers = NULL;
        assert_ok(
            oa__aws_sign(&signer, &(oa__http_request){cases[i][0], cases[i][1]}, &headers, ERR));
        OA__AUTO(char) expected =
            oa__format("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/"
                       "aws4_request, SignedHeaders=host;x-amz-date, Signature=%s",
                       cases[i][2]);
        assert_string_equal(oa_value_string(oa_value_get(headers, "Authorization")), expected);
    }
}

static void each_cloud_has_its_public_address(void **state) {
    const struct {
        oa_provider_options options;
        const char *url;
    } cases[] = {
        {{"anthropic", .cloud = "bedrock", .region = "eu-west-1"},
         "https://bedrock-runtime.eu-west-1.amazonaws.com"},
        {{"anthropic", .cloud = "bedrock-mantle", .region = "eu-west-1"},
         "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1"},
        {{"openai", .cloud = "bedrock", .region = "eu-west-1"},
         "https://bedrock-mantle.eu-west-1.api.aws/openai/v1"},
        {{"gemini", .cloud = "vertex", .project = "p"},
         "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/publishers/google"},
        {{"gemini", .cloud = "vertex", .region = "eu", .api_key = "k"},
         "https://aiplatform.eu.rep.googleapis.com/v1beta1/publishers/google"},
        {{"anthropic", .cloud = "vertex", .project = "p", .region = "us-east5"},
         "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/"
         "publishers/anthropic"}};
    for (size_t i = 0; i < OA__COUNT(cases); i++) {
        __attribute__((cleanup(oa__site_clear))) oa__site site = {0};
        assert_ok(oa__site_open(&(oa__vendor){0}, &cases[i].options, &site, ERR));
        assert_string_equal(site.url.bytes, cases[i].url);
    }
}

static oa_status present(void *options, oa_error **err) {
    __attribute__((cleanup(oa__site_clear))) oa__site site = {0};
    OA_TRY(oa__site_open(&(oa__vendor){0}, options, &site, err));
    oa__credentials *credentials = NULL;
    OA_TRY(oa__credentials_new(options, &site, NULL, &credentials, err));
    OA_AUTO(oa_value) credential = NULL;
    OA_AUTO(oa_value) headers = NULL;
    oa_status status = oa__credentials_get(credentials, NULL, NULL, &credential, err);
    if (status == OA_OK)
        status = oa__credentials_present(credentials, credential,
                                         &(oa__http_request){.url = site.url.bytes}, &headers, err);
    oa__credentials_free(credentials);
    OA_TRY(status);
    assert_non_null(oa_value_get(headers, "Authorization"));
    return OA_OK;
}

static void credentials_survive_a_lack_of_memory(void **state) {
    OA_AUTO(oa_value) headers = json("{'anthropic-beta': 'a, b', 'Anthropic-Version': 'v'}");
    OA_AUTO(oa_value) command = json("['echo', 'eyJ9.eyJleHAiOjF9.c2ln']");
    const char *file =
        temp_file("aws", "[work]\naws_access_key_id=id\naws_secret_access_key=secret\n");
    assert_int_equal(setenv("AWS_CONFIG_FILE", file, 1), 0);
    oa_provider_options options = {"anthropic",
                                   .base_url = "http://127.0.0.1:1/?b=1&a",
                                   .headers = headers,
                                   .cloud = "bedrock",
                                   .region = "r",
                                   .profile = "work",
                                   .credentials_file = file};
    sweep_allocations(present, &options);
    options.api_key_command = command;
    sweep_allocations(present, &options);
}

int main(void) {
    return RUN_TESTS(TEST(signatures_match_the_published_ones),
                     TEST(each_cloud_has_its_public_address),
                     TEST(credentials_survive_a_lack_of_memory));
}
