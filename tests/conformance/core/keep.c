/* What lasts until the case ends: cleanups, values, named lists and complaints. */
#include "core.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct cleanup {
    struct cleanup *earlier;
    oa_free_fn run;
    void *data;
} cleanup;

static pthread_mutex_t stacks_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
/* Cleanups may still read values, so the three are released one after the other. */
static cleanup *deferred, *deferred_last, *kept, *kept_mark;
static const oa_value *records;
static atomic_bool complained;

static void stack(cleanup **top, oa_free_fn run, void *data) {
    cleanup *entry = malloc(sizeof *entry);
    if (!entry)
        give_up(NULL, "out of memory");
    pthread_mutex_lock(&stacks_lock);
    *entry = (cleanup){*top, run, data};
    *top = entry;
    pthread_mutex_unlock(&stacks_lock);
}

static void unwind(cleanup **top, const cleanup *mark) {
    for (;;) {
        pthread_mutex_lock(&stacks_lock);
        cleanup *entry = *top == mark ? NULL : *top;
        if (entry)
            *top = entry->earlier;
        pthread_mutex_unlock(&stacks_lock);
        if (!entry)
            return;
        entry->run(entry->data);
        free(entry);
    }
}

void keep_mark(void) {
    kept_mark = kept;
}

void keep_release(void) {
    unwind(&deferred, NULL);
    unwind(&deferred_last, NULL);
    unwind(&kept, kept_mark);
}

void defer(oa_free_fn run, void *data) {
    stack(&deferred, run, data);
}

void defer_last(oa_free_fn run, void *data) {
    stack(&deferred_last, run, data);
}

void *scratch(size_t size) {
    void *block = calloc(1, size + 1);
    stack(&kept, free, block);
    return block;
}

static void free_value(void *value) {
    oa_value_free(value);
}

const oa_value *keep(oa_value *value) {
    if (value)
        stack(&kept, free_value, value);
    return value;
}

static void free_error(void *error) {
    oa_error_free(error);
}

const oa_error *keep_error(oa_error *error) {
    if (error)
        stack(&kept, free_error, error);
    return error;
}

const char *text_of(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    stack(&kept, free, length < 0 ? NULL : text);
    return text;
}

size_t record(const char *name, const oa_value *item) {
    item = keep(oa_value_ref(item));
    pthread_mutex_lock(&records_lock);
    const oa_value *list = oa_value_get(records, name);
    size_t before = oa_value_count(list);
    push(&list, item);
    put(&records, name, list);
    pthread_mutex_unlock(&records_lock);
    return before;
}

const oa_value *recorded(const char *name) {
    pthread_mutex_lock(&records_lock);
    const oa_value *list = oa_value_get(records, name);
    pthread_mutex_unlock(&records_lock);
    return list ? list : PACK("[]");
}

OA_PRINTF(2, 0) static void report(const fx *place, const char *format, va_list arguments) {
    complained = true;
    flockfile(stderr);
    if (place)
        fprintf(stderr, "%s: ", fx_path(place));
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void complain(const fx *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, format, arguments);
    va_end(arguments);
}

void give_up(const fx *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(place, format, arguments);
    va_end(arguments);
    _exit(2);
}

bool has_complaints(void) {
    return complained;
}

oa_error **must_error(void) {
    static _Thread_local oa_error *error;
    return &error;
}

void must(oa_status status, const char *call) {
    if (status != OA_OK)
        give_up(NULL, "%s: %s: %s", call, oa_status_name(status), oa_error_summary(*must_error()));
}
