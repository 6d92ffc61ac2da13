/* Parses an `include` tag, and compiles every file that it could name. parse_statement.c calls it.
 * So a mistake in any of them shows at once, and a run's data can only choose among them. */
#include "template/parser.h"

#include "base/memory.h"
#include "base/value/value.h"

#include <string.h>

static oa_status blame(oa__jinja_parser *parser, const oa__syntax *node, oa_status status,
                       const oa_error *failure) {
    if (status == OA_ERR_NOMEM)
        return oa__nomem(parser->err);
    return oa__jinja_refuse(parser, node->offset, "%s", oa_error_summary(failure));
}

static oa_status look_for(oa__jinja_parser *parser, const oa__syntax *node, const char *name,
                          const oa_value **out) {
    OA_AUTO(oa_error) failure = NULL;
    oa_status status = oa__template_files_get(parser->files, name, out, &failure);
    return status == OA_OK ? OA_OK : blame(parser, node, status, failure);
}

/* Names are relative to one folder, so the same text means the same includes, under any name. */
static bool is_being_parsed(const oa__jinja_parser *parser, const oa_value *text) {
    for (; parser; parser = parser->outer)
        if (oa_value_equal(parser->compiled->source, text))
            return true;
    return false;
}

/* What the file reads and the including template has not set, the latter reads. */
static oa_status inherit_variables(oa__jinja_parser *parser, const oa__template *included) {
    oa_value **variables = &parser->compiled->variables;
    for (size_t i = 0; i < oa_value_count(included->variables); i++) {
        const oa_value *name = oa_value_key_at(included->variables, i);
        if (parser->loop && oa__value_is(name, "loop"))
            parser->loop->uses_loop = true;
        else if (!oa_value_find(parser->bound, name) && !oa_value_find(*variables, name))
            OA_TRY(oa_value_put(variables, name, oa_value_at(included->variables, i), parser->err));
    }
    return OA_OK;
}

/* The outermost template owns the files, and compiles each once. */
static oa_status compile_once(oa__jinja_parser *parser, const oa_value *name, const oa_value *text,
                              const oa_value **index) {
    oa__template *owner = parser->compiled->outermost;
    *index = oa_value_find(owner->included_names, name);
    if (*index)
        return OA_OK;
    OA_AUTO(oa__template) compiled = NULL;
    OA_TRY(oa__jinja_compile_included(parser, name, text, &compiled));
    size_t count = oa_value_count(owner->included_names);
    OA_TRY(oa__reserve((void *)&owner->included, &owner->included_capacity, count + 1,
                       sizeof(oa__template *), parser->err));
    OA_AUTO(oa_value) position = oa_value_new_int((int64_t)count);
    OA_TRY(oa_value_put(&owner->included_names, name, position, parser->err));
    owner->included[count] = OA_MOVE(compiled);
    *index = position;
    return OA_OK;
}

static oa_status add_file(oa__jinja_parser *parser, oa__syntax *include, const oa_value *name,
                          bool is_match) {
    const oa_value *text = NULL;
    OA_TRY(look_for(parser, include, oa_value_string(name), &text));
    if (!oa_value_string(text) || (is_match && is_being_parsed(parser, text)))
        return OA_OK;
    if (is_being_parsed(parser, text))
        return oa__jinja_refuse(parser, include->offset, "\"%.120s\" would include itself",
                                oa_value_string(name));
    const oa_value *index = NULL;
    OA_TRY(compile_once(parser, name, text, &index));
    const oa__template *included = parser->compiled->outermost->included[oa_value_int(index)];
    OA_TRY(oa__jinja_reach(parser, include->offset, included->depth));
    if (!include->without_context)
        OA_TRY(inherit_variables(parser, included));
    return oa_value_put(&include->value, name, index, parser->err);
}

/* Writes the name, with `*` for each part that only a rendering can tell. */
static void write_pattern(const oa__syntax *name, oa__buffer *out) {
    if (name->kind == OA__SYNTAX_ARITHMETIC &&
        (name->op == OA__OP_CONCATENATE || name->op == OA__OP_ADD)) {
        write_pattern(name->operands[0], out);
        write_pattern(name->operands[1], out);
    } else if (name->kind == OA__SYNTAX_LITERAL && oa_value_string(name->value)) {
        oa__buffer_append_string(out, oa_value_string(name->value));
    } else {
        oa__buffer_append_byte(out, '*');
    }
}

/* Sets `*exists` if the name can be that of a file. */
static oa_status add_name(oa__jinja_parser *parser, oa__syntax *include, const oa__syntax *name,
                          bool is_needed, bool *exists) {
    OA__BUFFER(pattern);
    OA_AUTO(oa_value) spelled = NULL;
    write_pattern(name, &pattern);
    OA_TRY(oa__buffer_to_value(&pattern, &spelled, parser->err));
    const char *text = oa_value_string(spelled);
    if (!text[strspn(text, "*/.")])
        return oa__jinja_refuse(parser, name->offset,
                                "spell out a part of the file's name, as in \"tones/\" ~ tone");
    const oa_value *found = NULL;
    OA_TRY(look_for(parser, name, text, &found));
    bool is_pattern = oa_value_kind(found) == OA_KIND_LIST;
    if (is_pattern ? oa_value_count(found) == 0 : !oa_value_string(found))
        return is_needed
                   ? oa__jinja_refuse(parser, name->offset, "there is no file \"%.120s\"", text)
                   : OA_OK;
    *exists = true;
    for (size_t i = 0; is_pattern && i < oa_value_count(found); i++)
        if (oa_value_string(oa_value_at(found, i)))
            OA_TRY(add_file(parser, include, oa_value_at(found, i), true));
    return is_pattern ? OA_OK : add_file(parser, include, spelled, false);
}

static oa_status add_names(oa__jinja_parser *parser, oa__syntax *include, const oa__syntax *names,
                           bool is_needed, bool *exists) {
    if (names->kind == OA__SYNTAX_CONDITIONAL) {
        OA_TRY(add_names(parser, include, names->operands[1], is_needed, exists));
        return names->operands[2]
                   ? add_names(parser, include, names->operands[2], is_needed, exists)
                   : OA_OK;
    }
    if (names->kind != OA__SYNTAX_LIST)
        return add_name(parser, include, names, is_needed, exists);
    bool any = false;
    for (const oa__syntax *item = names->operands[0]; item; item = item->next)
        OA_TRY(add_names(parser, include, item, false, &any));
    *exists |= any;
    return any || !is_needed
               ? OA_OK
               : oa__jinja_refuse(parser, names->offset, "none of these files exists");
}

static oa_status parse_modifiers(oa__jinja_parser *parser, oa__syntax *include) {
    include->ignores_missing = oa__jinja_at(parser, "ignore");
    if (include->ignores_missing) {
        OA_TRY(oa__jinja_advance(parser));
        OA_TRY(oa__jinja_expect(parser, "missing"));
    }
    include->without_context = oa__jinja_at(parser, "without");
    if (!include->without_context && !oa__jinja_at(parser, "with"))
        return OA_OK;
    OA_TRY(oa__jinja_advance(parser));
    return oa__jinja_expect(parser, "context");
}

oa_status oa__jinja_parse_include(oa__jinja_parser *parser, oa__syntax **out) {
    if (!parser->files)
        return oa__jinja_refuse(parser, parser->start,
                                "only a template of a pipeline file or of a folder of prompts can "
                                "use `include`");
    OA_TRY(oa__jinja_node(parser, OA__SYNTAX_INCLUDE, parser->start, NULL, NULL, out));
    OA_TRY(oa__jinja_advance(parser));
    OA_TRY(oa__jinja_parse_expression(parser, &(*out)->operands[0]));
    OA_TRY(parse_modifiers(parser, *out));
    bool exists = false;
    return add_names(parser, *out, (*out)->operands[0], !(*out)->ignores_missing, &exists);
}
