/* Parses the type of a state field, and checks values against it. The builder parses, and state.c
 * checks. A parsed type never changes, so any thread may use it. */
#include "graph/state/type.h"

#include "base/memory.h"
#include "base/value/builders.h"

#include <math.h>
#include <string.h>

struct oa__type {
    oa_kind kind; /* OA_KIND_NULL stands for `any` */
    bool nullable;
    bool is_file;    /* a kind of map */
    bool holds_file; /* itself, or anywhere inside */
    oa__type *item;  /* of a list or a dict; NULL allows anything */
    oa_value *names; /* of a record: a map whose keys stand in the order of `members` */
    oa__type **members;
    size_t member_count;
    size_t member_capacity;
};

typedef struct parser {
    const char *text;
    const char *at;
    size_t depth;
} parser;

static const struct {
    const char *name;
    oa_kind kind;
} kinds[] = {
    {"any", OA_KIND_NULL},    {"bool", OA_KIND_BOOL},     {"int", OA_KIND_INT},
    {"float", OA_KIND_FLOAT}, {"string", OA_KIND_STRING}, {"list", OA_KIND_LIST},
    {"dict", OA_KIND_MAP},
};

static oa_status parse_type(parser *p, oa__type **out, oa_error **err);

static bool accept(parser *p, char symbol) {
    p->at += strspn(p->at, " ");
    if (*p->at != symbol)
        return false;
    p->at++;
    return true;
}

static oa_status unexpected(const parser *p, const char *wanted, oa_error **err) {
    return oa_fail(err, OA_ERR_INVALID, "type \"%s\": expected %s at character %td", p->text,
                   wanted, p->at - p->text + 1);
}

static size_t word_length(parser *p) {
    p->at += strspn(p->at, " ");
    return strcspn(p->at, " <>{},:?");
}

static bool accept_word(parser *p, const char *word) {
    size_t length = word_length(p);
    if (length != strlen(word) || memcmp(p->at, word, length) != 0)
        return false;
    p->at += length;
    return true;
}

static oa_status parse_member(parser *p, oa__type *record, oa_error **err) {
    size_t length = word_length(p);
    if (length == 0 || oa__value_index_of(record->names, p->at, length) != OA__NOT_FOUND)
        return unexpected(p, "a new name", err);
    OA_AUTO(oa_value) name = oa_value_new_text(p->at, length);
    OA_TRY(oa__made(name, err));
    p->at += length;
    if (!accept(p, ':'))
        return unexpected(p, "\":\"", err);
    OA_TRY(oa_value_put(&record->names, name, name, err));
    OA_TRY(oa__reserve((void *)&record->members, &record->member_capacity, record->member_count + 1,
                       sizeof(oa__type *), err));
    OA_TRY(parse_type(p, &record->members[record->member_count], err));
    record->holds_file |= record->members[record->member_count]->holds_file;
    record->member_count++;
    return OA_OK;
}

static oa_status parse_record(parser *p, oa__type *type, oa_error **err) {
    type->kind = OA_KIND_MAP;
    type->names = oa_value_new_map();
    do {
        OA_TRY(parse_member(p, type, err));
    } while (accept(p, ','));
    return accept(p, '}') ? OA_OK : unexpected(p, "\",\" or \"}\"", err);
}

static oa_status parse_named(parser *p, oa__type *type, oa_error **err) {
    if (accept_word(p, "file")) {
        *type = (oa__type){.kind = OA_KIND_MAP, .is_file = true, .holds_file = true};
        return OA_OK;
    }
    size_t found = 0;
    while (found < OA__COUNT(kinds) && !accept_word(p, kinds[found].name))
        found++;
    if (found == OA__COUNT(kinds))
        return unexpected(p, "string, int, float, bool, file, any, list or dict", err);
    type->kind = kinds[found].kind;
    if ((type->kind != OA_KIND_LIST && type->kind != OA_KIND_MAP) || !accept(p, '<'))
        return OA_OK;
    if (type->kind == OA_KIND_MAP && !(accept_word(p, "string") && accept(p, ',')))
        return unexpected(p, "\"string,\", the type of a dict's keys,", err);
    OA_TRY(parse_type(p, &type->item, err));
    type->holds_file = type->item->holds_file;
    return accept(p, '>') ? OA_OK : unexpected(p, "\">\"", err);
}

static oa_status parse_type(parser *p, oa__type **out, oa_error **err) {
    if (++p->depth > OA__TYPE_MAX_DEPTH)
        return oa_fail(err, OA_ERR_LIMIT, "a type may nest %d levels deep", OA__TYPE_MAX_DEPTH);
    OA_AUTO(oa__type) type = OA__NEW(oa__type);
    OA_TRY(oa__made(type, err));
    OA_TRY(accept(p, '{') ? parse_record(p, type, err) : parse_named(p, type, err));
    type->nullable = accept(p, '?');
    p->depth--;
    *out = OA_MOVE(type);
    return OA_OK;
}

oa_status oa__type_parse(const char *text, oa__type **out, oa_error **err) {
    parser p = {.text = text, .at = text};
    OA_AUTO(oa__type) type = NULL;
    OA_TRY(parse_type(&p, &type, err));
    if (!accept(&p, '\0'))
        return unexpected(&p, "the end", err);
    *out = OA_MOVE(type);
    return OA_OK;
}

void oa__type_free(oa__type *type) {
    if (!type)
        return;
    for (size_t i = 0; i < type->member_count; i++)
        oa__type_free(type->members[i]);
    oa__free((void *)type->members);
    oa_value_free(type->names);
    oa__type_free(type->item);
    oa__free(type);
}

void oa__type_allow_null(oa__type *type) {
    type->nullable = true;
}

bool oa__type_is(const oa__type *type, oa_kind kind) {
    return type->kind == kind;
}

bool oa__type_admits(const oa__type *type, oa_kind kind) {
    if (type->kind == OA_KIND_NULL || type->kind == kind)
        return true;
    return kind == OA_KIND_NULL ? type->nullable
                                : kind == OA_KIND_INT && type->kind == OA_KIND_FLOAT;
}

bool oa__type_holds(const oa__type *type, oa_kind kind) {
    return type->item && oa__type_is(type->item, kind);
}

bool oa__type_equal(const oa__type *left, const oa__type *right) {
    if (!left || !right)
        return left == right;
    if (left->kind != right->kind || left->nullable != right->nullable ||
        left->is_file != right->is_file || left->member_count != right->member_count)
        return false;
    for (size_t i = 0; i < left->member_count; i++)
        if (!oa_value_equal(oa_value_key_at(left->names, i), oa_value_key_at(right->names, i)) ||
            !oa__type_equal(left->members[i], right->members[i]))
            return false;
    return oa__type_equal(left->item, right->item);
}

static oa_status check_items(const oa__type *item, const oa_value *value, const oa_value *known,
                             oa_error **err) {
    if (oa_value_kind(known) != oa_value_kind(value))
        known = NULL;
    size_t count = oa_value_count(value);
    size_t known_count = oa_value_count(known);
    for (size_t i = 0; i < count; i++) {
        if (i < known_count && (i = oa__value_next_difference(value, known, i)) == count)
            break;
        oa_status status = oa__type_check(item, oa_value_at(value, i), oa_value_at(known, i), err);
        if (status)
            return oa_error_wrap(err, status, "item %zu", i);
    }
    return OA_OK;
}

static oa_status check_record(const oa__type *type, const oa_value *value, const oa_value *known,
                              oa_error **err) {
    size_t present = 0;
    for (size_t i = 0; i < type->member_count; i++) {
        const oa_value *name = oa_value_key_at(type->names, i);
        const oa_value *member = oa_value_find(value, name);
        present += member != NULL;
        oa_status status =
            oa__type_check(type->members[i], member, oa_value_find(known, name), err);
        if (status)
            return oa_error_wrap(err, status, "entry \"%s\"", oa_value_string(name));
    }
    if (present < oa_value_count(value))
        return oa_fail(err, OA_ERR_INVALID, "has an entry that its record type does not declare");
    return OA_OK;
}

oa_status oa__type_check(const oa__type *type, const oa_value *value, const oa_value *known,
                         oa_error **err) {
    if (type->kind == OA_KIND_NULL || (known && value == known))
        return OA_OK;
    oa_kind kind = oa_value_kind(value);
    if (type->is_file && kind != OA_KIND_NULL && !oa__is_file(value))
        return oa_fail(err, OA_ERR_INVALID,
                       "expected a file that the run was given as its input or in a signal, got %s",
                       oa_kind_name(kind));
    if (kind == type->kind) {
        if (type->item)
            return check_items(type->item, value, known, err);
        return type->names ? check_record(type, value, known, err) : OA_OK;
    }
    if (oa__type_admits(type, kind))
        return OA_OK;
    return oa_fail(err, OA_ERR_INVALID, "expected %s, got %s",
                   type->is_file ? "file" : oa_kind_name(type->kind),
                   value ? oa_kind_name(kind) : "nothing");
}

/* Beyond 2^53, the text that a float was read from may have been another whole number. */
static bool is_whole(const oa_value *value) {
    double number = oa_value_float(value);
    return oa_value_kind(value) == OA_KIND_FLOAT && fabs(number) < 0x1p53 &&
           number == floor(number);
}

typedef oa_status (*change_fn)(const oa__type *type, oa_value **value, const void *data,
                               oa_error **err);

/* Changes each item or entry of a value whose type the container's type declares. */
static oa_status change_parts(const oa__type *type, oa_value **value, change_fn change,
                              const void *data, oa_error **err) {
    if (oa_value_kind(*value) != type->kind || !(type->item || type->names))
        return OA_OK;
    for (size_t i = 0; i < (type->item ? oa_value_count(*value) : type->member_count); i++) {
        const oa_value *name = oa_value_key_at(type->item ? *value : type->names, i);
        OA_AUTO(oa_value) key = oa_value_ref(name);
        OA_AUTO(oa_value) part =
            oa_value_ref(key ? oa_value_find(*value, key) : oa_value_at(*value, i));
        if (!part)
            continue;
        oa_status status = change(type->item ? type->item : type->members[i], &part, data, err);
        if (status)
            return type->item ? oa_error_wrap(err, status, "item %zu", i)
                              : oa_error_wrap(err, status, "entry \"%s\"", oa_value_string(key));
        OA_TRY(key ? oa_value_put(value, key, part, err) : oa_value_set_at(value, i, part, err));
    }
    return OA_OK;
}

static oa_status make_whole(const oa__type *type, oa_value **value, const void *unused,
                            oa_error **err) {
    if (type->kind != OA_KIND_INT || !is_whole(*value))
        return change_parts(type, value, make_whole, unused, err);
    OA_AUTO(oa_value) number = OA_MOVE(*value);
    return oa__made(*value = oa_value_new_int((int64_t)oa_value_float(number)), err);
}

oa_status oa__type_make_whole(const oa__type *type, oa_value **value, oa_error **err) {
    return make_whole(type, value, NULL, err);
}

typedef struct file_change {
    oa__given_file_fn function;
    void *data;
} file_change;

static oa_status change_files(const oa__type *type, oa_value **value, const void *data,
                              oa_error **err) {
    const file_change *change = data;
    if (!type->holds_file || oa_value_kind(*value) == OA_KIND_NULL)
        return OA_OK;
    return type->is_file ? change->function(value, change->data, err)
                         : change_parts(type, value, change_files, data, err);
}

oa_status oa__type_change_files(const oa__type *type, oa_value **value, oa__given_file_fn change,
                                void *data, oa_error **err) {
    return change_files(type, value, &(file_change){change, data}, err);
}

bool oa__type_holds_file(const oa__type *type) {
    return type->holds_file;
}

static void add_members(const oa__type *type, oa_value **schema) {
    oa_value *properties = oa_value_new_map();
    oa_value *required = oa_value_new_list();
    for (size_t i = 0; i < type->member_count; i++) {
        const oa_value *name = oa_value_key_at(type->names, i);
        oa__map_put(&properties, oa_value_string(name), oa__type_schema(type->members[i]));
        if (!type->members[i]->nullable)
            oa__list_push(&required, oa_value_ref(name));
    }
    oa__map_put(schema, "properties", properties);
    oa__map_put(schema, "required", required);
}

oa_value *oa__type_schema(const oa__type *type) {
    static const char *const names[] = {
        [OA_KIND_BOOL] = "boolean",  [OA_KIND_INT] = "integer", [OA_KIND_FLOAT] = "number",
        [OA_KIND_STRING] = "string", [OA_KIND_LIST] = "array",  [OA_KIND_MAP] = "object"};
    if (type->kind == OA_KIND_NULL)
        return oa_value_new_map();
    /* A caller gives a URL, and a tool's `bind` a file that the run already has. */
    if (type->is_file)
        return oa_value_pack("{s:[s, s, s?], s:s}", "type", "string", "object",
                             type->nullable ? "null" : NULL, "description",
                             "A file, as a data: URL.");
    const char *name = names[type->kind];
    oa_value *schema = type->nullable ? oa_value_pack("{s:[ss]}", "type", name, "null")
                                      : oa_value_pack("{s:s}", "type", name);
    if (type->item)
        oa__map_put(&schema, type->kind == OA_KIND_LIST ? "items" : "additionalProperties",
                    oa__type_schema(type->item));
    if (type->names)
        add_members(type, &schema);
    return schema;
}
