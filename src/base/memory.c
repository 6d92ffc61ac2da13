/* Allocates for the whole library, through malloc() or the host's allocator, and grows arrays.
 * Sizes are checked for overflow. The allocator can be replaced only before the first allocation.
 */
#include "base/memory.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 4
/* A block this large grows by an eighth, since twice its size may be more than there is. */
#define LARGE_BYTES ((size_t)32 << 20)

static oa_allocator_fn custom_allocator;
static void *custom_data;
static atomic_bool has_allocated;

oa_status oa_set_allocator(oa_allocator_fn allocator, void *data) {
    if (atomic_load(&has_allocated))
        return OA_ERR_CONFLICT;
    custom_allocator = allocator;
    custom_data = data;
    return OA_OK;
}

static void *resize(void *block, size_t size) {
    /* Reading first keeps the flag's cache line shared between threads. */
    if (!atomic_load_explicit(&has_allocated, memory_order_relaxed))
        atomic_store(&has_allocated, true);
    if (size > PTRDIFF_MAX)
        return NULL;
    if (size == 0)
        size = 1;
    if (custom_allocator)
        return custom_allocator(block, size, custom_data);
    return block ? realloc(block, size) : malloc(size);
}

void *oa__alloc(size_t size) {
    return resize(NULL, size);
}

void *oa__calloc_owner(size_t size, void *data, oa_free_fn free_data) {
    void *block = oa__calloc(1, size);
    if (!block && free_data)
        free_data(data);
    return block;
}

void *oa__realloc(void *block, size_t count, size_t size) {
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : resize(block, total);
}

void *oa__calloc(size_t count, size_t size) {
    void *block = oa__realloc(NULL, count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void oa__free(void *block) {
    if (!custom_allocator)
        free(block);
    else if (block)
        custom_allocator(block, 0, custom_data);
}

void oa__free_cleanup(void *pointer_to_pointer) {
    void *block = NULL;
    memcpy(&block, pointer_to_pointer, sizeof block);
    oa__free(block);
}

void oa__free_secret(char *secret) {
    if (secret)
        explicit_bzero(secret, strlen(secret));
    oa__free(secret);
}

char *oa__strndup(const char *bytes, size_t length) {
    char *copy = length < SIZE_MAX ? oa__alloc(length + 1) : NULL;
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *oa__strdup(const char *text) {
    return oa__strndup(text, strlen(text));
}

char *oa__format(const char *format, ...) {
    OA__BUFFER(text);
    va_list arguments;
    va_start(arguments, format);
    oa__buffer_vformat(&text, format, arguments);
    va_end(arguments);
    return text.failed ? NULL : oa__strndup(text.bytes, text.length);
}

oa_status oa__reserve(void *items_pointer, size_t *capacity, size_t needed, size_t item_size,
                      oa_error **err) {
    if (needed <= *capacity)
        return OA_OK;
    size_t more = *capacity * item_size < LARGE_BYTES ? *capacity : *capacity / 8;
    size_t grown = *capacity ? *capacity + more : FIRST_CAPACITY;
    if (grown < needed)
        grown = needed;
    void *items = NULL;
    memcpy(&items, items_pointer, sizeof items);
    items = oa__realloc(items, grown, item_size);
    OA_TRY(oa__made(items, err));
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return OA_OK;
}
