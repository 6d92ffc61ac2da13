/* Parses a template's text, tags and blocks, for template.c. Between tags, the parser's `end` is
 * where the text resumes. */
#include "template/parser.h"

#include "base/value/value.h"
#include "template/unicode.h"

#include <string.h>

static oa_status parse_body(oa__jinja_parser *parser, oa__syntax **out);

static size_t skip_space(const oa__jinja_parser *parser, size_t at) {
    oa__substring rest = {parser->source + at, parser->length - at};
    return parser->length - oa__substring_strip(rest, OA__STRIP_LEFT, NULL).length;
}

/* The length if it is not there. */
static size_t find(const oa__jinja_parser *parser, size_t from, const char *text) {
    const char *found = memmem(parser->source + from, parser->length - from, text, strlen(text));
    return found ? (size_t)(found - parser->source) : parser->length;
}

static size_t find_tag(const oa__jinja_parser *parser) {
    size_t at = find(parser, parser->end, "{");
    while (at < parser->length &&
           !(parser->source[at + 1] && strchr("{%#", parser->source[at + 1])))
        at = find(parser, at + 1, "{");
    return at;
}

/* Where the inside of the tag at `tag` begins, after any whitespace control. */
static size_t inside(const oa__jinja_parser *parser, size_t tag) {
    return tag + 2 + (parser->source[tag + 2] == '-' || parser->source[tag + 2] == '+');
}

static oa_status open_tag(oa__jinja_parser *parser, size_t tag) {
    parser->closing = parser->source[tag + 1] == '{' ? "}}" : "%}";
    parser->end = inside(parser, tag);
    return oa__jinja_advance(parser);
}

static oa_status close_tag(oa__jinja_parser *parser) {
    if (parser->token != OA__TOKEN_END || parser->start == parser->length)
        return oa__jinja_refuse(parser, parser->start, "expected `%s`", parser->closing);
    if (parser->source[parser->start] == '-')
        parser->end = skip_space(parser, parser->end);
    return OA_OK;
}

/* Moves past a tag that holds one word. */
static oa_status close_word(oa__jinja_parser *parser) {
    OA_TRY(oa__jinja_advance(parser));
    return close_tag(parser);
}

static oa_status close_block(oa__jinja_parser *parser, const oa__syntax *block, const char *word) {
    if (oa__jinja_at(parser, word))
        return close_word(parser);
    if (parser->token != OA__TOKEN_END)
        return oa__jinja_refuse(parser, parser->start, "expected `%s`", word);
    return oa__jinja_refuse(parser, block->offset, "this block has no `%s`", word);
}

/* The text up to the tag at `tag`, or to the end. Leaves `*out` NULL if there is none. */
static oa_status parse_text(oa__jinja_parser *parser, size_t tag, oa__syntax **out) {
    oa__substring text = {parser->source + parser->end, tag - parser->end};
    if (tag < parser->length && parser->source[tag + 2] == '-')
        text = oa__substring_strip(text, OA__STRIP_RIGHT, NULL);
    if (!text.length)
        return OA_OK;
    return oa__jinja_literal(parser, parser->end, oa_value_new_text(text.bytes, text.length), out);
}

static oa_status skip_comment(oa__jinja_parser *parser, size_t tag) {
    size_t closing = find(parser, inside(parser, tag), "#}");
    if (closing == parser->length)
        return oa__jinja_refuse(parser, tag, "the comment has no `#}`");
    bool strips = closing > inside(parser, tag) && parser->source[closing - 1] == '-';
    parser->end = strips ? skip_space(parser, closing + 2) : closing + 2;
    return OA_OK;
}

static oa_status parse_raw(oa__jinja_parser *parser, oa__syntax **out) {
    size_t offset = parser->start;
    OA_TRY(close_word(parser));
    size_t tag = find(parser, parser->end, "{%");
    while (tag < parser->length &&
           strncmp(parser->source + skip_space(parser, inside(parser, tag)), "endraw", 6) != 0)
        tag = find(parser, tag + 2, "{%");
    if (tag == parser->length)
        return oa__jinja_refuse(parser, offset, "this block has no `endraw`");
    OA_TRY(parse_text(parser, tag, out));
    OA_TRY(open_tag(parser, tag));
    return close_word(parser);
}

static oa_status parse_print(oa__jinja_parser *parser, oa__syntax **out) {
    oa__syntax *expression = NULL;
    OA_TRY(oa__jinja_parse_expression(parser, &expression));
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_PRINT, expression->offset, expression, NULL, out));
    return close_tag(parser);
}

static oa_status parse_else(oa__jinja_parser *parser, oa__syntax **out) {
    if (!oa__jinja_at(parser, "else"))
        return OA_OK;
    OA_TRY(close_word(parser));
    return parse_body(parser, out);
}

static oa_status parse_if(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_IF, parser->start, NULL, NULL, out));
    oa__syntax **operands = (*out)->operands;
    OA_TRY(oa__jinja_advance(parser));
    OA_TRY(oa__jinja_parse_expression(parser, &operands[0]));
    OA_TRY(close_tag(parser));
    OA_TRY(parse_body(parser, &operands[1]));
    if (oa__jinja_at(parser, "elif"))
        return oa__jinja_descend(parser, parse_if, &operands[2]);
    OA_TRY(parse_else(parser, &operands[2]));
    return close_block(parser, *out, "endif");
}

/* Starts a `for` or a `set` with its target: a name, or several to unpack into. */
static oa_status parse_target(oa__jinja_parser *parser, oa__syntax_kind kind, oa__syntax **out) {
    OA_TRY(oa__jinja_node(parser, kind, parser->start, NULL, NULL, out));
    OA_TRY(oa__jinja_advance(parser));
    bool enclosed = oa__jinja_at(parser, "(");
    if (enclosed)
        OA_TRY(oa__jinja_advance(parser));
    oa_value **names = &(*out)->value;
    for (bool more = true; more;) {
        OA_AUTO(oa_value) name = NULL;
        OA_TRY(oa__jinja_take_name(parser, &name));
        OA_TRY(oa_value_append(names, name, parser->err));
        more = oa__jinja_at(parser, ",");
        if (more)
            OA_TRY(oa__jinja_advance(parser));
    }
    return enclosed ? oa__jinja_expect(parser, ")") : OA_OK;
}

static oa_status bind(oa__jinja_parser *parser, const oa_value *names) {
    for (size_t i = 0; i < oa_value_count(names); i++)
        OA_TRY(
            oa_value_put(&parser->bound, oa_value_at(names, i), oa_value_new_null(), parser->err));
    return OA_OK;
}

static oa_status parse_for(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_target(parser, OA__SYNTAX_FOR, out));
    oa__syntax **operands = (*out)->operands;
    OA_TRY(oa__jinja_expect(parser, "in"));
    OA_TRY(oa__jinja_parse_or(parser, &operands[0]));
    OA_AUTO(oa_value) outer_names = oa_value_ref(parser->bound);
    OA_TRY(bind(parser, (*out)->value));
    if (oa__jinja_at(parser, "if")) {
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(oa__jinja_parse_expression(parser, &operands[1]));
    }
    OA_TRY(close_tag(parser));
    oa__syntax *outer_loop = parser->loop;
    parser->loop = *out;
    OA_TRY(parse_body(parser, &operands[2]));
    parser->loop = outer_loop;
    oa__value_assign(&parser->bound, outer_names);
    OA_TRY(parse_else(parser, &operands[3]));
    oa__value_assign(&parser->bound, outer_names);
    return close_block(parser, *out, "endfor");
}

static oa_status parse_capture(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_CAPTURE, parser->start, NULL, NULL, out));
    OA_AUTO(oa_value) outer_names = oa_value_ref(parser->bound);
    OA_TRY(parse_body(parser, &(*out)->operands[0]));
    oa__value_assign(&parser->bound, outer_names);
    return OA_OK;
}

static oa_status parse_set(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_target(parser, OA__SYNTAX_SET, out));
    if (parser->token == OA__TOKEN_END) {
        OA_TRY(close_tag(parser));
        OA_TRY(parse_capture(parser, &(*out)->operands[0]));
        OA_TRY(close_block(parser, *out, "endset"));
    } else {
        OA_TRY(oa__jinja_expect(parser, "="));
        OA_TRY(oa__jinja_parse_expression(parser, &(*out)->operands[0]));
        OA_TRY(close_tag(parser));
    }
    return bind(parser, (*out)->value);
}

static bool at_end_of_body(const oa__jinja_parser *parser) {
    return oa__jinja_at(parser, "elif") || oa__jinja_at(parser, "else") ||
           (parser->token == OA__TOKEN_NAME && !strncmp(oa_value_string(parser->value), "end", 3));
}

static oa_status parse_statement(oa__jinja_parser *parser, oa__syntax **out) {
    if (oa__jinja_at(parser, "if"))
        return parse_if(parser, out);
    if (oa__jinja_at(parser, "for"))
        return parse_for(parser, out);
    if (oa__jinja_at(parser, "set"))
        return parse_set(parser, out);
    if (oa__jinja_at(parser, "raw"))
        return parse_raw(parser, out);
    if (oa__jinja_at(parser, "include")) {
        OA_TRY(oa__jinja_parse_include(parser, out));
        return close_tag(parser);
    }
    if (parser->token != OA__TOKEN_NAME)
        return oa__jinja_refuse(parser, parser->start,
                                "expected `if`, `for`, `set`, `include` or `raw`");
    return oa__jinja_refuse(
        parser, parser->start,
        "the tag `%s` is not supported: use `if`, `for`, `set`, `include` or `raw`",
        oa_value_string(parser->value));
}

/* Stops on the word of a tag that ends a body, or with OA__TOKEN_END at the end of the source. */
static oa_status parse_body(oa__jinja_parser *parser, oa__syntax **out) {
    for (;; out = *out ? &(*out)->next : out) {
        size_t tag = find_tag(parser);
        OA_TRY(parse_text(parser, tag, out));
        if (*out)
            (*out)->is_plain_text = true;
        out = *out ? &(*out)->next : out;
        if (tag == parser->length)
            return OA_OK;
        if (parser->source[tag + 1] == '#') {
            OA_TRY(skip_comment(parser, tag));
            continue;
        }
        OA_TRY(open_tag(parser, tag));
        bool prints = parser->source[tag + 1] == '{';
        if (!prints && at_end_of_body(parser))
            return OA_OK;
        OA_TRY(oa__jinja_descend(parser, prints ? parse_print : parse_statement, out));
    }
}

oa_status oa__jinja_parse_template(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_capture(parser, out));
    if (parser->token == OA__TOKEN_END)
        return OA_OK;
    return oa__jinja_refuse(parser, parser->start, "`%s` belongs to no block",
                            oa_value_string(parser->value));
}
