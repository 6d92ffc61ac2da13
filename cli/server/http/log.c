/* Writes a line on standard error for each request, and counts it for the metrics. The loop calls
 * it when a request is over. Both name the route's pattern and never the path, the query or a
 * header, since a client may put anything in those. */
#include "parts.h"

#include "clock.h"
#include "terminal/terminal.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_NOTES_BYTES = 1024,
    MAX_LABELS_BYTES = 256
};

struct http_tally {
    SLIST_ENTRY(http_tally) link;
    const char *method, *pattern;
    int status;
    http_histogram durations;
};

void http_note(http_request *request, const char *key, const char *value) {
    oa_status ignored =
        oa_value_set_take(&request->notes, key, OA_TEMP(oa_value_new_string(value)), NULL);
    (void)ignored;
}

static void count(http_server *server, const http_tally *kind, uint64_t duration_ms) {
    http_tally *tally = SLIST_FIRST(&server->tallies);
    while (tally && (tally->status != kind->status || strcmp(tally->method, kind->method) != 0 ||
                     strcmp(tally->pattern, kind->pattern) != 0))
        tally = SLIST_NEXT(tally, link);
    if (!tally) {
        tally = malloc(sizeof *tally);
        if (!tally)
            return;
        *tally = *kind;
        SLIST_INSERT_HEAD(&server->tallies, tally, link);
    }
    http_histogram_add(&tally->durations, duration_ms);
}

static void join_notes(const oa_value *notes, char out[MAX_NOTES_BYTES]) {
    *out = '\0';
    for (size_t i = 0; i < oa_value_count(notes); i++)
        (void)snprintf(out + strlen(out), MAX_NOTES_BYTES - strlen(out), " %s=%s",
                       oa_value_string(oa_value_key_at(notes, i)),
                       oa_value_string(oa_value_at(notes, i)));
}

void http_record(http_server *server, const char *client, const http_request *request, int status) {
    http_tally kind = {.method = request ? request->method : "-",
                       .pattern = request && request->pattern ? request->pattern : "-",
                       .status = status};
    uint64_t duration_ms = request ? cli_now_ms() - request->began_ms : 0;
    count(server, &kind, duration_ms);
    if (server->options.is_quiet)
        return;
    /* A pipe that nobody reads must not stop the loop. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 0) {
        server->dropped_lines++;
        return;
    }
    char notes[MAX_NOTES_BYTES];
    char now[sizeof "2000-01-01T00:00:00Z"] = "-";
    join_notes(request ? request->notes : NULL, notes);
    (void)strftime(now, sizeof now, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    cli_say("oa: %s %s %s %s %d %" PRIu64 "ms%s", now, client, kind.method, kind.pattern, status,
            duration_ms, notes);
}

void http_write_metrics(const http_request *request, FILE *out) {
    const http_server *server = request->server;
    const char *name = "oa_http_request_duration_seconds";
    http_metric_begin(name, "histogram", "From a request's first line to its reply's end.", out);
    for (const http_tally *at = SLIST_FIRST(&server->tallies); at; at = SLIST_NEXT(at, link)) {
        char labels[MAX_LABELS_BYTES];
        (void)snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\",status=\"%d\"",
                       at->method, at->pattern, at->status);
        http_histogram_write(&at->durations, name, labels, out);
    }
    name = "oa_http_connections";
    http_metric_begin(name, "gauge", "Open connections.", out);
    fprintf(out, "%s %zu\n", name, server->connection_count);
    name = "oa_http_log_lines_dropped_total";
    http_metric_begin(name, "counter", "Access-log lines that standard error had no room for.",
                      out);
    fprintf(out, "%s %" PRIu64 "\n", name, server->dropped_lines);
}

void http_free_tallies(http_server *server) {
    for (http_tally *first; (first = SLIST_FIRST(&server->tallies));) {
        SLIST_REMOVE_HEAD(&server->tallies, link);
        free(first);
    }
}
