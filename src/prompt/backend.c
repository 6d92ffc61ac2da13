/* Wraps a prompt backend's table with what all backends share: a cache, and the categories of
 * failures. manager.c and hosts fetch through it, from any number of threads. */
#include "prompt/prompt.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/thread.h"
#include "prompt/cache.h"

#include <openarmature/sys/prompt_backend.h>

#include <string.h>
#include <sys/queue.h>

/* A caller that missed the cache. The first for each prompt reads, and the others wait for it. */
typedef struct reader {
    LIST_ENTRY(reader) link;
    const char *name;
    const char *label;
    bool waits; /* and has yet to be answered */
    oa__latch answered;
    oa_prompt *prompt;
    oa_error *error;
} reader;

struct oa_prompt_backend {
    oa__refs refs;
    oa_prompt_fetch_fn fetch;
    oa_prompt_backend_options options;
    char *name;
    pthread_mutex_t lock; /* guards what follows */
    oa__prompt_cache cache;
    LIST_HEAD(, reader) readers;
};

static uint64_t monotonic_ms(void *data) {
    (void)data;
    return oa__monotonic_ns() / OA__NS_PER_MS;
}

oa_status oa_prompt_backend_new_sized(oa_prompt_fetch_fn fetch,
                                      const oa_prompt_backend_options *options, size_t size,
                                      oa_prompt_backend **out, oa_error **err) {
    *out = NULL;
    oa_prompt_backend_options known;
    oa_status status = OA__READ_OPTIONS(known, options, size, err);
    OA_AUTO(oa_prompt_backend) backend =
        OA__NEW_OWNER(oa_prompt_backend, known.data, known.free_data);
    OA_TRY(oa__made(backend, err));
    *backend = (oa_prompt_backend){.refs = 1,
                                   .fetch = fetch,
                                   .options = known,
                                   .name = oa__strdup(known.name ? known.name : "custom"),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    OA_TRY(status);
    OA_TRY(oa__made(backend->name, err));
    if (!fetch)
        return oa_fail(err, OA_ERR_INVALID, "a prompt backend needs a function to fetch with");
    if (!known.clock_ms)
        backend->options.clock_ms = monotonic_ms;
    *out = OA_MOVE(backend);
    return OA_OK;
}

oa_prompt_backend *oa_prompt_backend_ref(oa_prompt_backend *backend) {
    if (backend)
        oa__retain(&backend->refs);
    return backend;
}

void oa_prompt_backend_free(oa_prompt_backend *backend) {
    if (!backend || !oa__release(&backend->refs))
        return;
    if (backend->options.free_data)
        backend->options.free_data(backend->options.data);
    oa__prompt_cache_free(&backend->cache);
    pthread_mutex_destroy(&backend->lock);
    oa__free(backend->name);
    oa__free(backend);
}

oa_status oa__prompt_settle_ttl(int32_t ttl_s, oa_switch *has_ttl, oa_error **err) {
    if (ttl_s < 0)
        return oa_fail(err, OA_ERR_INVALID, "cache_ttl_s is %d, and cannot be negative", ttl_s);
    if (ttl_s > 0)
        *has_ttl = OA_ON;
    return OA_OK;
}

oa_status oa__prompt_read_fetch(const char *name, const oa_prompt_fetch_options *given, size_t size,
                                oa_prompt_fetch_options *out, oa_error **err) {
    OA_TRY(OA__READ_OPTIONS(*out, given, size, err));
    if (!name || !*name || (out->label && !*out->label))
        return oa_fail(err, OA_ERR_INVALID, "a prompt's name and label cannot be empty");
    return oa__prompt_settle_ttl(out->cache_ttl_s, &out->has_cache_ttl, err);
}

static oa_status read_source(oa_prompt_backend *backend, const char *name,
                             const oa_prompt_fetch_options *options, oa_prompt **out,
                             oa_error **err) {
    OA_AUTO(oa_value) record = NULL;
    oa_status status = backend->fetch(name, options, backend->options.data, &record, err);
    OA_TRY(oa__error_settle(err, status));
    if (!record)
        return oa_fail(err, OA_ERR_NOT_FOUND, "there is no such prompt");
    OA_TRY(oa_value_set_take(&record, "name", OA_TEMP(oa_value_new_string(name)), err));
    OA_TRY(oa_value_set_take(&record, "label", OA_TEMP(oa_value_new_string(options->label)), err));
    return oa_prompt_new(record, out, err);
}

static oa_status read_prompt(oa_prompt_backend *backend, const char *name,
                             const oa_prompt_fetch_options *options, oa_prompt **out,
                             oa_error **err) {
    OA_AUTO(oa_error) cause = NULL;
    oa_status status = read_source(backend, name, options, out, &cause);
    if (status == OA_OK)
        return OA_OK;
    OA_TRY(oa_cancel_check(options->cancel, err));
    if (status == OA_ERR_NOT_FOUND || status == OA_ERR_IO || status == OA_ERR_TIMEOUT ||
        status == OA_ERR_FAILED)
        status = oa__fail_as(
            err, status == OA_ERR_NOT_FOUND ? "prompt_not_found" : "prompt_store_unavailable",
            &(oa_error_options){.cause = cause}, "%s", oa_error_summary(cause));
    else
        status = oa__fail_again(err, cause);
    return oa_error_wrap(err, status, "prompt \"%s\" with label \"%s\" from %s", name,
                         options->label, backend->name);
}

static bool wants_the_same(const reader *a, const reader *b) {
    return strcmp(a->name, b->name) == 0 && strcmp(a->label, b->label) == 0;
}

/* Gives the cached prompt if it is young enough. Otherwise lists the reader. */
static oa_prompt *look_up(oa_prompt_backend *backend, reader *self, uint64_t now_ms, uint64_t ttl_s,
                          bool *waits) {
    OA__LOCKED(&backend->lock);
    const oa__cached_prompt *item = oa__prompt_cache_find(&backend->cache, self->name, self->label);
    if (item && item->prompt && ttl_s > 0 &&
        (now_ms < item->read_at_ms || (now_ms - item->read_at_ms) / 1000 < ttl_s))
        return oa_prompt_ref(item->prompt);
    const reader *other = LIST_FIRST(&backend->readers);
    while (other && !wants_the_same(self, other))
        other = LIST_NEXT(other, link);
    *waits = self->waits = other && ttl_s > 0;
    LIST_INSERT_HEAD(&backend->readers, self, link);
    return NULL;
}

/* Caches what was read, and hands it to those who wait. They get nothing if the reader's own token
 * stopped it, and then try for themselves. */
static void share(oa_prompt_backend *backend, reader *self, uint64_t read_at_ms, bool stopped) {
    OA__LOCKED(&backend->lock);
    oa__cached_prompt *item = oa__prompt_cache_find(&backend->cache, self->name, self->label);
    if (item && oa_error_status(self->error) == OA_ERR_NOT_FOUND)
        oa_prompt_free(OA_MOVE(item->prompt));
    if (self->prompt && (!item || item->read_at_ms <= read_at_ms))
        (void)!oa__prompt_cache_put(&backend->cache, self->prompt, read_at_ms,
                                    NULL); /* only a cache */
    LIST_REMOVE(self, link);
    for (reader *other = LIST_FIRST(&backend->readers), *next = NULL; other; other = next) {
        next = LIST_NEXT(other, link);
        if (!other->waits || !wants_the_same(self, other))
            continue;
        LIST_REMOVE(other, link);
        other->waits = false;
        other->prompt = oa_prompt_ref(self->prompt);
        other->error = self->error && !stopped ? oa_error_ref(self->error) : NULL;
        oa__latch_open(&other->answered);
    }
}

static void await(oa_prompt_backend *backend, reader *self, const oa_cancel *cancel) {
    (void)!oa__latch_wait(&self->answered, cancel, OA__NO_DEADLINE, NULL); /* the caller checks */
    OA__LOCKED(&backend->lock);
    if (self->waits)
        LIST_REMOVE(self, link);
}

static oa_status read_through_cache(oa_prompt_backend *backend, const char *name,
                                    const oa_prompt_fetch_options *options, oa_prompt **out,
                                    oa_error **err) {
    uint64_t ttl_s = options->has_cache_ttl == OA_ON ? (uint64_t)options->cache_ttl_s
                                                     : backend->options.cache_ttl_s;
    while (!*out) {
        OA_TRY(oa_cancel_check(options->cancel, err));
        uint64_t now_ms = backend->options.clock_ms(backend->options.data);
        reader self = {.name = name, .label = options->label};
        bool waits = false;
        *out = look_up(backend, &self, now_ms, ttl_s, &waits);
        if (*out)
            break;
        if (waits) {
            await(backend, &self, options->cancel);
        } else {
            oa_status status = read_prompt(backend, name, options, &self.prompt, &self.error);
            share(backend, &self, now_ms, status && oa_cancel_check(options->cancel, NULL));
        }
        OA_AUTO(oa_error) error = self.error;
        if (error)
            return oa__fail_again(err, error);
        *out = self.prompt;
    }
    return OA_OK;
}

oa_status oa_prompt_backend_fetch_sized(oa_prompt_backend *backend, const char *name,
                                        const oa_prompt_fetch_options *options, size_t size,
                                        oa_prompt **out, oa_error **err) {
    *out = NULL;
    oa_prompt_fetch_options known;
    OA_TRY(oa__prompt_read_fetch(name, options, size, &known, err));
    if (!known.label)
        known.label = OA__DEFAULT_LABEL;
    return backend->options.cache_ttl_s ? read_through_cache(backend, name, &known, out, err)
                                        : read_prompt(backend, name, &known, out, err);
}
