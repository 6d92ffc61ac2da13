/* The filters and methods of strings. builtin.c calls them, with their subject and arguments
 * prepared. Lengths and positions count characters, not bytes. */
#include "template/builtin.h"

#include "base/text.h"

#include <string.h>

enum {
    LOWER,
    UPPER,
    CAPITALIZED,
    TITLE
};

static oa_status give_text(oa__rendering *r, oa__substring text, oa_value **out) {
    return oa__jinja_give(r, oa_value_new_text(text.bytes, text.length), out);
}

static oa__substring between(oa__substring text, size_t start, size_t end) {
    return (oa__substring){text.bytes + start, end - start};
}

/* The length of the text if the needle is not there. */
static size_t find(oa__substring text, size_t from, oa__substring needle) {
    const char *found = memmem(text.bytes + from, text.length - from, needle.bytes, needle.length);
    return found ? (size_t)(found - text.bytes) : text.length;
}

static oa_status same(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return oa__jinja_give(call->r, oa_value_ref(subject), out);
}

static oa_status change_case(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    unsigned style = call->builtin->variant;
    oa__substring text = oa__substring_of(subject);
    OA__BUFFER(changed);
    bool upper = style != LOWER;
    for (size_t at = 0; at < text.length;) {
        uint32_t character = oa__utf8_next(text.bytes, &at);
        (upper ? oa__unicode_append_upper : oa__unicode_append_lower)(&changed, character);
        bool ends_word = oa__unicode_is_space(character) ||
                         (character > ' ' && character < 0x80 && strchr("-({[<", (int)character));
        upper = style == UPPER || (style == TITLE && ends_word);
    }
    return oa__buffer_to_value(&changed, out, call->r->err);
}

static oa_status strip(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return give_text(call->r,
                     oa__substring_strip(oa__substring_of(subject), call->builtin->variant,
                                         oa__builtin_argument(call, 0)),
                     out);
}

static oa_status replace(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA__BUFFER(old_text);
    OA_TRY(oa__jinja_print(call->r, &old_text, call->arguments[0]));
    OA_TRY(oa__buffer_check(&old_text, call->r->err));
    oa__substring old = {oa__buffer_text(&old_text), old_text.length};
    oa__substring text = oa__substring_of(subject);
    OA__BUFFER(replaced);
    size_t done = 0;
    for (size_t from = 0, left = (size_t)oa__builtin_int(call, 2, -1); left > 0; left--) {
        size_t found = find(text, from, old);
        if (found + old.length > text.length)
            break;
        OA_TRY(oa__jinja_write(call->r, &replaced, between(text, done, found)));
        OA_TRY(oa__jinja_print(call->r, &replaced, call->arguments[1]));
        done = found + old.length;
        if (done == text.length)
            break;
        from = old.length ? done : oa__substring_skip(text, done, 1);
    }
    OA_TRY(oa__jinja_write(call->r, &replaced, between(text, done, text.length)));
    return oa__buffer_to_value(&replaced, out, call->r->err);
}

static size_t find_space(oa__substring text) {
    size_t at = 0;
    for (size_t next = 0; at < text.length; at = next)
        if (oa__unicode_is_space(oa__utf8_next(text.bytes, &next)))
            break;
    return at;
}

static oa_status split(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__substring separator = oa__substring_of(call->arguments[0]);
    if (separator.bytes && !separator.length)
        return oa__jinja_fail(call->r, "the separator of `split` is empty");
    oa__substring rest = oa__substring_of(subject);
    *out = oa_value_new_list();
    for (size_t left = (size_t)oa__builtin_int(call, 1, -1);; left--) {
        if (!separator.bytes)
            rest = oa__substring_strip(rest, OA__STRIP_LEFT, NULL);
        if (!separator.bytes && !rest.length)
            return OA_OK;
        size_t end = rest.length;
        if (left > 0)
            end = separator.bytes ? find(rest, 0, separator) : find_space(rest);
        OA_TRY(oa__jinja_append_text(call->r, out, between(rest, 0, end)));
        if (end == rest.length)
            return OA_OK;
        rest = between(rest, end + separator.length, rest.length);
    }
}

/* Takes a line off the front of the text. Returns whether a line break ended it. */
static bool take_line(oa__substring *rest, oa__substring *line) {
    size_t end = 0;
    while (end < rest->length && rest->bytes[end] != '\n' && rest->bytes[end] != '\r')
        end++;
    *line = between(*rest, 0, end);
    if (end < rest->length)
        end += strncmp(rest->bytes + end, "\r\n", 2) == 0 ? 2 : 1;
    *rest = between(*rest, end, rest->length);
    return end > line->length;
}

static oa_status split_lines(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    *out = oa_value_new_list();
    for (oa__substring rest = oa__substring_of(subject), line; rest.length;) {
        take_line(&rest, &line);
        OA_TRY(oa__jinja_append_text(call->r, out, line));
    }
    return OA_OK;
}

static oa_status make_margin(const oa__builtin_call *call, oa_value **out) {
    const oa_value *width = oa__builtin_argument(call, 0);
    if (oa_value_kind(width) == OA_KIND_STRING)
        return same(call, width, out);
    OA_AUTO(oa_value) unit = NULL;
    OA_TRY(oa__jinja_give(call->r, oa_value_new_string(width ? " " : "    "), &unit));
    return width ? oa__jinja_calculate(call->r, OA__OP_MULTIPLY, unit, width, out)
                 : same(call, unit, out);
}

static oa_status indent(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    OA_AUTO(oa_value) margin = NULL;
    OA_TRY(make_margin(call, &margin));
    OA__BUFFER(indented);
    oa__substring rest = oa__substring_of(subject);
    for (bool first = true, more = true; more; first = false) {
        oa__substring line;
        more = take_line(&rest, &line);
        if (first ? oa__builtin_flag(call, 1) : line.length || oa__builtin_flag(call, 2))
            OA_TRY(oa__jinja_print(call->r, &indented, margin));
        OA_TRY(oa__jinja_write(call->r, &indented, line));
        oa__buffer_append(&indented, "\n", more);
    }
    return oa__buffer_to_value(&indented, out, call->r->err);
}

static oa_status shorten(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    oa__substring text = oa__substring_of(subject);
    oa__substring end = oa__builtin_argument(call, 2) ? oa__substring_of(call->arguments[2])
                                                      : (oa__substring){"...", 3};
    int64_t length = oa__builtin_int(call, 0, 255);
    int64_t leeway = oa__builtin_int(call, 3, 5);
    int64_t end_length = (int64_t)oa__utf8_count(end.bytes, end.length);
    if (length < end_length || leeway < 0)
        return oa__jinja_fail(call->r,
                              "`truncate` needs room for its ending, and no leeway below 0");
    if (oa__substring_skip(text, 0, (size_t)length + (size_t)leeway) == text.length)
        return same(call, subject, out);
    text.length = oa__substring_skip(text, 0, (size_t)(length - end_length));
    const char *space = memrchr(text.bytes, ' ', text.length);
    if (space && !oa__builtin_flag(call, 1))
        text.length = (size_t)(space - text.bytes);
    OA__BUFFER(shortened);
    oa__buffer_append(&shortened, text.bytes, text.length);
    oa__buffer_append(&shortened, end.bytes, end.length);
    return oa__buffer_to_value(&shortened, out, call->r->err);
}

static oa_status count_words(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    oa__substring text = oa__substring_of(subject);
    int64_t words = 0;
    bool was_in_word = false;
    for (size_t at = 0; at < text.length;) {
        bool in_word = oa__unicode_is_word(oa__utf8_next(text.bytes, &at));
        words += in_word && !was_in_word;
        was_in_word = in_word;
    }
    return oa__jinja_give(call->r, oa_value_new_int(words), out);
}

static oa_status escape(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&#34;", "&#39;"};
    oa__substring text = oa__substring_of(subject);
    OA__BUFFER(escaped);
    for (size_t i = 0; i < text.length; i++) {
        const char *found = memchr(special, text.bytes[i], sizeof special - 1);
        const char *piece = found ? entities[found - special] : text.bytes + i;
        OA_TRY(
            oa__jinja_write(call->r, &escaped, (oa__substring){piece, found ? strlen(piece) : 1}));
    }
    return oa__buffer_to_value(&escaped, out, call->r->err);
}

static bool has_affix(oa__substring text, oa__substring affix, unsigned side) {
    return affix.bytes && affix.length <= text.length &&
           memcmp(text.bytes + (side == OA__STRIP_LEFT ? 0 : text.length - affix.length),
                  affix.bytes, affix.length) == 0;
}

/* The argument is a string, or a list of which any will do. */
static oa_status match_affix(const oa__builtin_call *call, const oa_value *subject,
                             oa_value **out) {
    const oa_value *affixes = call->arguments[0];
    bool several = oa_value_kind(affixes) == OA_KIND_LIST;
    bool found = false;
    for (size_t i = 0; !found && i < (several ? oa_value_count(affixes) : 1); i++) {
        const oa_value *affix = several ? oa_value_at(affixes, i) : affixes;
        if (oa_value_kind(affix) != OA_KIND_STRING)
            return oa__jinja_fail(call->r, "`%s` takes strings, not %s", call->builtin->name,
                                  oa__jinja_type(affix));
        found =
            has_affix(oa__substring_of(subject), oa__substring_of(affix), call->builtin->variant);
    }
    return oa__jinja_give(call->r, oa_value_new_bool(found), out);
}

static oa_status format(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    return oa__jinja_format(call->r, subject, call->arguments[0], out);
}

#define FILTER OA__BUILTIN_FILTER, OA__SUBJECT_TEXT
#define METHOD OA__BUILTIN_METHOD, OA__SUBJECT_TEXT
#define BOTH OA__BUILTIN_FILTER_AND_METHOD, OA__SUBJECT_TEXT

const oa__builtin oa__jinja_text_builtins[] = {
    {"string", FILTER, same, ""},
    {"safe", FILTER, same, ""},
    {"lower", BOTH, change_case, "", {0}, LOWER},
    {"upper", BOTH, change_case, "", {0}, UPPER},
    {"capitalize", BOTH, change_case, "", {0}, CAPITALIZED},
    {"title", FILTER, change_case, "", {0}, TITLE},
    {"trim", FILTER, strip, "s", {"chars"}, OA__STRIP_BOTH},
    {"strip", METHOD, strip, "s", {"chars"}, OA__STRIP_BOTH},
    {"lstrip", METHOD, strip, "s", {"chars"}, OA__STRIP_LEFT},
    {"rstrip", METHOD, strip, "s", {"chars"}, OA__STRIP_RIGHT},
    {"replace", BOTH, replace, "AAi", {"old", "new", "count"}},
    {"split", METHOD, split, "si", {"sep", "maxsplit"}},
    {"splitlines", METHOD, split_lines, ""},
    {"startswith", METHOD, match_affix, "A", {"prefix"}, OA__STRIP_LEFT},
    {"endswith", METHOD, match_affix, "A", {"suffix"}, OA__STRIP_RIGHT},
    {"indent", FILTER, indent, "aaa", {"width", "first", "blank"}},
    {"truncate", FILTER, shorten, "iasi", {"length", "killwords", "end", "leeway"}},
    {"wordcount", FILTER, count_words, ""},
    {"escape", FILTER, escape, ""},
    {"e", FILTER, escape, ""},
    {"format", FILTER, format, "*"},
    {0},
};
