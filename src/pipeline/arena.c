/* Owns the memory and the objects that a loaded file's nodes point at, and frees them with the last
 * graph. The loader's files add to it, on one thread and only while the file loads. */
#include "pipeline/arena.h"

#include "base/memory.h"

typedef struct kept {
    void *object;
    oa_free_fn release;
} kept;

struct oa__arena {
    oa__refs refs;
    kept *items;
    size_t count, capacity;
};

OA__DEFINE_RELEASE(oa__arena);
OA__DEFINE_RELEASE(oa_value);

oa__arena *oa__arena_new(void) {
    oa__arena *arena = OA__NEW(oa__arena);
    if (arena)
        atomic_init(&arena->refs, 1);
    return arena;
}

void oa__arena_free(oa__arena *arena) {
    if (!arena || !oa__release(&arena->refs))
        return;
    while (arena->count--)
        arena->items[arena->count].release(arena->items[arena->count].object);
    oa__free(arena->items);
    oa__free(arena);
}

void oa__arena_share(oa__arena *arena, oa_builder *builder) {
    oa__retain(&arena->refs);
    oa_builder_keep(builder, arena, release_oa__arena);
}

oa_status oa__arena_keep(oa__arena *arena, void *object, oa_free_fn release, oa_error **err) {
    OA_TRY(oa__made(object, err));
    oa_status status = OA__RESERVE(arena->items, arena->capacity, arena->count + 1, err);
    if (status == OA_OK)
        arena->items[arena->count++] = (kept){object, release};
    else
        release(object);
    return status;
}

oa_status oa__arena_keep_value(oa__arena *arena, oa_value *value, oa_error **err) {
    return oa__arena_keep(arena, value, release_oa_value, err);
}

void *oa__arena_calloc(oa__arena *arena, size_t count, size_t size) {
    void *block = oa__calloc(count, size);
    return oa__arena_keep(arena, block, oa__free, NULL) == OA_OK ? block : NULL;
}
