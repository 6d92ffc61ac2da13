#include "base/memory.h"
#include "net/sse.h"
#include "net/transfer.h"
#include "support/harness.h"
#include "support/mock_server.h"

#include <stdlib.h>

#define EVENTS "message||{\"a\": 1};delta|7|two\n lines;message|7|é;"

static const char *const streams[] = {
    "data: {\"a\": 1}\n\nevent: delta\nid: 7\ndata: two\ndata:  lines\n\ndata: é\n\n",
    "data:{\"a\": 1}\r\n\r\nevent:delta\r\nid:7\r\ndata:two\r\ndata:  lines\r\n\r\ndata:é\r\n\r\n",
    "data: {\"a\": 1}\r\revent: delta\rid: 7\rdata: two\rdata:  lines\r\rdata: é\r\r",
    "\xEF\xBB\xBF"
    "data: {\"a\": 1}\n\r\n: ping\n\n\n\nevent: empty\n\ndata\n\ndata: \ndata:\n\nretry: 5\nid: 7\n"
    "data: two\n: between\nunknown\ndata:  lines\nevent: delta\n\ndata: é",
};

static void note(oa__buffer *seen, const oa__sse_event *event) {
    oa__buffer_format(seen, "%s|%s|%.*s;", event->name, event->id, (int)event->length, event->data);
}

static oa_status feed(oa__sse *sse, const char *bytes, size_t length, oa__buffer *seen,
                      oa_error **err) {
    oa__sse_feed(sse, bytes, length);
    for (const oa__sse_event *event;; note(seen, event)) {
        OA_TRY(oa__sse_next(sse, &event, err));
        if (!event)
            return oa__buffer_check(seen, err);
    }
}

static oa_status parse_in_pieces(const char *stream, size_t first, size_t rest, oa_error **err) {
    OA__SSE(sse);
    OA__BUFFER(seen);
    for (size_t piece = first; *stream; piece = rest) {
        piece = strnlen(stream, piece);
        OA_TRY(feed(&sse, stream, piece, &seen, err));
        stream += piece;
    }
    OA_TRY(feed(&sse, NULL, 0, &seen, err));
    assert_string_equal(seen.bytes, EVENTS);
    return OA_OK;
}

static void an_untidy_stream_split_anywhere_reads_as_the_tidy_one(void **state) {
    for (size_t i = 0; i < OA__COUNT(streams); i++) {
        for (size_t split = 1; split <= strlen(streams[i]); split++) {
            assert_ok(parse_in_pieces(streams[i], split, SIZE_MAX, ERR));
            assert_ok(parse_in_pieces(streams[i], split, split, ERR));
        }
    }
}

static void an_event_that_ends_in_cr_does_not_wait_for_more(void **state) {
    OA__SSE(sse);
    OA__BUFFER(seen);
    assert_ok(feed(&sse, "data: a\r\r", 9, &seen, ERR));
    assert_string_equal(seen.bytes, "message||a;");
}

static oa_status read_from_server(mock_reply reply, oa__buffer *seen) {
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &reply);
    OA_AUTO(oa_http) http = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    OA_TRY(oa__http_or_default(NULL, &http, ERR));
    OA_TRY(
        oa__http_open(http, &(oa__http_request){.url = mock_server_url(server)}, &response, ERR));
    OA__SSE(sse);
    for (const oa__sse_event *event;; note(seen, event)) {
        OA_TRY(oa__sse_read(&sse, response, &event, ERR));
        if (!event)
            return OA_OK;
    }
}

static void reads_a_response(void **state) {
    OA__BUFFER(seen);
    assert_ok(read_from_server((mock_reply){.body = streams[3], .piece_bytes = 1}, &seen));
    assert_string_equal(seen.bytes, EVENTS);
}

static bool has_arrived(oa__http_response *response) {
    OA__LOCKED(&response->mutex);
    return response->done;
}

static void a_reader_that_falls_behind_does_not_copy_the_backlog(void **state) {
    const int count = 100000;
    OA__BUFFER(stream);
    for (int i = 0; i < count; i++)
        oa__buffer_format(&stream, "data: %d\n\n", i);
    OA_AUTO(mock_server) server = mock_server_new(NULL);
    mock_server_queue(server, &(mock_reply){.body = stream.bytes});
    OA_AUTO(oa_http) http = NULL;
    OA_AUTO(oa__http_response) response = NULL;
    assert_ok(oa__http_or_default(NULL, &http, ERR));
    assert_ok(
        oa__http_open(http, &(oa__http_request){.url = mock_server_url(server)}, &response, ERR));
    while (!has_arrived(response))
        assert_ok(oa_cancel_sleep(NULL, 1, ERR));
    OA__SSE(sse);
    const oa__sse_event *event = NULL;
    for (int i = 0; i < count; i++) {
        assert_ok(oa__sse_read(&sse, response, &event, ERR));
        assert_int_equal(strtol(event->data, NULL, 10), i);
    }
    assert_ok(oa__sse_read(&sse, response, &event, ERR));
    assert_null(event);
    assert_in_range(sse.input.capacity, 1, stream.length / 4);
}

static void half_an_event_is_not_given_when_the_stream_is_cut_off(void **state) {
    OA__BUFFER(seen);
    mock_reply reply = {.body = "data: whole\n\ndata: ha", .ending = MOCK_CUT_OFF};
    assert_fails(read_from_server(reply, &seen), OA_ERR_IO, NULL, "cut off");
    assert_string_equal(seen.bytes, "message||whole;");
}

static oa_status parse_scenario(void *data, oa_error **err) {
    return parse_in_pieces(streams[3], 7, 7, err);
}

static void survives_failed_allocations(void **state) {
    sweep_allocations(parse_scenario, NULL);
}

int main(void) {
    return RUN_TESTS(TEST(an_untidy_stream_split_anywhere_reads_as_the_tidy_one),
                     TEST(an_event_that_ends_in_cr_does_not_wait_for_more), TEST(reads_a_response),
                     TEST(a_reader_that_falls_behind_does_not_copy_the_backlog),
                     TEST(half_an_event_is_not_given_when_the_stream_is_cut_off),
                     TEST(survives_failed_allocations));
}
