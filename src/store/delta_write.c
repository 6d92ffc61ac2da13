/* Writes the delta between two records, for sql_save.c. It finds what changed by comparing
 * pointers.
 *
 * A value is usually derived from the one that stood in its place. But entering a subgraph moves
 * the state into `parent_states` and lends its fields to the new one, and a fan-out's progress
 * moves up when another's ends. So the top levels may also build on a value from another place. */
#include "store/delta.h"

#include "base/format/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/value/items.h"
#include "base/value/value.h"

#include <math.h>
#include <string.h>

enum {
    SHORT_STRING_BYTES = 32, /* costs less to write again than to point at */
    SHORT_LIST_ITEMS = 16,   /* is compared item by item even if no item is shared */
    SMALL_ITEM_PARTS = 16,   /* an item with no more costs less to write than to compare */
    STRAY_DIFFERENCES = 8    /* allowed before a source that shares nothing is given up */
};

/* The fields of a record whose contents move, and how far down. */
static const struct {
    const char *name;
    size_t levels;
} MOVING_FIELDS[] = {{"state", 2}, {"parent_states", 3}, {"fan_out_progress", 3}};

/* A value of the old record, with the indexes that lead to it; with none, it is in place. */
typedef struct source {
    const oa_value *value;
    size_t path[OA__DELTA_MAX_PATH];
    size_t length;
} source;

typedef struct writer {
    oa__buffer *out;
    source *sources;
    size_t count;
    size_t capacity;
} writer;

static bool is_container(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_LIST || oa_value_kind(value) == OA_KIND_MAP;
}

static bool is_worth_sharing(const oa_value *value) {
    return oa_value_count(value) > (is_container(value) ? 0 : SHORT_STRING_BYTES);
}

/* Whether the value has at most `*budget` parts, none of them a long string. */
static bool is_small(const oa_value *value, size_t *budget) {
    size_t count = oa_value_count(value);
    if (!is_container(value))
        return count <= SHORT_STRING_BYTES;
    if (count > *budget)
        return false;
    *budget -= count;
    for (size_t i = 0; i < count; i++)
        if (!is_small(oa_value_at(value, i), budget))
            return false;
    return true;
}

static void collect_sources(writer *w, source found, size_t levels) {
    if (!is_worth_sharing(found.value))
        return;
    if (OA__RESERVE(w->sources, w->capacity, w->count + 1, NULL) != OA_OK) {
        w->out->failed = true;
        return;
    }
    w->sources[w->count++] = found;
    if (found.length == levels || !is_container(found.value))
        return;
    source child = found;
    child.length++;
    for (size_t i = 0; i < oa_value_count(found.value); i++) {
        child.value = oa_value_at(found.value, i);
        child.path[found.length] = i;
        collect_sources(w, child, levels);
    }
}

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

static size_t unshared_bytes(const oa_value *value, const oa_value *base) {
    size_t length = oa_value_count(value);
    size_t kept = oa_value_count(base);
    bool extends = kept <= length && !memcmp(oa_value_string(value), oa_value_string(base), kept);
    return extends ? length - kept : length;
}

/* How many of the value's items `base` does not have in place. It gives SIZE_MAX as soon as they
 * exceed `bound`, or exceed the shared ones by `patience`. */
static size_t count_unshared(const oa_value *value, const oa_value *base, size_t bound,
                             size_t patience) {
    if (oa_value_kind(base) != oa_value_kind(value))
        return SIZE_MAX;
    if (!is_container(value))
        return unshared_bytes(value, base);
    size_t common = smaller(oa_value_count(value), oa_value_count(base));
    size_t added = oa_value_count(value) - common;
    size_t changed = 0;
    for (size_t i = 0; (i = oa__value_next_difference(value, base, i)) < common; i++) {
        size_t shared = i - changed++;
        if (added + changed > bound || (changed > shared && changed - shared > patience))
            return SIZE_MAX;
    }
    return added + changed;
}

/* The source that shares the most with the value, if it shares anything. The caller weighs the one
 * in place. */
static source closest_source(const writer *w, const oa_value *value, const oa_value *in_place,
                             size_t *unshared) {
    for (size_t i = 0; i < w->count; i++) {
        if (w->sources[i].value == value) {
            *unshared = 0;
            return w->sources[i];
        }
    }
    source best = {0};
    for (size_t i = 0; i < w->count; i++) {
        if (w->sources[i].value == in_place)
            continue;
        size_t cost = count_unshared(value, w->sources[i].value, *unshared, STRAY_DIFFERENCES);
        if (cost < *unshared) {
            *unshared = cost;
            best = w->sources[i];
        }
    }
    return best;
}

/* What to derive a value from. The source has no value if nothing will do. */
static source choose_base(const writer *w, const oa_value *value, const oa_value *in_place,
                          size_t level) {
    size_t count = oa_value_count(value);
    size_t unshared = count;
    source best = {0};
    if (level > 0 && level <= OA__DELTA_MAX_PATH)
        best = closest_source(w, value, in_place, &unshared);
    size_t cost = count_unshared(value, in_place, unshared, SIZE_MAX);
    if (cost > unshared)
        return best;
    /* With no item shared, the items themselves may still be derived from the old ones. */
    bool promising = cost < count || oa_value_kind(value) == OA_KIND_MAP ||
                     (oa_value_kind(value) == OA_KIND_LIST && count <= SHORT_LIST_ITEMS);
    return (source){.value = promising ? in_place : NULL};
}

static bool is_same_leaf(const oa_value *value, const oa_value *old) {
    return old && oa_value_kind(value) == oa_value_kind(old) && oa_value_equal(value, old) &&
           !signbit(oa_value_float(value)) == !signbit(oa_value_float(old));
}

static void write_index(oa__buffer *out, char separator, size_t index) {
    oa__buffer_append_byte(out, separator);
    oa__text_append_int(out, (int64_t)index);
}

static void write_literal(oa__buffer *out, const oa_value *value) {
    bool wrapped = oa_value_kind(value) == OA_KIND_LIST;
    oa__buffer_append_string(out, wrapped ? "[" : "");
    oa__json_write(out, value, 0);
    oa__buffer_append_string(out, wrapped ? "]" : "");
}

static void write_base(oa__buffer *out, const source *base, oa_kind kind) {
    if (!base->value)
        oa__buffer_format(out, "\"%s\"", oa_kind_name(kind));
    else if (base->length == 0)
        oa__buffer_append_string(out, "null");
    for (size_t i = 0; i < base->length; i++)
        write_index(out, i ? ',' : '[', base->path[i]);
    if (base->length)
        oa__buffer_append_byte(out, ']');
}

/* How much of the base is kept: its bytes, its items, or its entries while the keys agree. */
static size_t count_kept(const oa_value *value, const oa_value *base) {
    size_t common = smaller(oa_value_count(value), oa_value_count(base));
    if (oa_value_kind(value) != OA_KIND_MAP || common == 0)
        return common;
    size_t i = oa__value_next_difference(value, base, 0);
    while (i < common && oa_value_equal(oa_value_key_at(value, i), oa_value_key_at(base, i)))
        i = oa__value_next_difference(value, base, i + 1);
    return i;
}

/* How many items a list begins with that `old` ends with, having lost its first ones as a bounded
 * history does. 0 unless they are at least half of the list. */
static size_t count_slid(const oa_value *value, const oa_value *old) {
    if (oa_value_kind(value) != OA_KIND_LIST || oa_value_kind(old) != OA_KIND_LIST)
        return 0;
    size_t dropped = 0;
    while (dropped < oa_value_count(old) && oa_value_at(old, dropped) != oa_value_at(value, 0))
        dropped++;
    size_t kept = oa_value_count(old) - dropped;
    if (dropped == 0 || 2 * kept < oa_value_count(value))
        return 0;
    for (size_t i = 0; i < kept; i++)
        if (oa_value_at(value, i) != oa_value_at(old, dropped + i))
            return 0;
    return kept;
}

static bool write_edit(writer *w, const oa_value *value, const oa_value *in_place, size_t level);

static bool write_item(writer *w, const oa_value *value, const oa_value *base, size_t index,
                       size_t level) {
    const oa_value *key = oa_value_key_at(value, index);
    if (key) {
        oa__buffer_append_byte(w->out, ',');
        oa__json_write(w->out, key, 0);
    } else {
        write_index(w->out, ',', index);
    }
    oa__buffer_append_byte(w->out, ',');
    const oa_value *in_place = key ? oa_value_find(base, key) : oa_value_at(base, index);
    const oa_value *item = oa_value_at(value, index);
    /* A small item of a list, such as a step, is written whole, unless it may be unchanged. */
    if (key || !is_container(item) || !is_small(item, &(size_t){SMALL_ITEM_PARTS}) ||
        oa_value_equal(item, in_place))
        return write_edit(w, item, in_place, level + 1);
    write_literal(w->out, item);
    return true;
}

/* Returns whether it had anything to write. */
static bool write_changes(writer *w, const oa_value *value, const oa_value *base, size_t kept,
                          size_t level) {
    size_t start = w->out->length;
    size_t count = oa_value_count(value);
    if (!is_container(value) && kept < count) {
        oa__buffer_append_byte(w->out, ',');
        oa__json_write_string(w->out, oa_value_string(value) + kept, count - kept);
    } else if (is_container(value)) {
        for (size_t i = 0; i < kept && (i = oa__value_next_difference(value, base, i)) < kept;
             i++) {
            size_t mark = w->out->length;
            if (!write_item(w, value, base, i, level))
                oa__buffer_truncate(w->out, mark);
        }
        for (size_t i = kept; i < count; i++)
            write_item(w, value, base, i, level);
    }
    return w->out->length > start;
}

static void write_slide(writer *w, const oa_value *value, const oa_value *old, size_t kept,
                        size_t level) {
    oa__buffer_format(w->out, "[null,-%zu", kept);
    for (size_t i = kept; i < oa_value_count(value); i++)
        write_item(w, value, old, i, level);
    oa__buffer_append_byte(w->out, ']');
}

/* How many items a long list has before it goes on as one of the sources does, or 0. */
static size_t count_leading(const writer *w, const oa_value *value) {
    if (oa_value_kind(value) != OA_KIND_LIST || oa_value_count(value) <= SHORT_LIST_ITEMS)
        return 0;
    for (size_t leading = 1; leading < SHORT_LIST_ITEMS; leading++)
        for (size_t i = 0; i < w->count; i++)
            if (oa_value_kind(w->sources[i].value) == OA_KIND_LIST &&
                oa_value_at(w->sources[i].value, 0) == oa_value_at(value, leading) &&
                oa_value_at(w->sources[i].value, 1) == oa_value_at(value, leading + 1))
                return leading;
    return 0;
}

/* Whether the value has the very items of the whole list, from `start` on. */
static bool holds_list(const oa_value *value, size_t start, const oa_value *list) {
    const oa_value *const *theirs = NULL;
    size_t done = 0;
    for (size_t count; (count = oa__list_items(list, done, &theirs)); done += count) {
        const oa_value *const *ours = NULL;
        count = smaller(count, oa__list_items(value, start + done, &ours));
        if (count == 0 ||
            memcmp((const void *)ours, (const void *)theirs, count * sizeof(void *)) != 0)
            return false;
    }
    return done > 0;
}

/* The items from `start` on, built on a source if they begin with one. NULL if memory ran out. */
static oa_value *items_from(const writer *w, const oa_value *value, size_t start) {
    OA_AUTO(oa_value) rest = NULL;
    for (size_t i = 0; !rest && i < w->count; i++)
        if (holds_list(value, start, w->sources[i].value))
            rest = oa_value_ref(w->sources[i].value);
    OA_AUTO(oa_value) tail = oa_value_ref(value);
    if (oa_value_slice(&tail, start + oa_value_count(rest), SIZE_MAX, NULL) ||
        oa_value_extend(&rest, tail, NULL))
        return NULL;
    return OA_MOVE(rest);
}

/* An agent keeps its system prompt and the whole history as one list. */
static void write_joined(writer *w, const oa_value *value, size_t leading, size_t level) {
    OA_AUTO(oa_value) head = oa_value_ref(value);
    OA_AUTO(oa_value) rest = items_from(w, value, leading);
    if (!rest || oa_value_slice(&head, 0, leading, NULL)) {
        w->out->failed = true;
        return;
    }
    oa__buffer_append_string(w->out, "[\"join\",");
    oa__json_write(w->out, head, 0);
    oa__buffer_append_byte(w->out, ',');
    write_edit(w, rest, NULL, level);
    oa__buffer_append_byte(w->out, ']');
}

/* Always writes an edit, and returns false if it only gives again what was in place. */
static bool write_edit(writer *w, const oa_value *value, const oa_value *in_place, size_t level) {
    if (!is_worth_sharing(value) && level > 0) {
        write_literal(w->out, value);
        return !is_same_leaf(value, in_place);
    }
    size_t slid = count_slid(value, in_place);
    if (slid) {
        write_slide(w, value, in_place, slid, level);
        return true;
    }
    source base = choose_base(w, value, in_place, level);
    size_t leading = base.value || level > OA__DELTA_MAX_PATH ? 0 : count_leading(w, value);
    if (leading) {
        write_joined(w, value, leading, level);
        return true;
    }
    bool may_hold_sources = is_container(value) && level < OA__DELTA_MAX_PATH &&
                            (oa_value_kind(value) == OA_KIND_MAP || level == 1 ||
                             oa_value_count(value) <= SHORT_LIST_ITEMS);
    if (!base.value && !may_hold_sources) {
        write_literal(w->out, value);
        return true;
    }
    size_t kept = count_kept(value, base.value);
    oa__buffer_append_byte(w->out, '[');
    write_base(w->out, &base, oa_value_kind(value));
    write_index(w->out, ',', kept);
    bool changed = write_changes(w, value, base.value, kept, level);
    oa__buffer_append_byte(w->out, ']');
    return changed || base.length > 0 || kept != oa_value_count(base.value);
}

bool oa__delta_fits(const oa_value *record) {
    return oa__value_depth(record) < OA_VALUE_MAX_DEPTH - 1;
}

void oa__delta_write(oa__buffer *out, const oa_value *old, const oa_value *record) {
    writer w = {.out = out};
    for (size_t i = 0; i < OA__COUNT(MOVING_FIELDS); i++) {
        const char *name = MOVING_FIELDS[i].name;
        size_t index = oa__value_index_of(old, name, strlen(name));
        collect_sources(&w, (source){oa_value_at(old, index), {index}, 1}, MOVING_FIELDS[i].levels);
    }
    write_edit(&w, record, old, 0);
    oa__free(w.sources);
}

oa_status oa__delta_share(oa_value **value, const oa_value *old, oa_error **err) {
    if (!old || oa_value_kind(*value) != oa_value_kind(old))
        return OA_OK;
    bool same = is_container(old) ? oa_value_count(*value) == oa_value_count(old)
                                  : is_same_leaf(*value, old);
    for (size_t i = 0; is_container(old) && i < oa_value_count(*value); i++) {
        const oa_value *key = oa_value_key_at(*value, i);
        OA_AUTO(oa_value) item = oa_value_ref(oa_value_at(*value, i));
        OA_TRY(oa__delta_share(&item, key ? oa_value_find(old, key) : oa_value_at(old, i), err));
        OA_TRY(oa_value_set_at(value, i, item, err));
        same = same && item == oa_value_at(old, i) &&
               (!key || oa_value_equal(key, oa_value_key_at(old, i)));
    }
    if (same)
        oa__value_assign(value, old);
    return OA_OK;
}
