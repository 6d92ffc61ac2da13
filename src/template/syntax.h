/* The tree that a template compiles to. Statements and expressions share one kind of node. */
#ifndef OA_TEMPLATE_SYNTAX_H
#define OA_TEMPLATE_SYNTAX_H

#include "template/template.h"

#include <stdarg.h>

#define OA__JINJA_MAX_ARGUMENTS 4

typedef struct oa__builtin oa__builtin;
typedef struct oa__syntax oa__syntax;

/* The comments show the operands. Those marked ? may be NULL, and so may any body. */
typedef enum oa__syntax_kind {
    OA__SYNTAX_LITERAL,     /* `value`; as a statement, text */
    OA__SYNTAX_VARIABLE,    /* named by `value` */
    OA__SYNTAX_LIST,        /* the first item? */
    OA__SYNTAX_MAP,         /* the first key?; keys and values alternate */
    OA__SYNTAX_MEMBER,      /* container, key */
    OA__SYNTAX_SLICE,       /* container, start?, stop?, step? */
    OA__SYNTAX_CALL,        /* subject?, then an argument? for each parameter of `builtin` */
    OA__SYNTAX_NOT,         /* operand */
    OA__SYNTAX_AND,         /* left, right */
    OA__SYNTAX_OR,          /* left, right */
    OA__SYNTAX_CONDITIONAL, /* condition, then, else? */
    OA__SYNTAX_ARITHMETIC,  /* left, right */
    OA__SYNTAX_COMPARISON,  /* left?, right, the next link? of a chain; a link has no left */
    OA__SYNTAX_CAPTURE,     /* body: the text that it renders */
    OA__SYNTAX_PRINT,       /* expression */
    OA__SYNTAX_IF,          /* condition, body, else body */
    OA__SYNTAX_FOR,         /* items, filter?, body, else body; `value` lists the names */
    OA__SYNTAX_INCLUDE,     /* name; `value` maps the names that it can have to their indices */
    OA__SYNTAX_SET          /* expression; `value` lists the names */
} oa__syntax_kind;

typedef enum oa__operator {
    OA__OP_ADD,
    OA__OP_SUBTRACT,
    OA__OP_MULTIPLY,
    OA__OP_DIVIDE,
    OA__OP_FLOOR_DIVIDE,
    OA__OP_MODULO,
    OA__OP_POWER,
    OA__OP_CONCATENATE,
    OA__OP_EQUAL,
    OA__OP_NOT_EQUAL,
    OA__OP_LESS,
    OA__OP_LESS_OR_EQUAL,
    OA__OP_GREATER,
    OA__OP_GREATER_OR_EQUAL,
    OA__OP_IN,
    OA__OP_NOT_IN
} oa__operator;

/* How each operator is written. */
extern const char *const oa__jinja_operators[];

struct oa__syntax {
    oa__syntax_kind kind;
    oa__operator op;
    oa_value *value;
    oa__syntax *operands[1 + OA__JINJA_MAX_ARGUMENTS];
    oa__syntax *next; /* statement or item */
    const oa__builtin *builtin;
    oa__syntax *inner; /* the call, without a subject, that `map` or `select` makes on each item */
    size_t offset;
    unsigned height;
    bool is_plain_text;                    /* it stands outside every tag and `raw` block */
    bool uses_loop;                        /* the body of a `for` reads `loop` */
    bool ignores_missing, without_context; /* of an `include` */
    oa__syntax *older; /* every node of a template is on one list, to be freed */
};

struct oa__template {
    oa_value *source;
    oa__syntax *root; /* an expression */
    oa__syntax *newest;
    oa_value *variables;
    oa_value *name; /* of its file, or NULL */
    bool compares_cells;
    unsigned depth; /* how deep its blocks and expressions nest, with those that it includes */

    oa__template *outermost; /* itself, unless it is included. The rest is set only there. */
    oa__template **included;
    size_t included_capacity;
    oa_value *included_names; /* to their indices */
};

/* A place in the source, which can be moved forward without counting lines again. */
typedef struct oa__source_place {
    size_t offset, line, column;
} oa__source_place;

#define OA__SOURCE_START ((oa__source_place){0, 1, 1})
void oa__jinja_locate(const oa__template *compiled, size_t offset, oa__source_place *place);

/* Makes the kind of error that template.h describes. */
OA_CHECKED oa_status oa__jinja_fail_at(const oa__template *compiled, size_t offset,
                                       oa_status status, oa_error **err, const char *format,
                                       va_list arguments) OA_PRINTF(5, 0);

#endif
