/* Compiles a template, says which variables it reads, and gives an error its line and column. The
 * pipeline loader and prompts call it. A compiled template never changes, so threads can share
 * it. */
#include "template/template.h"

#include "base/memory.h"
#include "template/parser.h"
#include "template/unicode.h"

#include <stdio.h>
#include <string.h>

void oa__jinja_locate(const oa__template *compiled, size_t offset, oa__source_place *place) {
    const unsigned char *source = (const unsigned char *)oa_value_string(compiled->source);
    for (; place->offset < offset; place->offset++) {
        if (source[place->offset] == '\n')
            *place = (oa__source_place){place->offset, place->line + 1, 1};
        else if ((source[place->offset] & 0xC0) != 0x80)
            place->column++;
    }
}

oa_status oa__jinja_fail_at(const oa__template *compiled, size_t offset, oa_status status,
                            oa_error **err, const char *format, va_list arguments) {
    char problem[256];
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    oa__source_place place = OA__SOURCE_START;
    oa__jinja_locate(compiled, offset, &place);
    OA_AUTO(oa_value) fields = oa_value_pack(
        "{s:s, s:v?, s:I, s:I, s:I}", "problem", problem, "file", compiled->name, "offset",
        (int64_t)offset, "line", (int64_t)place.line, "column", (int64_t)place.column);
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(
        err, status, &(oa_error_options){.fields = fields}, "%s%sline %zu, column %zu: %s",
        compiled->name ? oa_value_string(compiled->name) : "", compiled->name ? ", " : "",
        place.line, place.column, oa_value_string(oa_value_get(fields, "problem")));
}

static oa_status parse_bare_expression(oa__jinja_parser *parser, oa__syntax **out) {
    OA_TRY(oa__jinja_advance(parser));
    if (strncmp(parser->source + parser->start, "{{", 2) == 0)
        return oa__jinja_refuse(parser, parser->start, "write this expression without {{ and }}");
    OA_TRY(oa__jinja_parse_expression(parser, out));
    if (parser->token != OA__TOKEN_END)
        return oa__jinja_refuse(parser, parser->start, "expected the end of the expression");
    return OA_OK;
}

static oa__syntax *skip_blank(oa__syntax *statement) {
    bool blank =
        statement && statement->kind == OA__SYNTAX_LITERAL &&
        !oa__substring_strip(oa__substring_of(statement->value), OA__STRIP_LEFT, NULL).length;
    return blank ? statement->next : statement;
}

/* Plain text is its own result, and so is a lone expression where it may keep its type. */
static oa_status parse_template(oa__jinja_parser *parser, bool keeps_type, oa__syntax **out) {
    OA_TRY(oa__jinja_parse_template(parser, out));
    oa__syntax *body = (*out)->operands[0];
    if (!body)
        return oa__jinja_literal(parser, 0, oa_value_new_string(""), out);
    const oa__syntax *lone = skip_blank(body);
    if (body->kind == OA__SYNTAX_LITERAL && !body->next)
        *out = body;
    else if (keeps_type && lone && lone->kind == OA__SYNTAX_PRINT && !skip_blank(lone->next))
        *out = lone->operands[0];
    return OA_OK;
}

static oa_status parse(oa__jinja_parser *parser, oa__template_form form) {
    oa__syntax **root = &parser->compiled->root;
    if (parser->length > OA__TEMPLATE_MAX_SOURCE_BYTES)
        return oa__jinja_refuse(parser, 0, "the template is longer than %zu bytes",
                                OA__TEMPLATE_MAX_SOURCE_BYTES);
    if (form == OA__TEMPLATE_EXPRESSION)
        return parse_bare_expression(parser, root);
    return parser->outer ? oa__jinja_parse_template(parser, root)
                         : parse_template(parser, form == OA__TEMPLATE_VALUE, root);
}

/* `parser` has its `err` and its `files`, and for an included file its `outer` and its depths. */
static oa_status compile(oa__jinja_parser parser, const oa_value *source, oa__template_form form,
                         const oa_value *name, oa__template **out) {
    *out = NULL;
    OA_AUTO(oa__template) compiled = OA__NEW(oa__template);
    OA_TRY(oa__made(compiled, parser.err));
    *compiled =
        (oa__template){.source = oa_value_ref(source),
                       .variables = oa_value_new_map(),
                       .name = oa_value_ref(name),
                       .outermost = parser.outer ? parser.outer->compiled->outermost : compiled};
    parser.compiled = compiled;
    parser.source = oa_value_string(source);
    parser.length = oa_value_count(source);
    parser.place = OA__SOURCE_START;
    oa_status status = parse(&parser, form);
    oa_value_free(parser.value);
    oa_value_free(parser.bound);
    if (status == OA_OK)
        *out = OA_MOVE(compiled);
    return status;
}

oa_status oa__jinja_compile_included(const oa__jinja_parser *outer, const oa_value *name,
                                     const oa_value *source, oa__template **out) {
    oa__jinja_parser parser = {.err = outer->err,
                               .files = outer->files,
                               .outer = outer,
                               .depth = outer->depth,
                               .first_depth = outer->depth};
    return compile(parser, source, OA__TEMPLATE_TEXT, name, out);
}

oa_status oa__template_compile_with(const oa_value *source, oa__template_form form,
                                    const oa_value *name, oa__template_files *files,
                                    oa__template **out, oa_error **err) {
    return compile((oa__jinja_parser){.err = err, .files = files}, source, form, name, out);
}

oa_status oa__template_compile(const char *source, size_t length, oa__template_form form,
                               oa__template **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa_value) text =
        oa_value_new_text(source, length == OA_TERMINATED ? strlen(source) : length);
    OA_TRY(oa__made(text, err));
    return oa__template_compile_with(text, form, NULL, NULL, out, err);
}

void oa__template_free(oa__template *compiled) {
    if (!compiled)
        return;
    for (size_t i = 0; i < oa_value_count(compiled->included_names); i++)
        oa__template_free(compiled->included[i]);
    oa__free((void *)compiled->included);
    oa_value_free(compiled->included_names);
    oa_value_free(compiled->name);
    for (oa__syntax *node = compiled->newest, *older = NULL; node; node = older) {
        older = node->older;
        oa_value_free(node->value);
        oa__free(node);
    }
    oa_value_free(compiled->source);
    oa_value_free(compiled->variables);
    oa__free(compiled);
}

const oa_value *oa__template_variables(const oa__template *compiled) {
    return compiled->variables;
}

const oa_value *oa__template_constant(const oa__template *compiled) {
    return compiled->root->kind == OA__SYNTAX_LITERAL ? compiled->root->value : NULL;
}
