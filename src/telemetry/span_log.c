/* Records the spans of a graph's runs in a store, and reads them back. pipeline/telemetry.c opens
 * the log, and trace.c reads it. It assumes that a scope opens after its parent.
 *
 * A span says nothing of its run until the invocation's own arrives, last of all. So one observer
 * notes each scope as it opens, and the sink finds that note by the span's id.
 *
 * A short run's spans are one document. A background task writes those that are ready, and then
 * pauses, so that many runs share its next write. It also takes spans that have waited too long. If
 * it falls behind, the threads that deliver events write too, and so are held back. */
#include "telemetry/span_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "graph/durable/store_handle.h"
#include "graph/events/event.h"
#include "telemetry/span_json.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>

#define COLLECTION "oa.spans"

enum {
    SPANS_PER_DOCUMENT = 256,
    DOCUMENTS_PER_PAGE = 16,
    FIRST_BUCKET_COUNT = 64,
    MAX_WAIT_MS = 2000,
    PAUSE_MS = 20
};

const oa_otel_options oa__span_log_options = {.disable_exception_message = OA_ON};

typedef struct open_span {
    oa__span_start start;
    struct open_span *next_in_bucket;
    struct invocation *owner;
    LIST_ENTRY(open_span) in_owner; /* while `is_unwritten` */
    bool kept, is_unwritten;
    char name[];
} open_span;

typedef struct invocation {
    TAILQ_ENTRY(invocation) in_queue; /* while some of its spans are unwritten */
    uint64_t due_ns;
    size_t unwritten;    /* how many are in the next two */
    oa__buffer document; /* those that have ended, as JSON that lacks its last brace */
    LIST_HEAD(, open_span) unended;
    uint64_t root_id;
    size_t open, kept, late_failures, left_out, documents;
    char run_id[];
} invocation;

struct oa__span_log {
    oa__refs references;
    oa_store *store;
    bool has_runs;   /* the store is the graph's own, and takes no span of a run that has gone */
    oa_graph *graph; /* borrowed until the log is closed */
    oa_observer *openings, *endings; /* held until then */
    _Atomic uint64_t unstored;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t changed;
    bool closed, writing;
    bool is_idle;    /* the background task must be woken for what is ready */
    oa_value *ready; /* a list for oa__store_put_json() */
    size_t ready_spans;
    open_span **buckets; /* a hash table of the open spans, whose ids are random */
    size_t bucket_count, open_count;
    TAILQ_HEAD(, invocation) waiting;
};

static uint64_t number_of(const uint8_t *span_id) {
    uint64_t number = 0;
    for (size_t i = 0; i < OA_SPAN_ID_BYTES; i++)
        number = number << 8 | span_id[i];
    return number;
}

/* The link that leads to the open span with this id, or else the NULL that ends its bucket. */
static open_span **link_to(oa__span_log *log, uint64_t id) {
    open_span **link = &log->buckets[id % log->bucket_count];
    while (*link && (*link)->start.id != id)
        link = &(*link)->next_in_bucket;
    return link;
}

static open_span *find(oa__span_log *log, uint64_t id) {
    return *link_to(log, id);
}

/* Without the memory for it, the buckets only get longer. */
static void double_buckets(oa__span_log *log) {
    size_t count = 2 * log->bucket_count;
    open_span **buckets = (open_span **)oa__calloc(count, sizeof *buckets);
    if (!buckets)
        return;
    for (size_t i = 0; i < log->bucket_count; i++)
        for (open_span *span = log->buckets[i], *next; span; span = next) {
            next = span->next_in_bucket;
            span->next_in_bucket = buckets[span->start.id % count];
            buckets[span->start.id % count] = span;
        }
    oa__free((void *)log->buckets);
    log->buckets = buckets;
    log->bucket_count = count;
}

static void remove_span(oa__span_log *log, open_span *span) {
    *link_to(log, span->start.id) = span->next_in_bucket;
    log->open_count--;
    if (--span->owner->open == 0) {
        oa__buffer_free(&span->owner->document);
        oa__free(span->owner);
    }
    oa__free(span);
}

/* The next document of the span's invocation is to have it. */
static void note(oa__span_log *log, open_span *span) {
    invocation *owner = span->owner;
    if (span->is_unwritten)
        return;
    span->is_unwritten = true;
    LIST_INSERT_HEAD(&owner->unended, span, in_owner);
    if (owner->unwritten++ > 0)
        return;
    owner->due_ns = oa__deadline_after(MAX_WAIT_MS);
    TAILQ_INSERT_TAIL(&log->waiting, owner, in_queue);
}

/* Adds a span that has been noted to that document. `ended` is NULL if it is still open. */
static void write_span(open_span *span, const oa_span *ended) {
    oa__buffer *document = &span->owner->document;
    span->is_unwritten = false;
    LIST_REMOVE(span, in_owner);
    oa__buffer_append_byte(document, document->length ? ',' : '{');
    oa__span_write_json(document, &span->start, span->name,
                        span->start.parent_id ? 0 : span->owner->left_out, ended);
}

/* Writing. A run's id has no space, so no other run's keys begin as its own do. */

static void make_ready(oa__span_log *log, invocation *owner) {
    while (!LIST_EMPTY(&owner->unended))
        write_span(LIST_FIRST(&owner->unended), NULL);
    oa__buffer_append_byte(&owner->document, '}');
    char key[2 * OA_STORE_MAX_KEY_BYTES];
    (void)snprintf(key, sizeof key, "%s %016" PRIx64 " %06zu", owner->run_id, owner->root_id,
                   owner->documents++);
    OA_AUTO(oa_value) put = NULL;
    if (!owner->document.failed)
        put = oa_value_pack("[s, s, s]", key, owner->document.bytes,
                            log->has_runs ? owner->run_id : NULL);
    if (put && oa_value_append(&log->ready, put, NULL) == OA_OK)
        log->ready_spans += owner->unwritten;
    else
        log->unstored += owner->unwritten;
    oa__buffer_free(&owner->document);
    owner->unwritten = 0;
    TAILQ_REMOVE(&log->waiting, owner, in_queue);
}

/* It lets go of the lock meanwhile. */
static void write_ready(oa__span_log *log) {
    oa_value *puts = OA_MOVE(log->ready);
    size_t count = log->ready_spans;
    log->ready_spans = 0;
    pthread_mutex_unlock(&log->mutex);
    OA_AUTO(oa_error) problem = NULL;
    if (puts && oa__store_put_json(log->store, COLLECTION, puts, &problem) != OA_OK &&
        atomic_fetch_add(&log->unstored, count) == 0)
        oa__log(OA_LOG_WARNING, "`oa trace` will lack some spans: %s", oa_error_summary(problem));
    oa_value_free(puts);
    pthread_mutex_lock(&log->mutex);
}

static void write_in_background(void *data) {
    oa__span_log *log = data;
    OA__LOCKED(&log->mutex);
    while (!log->closed || log->ready || !TAILQ_EMPTY(&log->waiting)) {
        invocation *first = TAILQ_FIRST(&log->waiting);
        if (first && (log->closed || first->due_ns <= oa__monotonic_ns())) {
            make_ready(log, first);
        } else if (log->ready) {
            write_ready(log);
            if (!log->closed)
                oa__cond_wait(&log->changed, &log->mutex, oa__deadline_after(PAUSE_MS));
        } else {
            log->is_idle = true;
            oa__cond_wait(&log->changed, &log->mutex,
                          first ? first->due_ns : oa__deadline_after(MAX_WAIT_MS));
            log->is_idle = false;
        }
    }
    log->writing = false;
    pthread_cond_broadcast(&log->changed);
}

/* Spans that open. */

static invocation *invocation_new(const oa_event *event, uint64_t root_id) {
    const oa_value *run_id = oa_value_get(oa_event_fields(event), "run_id");
    if (!run_id) /* memory ran out as the event was made */
        return NULL;
    invocation *made = oa__calloc(1, sizeof *made + oa_value_count(run_id) + 1);
    if (made) {
        made->root_id = root_id;
        memcpy(made->run_id, oa_value_string(run_id), oa_value_count(run_id));
    }
    return made;
}

static open_span *open_span_new(const oa_event *event) {
    const oa_scope *scope = oa_event_scope(event);
    const oa_scope *parent = oa_scope_parent(scope);
    size_t name_bytes = strlen(oa_scope_name(scope)) + 1;
    open_span *made = oa__alloc(sizeof *made + name_bytes);
    if (!made)
        return NULL;
    *made = (open_span){{.id = number_of(oa_scope_span_id(scope)),
                         .parent_id = parent ? number_of(oa_scope_span_id(parent)) : 0,
                         .start_ns = oa_scope_start_time_ns(scope),
                         .index = oa_event_fan_out_index(event),
                         .kind = oa_scope_get_kind(scope)}};
    memcpy(made->name, oa_scope_name(scope), name_bytes);
    return made;
}

/* Takes the span. Parents open first, so what is kept is always a whole tree. */
static void begin(oa__span_log *log, open_span *span, const oa_event *event) {
    const open_span *parent = find(log, span->start.parent_id);
    span->owner = parent                  ? parent->owner
                  : span->start.parent_id ? NULL
                                          : invocation_new(event, span->start.id);
    if (!span->owner) {
        oa__free(span);
        return;
    }
    span->owner->open++;
    if (++log->open_count > log->bucket_count)
        double_buckets(log);
    assert(log->bucket_count > 0);
    open_span **bucket = &log->buckets[span->start.id % log->bucket_count];
    span->next_in_bucket = *bucket;
    *bucket = span;
    span->kept = span->owner->kept < OA__MAX_LOGGED_SPANS;
    span->owner->kept += span->kept;
    if (span->kept)
        note(log, span);
}

static oa_status hear_opening(const oa_event *event, void *data, oa_error **err) {
    oa__span_log *log = data;
    open_span *span = open_span_new(event);
    OA_TRY(oa__made(span, err));
    OA__LOCKED(&log->mutex);
    begin(log, span, event);
    return OA_OK;
}

/* Spans that end. */

static void end(oa__span_log *log, open_span *span, const oa_span *ended) {
    invocation *owner = span->owner;
    if (!span->kept && ended->status == OA_SPAN_ERROR &&
        owner->late_failures++ < OA__MAX_LATE_FAILURES)
        for (open_span *at = span; at && !at->kept; at = find(log, at->start.parent_id))
            at->kept = true;
    if (span->kept) {
        note(log, span);
        write_span(span, ended);
        return;
    }
    /* The count is written each time it doubles, so that a run that crashes also says it is cut. */
    owner->left_out++;
    open_span *root = find(log, owner->root_id);
    if (root && (owner->left_out & (owner->left_out - 1)) == 0)
        note(log, root);
}

static oa_status hear_ending(const oa_span *ended, void *data, oa_error **err) {
    (void)err;
    oa__span_log *log = data;
    OA__LOCKED(&log->mutex);
    open_span *span = find(log, number_of(ended->span_id));
    if (!span)
        return OA_OK;
    invocation *owner = span->owner;
    end(log, span, ended);
    if (owner->unwritten && (owner->open == 1 || owner->unwritten >= SPANS_PER_DOCUMENT))
        make_ready(log, owner);
    remove_span(log, span);
    if (log->ready_spans >= SPANS_PER_DOCUMENT || !log->writing)
        write_ready(log);
    else if (log->ready && log->is_idle)
        pthread_cond_broadcast(&log->changed);
    return OA_OK;
}

/* The observers hold references, since a drain that times out may leave one running. */

static oa__span_log *retain(oa__span_log *log) {
    oa__retain(&log->references);
    return log;
}

static void release(void *data) {
    oa__span_log *log = data;
    if (!oa__release(&log->references))
        return;
    for (size_t i = 0; log->buckets && i < log->bucket_count; i++)
        while (log->buckets[i])
            remove_span(log, log->buckets[i]);
    oa__free((void *)log->buckets);
    oa_store_free(log->store);
    pthread_cond_destroy(&log->changed);
    pthread_mutex_destroy(&log->mutex);
    oa__free(log);
}

static oa_status start(oa__span_log *log, oa_error **err) {
    log->buckets = (open_span **)oa__calloc(log->bucket_count, sizeof *log->buckets);
    OA_TRY(oa__made((void *)log->buckets, err));
    oa_observer_options options = {.data = retain(log),
                                   .free_data = release,
                                   .ignore = ~OA_EVENT_BIT(OA_EVENT_SCOPE_OPENED),
                                   .scopes = OA_ON};
    OA_TRY(oa_observer_new(hear_opening, &options, &log->openings, err));
    OA_AUTO(oa_sink) sink = NULL;
    oa_sink_backend backend = {.span = hear_ending, .data = retain(log), .free_data = release};
    OA_TRY(oa_sink_new(&backend, &sink, err));
    OA_TRY(oa_otel_observer_new(sink, &oa__span_log_options, &log->endings, err));
    log->endings->note_trace = NULL; /* the store is no backend */
    log->endings->skips_nested_runs = log->openings->skips_nested_runs = true;
    log->endings->can_wait = log->openings->can_wait = true;
    OA_TRY(oa_graph_add_observer(log->graph, log->endings, err));
    OA_TRY(oa_graph_add_observer(log->graph, log->openings, err));
    OA__LOCKED(&log->mutex);
    OA_TRY(oa__thread_run(write_in_background, log, err));
    log->writing = true;
    return OA_OK;
}

oa_status oa__span_log_open(oa_graph *graph, oa_store *store, oa__span_log **out, oa_error **err) {
    oa__span_log *log = OA__NEW(oa__span_log);
    OA_TRY(oa__made(log, err));
    *log = (oa__span_log){.references = 1,
                          .store = oa_store_ref(store),
                          .has_runs = oa_graph_checkpointer(graph) == store,
                          .graph = graph,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .bucket_count = FIRST_BUCKET_COUNT,
                          .waiting = TAILQ_HEAD_INITIALIZER(log->waiting)};
    oa_status status = start(log, err);
    if (status == OA_OK)
        *out = log;
    else
        oa__span_log_close(log);
    return status;
}

/* An observer that cannot be removed for want of memory stays until the graph is freed. */
static void detach(oa_graph *graph, oa_observer *observer) {
    oa_status ignored = observer ? oa_graph_remove_observer(graph, observer, NULL) : OA_OK;
    (void)ignored;
    oa_observer_free(observer);
}

uint64_t oa__span_log_close(oa__span_log *log) {
    if (!log)
        return 0;
    detach(log->graph, OA_MOVE(log->openings));
    detach(log->graph, OA_MOVE(log->endings));
    pthread_mutex_lock(&log->mutex);
    log->closed = true;
    pthread_cond_broadcast(&log->changed);
    while (log->writing)
        oa__cond_wait(&log->changed, &log->mutex, OA__NO_DEADLINE);
    pthread_mutex_unlock(&log->mutex);
    uint64_t unstored = log->unstored;
    release(log);
    return unstored;
}

oa_status oa__span_log_read(oa_store *store, const char *run_id, oa_value **out, oa_error **err) {
    char prefix[2 * OA_STORE_MAX_KEY_BYTES];
    (void)snprintf(prefix, sizeof prefix, "%s ", run_id);
    OA_AUTO(oa_value) spans = oa_value_new_map();
    OA_TRY(oa__made(spans, err));
    OA_AUTO(oa_value) last_key = NULL;
    do {
        OA_AUTO(oa_value) page = NULL;
        OA_TRY(oa_store_scan(store, COLLECTION, prefix, oa_value_string(last_key),
                             DOCUMENTS_PER_PAGE, &page, err));
        for (size_t i = 0; i < oa_value_count(page); i++)
            OA_TRY(oa_value_extend(&spans, oa_value_at(page, i), err));
        oa_value_free(last_key);
        last_key = oa_value_ref(oa_value_key_at(page, DOCUMENTS_PER_PAGE - 1));
    } while (last_key);
    *out = OA_MOVE(spans);
    return OA_OK;
}
