/* The drivers, directives and assertions that files register before main() runs. */
#include "runner.h"

#include <fnmatch.h>

#define MAX_ENTRIES 4096

static struct registered {
    const char *type;
    const char *scope;
    const char *const *entry; /* its first member is its name */
} entries[MAX_ENTRIES];
static size_t entry_count;

void registry_add(const char *type, const char *scope, const void *entry) {
    if (entry_count == MAX_ENTRIES)
        give_up(NULL, "more than %d entries are registered", MAX_ENTRIES);
    entries[entry_count++] = (struct registered){type, scope, entry};
}

static bool in_scope(const char *scope) {
    return !scope || strstr(text_of(" %s ", scope), text_of(" %s ", case_capability()));
}

const void *registry_next(const char *type, size_t *cursor) {
    while (*cursor < entry_count) {
        const struct registered *candidate = &entries[(*cursor)++];
        if (same(candidate->type, type) && in_scope(candidate->scope))
            return candidate->entry;
    }
    return NULL;
}

/* Scope counts most, then an exact name, then the length of a glob. */
static size_t rank(const struct registered *candidate, const char *name) {
    const char *pattern = *candidate->entry;
    return (candidate->scope ? 2000U : 0U) + (same(pattern, name) ? 1000U : strlen(pattern));
}

const void *registry_find(const char *type, const char *name) {
    const struct registered *best = NULL;
    for (size_t i = 0; name && i < entry_count; i++) {
        const struct registered *candidate = &entries[i];
        if (!same(candidate->type, type) || fnmatch(*candidate->entry, name, 0) != 0 ||
            !in_scope(candidate->scope))
            continue;
        if (best && same(*best->entry, *candidate->entry) && !best->scope == !candidate->scope)
            give_up(NULL, "the %s \"%s\" is registered twice", type, name);
        if (!best || rank(candidate, name) > rank(best, name))
            best = candidate;
    }
    return best ? best->entry : NULL;
}
