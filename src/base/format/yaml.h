/* YAML under the 1.2 core schema, as a tree that knows where each key and value was written. */
#ifndef OA_BASE_FORMAT_YAML_H
#define OA_BASE_FORMAT_YAML_H

#include <openarmature/value.h>

/* Both also bound the document as it would be with every alias written out. */
#define OA__YAML_MAX_BYTES ((size_t)16 << 20)
#define OA__YAML_MAX_NODES 1000000

typedef struct oa__yaml oa__yaml;

/* Both count from 1, and a column is a character. */
typedef struct oa__yaml_place {
    uint32_t line;
    uint32_t column;
} oa__yaml_place;

/* Where a document came from. It must outlive the document. */
typedef struct oa__yaml_source {
    const char *name;      /* for messages */
    const char *directory; /* that its paths are relative to */
    const char *text;      /* NULL if it is no file, and so has no lines to name */
} oa__yaml_source;

typedef struct oa__yaml_entry {
    const struct oa__yaml_node *key; /* NULL in a list */
    const struct oa__yaml_node *node;
} oa__yaml_entry;

/* An alias is the very node that bears its anchor. */
typedef struct oa__yaml_node {
    oa_value *value;
    oa_value *text;          /* a scalar as it was spelled, whatever its type; otherwise NULL */
    oa__yaml_entry *entries; /* in the order of `value` */
    size_t count;
    const oa__yaml_source *source; /* NULL until oa__yaml_set_source() */
    oa__yaml_place place;
    bool is_block; /* a scalar that begins on the line after its `|` or `>` */
} oa__yaml_node;

/* An error's fields are {line, column, problem}. `length` may be OA_TERMINATED. */
OA_CHECKED oa_status oa__yaml_parse(const char *text, size_t length, oa__yaml **out,
                                    oa_error **err);
void oa__yaml_free(oa__yaml *document);
OA_DEFINE_AUTO(oa__yaml);

void oa__yaml_set_source(oa__yaml *document, const oa__yaml_source *source);

/* These make nodes that `document` owns, from parts of any document that lasts as long. */

/* A scalar with this text and value, or with a NULL text an empty map or list. */
OA_CHECKED oa_status oa__yaml_new_node(oa__yaml *document, const oa__yaml_source *source,
                                       const oa_value *text, const oa_value *value,
                                       oa__yaml_node **out, oa_error **err);
/* A map or a list with the same entries and place, since an alias may share the original. */
OA_CHECKED oa_status oa__yaml_copy(oa__yaml *document, const oa__yaml_node *original,
                                   oa__yaml_node **out, oa_error **err);
/* Sets an entry of a map, or appends to a list, that one of those two made. */
OA_CHECKED oa_status oa__yaml_put(oa__yaml_node *parent, oa__yaml_entry entry, oa_error **err);

/* Never NULL: an empty document is null. */
const oa__yaml_node *oa__yaml_root(const oa__yaml *document);
/* A map's value and key for `name`. NULL if it has none, or if `map` is NULL or no map. */
const oa__yaml_node *oa__yaml_get(const oa__yaml_node *map, const char *name);
const oa__yaml_node *oa__yaml_key(const oa__yaml_node *map, const char *name);

/* Where the byte at `offset` of a scalar's text stands in `source`, the document's UTF-8 text. */
oa__yaml_place oa__yaml_locate(const char *source, const oa__yaml_node *scalar, size_t offset);

/* Gives a plain scalar its type. Fails with OA_ERR_INVALID for a number that is out of range.
 * `text` is a string. */
OA_CHECKED oa_status oa__yaml_resolve(const oa_value *text, oa_value **out, oa_error **err);

#endif
