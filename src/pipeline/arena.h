/* Everything that a loaded file's nodes point at. The graphs share it, and the last frees it. */
#ifndef OA_PIPELINE_ARENA_H
#define OA_PIPELINE_ARENA_H

#include <openarmature/builder.h>

typedef struct oa__arena oa__arena;

oa__arena *oa__arena_new(void);
void oa__arena_free(oa__arena *arena);
/* Keeps the arena alive as long as the builder's graph. */
void oa__arena_share(oa__arena *arena, oa_builder *builder);

/* Takes `object`, even on failure. A NULL one is out of memory. */
OA_CHECKED oa_status oa__arena_keep(oa__arena *arena, void *object, oa_free_fn release,
                                    oa_error **err);
OA_CHECKED oa_status oa__arena_keep_value(oa__arena *arena, oa_value *value, oa_error **err);
/* Zeroed memory, or NULL. */
void *oa__arena_calloc(oa__arena *arena, size_t count, size_t size);
#define OA__ARENA_NEW(arena, type) ((type *)oa__arena_calloc(arena, 1, sizeof(type)))

/* Defines `release_TYPE`, an oa_free_fn. */
#define OA__DEFINE_RELEASE(type)               \
    static void release_##type(void *object) { \
        type##_free(object);                   \
    }                                          \
    struct oa_semicolon

#endif
