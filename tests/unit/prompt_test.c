#include "support/harness.h"

#include <openarmature/log.h>
#include <openarmature/sys/prompt_backend.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

/* A backend whose prompt changes with every read. */
typedef struct source {
    atomic_int reads;
    atomic_int clock_readings;
    oa_status fails_with;
    uint64_t now_ms;
    sem_t *gate; /* if there is one, each read waits for it */
} source;

static oa_status read_source(const char *name, const oa_prompt_fetch_options *options, void *data,
                             oa_value **record, oa_error **err) {
    source *self = data;
    char version[16];
    snprintf(version, sizeof version, "v%d", ++self->reads);
    if (self->gate)
        sem_wait(self->gate);
    if (self->fails_with)
        return oa_fail(err, self->fails_with, "planted");
    *record = oa_value_pack("{s:s, s:s}", "version", version, "template", "Hi {{ who }}");
    return *record ? OA_OK : oa_fail(err, OA_ERR_NOMEM, "no record");
}

static uint64_t read_clock(void *data) {
    source *self = data;
    self->clock_readings++;
    return self->now_ms;
}

static oa_status open_source(source *self, uint64_t cache_ttl_s, oa_prompt_backend **out,
                             oa_error **err) {
    oa_prompt_backend_options options = {
        .data = self, .cache_ttl_s = cache_ttl_s, .clock_ms = read_clock};
    return oa_prompt_backend_new(read_source, &options, out, err);
}

static oa_prompt_manager *manage(source *self, uint64_t cache_ttl_s,
                                 const oa_prompt_manager_options *options) {
    OA_AUTO(oa_prompt_backend) backend = NULL;
    oa_prompt_manager *manager = NULL;
    assert_ok(open_source(self, cache_ttl_s, &backend, ERR));
    assert_ok(oa_prompt_manager_new(&backend, 1, options, &manager, ERR));
    return manager;
}

static void assert_fetches(oa_prompt_manager *manager, const char *name,
                           const oa_prompt_fetch_options *options, const char *field,
                           const char *expected) {
    OA_AUTO(oa_prompt) prompt = NULL;
    assert_ok(oa_prompt_manager_fetch(manager, name, options, &prompt, ERR));
    assert_string_equal(oa_value_string(oa_value_get(oa_prompt_record(prompt), field)), expected);
}

static oa_status render(const char *record, const char *variables, oa_value **out) {
    OA_AUTO(oa_value) parsed = json(record);
    OA_AUTO(oa_value) map = json(variables);
    OA_AUTO(oa_prompt) prompt = NULL;
    OA_TRY(oa_prompt_new(parsed, &prompt, ERR));
    return oa_prompt_render(prompt, map, map, out, ERR);
}

static void a_record_gets_its_identity_and_settings_in_shape(void **state) {
    OA_AUTO(oa_value) result = NULL;
    assert_ok(render("{'name': 'p', 'template': 'abc', 'sampling': {'model': 'm', 'seed': null,"
                     " 'top_p': 0.5, 'top_k': 3, 'extras': {'a': 1}, 'token_budget':"
                     " {'input_max_tokens': 'many', 'total_max_tokens': 9, 'other': 1}}}",
                     "{}", &result));
    assert_json(oa_value_get(result, "template_hash"),
                "'sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'");
    assert_json(oa_value_get(result, "version"), "'ba7816bf8f01cfea'");
    assert_json(oa_value_get(result, "sampling"), "{'top_p': 0.5, 'extras': {'a': 1, 'top_k': 3}}");
    assert_json(oa_value_get(result, "token_budget"), "{'total_max_tokens': 9}");
}

static const char chat[] =
    "{'name': 'p', 'version': '3', 'chat_template': [{'role': 'system', 'content': 'For {{ who "
    "}}'},"
    " {'placeholder': 'history'}, {'role': 'user', 'content': [{'type': 'image', 'detail': 'low',"
    " 'source': {'type': 'url', 'url': 'https://{{ who }}.example/'}}]}]}";

static void a_chat_prompt_renders_each_segment_once(void **state) {
    OA_AUTO(oa_value) result = NULL;
    assert_ok(render(chat, "{'who': 'ada', 'history': [{'role': 'tool', 'content': '{{ x }}'}]}",
                     &result));
    assert_json(oa_value_get(result, "messages"),
                "[{'role': 'system', 'content': 'For ada'}, {'role': 'tool', 'content': '{{ x }}'},"
                " {'role': 'user', 'content': [{'type': 'image', 'detail': 'low',"
                " 'source': {'type': 'url', 'url': 'https://ada.example/'}}]}]");
}

static void a_render_error_names_the_place_and_no_value(void **state) {
    OA_AUTO(oa_value) result = NULL;
    assert_fails(render(chat, "{'who': 'secret', 'history': 'secret'}", &result), OA_ERR_FAILED,
                 "prompt_render_error", "prompt \"p\" (version 3): segment 2");
    assert_json(oa_error_fields(*ERR),
                "{'name': 'p', 'version': '3', 'label': 'production',"
                " 'variables': {'who': '<redacted>', 'history': '<redacted>'},"
                " 'description': 'segment 2: the placeholder `history` takes a list of messages'}");
    assert_fails(render("{'name': 'p', 'template': 'a {{ b'}", "{}", &result), OA_ERR_FAILED,
                 "prompt_render_error", "line 1, column 7");
    assert_fails(render("{'name': 'p'}", "{}", &result), OA_ERR_INVALID, NULL, "a template");
}

static void members_of_a_group_bear_its_name(void **state) {
    OA_AUTO(oa_value) result = NULL;
    OA_AUTO(oa_value) group = NULL;
    assert_ok(render("{'name': 'p', 'template': 'a'}", "{}", &result));
    OA_AUTO(oa_value) wrong = oa_value_pack("[v, n]", result);
    assert_fails(oa_prompt_group("g", wrong, &group, ERR), OA_ERR_INVALID, "prompt_group_invalid",
                 "member 2");
    OA_AUTO(oa_value) members = oa_value_pack("[v, v]", result, result);
    assert_ok(oa_prompt_group("g", members, &group, ERR));
    assert_json(oa_value_get(oa_value_at(oa_value_get(group, "members"), 1), "group_name"), "'g'");
}

static const char *canary_for_c(const char *name, void *data) {
    return strcmp(name, "c") == 0 ? "canary" : NULL;
}

static void labels_resolve_from_the_most_particular(void **state) {
    source plain = {0};
    OA_AUTO(oa_value) labels = json("{'a': 'staging', 'c': 'staging', 'default': 'stable'}");
    OA_AUTO(oa_prompt_manager) manager = manage(
        &plain, 0, &(oa_prompt_manager_options){.labels = labels, .resolve_label = canary_for_c});
    assert_fetches(manager, "c", &(oa_prompt_fetch_options){.label = "mine"}, "label", "mine");
    assert_fetches(manager, "c", NULL, "label", "canary");
    assert_fetches(manager, "a", NULL, "label", "staging");
    assert_fetches(manager, "b", NULL, "label", "stable");
}

static void count_warning(oa_log_level level, const char *text, void *count) {
    *(int *)count += level == OA_LOG_WARNING && strstr(text, "trying the next backend");
}

static void only_an_outage_falls_back(void **state) {
    source first = {.fails_with = OA_ERR_TIMEOUT};
    source second = {0};
    OA_AUTO(oa_prompt_backend) primary = NULL;
    OA_AUTO(oa_prompt_backend) secondary = NULL;
    OA_AUTO(oa_prompt_manager) manager = NULL;
    assert_ok(open_source(&first, 0, &primary, ERR));
    assert_ok(open_source(&second, 0, &secondary, ERR));
    assert_ok(
        oa_prompt_manager_new((oa_prompt_backend *[]){primary, secondary}, 2, NULL, &manager, ERR));
    int warnings = 0;
    oa_set_log_handler(count_warning, &warnings);
    assert_fetches(manager, "p", NULL, "version", "v1");
    oa_set_log_handler(NULL, NULL);
    assert_int_equal(warnings, 1);

    OA_AUTO(oa_prompt) prompt = NULL;
    first.fails_with = OA_ERR_NOT_FOUND;
    assert_fails(oa_prompt_manager_fetch(manager, "p", NULL, &prompt, ERR), OA_ERR_NOT_FOUND,
                 "prompt_not_found", "planted");
    assert_int_equal(second.reads, 1);
    first.fails_with = second.fails_with = OA_ERR_IO;
    assert_fails(oa_prompt_manager_fetch(manager, "p", NULL, &prompt, ERR), OA_ERR_IO,
                 "prompt_store_unavailable", NULL);
    assert_true(oa_error_is_transient(*ERR));
}

static void the_cache_serves_within_the_bound_in_force(void **state) {
    source cached = {0};
    OA_AUTO(oa_prompt_manager) manager = manage(&cached, 60, NULL);
    assert_fetches(manager, "p", NULL, "version", "v1");
    cached.now_ms = 59999;
    assert_fetches(manager, "p", NULL, "version", "v1");
    cached.now_ms = 60000;
    assert_fetches(manager, "p", &(oa_prompt_fetch_options){.cache_ttl_s = 61}, "version", "v1");
    assert_fetches(manager, "p", NULL, "version", "v2");
    assert_fetches(manager, "p", &(oa_prompt_fetch_options){.has_cache_ttl = OA_ON}, "version",
                   "v3");
    assert_fetches(manager, "p", &(oa_prompt_fetch_options){.label = "other"}, "version", "v4");
    OA_AUTO(oa_prompt) prompt = NULL;
    assert_fails(oa_prompt_manager_fetch(
                     manager, "p", &(oa_prompt_fetch_options){.cache_ttl_s = -1}, &prompt, ERR),
                 OA_ERR_INVALID, NULL, "negative");
}

static void *fetch_in_thread(void *manager) {
    oa_prompt *prompt = NULL;
    return oa_prompt_manager_fetch(manager, "p", NULL, &prompt, NULL) == OA_OK ? prompt : NULL;
}

static void callers_who_miss_together_share_a_read_but_not_a_deadline(void **state) {
    sem_t gate;
    sem_init(&gate, 0, 0);
    source slow = {.gate = &gate};
    OA_AUTO(oa_prompt_manager) manager = manage(&slow, 60, NULL);
    pthread_t threads[8];
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, fetch_in_thread, manager), 0);
    while (slow.clock_readings < 8 || slow.reads == 0)
        assert_ok(oa_cancel_sleep(NULL, 1, ERR));
    OA_AUTO(oa_cancel) soon = oa_cancel_new(NULL, 20);
    OA_AUTO(oa_prompt) late = NULL;
    assert_fails(oa_prompt_manager_fetch(manager, "p", &(oa_prompt_fetch_options){.cancel = soon},
                                         &late, ERR),
                 OA_ERR_TIMEOUT, NULL, NULL);
    for (size_t i = 0; i < 8; i++)
        sem_post(&gate);
    for (size_t i = 0; i < 8; i++) {
        void *prompt = NULL;
        pthread_join(threads[i], &prompt);
        assert_non_null(prompt);
        oa_prompt_free(prompt);
    }
    assert_int_equal(slow.reads, 1);
}

static void pins_outlast_a_change_and_a_restart(void **state) {
    source changing = {0};
    OA_AUTO(oa_prompt_manager) before = manage(&changing, 0, NULL);
    assert_ok(oa_prompt_manager_pin(before, NULL, ERR));
    assert_fetches(before, "p", NULL, "version", "v1");
    assert_fetches(before, "p", NULL, "version", "v1");
    OA_AUTO(oa_value) pins = oa_prompt_manager_copy_pins(before);
    OA_AUTO(oa_value) saved = NULL;
    assert_ok(oa_value_to_json(pins, 0, &saved, ERR));

    OA_AUTO(oa_value) loaded = json(oa_value_string(saved));
    OA_AUTO(oa_prompt_manager) after = manage(&changing, 0, NULL);
    assert_ok(oa_prompt_manager_pin(after, loaded, ERR));
    assert_fetches(after, "p", NULL, "version", "v1");
    assert_fetches(after, "q", NULL, "version", "v2");
    OA_AUTO(oa_value) grown = oa_prompt_manager_copy_pins(after);
    assert_int_equal(oa_value_count(grown), 2);
    assert_true(oa_value_equal(oa_value_at(grown, 0), oa_value_at(pins, 0)));
}

static oa_status fetch_pin_and_render(void *variables, oa_error **err) {
    source cached = {0};
    OA_AUTO(oa_prompt_backend) backend = NULL;
    OA_AUTO(oa_prompt_manager) manager = NULL;
    OA_AUTO(oa_value) record = json(chat);
    OA_AUTO(oa_value) pins = NULL;
    OA_AUTO(oa_value) text = NULL;
    OA_AUTO(oa_value) messages = NULL;
    OA_TRY(open_source(&cached, 60, &backend, err));
    OA_TRY(oa_prompt_manager_new(&backend, 1, NULL, &manager, err));
    OA_TRY(oa_value_append(&pins, record, err));
    OA_TRY(oa_prompt_manager_pin(manager, pins, err));
    OA_TRY(oa_prompt_manager_get(manager, "p", variables, NULL, &messages, err));
    OA_TRY(oa_prompt_manager_get(manager, "q", variables, NULL, &text, err));
    assert_int_equal(oa_value_count(oa_value_get(messages, "messages")), 2);
    assert_json(oa_value_get(text, "messages"), "[{'role': 'user', 'content': 'Hi ada'}]");
    return OA_OK;
}

static void running_out_of_memory_is_a_clean_error(void **state) {
    OA_AUTO(oa_value) variables = json("{'who': 'ada', 'history': []}");
    sweep_allocations(fetch_pin_and_render, variables);
}

int main(void) {
    return RUN_TESTS(
        TEST(a_record_gets_its_identity_and_settings_in_shape),
        TEST(a_chat_prompt_renders_each_segment_once),
        TEST(a_render_error_names_the_place_and_no_value), TEST(members_of_a_group_bear_its_name),
        TEST(labels_resolve_from_the_most_particular), TEST(only_an_outage_falls_back),
        TEST(the_cache_serves_within_the_bound_in_force),
        TEST(callers_who_miss_together_share_a_read_but_not_a_deadline),
        TEST(pins_outlast_a_change_and_a_restart), TEST(running_out_of_memory_is_a_clean_error));
}
