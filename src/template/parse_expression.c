/* Parses expressions with Jinja's precedence, from the tightest binding to the loosest.
 * parse_statement.c, parse_call.c and template.c call it, with the lexer at the expression's first
 * token. */
#include "template/parser.h"

#include "base/memory.h"
#include "base/value/value.h"

const char *const oa__jinja_operators[] = {"+",  "-",  "*", "/",  "//", "%",  "**", "~",
                                           "==", "!=", "<", "<=", ">",  ">=", "in", "not"};

static oa_status note_variable(oa__jinja_parser *parser, const oa__syntax *variable) {
    if (parser->loop && oa__value_is(variable->value, "loop")) {
        parser->loop->uses_loop = true;
        return OA_OK;
    }
    oa_value **variables = &parser->compiled->variables;
    if (oa_value_find(parser->bound, variable->value) || oa_value_find(*variables, variable->value))
        return OA_OK;
    oa__source_place *place = &parser->place;
    oa__jinja_locate(parser->compiled, variable->offset, place);
    oa_value *use = oa_value_pack("{s:v?, s:I, s:I, s:I, s:b}", "file", parser->compiled->name,
                                  "offset", (int64_t)place->offset, "line", (int64_t)place->line,
                                  "column", (int64_t)place->column, "optional", false);
    return oa_value_set_take(variables, oa_value_string(variable->value), &use, parser->err);
}

static oa_status parse_name(oa__jinja_parser *parser, oa__syntax **out) {
    size_t offset = parser->start;
    OA_AUTO(oa_value) name = NULL;
    OA_TRY(oa__jinja_take_name(parser, &name));
    if (oa__value_is(name, "true") || oa__value_is(name, "True"))
        return oa__jinja_literal(parser, offset, oa_value_new_bool(true), out);
    if (oa__value_is(name, "false") || oa__value_is(name, "False"))
        return oa__jinja_literal(parser, offset, oa_value_new_bool(false), out);
    if (oa__value_is(name, "none") || oa__value_is(name, "None"))
        return oa__jinja_literal(parser, offset, oa_value_new_null(), out);
    *out = NULL;
    if (oa__jinja_at(parser, "("))
        return oa__jinja_parse_call(parser, OA__BUILTIN_FUNCTION, name, offset, out);
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_VARIABLE, offset, NULL, NULL, out));
    (*out)->value = OA_MOVE(name);
    return note_variable(parser, *out);
}

static oa_status parse_item(oa__jinja_parser *parser, oa__syntax *container, oa__syntax ***tail) {
    OA_TRY(oa__jinja_parse_expression(parser, *tail));
    OA_TRY(oa__jinja_adopt(parser, container, **tail));
    *tail = &(**tail)->next;
    return OA_OK;
}

/* Sets `*separated` if it meets a comma, which tells (x,) from (x). */
static oa_status parse_items(oa__jinja_parser *parser, oa__syntax_kind kind, const char *closing,
                             bool *separated, oa__syntax **out) {
    OA_TRY(oa__jinja_node(parser, kind, parser->start, NULL, NULL, out));
    OA_TRY(oa__jinja_advance(parser));
    oa__syntax **tail = &(*out)->operands[0];
    while (!oa__jinja_at(parser, closing)) {
        OA_TRY(parse_item(parser, *out, &tail));
        if (kind == OA__SYNTAX_MAP) {
            OA_TRY(oa__jinja_expect(parser, ":"));
            OA_TRY(parse_item(parser, *out, &tail));
        }
        if (!oa__jinja_at(parser, ","))
            break;
        *separated = true;
        OA_TRY(oa__jinja_advance(parser));
    }
    return oa__jinja_expect(parser, closing);
}

static oa_status parse_primary(oa__jinja_parser *parser, oa__syntax **out) {
    bool separated = false;
    if (parser->token == OA__TOKEN_NAME)
        return parse_name(parser, out);
    if (parser->token == OA__TOKEN_LITERAL) {
        OA_TRY(oa__jinja_literal(parser, parser->start, OA_MOVE(parser->value), out));
        return oa__jinja_advance(parser);
    }
    if (oa__jinja_at(parser, "["))
        return parse_items(parser, OA__SYNTAX_LIST, "]", &separated, out);
    if (oa__jinja_at(parser, "{"))
        return parse_items(parser, OA__SYNTAX_MAP, "}", &separated, out);
    if (!oa__jinja_at(parser, "("))
        return oa__jinja_refuse(parser, parser->start, "expected an expression");
    OA_TRY(parse_items(parser, OA__SYNTAX_LIST, ")", &separated, out));
    if (!separated && (*out)->operands[0])
        *out = (*out)->operands[0];
    return OA_OK;
}

/* Only a call makes a name a method, so that `order.items` is the key. */
static oa_status parse_dot(oa__jinja_parser *parser, oa__syntax **node) {
    OA_TRY(oa__jinja_advance(parser));
    size_t offset = parser->start;
    bool is_name = parser->token == OA__TOKEN_NAME;
    if (!is_name && oa_value_kind(parser->value) != OA_KIND_INT)
        return oa__jinja_refuse(parser, offset, "expected a name after the dot");
    oa__syntax *key = NULL;
    OA_TRY(oa__jinja_literal(parser, offset, OA_MOVE(parser->value), &key));
    OA_TRY(oa__jinja_advance(parser));
    if (is_name && oa__jinja_at(parser, "("))
        return oa__jinja_parse_call(parser, OA__BUILTIN_METHOD, key->value, offset, node);
    return oa__jinja_node(parser, OA__SYNTAX_MEMBER, offset, *node, key, node);
}

static oa_status parse_subscript(oa__jinja_parser *parser, oa__syntax **node) {
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_MEMBER, parser->start, *node, NULL, node));
    for (size_t part = 1; part == 1 || (part <= 3 && oa__jinja_at(parser, ":")); part++) {
        OA_TRY(oa__jinja_advance(parser));
        if (part > 1)
            (*node)->kind = OA__SYNTAX_SLICE;
        if (oa__jinja_at(parser, ":") || (part > 1 && oa__jinja_at(parser, "]")))
            continue;
        OA_TRY(oa__jinja_parse_expression(parser, &(*node)->operands[part]));
        OA_TRY(oa__jinja_adopt(parser, *node, (*node)->operands[part]));
    }
    return oa__jinja_expect(parser, "]");
}

oa_status oa__jinja_parse_operand(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_primary(parser, out));
    while (oa__jinja_at(parser, ".") || oa__jinja_at(parser, "["))
        OA_TRY(oa__jinja_at(parser, ".") ? parse_dot(parser, out) : parse_subscript(parser, out));
    return OA_OK;
}

static oa_status parse_signed(oa__jinja_parser *parser, oa__syntax **out) {
    bool negative = oa__jinja_at(parser, "-");
    if (!negative && !oa__jinja_at(parser, "+"))
        return oa__jinja_parse_operand(parser, out);
    size_t offset = parser->start;
    OA_TRY(oa__jinja_advance(parser));
    OA_TRY(oa__jinja_descend(parser, parse_signed, out));
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_CALL, offset, *out, NULL, out));
    (*out)->builtin = oa__builtin_find(OA__BUILTIN_FUNCTION, negative ? "-" : "+");
    return OA_OK;
}

static oa_status parse_filter_or_test(oa__jinja_parser *parser, oa__syntax **node) {
    bool is_test = oa__jinja_at(parser, "is");
    OA_TRY(oa__jinja_advance(parser));
    bool negated = is_test && oa__jinja_at(parser, "not");
    if (negated)
        OA_TRY(oa__jinja_advance(parser));
    size_t offset = parser->start;
    OA_AUTO(oa_value) name = NULL;
    OA_TRY(oa__jinja_take_name(parser, &name));
    OA_TRY(oa__jinja_parse_call(parser, is_test ? OA__BUILTIN_TEST : OA__BUILTIN_FILTER, name,
                                offset, node));
    return negated ? oa__jinja_node(parser, OA__SYNTAX_NOT, offset, *node, NULL, node) : OA_OK;
}

static oa_status parse_filtered(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_signed(parser, out));
    while (oa__jinja_at(parser, "|") || oa__jinja_at(parser, "is"))
        OA_TRY(parse_filter_or_test(parser, out));
    return OA_OK;
}

static bool at_operator(const oa__jinja_parser *parser, oa__operator first, oa__operator last,
                        oa__operator *found) {
    for (*found = first; *found <= last; ++*found)
        if (oa__jinja_at(parser, oa__jinja_operators[*found]))
            return true;
    return false;
}

/* One level of operators that group from the left, as even ** does in Jinja. */
static oa_status parse_level(oa__jinja_parser *parser, oa__operator first, oa__operator last,
                             oa__jinja_rule_fn tighter, oa__syntax **out) {
    OA_TRY(tighter(parser, out));
    for (oa__operator op; at_operator(parser, first, last, &op);) {
        size_t offset = parser->start;
        oa__syntax *right = NULL;
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(tighter(parser, &right));
        OA_TRY(oa__jinja_node(parser, OA__SYNTAX_ARITHMETIC, offset, *out, right, out));
        (*out)->op = op;
    }
    return OA_OK;
}

static oa_status parse_power(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_level(parser, OA__OP_POWER, OA__OP_POWER, parse_filtered, out);
}

static oa_status parse_product(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_level(parser, OA__OP_MULTIPLY, OA__OP_MODULO, parse_power, out);
}

static oa_status parse_concatenation(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_level(parser, OA__OP_CONCATENATE, OA__OP_CONCATENATE, parse_product, out);
}

static oa_status parse_sum(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_level(parser, OA__OP_ADD, OA__OP_SUBTRACT, parse_concatenation, out);
}

static oa_status parse_comparison(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(parse_sum(parser, out));
    oa__syntax **link = out;
    for (oa__operator op; at_operator(parser, OA__OP_EQUAL, OA__OP_NOT_IN, &op);) {
        size_t offset = parser->start;
        oa__syntax *right = NULL;
        OA_TRY(oa__jinja_advance(parser));
        if (op == OA__OP_NOT_IN)
            OA_TRY(oa__jinja_expect(parser, "in"));
        OA_TRY(parse_sum(parser, &right));
        OA_TRY(oa__jinja_node(parser, OA__SYNTAX_COMPARISON, offset, *link, right, link));
        OA_TRY(oa__jinja_adopt(parser, *out, right));
        (*link)->op = op;
        link = &(*link)->operands[2];
    }
    return OA_OK;
}

static oa_status parse_not(oa__jinja_parser *parser, oa__syntax **out) {
    if (!oa__jinja_at(parser, "not"))
        return parse_comparison(parser, out);
    size_t offset = parser->start;
    OA_TRY(oa__jinja_advance(parser));
    OA_TRY(oa__jinja_descend(parser, parse_not, out));
    return oa__jinja_node(parser, OA__SYNTAX_NOT, offset, *out, NULL, out);
}

static oa_status parse_logic(oa__jinja_parser *parser, const char *word, oa__syntax_kind kind,
                             oa__jinja_rule_fn tighter, oa__syntax **out) {
    OA_TRY(tighter(parser, out));
    while (oa__jinja_at(parser, word)) {
        size_t offset = parser->start;
        oa__syntax *right = NULL;
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(tighter(parser, &right));
        OA_TRY(oa__jinja_node(parser, kind, offset, *out, right, out));
    }
    return OA_OK;
}

static oa_status parse_and(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_logic(parser, "and", OA__SYNTAX_AND, parse_not, out);
}

oa_status oa__jinja_parse_or(oa__jinja_parser *parser, oa__syntax **out) {
    return parse_logic(parser, "or", OA__SYNTAX_OR, parse_and, out);
}

static oa_status parse_conditional(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(oa__jinja_parse_or(parser, out));
    while (oa__jinja_at(parser, "if")) {
        size_t offset = parser->start;
        oa__syntax *condition = NULL;
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(oa__jinja_parse_or(parser, &condition));
        OA_TRY(oa__jinja_node(parser, OA__SYNTAX_CONDITIONAL, offset, condition, *out, out));
        if (!oa__jinja_at(parser, "else"))
            continue;
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(oa__jinja_parse_expression(parser, &(*out)->operands[2]));
        OA_TRY(oa__jinja_adopt(parser, *out, (*out)->operands[2]));
    }
    return OA_OK;
}

oa_status oa__jinja_parse_expression(oa__jinja_parser *parser, oa__syntax **out) {
    return oa__jinja_descend(parser, parse_conditional, out);
}
