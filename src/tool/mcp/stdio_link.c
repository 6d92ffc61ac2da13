/* Carries MCP over a child's standard streams, one message a line, for link.c. One thread does all
 * reading and writing, so a server that stops reading blocks no caller and a full pipe blocks no
 * server. */
#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/format/json.h"
#include "base/process.h"
#include "base/thread.h"
#include "base/value/builders.h"
#include "tool/mcp/link.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 65536,
    MAX_NOISE_BRACES = 16,   /* before a message, on its line */
    KEPT_ERROR_BYTES = 4096, /* the end of standard error, to explain an exit */
    MAX_UNSENT_BYTES = 256 << 20,
    MAX_UNREAD_ANSWER_BYTES = 32 << 20,
    /* A child of the server may hold the streams open, so silence is no sign that it still runs. */
    EXIT_CHECK_MS = 250,
    CLOSING_CHECK_MS = 5
};

enum {
    INPUT,
    OUTPUT,
    ERRORS,
    WAKE,
    DESCRIPTORS
};

typedef struct waiter {
    LIST_ENTRY(waiter) entry;
    const oa_value *id;
    oa_value *reply;
    oa__latch done;
} waiter;

typedef struct stdio_link {
    oa__mcp_link base;
    int descriptors[DESCRIPTORS];
    oa__process process;
    oa_cancel closing;
    bool has_io_thread;
    oa__latch stopped;
    oa__buffer line, errors; /* the I/O thread's own */

    pthread_mutex_t lock; /* guards the rest */
    oa__buffer outbox;
    size_t sent;
    size_t answer_bytes; /* added for the server's own requests since it last read anything */
    LIST_HEAD(, waiter) waiters;
    oa_error *failure; /* why the link broke */
} stdio_link;

static void close_stream(stdio_link *link, int stream) {
    if (link->descriptors[stream] >= 0)
        close(link->descriptors[stream]);
    link->descriptors[stream] = -1;
}

static oa_status post(stdio_link *link, const oa_value *message, waiter *sender, oa_error **err) {
    OA__LOCKED(&link->lock);
    if (link->failure)
        return oa__fail_again(err, link->failure);
    size_t before = link->outbox.length;
    if (before - link->sent > MAX_UNSENT_BYTES || link->answer_bytes > MAX_UNREAD_ANSWER_BYTES)
        return oa__mcp_fail_unavailable("it has stopped reading its input", NULL, err);
    oa__json_write(&link->outbox, message, 0);
    oa__buffer_append_byte(&link->outbox, '\n');
    eventfd_write(link->descriptors[WAKE], 1);
    OA_TRY(oa__buffer_check(&link->outbox, err));
    if (!oa_value_get(message, "method"))
        link->answer_bytes += link->outbox.length - before;
    if (sender)
        LIST_INSERT_HEAD(&link->waiters, sender, entry);
    return OA_OK;
}

static oa_status exchange(oa__mcp_link *base, const oa_value *message, const oa_value *headers,
                          const oa_cancel *cancel, oa_value **reply, oa_error **err) {
    (void)headers;
    stdio_link *link = (stdio_link *)base;
    waiter self = {.id = oa_value_get(message, "id")};
    OA_TRY(post(link, message, reply ? &self : NULL, err));
    if (!reply)
        return OA_OK;
    oa_status status = oa__latch_wait(&self.done, cancel, OA__NO_DEADLINE, NULL);
    OA__LOCKED(&link->lock);
    LIST_REMOVE(&self, entry);
    *reply = self.reply;
    if (self.reply)
        return OA_OK;
    return status ? oa__fail_interrupted(err, status) : oa__fail_again(err, link->failure);
}

/* A reply that comes after its caller has given up is dropped. */
static void deliver(stdio_link *link, const oa_value *reply) {
    OA__LOCKED(&link->lock);
    for (waiter *each = LIST_FIRST(&link->waiters); each; each = LIST_NEXT(each, entry)) {
        if (!each->reply && oa_value_equal(each->id, oa_value_get(reply, "id"))) {
            each->reply = oa_value_ref(reply);
            oa__latch_open(&each->done);
            return;
        }
    }
}

/* A line of a log may quote one of our own requests, which must not be answered. */
static bool may_follow_noise(const oa_value *message) {
    return oa__field(message, "jsonrpc") &&
           (!oa__field(message, "method") || !oa__field(message, "id") ||
            oa__field_is(message, "method", "ping"));
}

/* Servers print banners and logs among their messages, and not always with a newline. `*out` stays
 * NULL for a line that holds no message. */
static oa_status find_message(const oa__buffer *line, oa_value **out, oa_error **err) {
    const char *text = oa__buffer_text(line);
    const char *end = text + line->length;
    const char *start = text;
    for (int braces = 0; braces <= MAX_NOISE_BRACES; braces++) {
        OA_AUTO(oa_value) message = NULL;
        oa_status status = oa_value_parse_json(start, (size_t)(end - start), &message, NULL);
        if (status == OA_ERR_NOMEM)
            return oa__nomem(err);
        if (status == OA_OK && (start == text || may_follow_noise(message))) {
            *out = OA_MOVE(message);
            return OA_OK;
        }
        start = start < end ? memchr(start + 1, '{', (size_t)(end - start - 1)) : NULL;
        if (!start)
            break;
    }
    if (*text == '{' && strstr(text, "\"jsonrpc\""))
        return oa__mcp_fail_protocol("it sent a message that cannot be read as JSON", NULL, err);
    return OA_OK;
}

static oa_status take_line(stdio_link *link, oa_error **err) {
    OA_AUTO(oa_value) message = NULL;
    OA_TRY(find_message(&link->line, &message, err));
    OA_AUTO(oa_value) replies = NULL;
    OA_AUTO(oa_value) answers = NULL;
    OA_TRY(oa__mcp_receive(&link->base, message, &replies, &answers, err));
    for (size_t i = 0; i < oa_value_count(answers); i++)
        OA_TRY(post(link, oa_value_at(answers, i), NULL, err));
    for (size_t i = 0; i < oa_value_count(replies); i++)
        deliver(link, oa_value_at(replies, i));
    return OA_OK;
}

static oa_status take_output(stdio_link *link, const char *bytes, size_t count, oa_error **err) {
    for (const char *end = bytes + count; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        oa__buffer_append(&link->line, bytes, (size_t)((newline ? newline : end) - bytes));
        OA_TRY(oa__buffer_check(&link->line, err));
        if (link->line.length > link->base.options->max_output_bytes)
            return oa__mcp_fail_too_large(&link->base, err);
        if (!newline)
            break;
        OA_TRY(take_line(link, err));
        oa__buffer_truncate(&link->line, 0);
        bytes = newline + 1;
    }
    return OA_OK;
}

static void keep_errors(oa__buffer *errors, const char *bytes, size_t count) {
    oa__buffer_append(errors, bytes, count);
    if (errors->length <= KEPT_ERROR_BYTES)
        return;
    memmove(errors->bytes, errors->bytes + errors->length - KEPT_ERROR_BYTES, KEPT_ERROR_BYTES);
    oa__buffer_truncate(errors, KEPT_ERROR_BYTES);
}

static oa_status read_stream(stdio_link *link, int stream, oa_error **err) {
    char chunk[CHUNK_BYTES];
    ssize_t count = recv(link->descriptors[stream], chunk, sizeof chunk, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        close_stream(link, stream);
    if (count > 0 && stream == ERRORS)
        keep_errors(&link->errors, chunk, (size_t)count);
    return count > 0 && stream == OUTPUT ? take_output(link, chunk, (size_t)count, err) : OA_OK;
}

/* `*more` says whether any is left. */
static oa_status flush(stdio_link *link, bool *more, oa_error **err) {
    OA__LOCKED(&link->lock);
    OA_TRY(oa__buffer_check(&link->outbox, err));
    size_t left = link->outbox.length - link->sent;
    ssize_t count = left ? send(link->descriptors[INPUT], link->outbox.bytes + link->sent, left,
                                MSG_DONTWAIT | MSG_NOSIGNAL)
                         : 0;
    if (count < 0 && errno != EAGAIN)
        close_stream(link, INPUT);
    if (count > 0) {
        link->sent += (size_t)count;
        link->answer_bytes = 0;
    }
    *more = link->sent < link->outbox.length;
    if (!*more) {
        oa__buffer_free(&link->outbox);
        link->sent = 0;
    }
    return OA_OK;
}

static oa_status fail_gone(stdio_link *link, oa_error **err) {
    OA_TRY(read_stream(link, ERRORS, err));
    OA_AUTO(oa_value) said = link->errors.length ? oa__buffer_value(&link->errors) : NULL;
    return oa__mcp_fail_unavailable("its process has ended", said, err);
}

/* Waits for something to move, and moves it. */
static oa_status poll_streams(stdio_link *link, oa_error **err) {
    bool more = false;
    eventfd_t wakes = 0;
    eventfd_read(link->descriptors[WAKE], &wakes);
    /* Asked before the flush, so that a last cancellation is still sent. */
    oa_status closing = oa_cancel_check(&link->closing, NULL);
    OA_TRY(flush(link, &more, err));
    if (closing)
        return oa__fail_interrupted(err, closing);
    struct pollfd ready[DESCRIPTORS];
    for (size_t i = 0; i < DESCRIPTORS; i++)
        ready[i] = (struct pollfd){.fd = link->descriptors[i], .events = POLLIN};
    ready[INPUT] = (struct pollfd){.fd = more ? link->descriptors[INPUT] : -1, .events = POLLOUT};
    bool exited = oa__process_has_exited(&link->process);
    poll(ready, DESCRIPTORS, exited ? 0 : EXIT_CHECK_MS);
    for (int stream = OUTPUT; stream <= ERRORS; stream++)
        if (ready[stream].revents)
            OA_TRY(read_stream(link, stream, err));
    bool gone = link->descriptors[OUTPUT] < 0 || (exited && !ready[OUTPUT].revents);
    return gone ? fail_gone(link, err) : OA_OK;
}

static void break_link(stdio_link *link, oa_error *failure) {
    OA__LOCKED(&link->lock);
    link->failure = failure;
    link->base.broken = true;
    for (waiter *each = LIST_FIRST(&link->waiters); each; each = LIST_NEXT(each, entry))
        oa__latch_open(&each->done);
}

static bool exits_in_time(const oa__process *process) {
    uint64_t deadline_ns = oa__deadline_after(OA__MCP_GRACE_MS);
    while (!oa__process_has_exited(process) && oa__monotonic_ns() < deadline_ns)
        poll(NULL, 0, CLOSING_CHECK_MS);
    return oa__process_has_exited(process);
}

/* As the protocol asks: the end of its input, then SIGTERM, then SIGKILL. */
static void end_process(stdio_link *link) {
    close_stream(link, INPUT);
    if (!exits_in_time(&link->process)) {
        kill(-link->process.id, SIGTERM);
        exits_in_time(&link->process);
    }
    oa__process_end(&link->process);
}

static void run_io_thread(void *data) {
    stdio_link *link = data;
    oa_error *failure = NULL;
    while (poll_streams(link, &failure) == OA_OK)
        continue;
    break_link(link, failure);
    end_process(link);
    oa__latch_open(&link->stopped);
}

static void close_link(oa__mcp_link *base) {
    stdio_link *link = (stdio_link *)base;
    if (link->has_io_thread) {
        oa_cancel_request(&link->closing);
        eventfd_write(link->descriptors[WAKE], 1);
        (void)!oa__latch_wait(&link->stopped, NULL, OA__NO_DEADLINE, NULL);
    } else if (link->process.id) {
        oa__process_end(&link->process);
    }
    for (int i = 0; i < DESCRIPTORS; i++)
        close_stream(link, i);
    oa__buffer_free(&link->line);
    oa__buffer_free(&link->errors);
    oa__buffer_free(&link->outbox);
    oa_error_free(link->failure);
    pthread_mutex_destroy(&link->lock);
    oa__free(link);
}

static void close_child_ends(oa__process_plan *plan) {
    for (size_t i = 0; i < OA__COUNT(plan->streams); i++)
        if (plan->streams[i] >= 0)
            close(plan->streams[i]);
}

/* Sockets, since a write to one can ask for no SIGPIPE. The official client gives the same. */
static oa_status start(stdio_link *link, oa_error **err) {
    const oa_mcp_options *options = link->base.options;
    __attribute__((cleanup(close_child_ends)))
    oa__process_plan plan = {options->command, options->env, options->directory, {-1, -1, -1}};
    link->descriptors[WAKE] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (int stream = INPUT; stream <= ERRORS; stream++) {
        int ends[2];
        if (link->descriptors[WAKE] < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
            return oa__fail_errno(err, OA_ERR_IO, errno, "cannot connect to its process");
        link->descriptors[stream] = ends[0];
        plan.streams[stream] = ends[1];
    }
    oa_status status = oa__process_start(&plan, &link->process, err);
    return status == OA_ERR_IO ? oa__mcp_fail_unavailable(oa_error_summary(*err), NULL, err)
                               : status;
}

oa_status oa__mcp_stdio_open(const oa_mcp_options *options, oa__mcp_link **out, oa_error **err) {
    stdio_link *link = OA__NEW(stdio_link);
    OA_TRY(oa__made(link, err));
    *link = (stdio_link){.base = {exchange, close_link, options, .refs = 1},
                         .descriptors = {-1, -1, -1, -1},
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    oa__cancel_init(&link->closing, NULL, OA__NO_DEADLINE);
    *out = &link->base;
    OA_TRY(start(link, err));
    OA_TRY(oa__thread_run(run_io_thread, link, err));
    link->has_io_thread = true;
    return OA_OK;
}
