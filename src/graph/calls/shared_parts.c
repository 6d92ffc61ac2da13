/* Turns the parts of a request that are stored elsewhere into references, and back. The call log
 * uses it for each save, and the listing for each call. It compares contents, since a history that
 * was repaired or reloaded has the same messages at other addresses. */
#include "graph/calls/shared_parts.h"

#include "base/memory.h"
#include "base/value/builders.h"
#include "base/value/items.h"

enum {
    MAX_SOURCES = 64,
    MAX_PATH = 5,   /* parent_states, its index, a field, and two keys inside that */
    MAX_MISSES = 32 /* items in a row that no source has, after which none is searched again */
};

/* A list that items may be taken from. Without a path it is the earlier request's. */
typedef struct source {
    const oa_value *list;
    size_t path[MAX_PATH];
    size_t length;
} source;

typedef struct sources {
    source items[MAX_SOURCES];
    size_t count;
} sources;

/* Finds the lists whose items are of this kind, in maps and not inside other lists. */
static void collect(sources *found, source at, oa_kind kind) {
    if (oa_value_kind(at.list) == OA_KIND_LIST && found->count < MAX_SOURCES &&
        oa_value_count(at.list) > 0 && oa_value_kind(oa_value_at(at.list, 0)) == kind)
        found->items[found->count++] = at;
    if (oa_value_kind(at.list) != OA_KIND_MAP || at.length == MAX_PATH)
        return;
    source inner = at;
    inner.length++;
    for (size_t i = 0; i < oa_value_count(at.list); i++) {
        inner.list = oa_value_at(at.list, i);
        inner.path[at.length] = i;
        collect(found, inner, kind);
    }
}

static void collect_states(sources *found, const oa_value *record, oa_kind kind) {
    size_t state = oa__value_index_of(record, "state", sizeof "state" - 1);
    size_t parents = oa__value_index_of(record, "parent_states", sizeof "parent_states" - 1);
    collect(found, (source){oa_value_at(record, state), {state}, 1}, kind);
    const oa_value *states = oa_value_at(record, parents);
    for (size_t i = 0; i < oa_value_count(states); i++)
        collect(found, (source){oa_value_at(states, i), {parents, i}, 2}, kind);
}

typedef struct match {
    const source *from;
    size_t start, count;
} match;

static size_t count_equal(const oa_value *list, size_t index, const oa_value *other, size_t start) {
    for (size_t count = 0;;) {
        const oa_value *const *ours = NULL;
        const oa_value *const *theirs = NULL;
        size_t have = oa__list_items(list, index + count, &ours);
        size_t both = oa__list_items(other, start + count, &theirs);
        both = have < both ? have : both;
        if (both == 0)
            return count;
        for (size_t i = 0; i < both; i++, count++)
            if (ours[i] != theirs[i] && !oa_value_equal(ours[i], theirs[i]))
                return count;
    }
}

/* The first index from `start` at which the list may have the item, or else its count. Every
 * message of a request has a memo of its contents, so a message with another memo needs no
 * comparison. */
static size_t next_candidate(const oa_value *list, size_t start, const oa_value *item) {
    uint16_t wanted = oa__value_memo(item);
    const oa_value *const *items = NULL;
    for (size_t count; (count = oa__list_items(list, start, &items)); start += count)
        for (size_t i = 0; i < count; i++) {
            uint16_t memo = oa__value_memo(items[i]);
            if (!memo || memo == wanted)
                return start + i;
        }
    return start;
}

/* The first index from `start` at which the list has this very item, or else its count. */
static size_t next_identical(const oa_value *list, size_t start, const oa_value *item) {
    const oa_value *const *items = NULL;
    for (size_t count; (count = oa__list_items(list, start, &items)); start += count)
        for (size_t i = 0; i < count; i++)
            if (items[i] == item)
                return start + i;
    return start;
}

typedef size_t next_fn(const oa_value *list, size_t start, const oa_value *item);

/* The longest stretch of a source that the list has from `index`. The search skips what a stretch
 * has covered, so a history of equal messages costs no more than any other. */
static match longest_match(const sources *found, const oa_value *list, size_t index,
                           next_fn *next) {
    match best = {0};
    size_t wanted = oa_value_count(list) - index;
    for (const source *from = found->items; from < found->items + found->count; from++) {
        for (size_t start = 0;
             best.count < wanted && start + best.count < oa_value_count(from->list);) {
            start = next(from->list, start, oa_value_at(list, index));
            size_t count = count_equal(list, index, from->list, start);
            if (count > best.count)
                best = (match){from, start, count};
            start += count ? count : 1;
        }
    }
    return best;
}

/* Tries only the places just before the next item. False if no source has that very item. */
static bool match_before_next(const sources *found, const oa_value *list, size_t index,
                              match *best) {
    bool has_next = false;
    for (const source *from = found->items; from < found->items + found->count; from++) {
        size_t next = next_identical(from->list, 0, oa_value_at(list, index + 1));
        if (next == 0 || next == oa_value_count(from->list))
            continue;
        has_next = true;
        size_t count = count_equal(list, index, from->list, next - 1);
        if (count > best->count)
            *best = (match){from, next - 1, count};
    }
    return has_next;
}

/* A window has the last messages of a long history, a few of them rewritten. Comparing contents
 * from the history's start is slow, so it comes last. */
static match find_match(const sources *found, const oa_value *list, size_t index) {
    match best = longest_match(found, list, index, next_identical);
    if (best.count || match_before_next(found, list, index, &best))
        return best;
    return longest_match(found, list, index, next_candidate);
}

static oa_value *describe_match(match found) {
    oa_value *path = oa_value_new_list();
    for (size_t i = 0; i < found.from->length; i++)
        oa__list_push(&path, oa_value_new_int((int64_t)found.from->path[i]));
    return oa_value_pack("[t, I, I]", path, (int64_t)found.start, (int64_t)found.count);
}

/* Gives the pieces of a list, or NULL if no source has any of it. */
static oa_status cut(const oa_value *list, const oa_value *earlier, const oa_value *record,
                     oa_value **out, oa_error **err) {
    sources found;
    found.count = 0;
    oa_kind kind = oa_value_kind(oa_value_at(list, 0));
    collect(&found, (source){earlier, {0}, 0}, kind);
    collect_states(&found, record, kind);
    OA_AUTO(oa_value) pieces = oa_value_new_list();
    bool shares = false;
    for (size_t i = 0, misses = 0; found.count > 0 && i < oa_value_count(list);) {
        match best = misses < MAX_MISSES ? find_match(&found, list, i) : (match){0};
        oa__list_push(&pieces, best.count ? describe_match(best)
                                          : oa_value_pack("[v]", oa_value_at(list, i)));
        shares |= best.count > 0;
        misses = best.count ? 0 : misses + 1;
        i += best.count ? best.count : 1;
    }
    OA_TRY(oa__made(pieces, err));
    *out = shares ? OA_MOVE(pieces) : NULL;
    return OA_OK;
}

oa_status oa__call_share_parts(oa_value **call, const oa_value *record, const oa_value *earlier,
                               int64_t distance, oa_error **err) {
    if (oa__field_is(*call, "kind", "tool"))
        return OA_OK;
    OA_AUTO(oa_value) request = oa_value_ref(oa_value_get(*call, "request"));
    OA_AUTO(oa_value) shared = NULL;
    for (size_t i = 0; i < oa_value_count(request); i++) {
        const oa_value *part = oa_value_at(request, i);
        const oa_value *old = oa_value_find(earlier, oa_value_key_at(request, i));
        bool is_list = oa_value_kind(part) == OA_KIND_LIST;
        OA_AUTO(oa_value) pieces = NULL;
        if (old && oa_value_equal(part, old))
            pieces = oa_value_new_bool(true);
        else if (is_list)
            OA_TRY(
                cut(part, oa_value_kind(old) == OA_KIND_LIST ? old : NULL, record, &pieces, err));
        if (!pieces)
            continue;
        OA_TRY(oa_value_put(&shared, oa_value_key_at(request, i), pieces, err));
        OA_TRY(oa_value_set_at(&request, i, oa_value_new_null(), err));
    }
    if (!shared)
        return OA_OK;
    oa__map_put_ref(call, "request", request);
    oa__map_put_ref(call, "shared", shared);
    if (earlier)
        oa__map_put(call, "earlier", oa_value_new_int(distance));
    return oa__made(*call, err);
}

static oa_status misfit(oa_error **err) {
    return oa_fail(err, OA_ERR_IO, "a stored call refers to something that the store lacks");
}

static oa_status append_piece(oa_value **list, const oa_value *piece, const oa_value *earlier,
                              const oa_value *record, oa_error **err) {
    if (oa_value_count(piece) == 1)
        return oa_value_append(list, oa_value_at(piece, 0), err);
    const oa_value *path = oa_value_at(piece, 0);
    const oa_value *from = oa_value_count(path) ? record : earlier;
    for (size_t i = 0; i < oa_value_count(path); i++)
        from = oa_value_at(from, (size_t)oa_value_int(oa_value_at(path, i)));
    size_t start = (size_t)oa_value_int(oa_value_at(piece, 1));
    size_t count = (size_t)oa_value_int(oa_value_at(piece, 2));
    if (oa_value_kind(from) != OA_KIND_LIST || start > oa_value_count(from) ||
        count > oa_value_count(from) - start)
        return misfit(err);
    OA_AUTO(oa_value) stretch = oa_value_ref(from);
    if (count < oa_value_count(from))
        OA_TRY(oa_value_slice(&stretch, start, start + count, err));
    if (*list)
        return oa_value_extend(list, stretch, err);
    *list = OA_MOVE(stretch);
    return OA_OK;
}

oa_status oa__call_restore_parts(oa_value **call, const oa_value *record, const oa_value *requests,
                                 oa_error **err) {
    const oa_value *shared = oa_value_get(*call, "shared");
    if (!shared)
        return OA_OK;
    size_t distance = (size_t)oa_value_int(oa_value_get(*call, "earlier"));
    const oa_value *earlier = oa_value_at(requests, oa_value_count(requests) - distance);
    OA_AUTO(oa_value) request = oa_value_ref(oa_value_get(*call, "request"));
    for (size_t i = 0; i < oa_value_count(shared); i++) {
        const oa_value *key = oa_value_key_at(shared, i);
        const oa_value *pieces = oa_value_at(shared, i);
        const oa_value *old = oa_value_find(earlier, key);
        OA_AUTO(oa_value) part = oa_value_bool(pieces) ? oa_value_ref(old) : NULL;
        for (size_t k = 0; k < oa_value_count(pieces); k++)
            OA_TRY(append_piece(&part, oa_value_at(pieces, k), old, record, err));
        if (!part)
            return misfit(err);
        OA_TRY(oa_value_put(&request, key, part, err));
    }
    oa__map_put_ref(call, "request", request);
    oa__map_drop(call, "shared");
    oa__map_drop(call, "earlier");
    return oa__made(*call, err);
}
