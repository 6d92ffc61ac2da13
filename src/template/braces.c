/* Finds names in single braces in a template's text, as in Python's "{name}". The pipeline loader
 * calls it, to tell an author who meant "{{ name }}". It reads a template that has compiled. */
#include "template/syntax.h"

#include "base/memory.h"

#include <string.h>

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* The length of the name in `{name}`, `{ name }` or `{name.key}`, or 0. What comes before a brace
 * can show that it is TeX's, a pattern's or a route's: `\frac{a}{b}`, `\d{n}`, `/users/{id}`. */
static size_t braced_name(const char *text, const char *brace, const char **name) {
    if (brace > text && strchr(NAME_BYTES "}])^\\/", brace[-1]))
        return 0;
    *name = brace + 1 + strspn(brace + 1, " ");
    const char *end = *name + strspn(*name, NAME_BYTES ".[]");
    return end[strspn(end, " ")] == '}' ? strspn(*name, NAME_BYTES) : 0;
}

static oa_status search(const oa__template *compiled, const oa__syntax *node, const oa_value *known,
                        oa_value **found, oa_error **err) {
    const char *text = oa_value_string(node->value);
    for (const char *brace = text; (brace = strchr(brace, '{')); brace++) {
        const char *start = brace;
        size_t length = braced_name(text, brace, &start);
        OA_AUTO(oa_value) name = oa_value_new_text(start, length);
        OA_TRY(oa__made(name, err));
        if (!length || !oa_value_find(known, name) || oa_value_find(*found, name) ||
            oa_value_find(compiled->outermost->variables, name))
            continue;
        oa__source_place place = OA__SOURCE_START;
        oa__jinja_locate(compiled, node->offset + (size_t)(brace - text), &place);
        OA_AUTO(oa_value) where = oa_value_pack(
            "{s:v?, s:I, s:I, s:I}", "file", compiled->name, "offset", (int64_t)place.offset,
            "line", (int64_t)place.line, "column", (int64_t)place.column);
        OA_TRY(oa__made(where, err));
        OA_TRY(oa_value_put(found, name, where, err));
    }
    return OA_OK;
}

oa_status oa__template_braced_names(const oa__template *compiled, const oa_value *known,
                                    oa_value **out, oa_error **err) {
    OA_AUTO(oa_value) found = NULL;
    for (size_t i = 0; i <= oa_value_count(compiled->included_names); i++) {
        const oa__template *part = i ? compiled->included[i - 1] : compiled;
        for (const oa__syntax *node = part->newest; node; node = node->older)
            if (node->is_plain_text)
                OA_TRY(search(part, node, known, &found, err));
    }
    *out = OA_MOVE(found);
    return OA_OK;
}
