/* Reads text as the value that it spells, for checks. A CSV file has only text, so `urgent ==
 * case.urgent` would otherwise be false for every case, and say nothing of why. operators.c and the
 * checks' filters call it. */
#include "template/render.h"

#include "base/value/builders.h"

#include <strings.h>

static bool spells(oa__substring text, const char *word, size_t length) {
    return text.length == length && !strncasecmp(text.bytes, word, length);
}

oa_status oa__jinja_read_cell(oa__rendering *r, const oa_value *cell, oa_value **out) {
    if (!oa_value_string(cell))
        return oa__jinja_give(r, oa_value_pack("v", cell), out);
    OA_TRY(oa__jinja_spend_on(r, cell));
    oa__substring text = oa__substring_strip(oa__substring_of(cell), OA__STRIP_BOTH, NULL);
    if (text.length == 0 || spells(text, "null", 4))
        return oa__jinja_give(r, oa_value_new_null(), out);
    if (spells(text, "true", 4) || spells(text, "yes", 3))
        return oa__jinja_give(r, oa_value_new_bool(true), out);
    if (spells(text, "false", 5) || spells(text, "no", 2))
        return oa__jinja_give(r, oa_value_new_bool(false), out);
    oa_value *parsed = oa__json_or_null(text.bytes, text.length);
    bool is_text = parsed && oa_value_kind(parsed) == OA_KIND_NULL;
    return oa__jinja_give(r, is_text ? oa_value_ref(cell) : parsed, out);
}

oa_status oa__jinja_match_cell(oa__rendering *r, oa_value **cell, const oa_value *other) {
    if (!r->compiled->compares_cells || !oa_value_string(*cell) || oa_value_string(other))
        return OA_OK;
    OA_AUTO(oa_value) text = OA_MOVE(*cell);
    return oa__jinja_read_cell(r, text, cell);
}

void oa__template_compare_cells(oa__template *compiled) {
    compiled->compares_cells = true;
}
