/* Says which cells writer.c guards, and takes the guard off again when table.c reads such a
 * file. A formula that already has apostrophes gets one more, so every text comes back as it was.
 */
#include "table/formula_guard.h"

#include <string.h>

/* A spreadsheet may drop spaces and control characters as it reads. A negative number is harmless,
 * and should stay a number. */
bool oa__needs_formula_guard(const oa_value *text) {
    const char *start = oa_value_string(text);
    const char *end = start + oa_value_count(text);
    while (*start == '\'')
        start++;
    const char *first = start;
    while (first < end && (unsigned char)*first <= ' ')
        first++;
    if (*first == '-' && first + 1 < end && first + 1 + strspn(first + 1, "0123456789.,") == end)
        return false;
    return *first == '=' || *first == '+' || *first == '-' || *first == '@' || *start == '\t' ||
           *start == '\r';
}

oa_status oa__remove_formula_guards(oa_value **cells, oa_error **err) {
    for (size_t i = 0; i < oa_value_count(*cells); i++) {
        const oa_value *cell = oa_value_at(*cells, i);
        if (*oa_value_string(cell) != '\'' || !oa__needs_formula_guard(cell))
            continue;
        OA_AUTO(oa_value) text =
            oa_value_new_text(oa_value_string(cell) + 1, oa_value_count(cell) - 1);
        OA_TRY(oa_value_set_at(cells, i, text, err));
    }
    return OA_OK;
}
