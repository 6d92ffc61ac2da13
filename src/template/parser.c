/* Makes the nodes of the syntax tree, and refuses a tree that is too deep. The parse_*.c files call
 * it. Rendering recurses over the tree, and relies on that limit. */
#include "template/parser.h"

#include "base/memory.h"

oa_status oa__jinja_refuse(oa__jinja_parser *parser, size_t offset, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    oa_status status =
        oa__jinja_fail_at(parser->compiled, offset, OA_ERR_INVALID, parser->err, format, arguments);
    va_end(arguments);
    return status;
}

static oa_status refuse_depth(oa__jinja_parser *parser, size_t offset) {
    return oa__jinja_refuse(parser, offset, "the template nests more than %d levels deep",
                            OA__TEMPLATE_MAX_DEPTH);
}

oa_status oa__jinja_reach(oa__jinja_parser *parser, size_t offset, unsigned levels) {
    unsigned depth = parser->depth + levels;
    if (depth - parser->first_depth > parser->compiled->depth)
        parser->compiled->depth = depth - parser->first_depth;
    return depth > OA__TEMPLATE_MAX_DEPTH ? refuse_depth(parser, offset) : OA_OK;
}

oa_status oa__jinja_descend(oa__jinja_parser *parser, oa__jinja_rule_fn rule, oa__syntax **out) {
    OA_TRY(oa__jinja_reach(parser, parser->start, 0));
    parser->depth++;
    oa_status status = rule(parser, out);
    parser->depth--;
    return status;
}

oa_status oa__jinja_adopt(oa__jinja_parser *parser, oa__syntax *parent, const oa__syntax *child) {
    if (child && child->height >= parent->height)
        parent->height = child->height + 1;
    return parent->height > OA__TEMPLATE_MAX_DEPTH ? refuse_depth(parser, parent->offset) : OA_OK;
}

oa_status oa__jinja_node(oa__jinja_parser *parser, oa__syntax_kind kind, size_t offset,
                         oa__syntax *first, oa__syntax *second, oa__syntax **out) {
    oa__syntax *node = OA__NEW(oa__syntax);
    OA_TRY(oa__made(node, parser->err));
    *node = (oa__syntax){.kind = kind,
                         .offset = offset,
                         .operands = {first, second},
                         .older = parser->compiled->newest};
    *out = parser->compiled->newest = node;
    OA_TRY(oa__jinja_adopt(parser, node, first));
    return oa__jinja_adopt(parser, node, second);
}

oa_status oa__jinja_literal(oa__jinja_parser *parser, size_t offset, oa_value *value,
                            oa__syntax **out) {
    OA_AUTO(oa_value) taken = value;
    OA_TRY(oa__made(taken, parser->err));
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_LITERAL, offset, NULL, NULL, out));
    (*out)->value = OA_MOVE(taken);
    return OA_OK;
}
