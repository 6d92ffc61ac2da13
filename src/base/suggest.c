/* Finds the name that a user probably meant, for the errors of the pipeline loader and of forks. It
 * compares bytes, and only the start of a long name. */
#include "base/suggest.h"

#include "base/buffer.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_COMPARED_BYTES = 64,
    MAX_LISTED_NAMES = 20
};

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

static bool same_letter(const char *left, const char *right) {
    return !strncasecmp(left, right, 1);
}

size_t oa__edit_distance(const char *left, const char *right) {
    size_t rows = strnlen(left, MAX_COMPARED_BYTES);
    size_t columns = strnlen(right, MAX_COMPARED_BYTES);
    uint8_t edits[MAX_COMPARED_BYTES + 1][MAX_COMPARED_BYTES + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best =
                    least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                          edits[i - 1][j - 1] + (size_t)!same_letter(left + i - 1, right + j - 1));
            if (i > 1 && j > 1 && same_letter(left + i - 1, right + j - 2) &&
                same_letter(left + i - 2, right + j - 1))
                best = least(best, (size_t)edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[rows][columns];
}

static const char *name_at(const oa_value *known, size_t index) {
    return oa_value_string(oa_value_kind(known) == OA_KIND_MAP ? oa_value_key_at(known, index)
                                                               : oa_value_at(known, index));
}

/* A name that begins another counts as near, as `timeout` is to `timeout_s`. */
const char *oa__nearest_name(const char *name, const oa_value *known) {
    size_t allowed = (strlen(name) + 1) / 3;
    size_t best = allowed + 1;
    const char *found = NULL;
    for (size_t i = 0; i < oa_value_count(known); i++) {
        const char *candidate = name_at(known, i);
        size_t distance = oa__edit_distance(name, candidate);
        size_t shared = least(strlen(name), strlen(candidate));
        if (shared >= 3 && !strncasecmp(name, candidate, shared))
            distance = least(distance, allowed);
        if (distance < best) {
            best = distance;
            found = candidate;
        }
    }
    return found;
}

oa_status oa__fail_unknown(const char *what, const char *name, const oa_value *known,
                           oa_error **err) {
    OA__BUFFER(advice);
    size_t count = oa_value_count(known);
    const char *near = oa__nearest_name(name, known);
    if (near)
        oa__buffer_format(&advice, "; did you mean \"%s\"?", near);
    else if (count == 0)
        oa__buffer_append_string(&advice, "; none is declared");
    for (size_t i = 0; !near && count <= MAX_LISTED_NAMES && i < count; i++)
        oa__buffer_format(&advice, "%s%s", i ? ", " : "; the choices are ", name_at(known, i));
    OA_TRY(oa__buffer_check(&advice, err));
    return oa_fail(err, OA_ERR_INVALID, "unknown %s \"%.80s\"%s", what, name,
                   oa__buffer_text(&advice));
}
