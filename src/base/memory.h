/* The one allocator, reference counts and growing arrays. */
#ifndef OA_BASE_MEMORY_H
#define OA_BASE_MEMORY_H

#include <openarmature/error.h>

#include <stdatomic.h>

#define OA__COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Each returns NULL when memory runs out or a size overflows, and never for a size of 0. */
void *oa__alloc(size_t size); /* not zeroed */
void *oa__calloc(size_t count, size_t size);
void *oa__realloc(void *block, size_t count, size_t size);
char *oa__strdup(const char *text);
char *oa__strndup(const char *bytes, size_t length);
char *oa__format(const char *format, ...) OA_PRINTF(1, 2);
void oa__free(void *block);
/* Wipes a NUL-terminated credential, then frees it. */
void oa__free_secret(char *secret);

#define OA__NEW(type) ((type *)oa__calloc(1, sizeof(type)))

/* For an object that is handed user data: if it cannot be made, the data is released. */
void *oa__calloc_owner(size_t size, void *data, oa_free_fn free_data);
#define OA__NEW_OWNER(type, data, free_data) \
    ((type *)oa__calloc_owner(sizeof(type), data, free_data))

/* Declares a pointer to plain memory that is freed when it goes out of scope. */
#define OA__AUTO(type) __attribute__((cleanup(oa__free_cleanup))) type *
void oa__free_cleanup(void *pointer_to_pointer);

/* Sets `*err` to the static out-of-memory error. */
void oa__set_nomem(oa_error **err);
static inline oa_status oa__nomem(oa_error **err) {
    oa__set_nomem(err);
    return OA_ERR_NOMEM;
}
/* For OA_TRY(oa__made(pointer, err)) after a constructor. */
static inline oa_status oa__made(const void *pointer, oa_error **err) {
    return pointer ? OA_OK : oa__nomem(err);
}

/* Makes room for `needed` items in the array that `items_pointer` points at, by doubling. */
OA_CHECKED oa_status oa__reserve(void *items_pointer, size_t *capacity, size_t needed,
                                 size_t item_size, oa_error **err);
#define OA__RESERVE(items, capacity, needed, err) \
    oa__reserve((void *)&(items), &(capacity), needed, sizeof *(items), err)

/* A reference count starts at 1. */
typedef atomic_size_t oa__refs;

static inline void oa__retain(oa__refs *refs) {
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}
/* Whether that was the last reference. A sole owner skips the atomic write. */
static inline bool oa__release(oa__refs *refs) {
    return atomic_load_explicit(refs, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

#endif
