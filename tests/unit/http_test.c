/* The HTTP client against a plain loopback server. */
#include "base/memory.h"
#include "net/http.h"
#include "support/harness.h"
#include "support/mock_server.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <zlib.h>

static oa_http *new_http(oa_http_options options) {
    oa_http *http = NULL;
    assert_ok(oa_http_new(&options, &http, ERR));
    return http;
}

static mock_server *server_with(mock_reply reply) {
    mock_server *server = mock_server_new(NULL);
    mock_server_queue(server, &reply);
    return server;
}

/* With a client of its own, which the response keeps alive. */
static oa__http_response *fetch(oa__http_request request) {
    OA_AUTO(oa_http) http = new_http((oa_http_options){0});
    oa__http_response *response = NULL;
    assert_ok(oa__http_send(http, &request, &response, ERR));
    return response;
}

static oa_status attempt(oa_http_options options, oa__http_request request) {
    OA_AUTO(oa_http) http = new_http(options);
    OA_AUTO(oa__http_response) response = NULL;
    return oa__http_send(http, &request, &response, ERR);
}
#define ATTEMPT(...) attempt((oa_http_options){0}, (oa__http_request){__VA_ARGS__})

static const char *body_of(const oa__http_response *response) {
    return oa__buffer_text(oa__http_body(response));
}

static void posts_and_gives_any_status_as_an_answer(void **state) {
    OA_AUTO(mock_server)
    server = server_with((mock_reply){
        .status = 418, .headers = "X-Id:  7 \nContent-Type: Text/Plain; a=b", .body = "tea"});
    OA_AUTO(oa_value) extra = json("{'x-key': 'new', 'X-Blank': ''}");
    oa__http_header headers[] = {{"X-Key", "old"}, {"X-Absent", NULL}, {"X-Kept", "yes"}};
    OA_AUTO(oa__http_response)
    response = fetch((oa__http_request){.url = mock_server_url(server),
                                        .headers = headers,
                                        .header_count = 3,
                                        .extra_headers = extra,
                                        .body = "a\0b",
                                        .body_length = 3});
    assert_int_equal(oa__http_status(response), 418);
    assert_string_equal(body_of(response), "tea");
    assert_string_equal(oa__http_header_get(response, "x-id"), "7");
    assert_true(oa__http_has_type(response, "text/plain"));
    assert_false(oa__http_has_type(response, "text/pla"));
    const mock_request *request = mock_server_request(server, 0);
    assert_string_equal(request->method, "POST");
    assert_int_equal(request->body_length, 3);
    assert_string_equal(mock_request_header(request, "X-Key"), "new");
    assert_string_equal(mock_request_header(request, "X-Kept"), "yes");
    assert_string_equal(mock_request_header(request, "X-Blank"), "");
    assert_null(mock_request_header(request, "X-Absent"));
}

static void clients_share_a_connection(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    OA_AUTO(oa__http_response) first = fetch((oa__http_request){.url = mock_server_url(server)});
    assert_ok(ATTEMPT(.url = mock_server_url(server)));
    assert_int_equal(oa__http_status(first), 501);
    assert_int_equal(mock_server_request(server, 0)->peer_port,
                     mock_server_request(server, 1)->peer_port);
}

static void refuses_headers_that_would_leave_their_line(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    const char *url = mock_server_url(server);
    oa__http_header bad[] = {
        {"A", "secret\r\nB: 1"}, {"A", "secret\n"}, {"secret: B", "1"}, {"", "1"}};
    for (size_t i = 0; i < OA__COUNT(bad); i++) {
        assert_fails(ATTEMPT(.url = url, .headers = &bad[i], .header_count = 1), OA_ERR_INVALID,
                     NULL, "header");
        assert_lacks(oa_error_summary(*ERR), "secret");
    }
    OA_AUTO(oa_value) with_nul = json("{\"A\": \"a\\u0000b\"}");
    assert_fails(ATTEMPT(.url = url, .extra_headers = with_nul), OA_ERR_INVALID, NULL, "byte 2");
    assert_int_equal(mock_server_count(server), 0);
}

static void errors_never_quote_a_url(void **state) {
    char url[128];
    (void)snprintf(url, sizeof url, "http://me:secret@%s/secret?key=secret",
                   mock_refusing_url() + 7);
    assert_fails(ATTEMPT(.url = url), OA_ERR_IO, NULL, "cannot connect: Connection refused");
    assert_contains(oa_error_summary(*ERR), mock_refusing_url());
    assert_lacks(oa_error_summary(*ERR), "secret");
    assert_true(oa_error_is_transient(*ERR));
    const char *malformed[] = {"secret:80", "file:///secret", "http://secret:x/",
                               "http://a/ secret"};
    for (size_t i = 0; i < OA__COUNT(malformed); i++) {
        assert_fails(oa__http_check_url(malformed[i], ERR), OA_ERR_INVALID, NULL, "URL");
        assert_lacks(oa_error_summary(*ERR), "secret");
    }
}

static void joins_escapes_and_describes_urls(void **state) {
    OA__BUFFER(text);
    oa__url_join(&text, "http://h/v1//?version=1#top", "/chat?alt=sse");
    oa__buffer_append_byte(&text, ' ');
    oa__url_escape(&text, "a/b c");
    oa__buffer_append_byte(&text, ' ');
    oa__url_describe(&text, "https://me:pw@h:8/path?key=1");
    assert_string_equal(text.bytes,
                        "http://h/v1/chat?alt=sse&version=1 a%2Fb%20c https://h:8/path");
}

static bool retry_after(const char *value, uint64_t *ms) {
    OA__AUTO(char) header = oa__format("Retry-After: %s", value);
    OA_AUTO(mock_server) server = server_with((mock_reply){.status = 429, .headers = header});
    OA_AUTO(oa__http_response) response = fetch((oa__http_request){.url = mock_server_url(server)});
    return oa__http_retry_after_ms(response, ms);
}

static void reads_retry_after_in_both_forms(void **state) {
    uint64_t ms = 0;
    assert_true(retry_after("7", &ms) && ms == 7000);
    assert_true(retry_after("1.25", &ms) && ms == 1250);
    assert_true(retry_after("99999999999999999999999", &ms) && ms > UINT32_MAX);
    assert_true(retry_after("Sun, 06 Nov 1994 08:49:37 GMT", &ms) && ms == 0);
    char date[64];
    assert_true(strftime(date, sizeof date, "%a, %d %b %Y %T GMT",
                         gmtime_r(&(time_t){time(NULL) + 3600}, &(struct tm){0})));
    assert_true(retry_after(date, &ms));
    assert_in_range(ms, 3000000, 3600000);
    assert_false(retry_after("soon", &ms));
    assert_false(retry_after("-1", &ms));
}

static void follows_a_redirect_within_the_origin(void **state) {
    OA_AUTO(mock_server) server =
        server_with((mock_reply){.status = 307, .headers = "Location: /moved"});
    mock_server_queue(server, &(mock_reply){.body = "here"});
    OA_AUTO(oa__http_response)
    response = fetch((oa__http_request){.url = mock_server_url(server),
                                        .headers = &(oa__http_header){"X-Api-Key", "k"},
                                        .header_count = 1,
                                        .body = "hi",
                                        .body_length = 2});
    assert_string_equal(body_of(response), "here");
    const mock_request *again = mock_server_request(server, 1);
    assert_string_equal(again->target, "/moved");
    assert_string_equal(again->body, "hi");
    assert_string_equal(mock_request_header(again, "X-Api-Key"), "k");
}

static void nothing_follows_a_redirect_elsewhere(void **state) {
    OA_AUTO(mock_server) other = mock_server_new(NULL);
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    const char *own_port = strrchr(mock_server_url(server), ':');
    char *locations[] = {oa__format("Location: %s/", mock_server_url(other)),
                         oa__format("Location: http://localhost%s/", own_port),
                         oa__format("Location: https://127.0.0.1%s/", own_port)};
    for (size_t i = 0; i < OA__COUNT(locations); i++) {
        mock_server_queue(server, &(mock_reply){.status = 308, .headers = locations[i]});
        OA_AUTO(oa__http_response) response =
            fetch((oa__http_request){.url = mock_server_url(server)});
        assert_int_equal(oa__http_status(response), 308);
        oa__free(locations[i]);
    }
    assert_int_equal(mock_server_count(other), 0);
}

static void limits_redirects(void **state) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    for (int i = 0; i <= OA__HTTP_MAX_REDIRECTS; i++)
        mock_server_queue(server, &(mock_reply){.status = 302, .headers = "Location: /"});
    assert_fails(ATTEMPT(.url = mock_server_url(server)), OA_ERR_LIMIT, NULL, "5 redirects");
}

static void limits_the_body_and_the_headers(void **state) {
    OA_AUTO(mock_server) server = server_with((mock_reply){.body = "12345"});
    const char *url = mock_server_url(server);
    assert_ok(ATTEMPT(.url = url, .max_response_bytes = 5));
    mock_server_queue(server, &(mock_reply){.body = "123456", .piece_bytes = 2});
    assert_fails(ATTEMPT(.url = url, .max_response_bytes = 5), OA_ERR_LIMIT, NULL, "5 bytes");
    OA__BUFFER(headers);
    for (int i = 0; i < 300; i++)
        oa__buffer_format(&headers, "X: %01000d\n", i);
    mock_server_queue(server, &(mock_reply){.headers = headers.bytes});
    assert_fails(ATTEMPT(.url = url), OA_ERR_LIMIT, NULL, "headers exceed 262144 bytes");
}

static void the_limit_counts_decompressed_bytes(void **state) {
    static const Bytef zeros[100000];
    Bytef packed[1000];
    uLongf length = sizeof packed;
    assert_int_equal(compress(packed, &length, zeros, sizeof zeros), Z_OK);
    OA_AUTO(mock_server)
    server = server_with((mock_reply){
        .headers = "Content-Encoding: deflate", .body = (char *)packed, .body_length = length});
    assert_fails(ATTEMPT(.url = mock_server_url(server), .max_response_bytes = 5000), OA_ERR_LIMIT,
                 NULL, "5000 bytes");
}

static void a_broken_answer_is_a_transient_failure(void **state) {
    OA_AUTO(mock_server) server = server_with((mock_reply){.ending = MOCK_HANG_UP});
    assert_fails(ATTEMPT(.url = mock_server_url(server)), OA_ERR_IO, NULL, "without an answer");
    mock_server_queue(server, &(mock_reply){.body = "half", .ending = MOCK_CUT_OFF});
    assert_fails(ATTEMPT(.url = mock_server_url(server)), OA_ERR_IO, NULL, "cut off");
    assert_true(oa_error_is_transient(*ERR));
}

static void a_stream_gives_what_came_before_its_failure(void **state) {
    OA_AUTO(mock_server) server =
        server_with((mock_reply){.body = "abcdef", .piece_bytes = 2, .ending = MOCK_CUT_OFF});
    OA_AUTO(oa_http) http = new_http((oa_http_options){0});
    OA_AUTO(oa__http_response) response = NULL;
    assert_ok(
        oa__http_open(http, &(oa__http_request){.url = mock_server_url(server)}, &response, ERR));
    OA__BUFFER(seen);
    while (seen.length < 6) {
        assert_ok(oa__http_read(response, ERR));
        assert_true(oa__http_body(response)->length > 0);
        oa__buffer_append_string(&seen, body_of(response));
    }
    assert_string_equal(seen.bytes, "abcdef");
    assert_fails(oa__http_read(response, ERR), OA_ERR_IO, NULL, "cut off");
}

static void each_timeout_says_which_it_was(void **state) {
    OA_AUTO(mock_server) server = server_with((mock_reply){.body = "a", .ending = MOCK_STALL});
    oa__http_request request = {.url = mock_server_url(server)};
    assert_fails(attempt((oa_http_options){.idle_timeout_ms = 30}, request), OA_ERR_TIMEOUT, NULL,
                 "silent for 30 ms");
    mock_server_queue(server, &(mock_reply){.ending = MOCK_SILENCE});
    request.timeout_ms = 100;
    assert_fails(attempt((oa_http_options){.idle_timeout_ms = 10}, request), OA_ERR_TIMEOUT, NULL,
                 "within 100 ms");
    assert_true(oa_error_is_transient(*ERR));
}

typedef struct canceller {
    mock_server *server;
    oa_cancel *cancel;
} canceller;

static void *cancel_on_arrival(void *data) {
    canceller *self = data;
    mock_server_wait(self->server, 1);
    oa_cancel_request(self->cancel);
    return NULL;
}

static void a_token_ends_a_call_that_would_never_end(void **state) {
    OA_AUTO(mock_server) server = server_with((mock_reply){.ending = MOCK_SILENCE});
    OA_AUTO(oa_cancel) cancel = oa_cancel_new(NULL, OA_UNLIMITED);
    canceller both = {server, cancel};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_on_arrival, &both), 0);
    const char *url = mock_server_url(server);
    assert_fails(ATTEMPT(.url = url, .cancel = cancel, .timeout_ms = OA_UNLIMITED),
                 OA_ERR_CANCELLED, NULL, NULL);
    pthread_join(thread, NULL);
    assert_fails(ATTEMPT(.url = url, .cancel = cancel), OA_ERR_CANCELLED, NULL, NULL);
    assert_int_equal(mock_server_count(server), 1);
}

static void honours_the_proxy_variables_and_the_option(void **state) {
    OA_AUTO(mock_server) proxy = mock_server_new(NULL);
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    oa__http_request request = {.url = mock_server_url(server)};
    setenv("http_proxy", mock_server_url(proxy), true);
    assert_ok(attempt((oa_http_options){0}, request));
    assert_contains(mock_server_request(proxy, 0)->target, mock_server_url(server));
    assert_ok(attempt((oa_http_options){.proxy = ""}, request));
    setenv("no_proxy", "127.0.0.1", true);
    assert_ok(attempt((oa_http_options){0}, request));
    unsetenv("no_proxy");
    unsetenv("http_proxy");
    assert_int_equal(mock_server_count(server), 2);
    assert_ok(attempt((oa_http_options){.proxy = mock_server_url(proxy)}, request));
    assert_int_equal(mock_server_count(proxy), 2);
}

enum {
    CALLERS = 250 /* enough for three multi handles */
};

static void echo_once_all_have_come(mock_call *call, const mock_request *request, void *data) {
    mock_call_reply(call, &(mock_reply){.body = request->body, .after_requests = CALLERS});
}

typedef struct caller {
    pthread_t thread;
    oa_http *http;
    const char *url;
    char body[16];
    bool echoed;
} caller;

static void *call_once(void *data) {
    caller *self = data;
    oa__http_request request = {
        .url = self->url, .body = self->body, .body_length = strlen(self->body)};
    OA_AUTO(oa__http_response) response = NULL;
    self->echoed = oa__http_send(self->http, &request, &response, NULL) == OA_OK &&
                   strcmp(body_of(response), self->body) == 0;
    return NULL;
}

static void calls_from_many_threads_are_all_in_flight_at_once(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){.handler = echo_once_all_have_come});
    OA_AUTO(oa_http) http = new_http((oa_http_options){0});
    static caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.http = http, .url = mock_server_url(server)};
        (void)snprintf(callers[i].body, sizeof callers[i].body, "%d", i);
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_once, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_true(callers[i].echoed);
    }
}

static void redirect_then_answer(mock_call *call, const mock_request *request, void *data) {
    bool moved = strcmp(request->target, "/") == 0;
    mock_call_reply(
        call,
        &(mock_reply){.status = moved ? 307 : 200, .headers = "Location: /a", .body = "body"});
}

static oa_status fetch_scenario(void *url, oa_error **err) {
    OA_AUTO(oa_http) http = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(oa_http_new(&(oa_http_options){.proxy = ""}, &http, err));
    oa__http_request request = {
        .url = url, .headers = &(oa__http_header){"A", "b"}, .header_count = 1};
    OA_TRY(oa__http_open(http, &request, &response, err));
    OA_TRY(oa__http_read_all(response, err));
    assert_string_equal(body_of(response), "body");
    return OA_OK;
}

static void survives_failed_allocations(void **state) {
    OA_AUTO(mock_server) server =
        mock_server_new(&(mock_server_options){.handler = redirect_then_answer});
    sweep_allocations(fetch_scenario, (void *)mock_server_url(server));
}

int main(void) {
    return RUN_TESTS(
        TEST(posts_and_gives_any_status_as_an_answer), TEST(clients_share_a_connection),
        TEST(refuses_headers_that_would_leave_their_line), TEST(errors_never_quote_a_url),
        TEST(joins_escapes_and_describes_urls), TEST(reads_retry_after_in_both_forms),
        TEST(follows_a_redirect_within_the_origin), TEST(nothing_follows_a_redirect_elsewhere),
        TEST(limits_redirects), TEST(limits_the_body_and_the_headers),
        TEST(the_limit_counts_decompressed_bytes), TEST(a_broken_answer_is_a_transient_failure),
        TEST(a_stream_gives_what_came_before_its_failure), TEST(each_timeout_says_which_it_was),
        TEST(a_token_ends_a_call_that_would_never_end),
        TEST(honours_the_proxy_variables_and_the_option),
        TEST(calls_from_many_threads_are_all_in_flight_at_once), TEST(survives_failed_allocations));
}
