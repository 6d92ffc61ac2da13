/* Parses calls of filters, tests, methods and functions, for parse_expression.c. Arguments are
 * matched to parameters here, so an unknown name or a wrong number of arguments is refused before
 * anything runs. */
#include "template/parser.h"

#include <ctype.h>
#include <string.h>

/* A call whose arguments are being read. */
typedef struct open_call {
    oa__syntax *outer;
    oa__syntax *node;  /* the outer call, or its inner one once that has been named */
    size_t positional; /* how many `node` has had */
    oa__syntax **tail; /* of the list that gathers a variable number of them */
} open_call;

static oa_status make_call(oa__jinja_parser *parser, oa__builtin_kind kind, const char *name,
                           size_t offset, oa__syntax **node) {
    const oa__builtin *builtin = oa__builtin_find(kind, name);
    const char *noun = kind == OA__BUILTIN_TEST ? "test" : "filter";
    if (kind & (OA__BUILTIN_METHOD | OA__BUILTIN_FUNCTION))
        noun = kind == OA__BUILTIN_METHOD ? "method" : "function";
    if (!builtin)
        return oa__jinja_refuse(parser, offset, "the %s `%s` is not supported", noun, name);
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_CALL, offset, *node, NULL, node));
    (*node)->builtin = builtin;
    return OA_OK;
}

static oa_status name_inner(oa__jinja_parser *parser, open_call *call, const oa__syntax *argument) {
    const oa__builtin *outer = call->node->builtin;
    const char *name =
        argument->kind == OA__SYNTAX_LITERAL ? oa_value_string(argument->value) : NULL;
    if (!name)
        return oa__jinja_refuse(parser, argument->offset, "`%s` needs a name in quotes here",
                                outer->name);
    OA_TRY(make_call(parser, outer->applies, name, argument->offset, &call->node->inner));
    call->node = call->node->inner;
    call->positional = 0;
    if (call->node->builtin->applies)
        return oa__jinja_refuse(parser, argument->offset, "`%s` cannot apply `%s`", outer->name,
                                name);
    return OA_OK;
}

static oa_status gather(oa__jinja_parser *parser, open_call *call, oa__syntax *argument) {
    oa__syntax **list = &call->node->operands[1];
    if (!call->tail) {
        OA_TRY(oa__jinja_node(parser, OA__SYNTAX_LIST, argument->offset, NULL, NULL, list));
        call->tail = &(*list)->operands[0];
    }
    *call->tail = argument;
    call->tail = &argument->next;
    return OA_OK;
}

static oa_status fill(oa__jinja_parser *parser, oa__syntax *node, size_t index,
                      oa__syntax *argument) {
    const oa__builtin *builtin = node->builtin;
    if (index >= strlen(builtin->types))
        return oa__jinja_refuse(parser, argument->offset, "`%s` takes no such argument",
                                builtin->name);
    if (node->operands[1 + index])
        return oa__jinja_refuse(parser, argument->offset, "`%s` is given `%s` twice", builtin->name,
                                builtin->parameters[index]);
    node->operands[1 + index] = argument;
    return OA_OK;
}

static oa_status bind_positional(oa__jinja_parser *parser, open_call *call, oa__syntax *argument) {
    const oa__builtin *builtin = call->node->builtin;
    if (*builtin->types == '*')
        return gather(parser, call, argument);
    if (builtin->applies && !isupper((unsigned char)builtin->types[call->positional]))
        return name_inner(parser, call, argument);
    return fill(parser, call->node, call->positional++, argument);
}

static size_t parameter_index(const oa__builtin *builtin, const char *name) {
    size_t index = 0;
    while (index < OA__JINJA_MAX_ARGUMENTS &&
           (!builtin->parameters[index] || strcmp(builtin->parameters[index], name) != 0))
        index++;
    return index;
}

static bool at_keyword_argument(const oa__jinja_parser *parser) {
    const char *after = parser->source + parser->end;
    after += strspn(after, " \t\r\n");
    return parser->token == OA__TOKEN_NAME && after[0] == '=' && after[1] != '=';
}

static oa_status parse_argument(oa__jinja_parser *parser, open_call *call) {
    OA_AUTO(oa_value) name = NULL;
    if (at_keyword_argument(parser)) {
        OA_TRY(oa__jinja_take_name(parser, &name));
        OA_TRY(oa__jinja_expect(parser, "="));
    }
    oa__syntax *argument = NULL;
    OA_TRY(oa__jinja_parse_expression(parser, &argument));
    OA_TRY(oa__jinja_adopt(parser, call->outer, argument));
    if (!name)
        return bind_positional(parser, call, argument);
    return fill(parser, call->node, parameter_index(call->node->builtin, oa_value_string(name)),
                argument);
}

static oa_status parse_arguments(oa__jinja_parser *parser, open_call *call) {
    do {
        OA_TRY(oa__jinja_advance(parser));
        if (oa__jinja_at(parser, ")"))
            break;
        OA_TRY(parse_argument(parser, call));
    } while (oa__jinja_at(parser, ","));
    return oa__jinja_expect(parser, ")");
}

static oa_status check_complete(oa__jinja_parser *parser, const oa__syntax *node) {
    const oa__builtin *builtin = node->builtin;
    for (size_t i = 0; builtin->types[i]; i++)
        if (isupper((unsigned char)builtin->types[i]) && !node->operands[1 + i])
            return oa__jinja_refuse(parser, node->offset, "`%s` needs its argument `%s`",
                                    builtin->name, builtin->parameters[i]);
    if (builtin->applies == OA__BUILTIN_FILTER && !node->inner == !node->operands[1])
        return oa__jinja_refuse(parser, node->offset, "`%s` needs a filter's name or `attribute=`",
                                builtin->name);
    return node->inner ? check_complete(parser, node->inner) : OA_OK;
}

static oa_status mark_optional(oa__jinja_parser *parser, const oa__syntax *subject) {
    oa_value **variables = &parser->compiled->variables;
    if (subject->kind != OA__SYNTAX_VARIABLE || !oa_value_find(*variables, subject->value))
        return OA_OK;
    OA_AUTO(oa_value) use = oa_value_ref(oa_value_find(*variables, subject->value));
    OA_TRY(oa_value_set(&use, "optional", oa_value_new_bool(true), parser->err));
    return oa_value_put(variables, subject->value, use, parser->err);
}

oa_status oa__jinja_parse_call(oa__jinja_parser *parser, oa__builtin_kind kind,
                               const oa_value *name, size_t offset, oa__syntax **node) {
    OA_TRY(make_call(parser, kind, oa_value_string(name), offset, node));
    open_call call = {.outer = *node, .node = *node};
    if (oa__jinja_at(parser, "(")) {
        OA_TRY(parse_arguments(parser, &call));
    } else if (kind == OA__BUILTIN_TEST && *call.node->builtin->types) { /* n is divisibleby 3 */
        OA_TRY(oa__jinja_descend(parser, oa__jinja_parse_operand, &call.node->operands[1]));
        OA_TRY(oa__jinja_adopt(parser, call.node, call.node->operands[1]));
    }
    if (call.outer->builtin->subject == OA__SUBJECT_OPTIONAL)
        OA_TRY(mark_optional(parser, call.outer->operands[0]));
    return check_complete(parser, call.outer);
}
