/* Reads YAML into a tree that knows where each key and value was written, for the pipeline loader
 * and oa_value_parse_yaml(). It builds the tree from libyaml's events, since libyaml's own loader
 * accepts repeated keys and has no bounds. The whole text must be in memory. */
#include "base/format/yaml.h"

#include "base/buffer.h"
#include "base/format/yaml_error.h"
#include "base/memory.h"
#include "base/value/value.h"

#include <string.h>
#include <yaml.h>

/* How much there would be with every alias written out. */
typedef struct extent {
    size_t nodes;
    size_t bytes;
} extent;

typedef struct node {
    oa__yaml_node visible;
    size_t capacity;
    extent extent;
    bool is_merge_key;
    struct node *older;
} node;

struct oa__yaml {
    node *newest;
    const node *root;
};

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t length;
    oa__yaml *document;
    extent extent;
    oa_value *anchors; /* from a name to its index in `anchored` */
    const node **anchored;
    size_t anchored_count, anchored_capacity;
} reader;

static oa_status next_event(reader *in, oa_error **err) {
    yaml_event_delete(&in->event);
    return yaml_parser_parse(&in->parser, &in->event)
               ? OA_OK
               : oa__yaml_fail_syntax(&in->parser, in->text, in->length, err);
}

static oa_status grow(reader *in, extent more, oa_error **err) {
    in->extent.nodes += more.nodes;
    in->extent.bytes += more.bytes;
    if (in->extent.nodes <= OA__YAML_MAX_NODES && in->extent.bytes <= OA__YAML_MAX_BYTES)
        return OA_OK;
    return oa__yaml_blame(
        oa__yaml_place_of(in->event.start_mark),
        oa_fail(err, OA_ERR_LIMIT,
                "with its aliases written out, the document has over %d values or %zu bytes",
                OA__YAML_MAX_NODES, OA__YAML_MAX_BYTES),
        err);
}

static bool has_tag(const yaml_char_t *tag, const char *name) {
    return tag && !strcmp((const char *)tag, name);
}

static oa_status check_tag(const yaml_char_t *tag, oa__yaml_place place, oa_error **err) {
    static const char *const core[] = {YAML_NULL_TAG,  YAML_BOOL_TAG, YAML_STR_TAG, YAML_INT_TAG,
                                       YAML_FLOAT_TAG, YAML_SEQ_TAG,  YAML_MAP_TAG};
    for (size_t i = 0; i < OA__COUNT(core); i++)
        if (!tag || has_tag(tag, core[i]))
            return OA_OK;
    return oa__yaml_refuse(place, "this tag is not supported; quote text that begins with !", err);
}

static oa_status read_scalar(reader *in, node *scalar, bool is_key, oa_error **err) {
    oa__yaml_node *made = &scalar->visible;
    const yaml_char_t *tag = in->event.data.scalar.tag;
    yaml_scalar_style_t style = in->event.data.scalar.style;
    size_t length = in->event.data.scalar.length;
    OA_TRY(check_tag(tag, made->place, err));
    OA_TRY(grow(in, (extent){0, length}, err));
    made->text = oa_value_new_text((const char *)in->event.data.scalar.value, length);
    OA_TRY(oa__made(made->text, err));
    made->is_block = style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE;
    bool typed = tag ? !has_tag(tag, YAML_STR_TAG) : style == YAML_PLAIN_SCALAR_STYLE;
    scalar->is_merge_key = typed && oa__value_is(made->text, "<<");
    if (typed && !is_key)
        return oa__yaml_blame(made->place, oa__yaml_resolve(made->text, &made->value, err), err);
    made->value = oa_value_ref(made->text);
    return OA_OK;
}

/* An entry whose key the map has takes that one's position. */
static oa_status add_entry(node *parent, oa__yaml_entry entry, oa_error **err) {
    oa__yaml_node *made = &parent->visible;
    OA_TRY(OA__RESERVE(made->entries, parent->capacity, made->count + 1, err));
    size_t index = made->count;
    if (entry.key) {
        const oa_value *name = entry.key->text;
        OA_TRY(oa_value_put(&made->value, name, entry.node->value, err));
        index = oa__value_index_of(made->value, oa_value_string(name), oa_value_count(name));
    } else {
        OA_TRY(oa_value_append(&made->value, entry.node->value, err));
    }
    made->entries[index] = entry;
    made->count = oa_value_count(made->value);
    return OA_OK;
}

static oa_status merge_map(node *map, const oa__yaml_node *source, oa__yaml_place place,
                           oa_error **err) {
    if (oa_value_kind(source->value) != OA_KIND_MAP)
        return oa__yaml_refuse(place, "<< takes a map or a list of maps", err);
    for (size_t i = 0; i < source->count; i++)
        if (!oa_value_find(map->visible.value, source->entries[i].key->text))
            OA_TRY(add_entry(map, source->entries[i], err));
    return OA_OK;
}

static oa_status merge(node *map, oa__yaml_entry entry, oa_error **err) {
    if (oa_value_kind(entry.node->value) != OA_KIND_LIST)
        return merge_map(map, entry.node, entry.key->place, err);
    for (size_t i = 0; i < entry.node->count; i++)
        OA_TRY(merge_map(map, entry.node->entries[i].node, entry.key->place, err));
    return OA_OK;
}

static oa_status read_node(reader *in, size_t depth, bool is_key, const node **out, oa_error **err);

static oa_status read_list(reader *in, node *list, size_t depth, oa_error **err) {
    OA_TRY(check_tag(in->event.data.sequence_start.tag, list->visible.place, err));
    list->visible.value = oa_value_new_list();
    for (;;) {
        OA_TRY(next_event(in, err));
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return OA_OK;
        const node *item = NULL;
        OA_TRY(read_node(in, depth + 1, false, &item, err));
        OA_TRY(oa__yaml_blame(item->visible.place,
                              add_entry(list, (oa__yaml_entry){NULL, &item->visible}, err), err));
    }
}

/* `written` has the line of each key that the map itself spells out, as opposed to merges. */
static oa_status read_key(reader *in, const node *map, size_t depth, oa_value **written,
                          const node **out, oa_error **err) {
    if (in->event.type == YAML_MAPPING_START_EVENT)
        return oa__yaml_refuse(map->visible.place,
                               "YAML reads this as a map; " OA__YAML_QUOTING_ADVICE, err);
    oa__yaml_place place = oa__yaml_place_of(in->event.start_mark);
    OA_TRY(read_node(in, depth + 1, true, out, err));
    const oa_value *name = (*out)->visible.text;
    if (!name)
        return oa__yaml_refuse(place, "a key must be text", err);
    const oa_value *earlier = oa_value_find(*written, name);
    if (earlier)
        return oa__yaml_blame(
            place,
            oa_fail(err, OA_ERR_INVALID,
                    "the key \"%.80s\" is repeated from line %d; remove or rename one",
                    oa_value_string(name), (int)oa_value_int(earlier)),
            err);
    OA_AUTO(oa_value) line = oa_value_new_int(place.line);
    return oa_value_put(written, name, line, err);
}

static oa_status read_map(reader *in, node *map, size_t depth, oa_error **err) {
    OA_TRY(check_tag(in->event.data.mapping_start.tag, map->visible.place, err));
    OA_AUTO(oa_value) written = NULL;
    map->visible.value = oa_value_new_map();
    for (;;) {
        OA_TRY(next_event(in, err));
        if (in->event.type == YAML_MAPPING_END_EVENT)
            return OA_OK;
        const node *key = NULL;
        const node *item = NULL;
        OA_TRY(read_key(in, map, depth, &written, &key, err));
        OA_TRY(next_event(in, err));
        OA_TRY(read_node(in, depth + 1, false, &item, err));
        oa__yaml_entry entry = {&key->visible, &item->visible};
        OA_TRY(key->is_merge_key
                   ? merge(map, entry, err)
                   : oa__yaml_blame(entry.key->place, add_entry(map, entry, err), err));
    }
}

/* An anchor counts only once its node is whole, so no node can contain itself. */
static oa_status read_alias(reader *in, const node **out, oa_error **err) {
    const oa_value *index = oa_value_get(in->anchors, (const char *)in->event.data.alias.anchor);
    if (!index)
        return oa__yaml_refuse(oa__yaml_place_of(in->event.start_mark),
                               "this alias has no anchor before it; quote text that begins with *",
                               err);
    *out = in->anchored[oa_value_int(index)];
    return grow(in, (*out)->extent, err);
}

static oa_status add_anchor(reader *in, const char *name, const node *anchored, oa_error **err) {
    OA_TRY(oa__reserve((void *)&in->anchored, &in->anchored_capacity, in->anchored_count + 1,
                       sizeof(const node *), err));
    oa_value *index = oa_value_new_int((int64_t)in->anchored_count);
    in->anchored[in->anchored_count++] = anchored;
    return oa_value_set_take(&in->anchors, name, &index, err);
}

static const char *anchor_of(const yaml_event_t *event) {
    switch (event->type) {
    case YAML_SCALAR_EVENT: return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT: return (const char *)event->data.sequence_start.anchor;
    default: return (const char *)event->data.mapping_start.anchor;
    }
}

static node *add_node(oa__yaml *document, oa__yaml_place place) {
    node *made = OA__NEW(node);
    if (made) {
        made->visible.place = place;
        made->older = document->newest;
        document->newest = made;
    }
    return made;
}

static oa_status read_content(reader *in, node *made, size_t depth, bool is_key, oa_error **err) {
    OA_TRY(grow(in, (extent){1, 0}, err));
    if (in->event.type == YAML_SCALAR_EVENT)
        return read_scalar(in, made, is_key, err);
    if (depth >= OA_VALUE_MAX_DEPTH)
        return oa__yaml_blame(
            made->visible.place,
            oa_fail(err, OA_ERR_LIMIT, "nested more than %d deep", OA_VALUE_MAX_DEPTH), err);
    return in->event.type == YAML_SEQUENCE_START_EVENT ? read_list(in, made, depth, err)
                                                       : read_map(in, made, depth, err);
}

/* Reads the node that the current event begins. */
static oa_status read_node(reader *in, size_t depth, bool is_key, const node **out,
                           oa_error **err) {
    if (in->event.type == YAML_ALIAS_EVENT)
        return read_alias(in, out, err);
    node *made = add_node(in->document, oa__yaml_place_of(in->event.start_mark));
    OA_TRY(oa__made(made, err));
    *out = made;
    OA__AUTO(char) anchor = NULL;
    if (anchor_of(&in->event)) {
        anchor = oa__strdup(anchor_of(&in->event));
        OA_TRY(oa__made(anchor, err));
    }
    extent before = in->extent;
    OA_TRY(read_content(in, made, depth, is_key, err));
    made->extent = (extent){in->extent.nodes - before.nodes, in->extent.bytes - before.bytes};
    return anchor ? add_anchor(in, anchor, made, err) : OA_OK;
}

static oa_status read_stream(reader *in, oa_error **err) {
    node *empty = add_node(in->document, (oa__yaml_place){1, 1});
    OA_TRY(oa__made(empty, err));
    in->document->root = empty;
    for (;;) {
        OA_TRY(next_event(in, err));
        if (in->event.type == YAML_STREAM_END_EVENT)
            return OA_OK;
        if (in->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        oa__yaml_place start = oa__yaml_place_of(in->event.start_mark);
        const node *root = empty;
        OA_TRY(next_event(in, err));
        OA_TRY(read_node(in, 0, false, &root, err));
        /* A last `---` with nothing after it is no second document. */
        if (oa_value_kind(in->document->root->visible.value) == OA_KIND_NULL)
            in->document->root = root;
        else if (oa_value_kind(root->visible.value) != OA_KIND_NULL)
            return oa__yaml_refuse(start, "a second document begins here, and only one is allowed",
                                   err);
    }
}

static void close_reader(reader *in) {
    yaml_event_delete(&in->event);
    yaml_parser_delete(&in->parser);
    oa_value_free(in->anchors);
    oa__free((void *)in->anchored);
}

oa_status oa__yaml_parse(const char *text, size_t length, oa__yaml **out, oa_error **err) {
    *out = NULL;
    if (!text)
        return oa_fail(err, OA_ERR_INVALID, "there is no text to parse");
    if (length == OA_TERMINATED)
        length = strlen(text);
    if (length > OA__YAML_MAX_BYTES)
        return oa__yaml_blame(
            (oa__yaml_place){1, 1},
            oa_fail(err, OA_ERR_LIMIT, "the document is over %zu bytes", OA__YAML_MAX_BYTES), err);
    OA_AUTO(oa__yaml) document = OA__NEW(oa__yaml);
    __attribute__((cleanup(close_reader)))
    reader in = {.text = text, .length = length, .document = document};
    if (!document || !yaml_parser_initialize(&in.parser))
        return oa__nomem(err);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, length);
    OA_TRY(read_stream(&in, err));
    *out = OA_MOVE(document);
    return OA_OK;
}

void oa__yaml_free(oa__yaml *document) {
    while (document && document->newest) {
        node *last = document->newest;
        document->newest = last->older;
        oa_value_free(last->visible.value);
        oa_value_free(last->visible.text);
        oa__free(last->visible.entries);
        oa__free(last);
    }
    oa__free(document);
}

void oa__yaml_set_source(oa__yaml *document, const oa__yaml_source *source) {
    for (node *at = document->newest; at; at = at->older)
        at->visible.source = source;
}

oa_status oa__yaml_new_node(oa__yaml *document, const oa__yaml_source *source, const oa_value *text,
                            const oa_value *value, oa__yaml_node **out, oa_error **err) {
    node *made = add_node(document, (oa__yaml_place){1, 1});
    OA_TRY(oa__made(made, err));
    made->visible.source = source;
    made->visible.text = oa_value_ref(text);
    made->visible.value = oa_value_ref(value);
    *out = &made->visible;
    return OA_OK;
}

oa_status oa__yaml_copy(oa__yaml *document, const oa__yaml_node *original, oa__yaml_node **out,
                        oa_error **err) {
    bool is_list = oa_value_kind(original->value) == OA_KIND_LIST;
    OA_TRY(oa__yaml_new_node(document, original->source, NULL,
                             is_list ? oa_value_new_list() : oa_value_new_map(), out, err));
    (*out)->place = original->place;
    for (size_t i = 0; i < original->count; i++)
        OA_TRY(oa__yaml_put(*out, original->entries[i], err));
    return OA_OK;
}

oa_status oa__yaml_put(oa__yaml_node *parent, oa__yaml_entry entry, oa_error **err) {
    return add_entry((node *)parent, entry, err);
}

const oa__yaml_node *oa__yaml_root(const oa__yaml *document) {
    return &document->root->visible;
}

static oa__yaml_entry find_entry(const oa__yaml_node *map, const char *name) {
    if (!map || oa_value_kind(map->value) != OA_KIND_MAP)
        return (oa__yaml_entry){0};
    size_t index = oa__value_index_of(map->value, name, strlen(name));
    return index == OA__NOT_FOUND ? (oa__yaml_entry){0} : map->entries[index];
}

const oa__yaml_node *oa__yaml_get(const oa__yaml_node *map, const char *name) {
    return find_entry(map, name).node;
}

const oa__yaml_node *oa__yaml_key(const oa__yaml_node *map, const char *name) {
    return find_entry(map, name).key;
}

oa_status oa_value_parse_yaml(const char *text, size_t length, oa_value **out, oa_error **err) {
    *out = NULL;
    OA_AUTO(oa__yaml) document = NULL;
    oa_status status = oa__yaml_parse(text, length, &document, err);
    if (!document)
        return status;
    const oa_value *root = oa__yaml_root(document)->value;
    *out = root ? oa_value_ref(root) : oa_value_new_null();
    return OA_OK;
}
