/* The compiled form of a schema: a graph of subschemas, each a list of rules. A table of keywords
 * tells the compiler what each takes, and the validator how to check it. */
#ifndef OA_SCHEMA_SUBSCHEMA_H
#define OA_SCHEMA_SUBSCHEMA_H

#include "base/buffer.h"
#include "base/pattern.h"
#include "schema/schema.h"

typedef struct oa__subschema oa__subschema;
typedef struct oa__rule oa__rule;
typedef struct oa__visit oa__visit;

/* What a keyword's argument must be. From OA__TAKES_SCHEMA on, it holds subschemas. */
typedef enum oa__takes {
    OA__TAKES_ANYTHING,
    OA__TAKES_NOTHING, /* an assertion of another dialect, which would pass unchecked */
    OA__TAKES_BOOL,
    OA__TAKES_NUMBER,
    OA__TAKES_POSITIVE,
    OA__TAKES_COUNT,
    OA__TAKES_LIST,
    OA__TAKES_TYPES,
    OA__TAKES_NAMES,
    OA__TAKES_NAMES_MAP,
    OA__TAKES_PATTERN,
    OA__TAKES_REFERENCE,
    OA__TAKES_SCHEMA,
    OA__TAKES_SCHEMA_LIST,
    OA__TAKES_SCHEMA_MAP,
    OA__TAKES_DEPENDENCIES, /* a map of schemas, or of lists of names */
    OA__TAKES_PATTERN_MAP
} oa__takes;

/* Sets of kinds. A float with no fraction counts as both kinds of number. */
#define OA__KIND_BIT(kind) (1U << (kind))
enum {
    OA__NUMBERS = OA__KIND_BIT(OA_KIND_INT) | OA__KIND_BIT(OA_KIND_FLOAT),
    OA__STRINGS = OA__KIND_BIT(OA_KIND_STRING),
    OA__ARRAYS = OA__KIND_BIT(OA_KIND_LIST),
    OA__OBJECTS = OA__KIND_BIT(OA_KIND_MAP),
    OA__ALL_KINDS = OA__KIND_BIT(OA_KIND_MAP + 1) - 1
};

enum {
    OA__IN_PLACE = 1,   /* its subschemas apply to the instance itself */
    OA__NEEDS_SEEN = 2, /* it asks which members the other keywords evaluated */
    OA__IS_TAG = 4      /* it is cheap, and tells the alternatives of a union apart */
};

typedef struct oa__keyword {
    const char *name;
    oa__takes takes;
    unsigned kinds; /* of the instances that it checks; 0 if only another keyword reads it */
    bool (*check)(const oa__visit *visit, const oa__rule *rule);
    unsigned flags;
} oa__keyword;

/* Each ends with an empty entry. Rules are checked in the order of these tables. */
extern const oa__keyword oa__schema_assertions[];
extern const oa__keyword oa__schema_applicators[];

struct oa__rule {
    const oa__keyword *keyword;
    const oa_value *argument;
    size_t count;             /* of children, and of patterns if there are any */
    oa__subschema **children; /* a reference has its target here */
    oa__pattern **patterns;
    unsigned types;
    oa_value *dynamic_anchor; /* what a $dynamicRef seeks among the enclosing resources */
};

struct oa__subschema {
    const oa_value *source;
    oa__subschema *resource;   /* the nearest that has an $id, or the root */
    oa_value *uri;             /* of a resource */
    oa_value *dynamic_anchors; /* of a resource: each name to the index of its subschema */
    oa__rule *rules;
    size_t rule_count;
    size_t rule_capacity;
    bool needs_seen;
    unsigned char mark; /* for the search for cycles */
};

struct oa__schema {
    oa_value *document;
    oa__subschema **subschemas; /* the root is the first */
    size_t count;
    size_t capacity;
};

/* Whether the value has the form of the keyword's argument. */
bool oa__keyword_accepts(const oa__keyword *keyword, const oa_value *argument);
/* NULL if the subschema lacks the keyword. */
const oa__rule *oa__subschema_rule(const oa__subschema *subschema, const char *keyword);
/* The set of kinds that a type's name stands for, or 0. */
unsigned oa__schema_type_kinds(const oa_value *name);
/* The kind of an instance, as `type` sees it. */
unsigned oa__schema_kind_bit(const oa_value *instance);
/* Appends a slash and one escaped token. */
void oa__pointer_append(oa__buffer *pointer, const char *token, size_t length);

#endif
