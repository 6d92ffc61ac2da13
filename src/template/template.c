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
    OA_AUTO(oa_value) fields =
        oa_value_pack("{s:s, s:I, s:I, s:I}", "problem", problem, "offset", (int64_t)offset, "line",
                      (int64_t)place.line, "column", (int64_t)place.column);
    OA_TRY(oa__made(fields, err));
    return oa_fail_with(err, status, &(oa_error_options){.fields = fields},
                        "line %zu, column %zu: %s", place.line, place.column,
                        oa_value_string(oa_value_get(fields, "problem")));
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

static oa_status parse(oa__template *compiled, oa__template_form form, oa_error **err) {
    oa__jinja_parser parser = {.compiled = compiled,
                               .source = oa_value_string(compiled->source),
                               .length = oa_value_count(compiled->source),
                               .err = err,
                               .place = OA__SOURCE_START};
    oa_status status = OA_OK;
    if (parser.length > OA__TEMPLATE_MAX_SOURCE_BYTES)
        status = oa__jinja_refuse(&parser, 0, "the template is longer than %zu bytes",
                                  OA__TEMPLATE_MAX_SOURCE_BYTES);
    else if (form == OA__TEMPLATE_EXPRESSION)
        status = parse_bare_expression(&parser, &compiled->root);
    else
        status = parse_template(&parser, form == OA__TEMPLATE_VALUE, &compiled->root);
    oa_value_free(parser.value);
    oa_value_free(parser.bound);
    return status;
}

oa_status oa__template_compile(const char *source, size_t length, oa__template_form form,
                               oa__template **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa__template) compiled = OA__NEW(oa__template);
    OA_TRY(oa__made(compiled, err));
    compiled->variables = oa_value_new_map();
    compiled->source = oa_value_new_text(source, length == OA_TERMINATED ? strlen(source) : length);
    OA_TRY(oa__made(compiled->source, err));
    OA_TRY(parse(compiled, form, err));
    *out = OA_MOVE(compiled);
    return OA_OK;
}

void oa__template_free(oa__template *compiled) {
    if (!compiled)
        return;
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
