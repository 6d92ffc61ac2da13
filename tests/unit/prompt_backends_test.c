#include "support/harness.h"
#include "support/mock_server.h"

#include "prompt/prompt.h"

#include <unistd.h>

/* Gives the record, and frees the backend. */
static oa_status fetch(oa_prompt_backend *taken, const char *name, const char *label,
                       oa_value **out) {
    OA_AUTO(oa_prompt_backend) backend = taken;
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_TRY(oa_prompt_backend_fetch(backend, name, &(oa_prompt_fetch_options){.label = label},
                                   &prompt, ERR));
    oa_value_free(*out);
    *out = oa_value_ref(oa_prompt_record(prompt));
    return OA_OK;
}

static oa_prompt_backend *files(void) {
    oa_prompt_backend *backend = NULL;
    assert_ok(oa_prompt_backend_open_dir(temp_path("prompts"), &backend, ERR));
    return backend;
}

static void a_label_is_a_folder_and_production_needs_none(void **state) {
    temp_file("prompts/team/hello.j2", "plain");
    temp_file("prompts/staging/team/hello.txt", "staged");
    OA_AUTO(oa_value) record = NULL;
    assert_ok(fetch(files(), "team/hello", NULL, &record));
    assert_json(oa_value_get(record, "template"), "'plain'");
    assert_ok(fetch(files(), "team/hello", "staging", &record));
    assert_json(oa_value_get(record, "template"), "'staged'");
    assert_fails(fetch(files(), "team/hello", "stagin", &record), OA_ERR_NOT_FOUND,
                 "prompt_not_found", "stagin/team/hello.j2");
    temp_file("prompts/production/team/hello.chat.yaml", "- {role: user, content: labelled}\n");
    assert_ok(fetch(files(), "team/hello", NULL, &record));
    assert_json(oa_value_get(record, "chat_template"), "[{'role': 'user', 'content': 'labelled'}]");
}

static void the_editor_does_not_change_the_version(void **state) {
    temp_file("prompts/clean.j2", "a\nb");
    temp_file("prompts/windows.j2", "\xEF\xBB\xBF"
                                    "a\r\nb\r\n\r\n");
    OA_AUTO(oa_value) clean = NULL;
    OA_AUTO(oa_value) windows = NULL;
    assert_ok(fetch(files(), "clean", NULL, &clean));
    assert_ok(fetch(files(), "windows", NULL, &windows));
    assert_json(oa_value_get(windows, "template"), "'a\\nb'");
    assert_true(oa_value_equal(oa_value_get(clean, "version"), oa_value_get(windows, "version")));
}

static void settings_come_from_the_prompts_file_or_the_folders(void **state) {
    temp_file("prompts/a.j2", "a");
    temp_file("prompts/b.j2", "b");
    temp_file("prompts/a.config.json",
              "{\"seed\": 1, \"token_budget\": {\"input_max_tokens\": 5}}");
    temp_file("prompts/prompt_configs.json", "{\"a\": {\"seed\": 2}, \"b\": {\"seed\": 3}}");
    OA_AUTO(oa_value) record = NULL;
    assert_ok(fetch(files(), "a", NULL, &record));
    assert_json(oa_value_get(record, "sampling"), "{'seed': 1}");
    assert_json(oa_value_get(record, "token_budget"), "{'input_max_tokens': 5}");
    assert_ok(fetch(files(), "b", NULL, &record));
    assert_json(oa_value_get(record, "sampling"), "{'seed': 3}");
}

static void bad_files_are_named(void **state) {
    OA_AUTO(oa_value) record = NULL;
    assert_fails(fetch(files(), "a", NULL, &record), OA_ERR_IO, "prompt_store_unavailable",
                 "no folder");
    temp_file("prompts/latin.j2", "caf\xE9");
    assert_fails(fetch(files(), "latin", NULL, &record), OA_ERR_INVALID, NULL,
                 "latin.j2: line 1 is not UTF-8");
    temp_file("prompts/empty.j2", "\r\n");
    assert_fails(fetch(files(), "empty", NULL, &record), OA_ERR_INVALID, NULL, "file is empty");
    temp_file("prompts/warm.j2", "a");
    temp_file("prompts/warm.config.json", "{\"temperature\": \"0.5\"}");
    assert_fails(fetch(files(), "warm", NULL, &record), OA_ERR_INVALID, NULL, "temperature must");
    temp_file("prompts/map.chat.yaml", "role: user");
    assert_fails(fetch(files(), "map", NULL, &record), OA_ERR_INVALID, NULL, "a list of messages");
    temp_file("prompts/a.j2", "a");
    temp_file("prompts/a.txt", "a");
    assert_fails(fetch(files(), "a", NULL, &record), OA_ERR_INVALID, NULL,
                 "a.txt is a second file");
    temp_file("prompts/a.config.json", "{\n,}");
    assert_fails(fetch(files(), "a", NULL, &record), OA_ERR_INVALID, NULL, "a.config.json: ");
    assert_int_equal(truncate(temp_file("prompts/big.j2", ""), OA__PROMPT_MAX_BYTES + 1), 0);
    assert_fails(fetch(files(), "big", NULL, &record), OA_ERR_LIMIT, NULL, "big.j2");
}

static void no_name_leads_out_of_the_folder(void **state) {
    temp_file("prompts/a..b.j2", "inside");
    temp_file("outside.j2", "outside");
    OA_AUTO(oa_value) record = NULL;
    assert_fails(fetch(files(), "../outside", NULL, &record), OA_ERR_NOT_FOUND, NULL, "lead out");
    assert_fails(fetch(files(), "outside", "..", &record), OA_ERR_NOT_FOUND, NULL, "lead out");
    assert_ok(fetch(files(), "a..b", NULL, &record));
}

static oa_prompt_backend *langfuse(const char *url, const char *secret_key) {
    oa_langfuse_prompts_options options = {
        .base_url = url, .public_key = "pk", .secret_key = secret_key, .timeout_ms = 60000};
    oa_prompt_backend *backend = NULL;
    assert_ok(oa_prompt_backend_open_langfuse(&options, &backend, ERR));
    return backend;
}

static void a_langfuse_prompt_is_linked_and_cached(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(
        server,
        &(mock_reply){
            .body = "{\"name\": \"a/b c\", \"version\": 7, \"type\": \"chat\", \"tags\": [], "
                    "\"prompt\": ["
                    "{\"type\": \"chatmessage\", \"role\": \"system\", \"content\": \"{{who}}\"},"
                    "{\"type\": \"placeholder\", \"name\": \"history\"}],"
                    " \"config\": {\"model\": \"m\", \"temperature\": 0.2,"
                    " \"owner\": \"ann\", \"extras\": {\"top_k\": 4}}}"});
    OA_AUTO(oa_prompt_backend) backend = langfuse(mock_server_url(server), "sk");
    OA_AUTO(oa_value) record = NULL;
    assert_ok(fetch(oa_prompt_backend_ref(backend), "a/b c", "beta", &record));
    assert_ok(fetch(oa_prompt_backend_ref(backend), "a/b c", "beta", &record));
    assert_int_equal(mock_server_count(server), 1);
    const mock_request *request = mock_server_request(server, 0);
    assert_string_equal(request->target, "/api/public/v2/prompts/a%2Fb%20c?label=beta");
    assert_string_equal(mock_request_header(request, "Authorization"), "Basic cGs6c2s=");
    assert_json(oa_value_get(record, "version"), "'7'");
    assert_json(oa_value_get(record, "chat_template"),
                "[{'role': 'system', 'content': '{{who}}'}, {'placeholder': 'history'}]");
    assert_json(oa_value_get(record, "sampling"), "{'temperature': 0.2, 'extras': {'top_k': 4}}");
    assert_json(oa_value_get(record, "observability_entities"),
                "{'langfuse_prompt': {'name': 'a/b c', 'version': 7}}");
}

static void langfuse_is_unavailable_unless_it_denies_having_the_prompt(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    const char *url = mock_server_url(server);
    OA_AUTO(oa_value) record = NULL;
    const mock_reply outages[] = {{.status = 401},
                                  {.status = 429},
                                  {.status = 503},
                                  {.body = "<html>sign in</html>"},
                                  {.ending = MOCK_HANG_UP}};
    for (size_t i = 0; i < OA__COUNT(outages); i++) {
        size_t requests = outages[i].status == 503 || outages[i].ending ? 3 : 1;
        size_t before = mock_server_count(server);
        for (size_t j = 0; j < requests; j++)
            mock_server_queue(server, &outages[i]);
        assert_fails(fetch(langfuse(url, "sk"), "p", NULL, &record), OA_ERR_IO,
                     "prompt_store_unavailable", "from Langfuse");
        assert_int_equal(mock_server_count(server) - before, requests);
    }
    mock_server_queue(server, &(mock_reply){.status = 502});
    mock_server_queue(server, &(mock_reply){.body = "{\"version\": 1, \"prompt\": \"Hi\"}"});
    assert_ok(fetch(langfuse(url, "sk"), "p", NULL, &record));
    assert_fails(fetch(langfuse(url, ""), "p", NULL, &record), OA_ERR_IO,
                 "prompt_store_unavailable", "are not set");
    mock_server_queue(server, &(mock_reply){.status = 404});
    assert_fails(fetch(langfuse(url, "sk"), "p", NULL, &record), OA_ERR_NOT_FOUND,
                 "prompt_not_found", "HTTP 404");
}

int main(void) {
    return RUN_TESTS(TEST(a_label_is_a_folder_and_production_needs_none),
                     TEST(the_editor_does_not_change_the_version),
                     TEST(settings_come_from_the_prompts_file_or_the_folders),
                     TEST(bad_files_are_named), TEST(no_name_leads_out_of_the_folder),
                     TEST(a_langfuse_prompt_is_linked_and_cached),
                     TEST(langfuse_is_unavailable_unless_it_denies_having_the_prompt));
}
