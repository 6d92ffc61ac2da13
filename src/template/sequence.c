/* Indexes, slices and iterates over values, for evaluate.c, render.c and the built-ins. As in
 * Python, a string is a sequence of characters, not of bytes. */
#include "template/render.h"

#include "base/memory.h"
#include "base/text.h"

static bool is_integer(const oa_value *value) {
    return oa_value_kind(value) == OA_KIND_INT || oa_value_kind(value) == OA_KIND_BOOL;
}

static oa_status measure(oa__rendering *r, const oa_value *sequence, int64_t *out) {
    oa__substring text = oa__substring_of(sequence);
    *out = (int64_t)(text.bytes ? oa__utf8_count(text.bytes, text.length) : text.length);
    return oa__jinja_spend(r, text.bytes ? text.length / OA__JINJA_BYTES_PER_STEP : 0);
}

/* Moves a byte offset by a number of characters, either way, and stops at the ends. */
static size_t move(oa__substring text, size_t offset, int64_t characters) {
    for (; characters < 0 && offset > 0; characters++)
        offset = oa__utf8_floor(text.bytes, text.length, offset - 1);
    return characters > 0 ? oa__substring_skip(text, offset, (size_t)characters) : offset;
}

static oa_status pick_characters(oa__rendering *r, oa__substring text, int64_t start, int64_t step,
                                 size_t count, oa_value **out) {
    OA__BUFFER(picked);
    size_t offset = move(text, 0, start);
    if (step == 1)
        oa__buffer_append(&picked, text.bytes + offset,
                          oa__substring_skip(text, offset, count) - offset);
    for (size_t i = 0; step != 1 && i < count; i++, offset = move(text, offset, step))
        oa__buffer_append(&picked, text.bytes + offset, move(text, offset, 1) - offset);
    return oa__buffer_to_value(&picked, out, r->err);
}

oa_status oa__jinja_member(oa__rendering *r, const oa_value *container, const oa_value *key,
                           oa_value **out) {
    if (oa_value_kind(key) == OA_KIND_STRING)
        *out = oa_value_ref(oa_value_find(container, key));
    if (!is_integer(key) || oa_value_kind(container) == OA_KIND_MAP)
        return OA_OK;
    int64_t length = 0;
    OA_TRY(measure(r, container, &length));
    int64_t index = oa__jinja_int(key) + (oa__jinja_int(key) < 0 ? length : 0);
    if (index < 0 || index >= length)
        return OA_OK;
    if (oa_value_kind(container) == OA_KIND_STRING)
        return pick_characters(r, oa__substring_of(container), index, 1, 1, out);
    *out = oa_value_ref(oa_value_at(container, (size_t)index));
    return OA_OK;
}

size_t oa__jinja_range_count(int64_t start, int64_t stop, int64_t step) {
    if (step > 0 ? start >= stop : start <= stop)
        return 0;
    uint64_t span = (uint64_t)stop - (uint64_t)start;
    return 1 + (step > 0 ? (span - 1) / (uint64_t)step : (0 - span - 1) / (0 - (uint64_t)step));
}

static int64_t clamp_bound(const oa_value *bound, int64_t length, int64_t step, bool is_start) {
    int64_t lowest = step > 0 ? 0 : -1;
    int64_t highest = length + lowest;
    if (oa_value_kind(bound) == OA_KIND_NULL)
        return is_start == (step > 0) ? lowest : highest;
    int64_t index = oa__jinja_int(bound) + (oa__jinja_int(bound) < 0 ? length : 0);
    if (index < lowest)
        return lowest;
    return index > highest ? highest : index;
}

oa_status oa__jinja_slice(oa__rendering *r, const oa_value *sequence, oa_value *const bounds[3],
                          oa_value **out) {
    oa_kind kind = oa_value_kind(sequence);
    if (kind != OA_KIND_LIST && kind != OA_KIND_STRING)
        return oa__jinja_fail(r, "cannot slice %s", oa__jinja_type(sequence));
    for (size_t i = 0; i < 3; i++)
        if (oa_value_kind(bounds[i]) != OA_KIND_NULL && !is_integer(bounds[i]))
            return oa__jinja_fail(r, "a slice takes integers, not %s", oa__jinja_type(bounds[i]));
    int64_t step = is_integer(bounds[2]) ? oa__jinja_int(bounds[2]) : 1;
    if (step == 0)
        return oa__jinja_fail(r, "the step of a slice cannot be 0");
    int64_t length = 0;
    OA_TRY(measure(r, sequence, &length));
    int64_t start = clamp_bound(bounds[0], length, step, true);
    size_t count = oa__jinja_range_count(start, clamp_bound(bounds[1], length, step, false), step);
    if (kind == OA_KIND_STRING)
        return pick_characters(r, oa__substring_of(sequence), start, step, count, out);
    OA_TRY(oa__jinja_spend(r, count));
    *out = oa_value_new_list();
    for (int64_t i = 0; i < (int64_t)count; i++)
        OA_TRY(oa_value_append(out, oa_value_at(sequence, (size_t)(start + (i * step))), r->err));
    return OA_OK;
}

oa_status oa__jinja_append_text(oa__rendering *r, oa_value **list, oa__substring text) {
    OA_TRY(oa__jinja_spend(r, 1 + (text.length / OA__JINJA_BYTES_PER_STEP)));
    return oa_value_append_take(list, OA_TEMP(oa_value_new_text(text.bytes, text.length)), r->err);
}

oa_status oa__jinja_items(oa__rendering *r, const oa_value *value, oa_value **out) {
    oa_kind kind = oa_value_kind(value);
    if (kind != OA_KIND_LIST && kind != OA_KIND_MAP && kind != OA_KIND_STRING)
        return oa__jinja_fail(r, "expected a list, not %s", oa__jinja_type(value));
    oa__substring text = oa__substring_of(value);
    *out = kind == OA_KIND_LIST ? oa_value_ref(value) : oa_value_new_list();
    OA_TRY(oa__jinja_spend(r, text.bytes ? 0 : oa_value_count(value)));
    for (size_t i = 0; kind == OA_KIND_MAP && i < oa_value_count(value); i++)
        OA_TRY(oa_value_append(out, oa_value_key_at(value, i), r->err));
    for (size_t at = 0, next = 0; text.bytes && at < text.length; at = next) {
        oa__utf8_next(text.bytes, &next);
        OA_TRY(oa__jinja_append_text(r, out, (oa__substring){text.bytes + at, next - at}));
    }
    return OA_OK;
}
