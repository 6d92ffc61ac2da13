/* A recursive-descent parser with one token of lookahead. lexer.c reads the tokens inside a tag,
 * parse_expression.c and parse_call.c what they mean, and parse_statement.c the tags and text. */
#ifndef OA_TEMPLATE_PARSER_H
#define OA_TEMPLATE_PARSER_H

#include "template/builtin.h"

typedef enum oa__token_kind {
    OA__TOKEN_END, /* of the tag or of the source */
    OA__TOKEN_NAME,
    OA__TOKEN_LITERAL,
    OA__TOKEN_SYMBOL
} oa__token_kind;

typedef struct oa__jinja_parser {
    oa__template *compiled;
    const char *source;
    size_t length;
    oa_error **err;

    oa__token_kind token;
    size_t start, end;   /* of the token */
    oa_value *value;     /* of a name or a literal */
    const char *closing; /* what ends the tag; NULL in a bare expression */
    unsigned brackets;   /* that are open */

    oa__template_files *files;            /* NULL if it may include none */
    const struct oa__jinja_parser *outer; /* that of the including template, or NULL */

    unsigned depth, first_depth; /* an included file starts at that of its tag */
    oa_value *bound;             /* the names that the template has set by here, as keys */
    oa__syntax *loop;            /* the innermost `for` whose body this is */
    oa__source_place place;      /* of the last free variable */
} oa__jinja_parser;

OA_CHECKED oa_status oa__jinja_refuse(oa__jinja_parser *parser, size_t offset, const char *format,
                                      ...) OA_PRINTF(3, 4);

OA_CHECKED oa_status oa__jinja_advance(oa__jinja_parser *parser);
/* Whether the token is this name or symbol. */
bool oa__jinja_at(const oa__jinja_parser *parser, const char *text);
/* Moves past this name or symbol, or refuses. */
OA_CHECKED oa_status oa__jinja_expect(oa__jinja_parser *parser, const char *text);
/* Moves past a name, and gives it to the caller. */
OA_CHECKED oa_status oa__jinja_take_name(oa__jinja_parser *parser, oa_value **out);

/* Makes a node with these operands (any may be NULL), which the template owns. */
OA_CHECKED oa_status oa__jinja_node(oa__jinja_parser *parser, oa__syntax_kind kind, size_t offset,
                                    oa__syntax *first, oa__syntax *second, oa__syntax **out);
/* Takes the value. */
OA_CHECKED oa_status oa__jinja_literal(oa__jinja_parser *parser, size_t offset, oa_value *value,
                                       oa__syntax **out);
/* Notes that `child` (which may be NULL) lies under `parent`, and refuses too tall a tree. */
OA_CHECKED oa_status oa__jinja_adopt(oa__jinja_parser *parser, oa__syntax *parent,
                                     const oa__syntax *child);

/* Notes that rendering will go so many levels below the parser's, and refuses too many. */
OA_CHECKED oa_status oa__jinja_reach(oa__jinja_parser *parser, size_t offset, unsigned levels);

typedef oa_status (*oa__jinja_rule_fn)(oa__jinja_parser *parser, oa__syntax **out);
/* Follows a rule that may lead back to its caller, and refuses too deep a recursion. */
OA_CHECKED oa_status oa__jinja_descend(oa__jinja_parser *parser, oa__jinja_rule_fn rule,
                                       oa__syntax **out);

OA_CHECKED oa_status oa__jinja_parse_expression(oa__jinja_parser *parser, oa__syntax **out);
/* An expression that leaves a following `if` alone. */
OA_CHECKED oa_status oa__jinja_parse_or(oa__jinja_parser *parser, oa__syntax **out);
/* A name, a literal or something in brackets, with its members and method calls. */
OA_CHECKED oa_status oa__jinja_parse_operand(oa__jinja_parser *parser, oa__syntax **out);
/* Parses the arguments, if any, that follow `name`. `*node` is the subject, then the call. */
OA_CHECKED oa_status oa__jinja_parse_call(oa__jinja_parser *parser, oa__builtin_kind kind,
                                          const oa_value *name, size_t offset, oa__syntax **node);
/* From the word `include` to the end of its tag, which is left open. */
OA_CHECKED oa_status oa__jinja_parse_include(oa__jinja_parser *parser, oa__syntax **out);
OA_CHECKED oa_status oa__jinja_compile_included(const oa__jinja_parser *outer, const oa_value *name,
                                                const oa_value *source, oa__template **out);
/* The whole source, as a capture of its statements. */
OA_CHECKED oa_status oa__jinja_parse_template(oa__jinja_parser *parser, oa__syntax **out);

#endif
