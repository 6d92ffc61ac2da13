/* Measures and shows how two values differ, for the error of a replay that misses. It compares
 * items by their place, and shows a text from just before its first change. What it shows is JSON,
 * so a control character in a prompt reaches no terminal. */
#include "graph/calls/difference.h"

#include "base/format/json.h"
#include "base/text.h"

#include <sys/param.h>

enum {
    MAX_SHOWN = 5,
    LEAD_BYTES = 30,
    EXCERPT_BYTES = 120,
    ABSENT_BYTES = 40 /* what a value counts for if it is no text, or only one side has it */
};

typedef struct comparison {
    size_t size;
    size_t count;
    oa__buffer path;
    oa__buffer *first_path, *text; /* NULL while only measuring */
} comparison;

static size_t common_start(const oa_value *left, const oa_value *right) {
    const char *a = oa_value_string(left);
    const char *b = oa_value_string(right);
    size_t most = a && b ? MIN(oa_value_count(left), oa_value_count(right)) : 0;
    size_t same = 0;
    while (same < most && a[same] == b[same])
        same++;
    return same;
}

static size_t changed_bytes(const oa_value *left, const oa_value *right) {
    if (!oa_value_string(left) || !oa_value_string(right))
        return ABSENT_BYTES;
    size_t start = common_start(left, right);
    size_t a = oa_value_count(left);
    size_t b = oa_value_count(right);
    for (; a > start && b > start && oa_value_string(left)[a - 1] == oa_value_string(right)[b - 1];
         b--)
        a--;
    return a + b - 2 * start;
}

static void write_excerpt(oa__buffer *out, const oa_value *value, size_t changed_at) {
    if (!value) {
        oa__buffer_append_string(out, "(absent)");
        return;
    }
    OA__BUFFER(json);
    if (!oa_value_string(value))
        oa__json_write(&json, value, 0);
    out->failed |= json.failed;
    const char *text = oa_value_string(value) ? oa_value_string(value) : oa__buffer_text(&json);
    size_t length = oa_value_string(value) ? oa_value_count(value) : json.length;
    size_t start = oa__utf8_floor(text, length, changed_at - MIN(changed_at, LEAD_BYTES));
    size_t end = oa__utf8_floor(text, length, MIN(length, start + EXCERPT_BYTES));
    oa__buffer_append_string(out, start > 0 ? "..." : "");
    if (oa_value_string(value))
        oa__json_write_string(out, text + start, end - start);
    else
        oa__buffer_append(out, text, end);
    oa__buffer_append_string(out, end < length ? "..." : "");
}

static void note(comparison *self, const oa_value *recorded, const oa_value *asked) {
    self->size += changed_bytes(recorded, asked);
    if (!self->text || ++self->count > MAX_SHOWN)
        return;
    const char *path = oa__buffer_text(&self->path);
    if (self->count == 1)
        oa__buffer_append_string(self->first_path, path);
    oa__buffer_format(self->text, "%s%s\n  recorded: ", self->count > 1 ? "\n" : "", path);
    write_excerpt(self->text, recorded, common_start(recorded, asked));
    oa__buffer_append_string(self->text, "\n  now:      ");
    write_excerpt(self->text, asked, common_start(recorded, asked));
}

static void compare(comparison *self, const oa_value *recorded, const oa_value *asked);

static void compare_item(comparison *self, const oa_value *recorded, const oa_value *asked,
                         const oa_value *key, size_t index) {
    size_t length = self->path.length;
    if (self->text && key)
        oa__buffer_format(&self->path, "%s%.64s", length ? "." : "", oa_value_string(key));
    else if (self->text)
        oa__buffer_format(&self->path, "[%zu]", index);
    compare(self, key ? oa_value_find(recorded, key) : oa_value_at(recorded, index),
            key ? oa_value_find(asked, key) : oa_value_at(asked, index));
    if (self->text)
        oa__buffer_truncate(&self->path, length);
}

static void compare(comparison *self, const oa_value *recorded, const oa_value *asked) {
    oa_kind kind = oa_value_kind(asked);
    bool alike = recorded && asked && oa_value_kind(recorded) == kind;
    if (alike && kind == OA_KIND_LIST) {
        for (size_t i = 0; i < MAX(oa_value_count(recorded), oa_value_count(asked)); i++)
            compare_item(self, recorded, asked, NULL, i);
    } else if (alike && kind == OA_KIND_MAP) {
        for (size_t i = 0; i < oa_value_count(asked); i++)
            compare_item(self, recorded, asked, oa_value_key_at(asked, i), i);
        for (size_t i = 0; i < oa_value_count(recorded); i++)
            if (!oa_value_find(asked, oa_value_key_at(recorded, i)))
                compare_item(self, recorded, asked, oa_value_key_at(recorded, i), i);
    } else if (!alike || !oa_value_equal(recorded, asked)) {
        note(self, recorded, asked);
    }
}

size_t oa__difference_size(const oa_value *recorded, const oa_value *asked) {
    comparison self = {0};
    compare(&self, recorded, asked);
    return self.size;
}

void oa__difference_write(const oa_value *recorded, const oa_value *asked, oa__buffer *first_path,
                          oa__buffer *text) {
    comparison self = {.first_path = first_path, .text = text};
    compare(&self, recorded, asked);
    if (self.count > MAX_SHOWN)
        oa__buffer_format(text, "\nand in %zu more places", self.count - MAX_SHOWN);
    text->failed |= self.path.failed;
    oa__buffer_free(&self.path);
}
