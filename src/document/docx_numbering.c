/* Counts the numbered paragraphs of a Word document, for docx.c. A paragraph or its style names a
 * list (`num`), which adjusts a definition (`abstractNum`) of nine levels. Lists with the same
 * definition count on from one another. It assumes nothing of the definitions. */
#include "document/docx_numbering.h"

#include "base/format/zip.h"

#include <stdio.h>
#include <string.h>

enum {
    LEVELS = 9,
    NO_LEVEL = -1,
    MAX_STYLE_DEPTH = 16,
    KEY_BYTES = OA__DOCX_ID_BYTES + 64,
    LETTERS = 26
};

typedef struct item {
    oa__numbering *numbering;
    const char *list, *definition;
} item;

void oa__numbering_clear(oa__numbering *self) {
    oa_value_free(self->facts);
    oa_value_free(self->counts);
}

static bool is(const char *text, const char *wanted) {
    return text && !strcmp(text, wanted);
}

static const char *key_of(char key[KEY_BYTES], const char *kind, const char *id, int64_t level,
                          const char *name) {
    (void)snprintf(key, KEY_BYTES, "%s %s %d %s", kind, id, (int)level, name);
    return key;
}

static bool is_fact(const char *name) {
    static const char *const names[] = {
        "start",         "startOverride", "numFmt",  "lvlText", "lvlRestart", "isLgl",
        "abstractNumId", "numStyleLink",  "basedOn", "numId",   "ilvl"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (is(name, names[i]))
            return true;
    return false;
}

oa_status oa__numbering_read(void *numbering, const char *name, const char **attributes,
                             oa_error **err) {
    static const char *const owners[][2] = {
        {"abstractNum", "abstractNumId"}, {"num", "numId"}, {"style", "styleId"}};
    oa__numbering *self = numbering;
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        if (!is(name, owners[i][0]))
            continue;
        const char *id = oa__xml_attribute(attributes, owners[i][1]);
        self->open.kind = id && strlen(id) < sizeof self->open.id ? owners[i][0] : NULL;
        (void)snprintf(self->open.id, sizeof self->open.id, "%s", id ? id : "");
        self->open.level = NO_LEVEL;
    }
    if (is(name, "lvl") || is(name, "lvlOverride"))
        self->open.level = oa__layout_number(oa__xml_attribute(attributes, "ilvl"), 0);
    if (!self->open.kind || !is_fact(name))
        return OA_OK;
    char key[KEY_BYTES];
    /* A second one is a fallback, or what a tracked change replaced. */
    if (oa_value_get(self->facts,
                     key_of(key, self->open.kind, self->open.id, self->open.level, name)))
        return OA_OK;
    const char *value = oa__xml_attribute(attributes, "val");
    if (value && strlen(value) >= OA__DOCX_ID_BYTES)
        return OA_OK;
    return oa_value_set_take(&self->facts, key, OA_TEMP(oa_value_new_string(value ? value : "")),
                             err);
}

/* The next four give NULL if the document does not say. */

static const char *fact(const oa__numbering *self, const char *kind, const char *id, int64_t level,
                        const char *name) {
    char key[KEY_BYTES];
    return id ? oa_value_string(oa_value_get(self->facts, key_of(key, kind, id, level, name)))
              : NULL;
}

static const char *style_fact(const oa__numbering *self, const char *style, const char *name) {
    const char *found = NULL;
    for (int depth = 0; style && !found && depth < MAX_STYLE_DEPTH; depth++) {
        found = fact(self, "style", style, NO_LEVEL, name);
        style = fact(self, "style", style, NO_LEVEL, "basedOn");
    }
    return found;
}

static const char *definition_of(const oa__numbering *self, const char *list) {
    const char *own = fact(self, "num", list, NO_LEVEL, "abstractNumId");
    const char *style = fact(self, "abstractNum", own, NO_LEVEL, "numStyleLink");
    return style ? fact(self, "num", style_fact(self, style, "numId"), NO_LEVEL, "abstractNumId")
                 : own;
}

static const char *level_fact(const item *self, int64_t level, const char *name) {
    const char *own = fact(self->numbering, "num", self->list, level, name);
    return own ? own : fact(self->numbering, "abstractNum", self->definition, level, name);
}

static int64_t first_number(const item *self, int64_t level) {
    return oa__layout_number(level_fact(self, level, "startOverride"),
                             oa__layout_number(level_fact(self, level, "start"), 0));
}

/* That of the level's latest item. It is null or NULL if the next starts the level again. */
static const oa_value *count_of(const item *self, int64_t level) {
    char key[KEY_BYTES];
    return oa_value_get(self->numbering->counts,
                        key_of(key, "abstractNum", self->definition, level, ""));
}

static bool has_begun(const item *self, int64_t level) {
    return oa_value_kind(count_of(self, level)) == OA_KIND_INT;
}

static oa_status set_count(const item *self, int64_t level, oa_value *count, oa_error **err) {
    char key[KEY_BYTES];
    return oa_value_set_take(&self->numbering->counts,
                             key_of(key, "abstractNum", self->definition, level, ""), &count, err);
}

static oa_status count_item(const item *self, int64_t level, oa_error **err) {
    char key[KEY_BYTES];
    key_of(key, "num", self->list, level, "");
    bool restarts =
        level_fact(self, level, "startOverride") && !oa_value_get(self->numbering->counts, key);
    if (restarts)
        OA_TRY(oa_value_set(&self->numbering->counts, key, oa_value_new_bool(true), err));
    for (int64_t each = 0; each < LEVELS; each++) {
        bool begun = has_begun(self, each);
        if (each == level && begun && !restarts)
            OA_TRY(set_count(self, each, oa_value_new_int(oa_value_int(count_of(self, each)) + 1),
                             err));
        else if (each == level || (each < level && !begun))
            OA_TRY(set_count(self, each, oa_value_new_int(first_number(self, each)), err));
        else if (each > level && begun &&
                 level < oa__layout_number(level_fact(self, each, "lvlRestart"), each))
            OA_TRY(set_count(self, each, oa_value_new_null(), err));
    }
    return OA_OK;
}

/* Any other format, such as one in words, is written in digits. */
static void mark_number(int64_t number, const char *format, oa__layout *layout) {
    bool is_lettered = is(format, "lowerLetter") || is(format, "upperLetter");
    if (is_lettered && number > 0 && number <= (int64_t)LETTERS * LETTERS) {
        for (int64_t left = number; left > 0; left -= LETTERS) /* after z come aa and bb */
            oa__layout_mark_number(layout, (number - 1) % LETTERS + 1, *format == 'l' ? 'a' : 'A');
    } else if (is(format, "lowerRoman") || is(format, "upperRoman")) {
        oa__layout_mark_number(layout, number, *format == 'l' ? 'i' : 'I');
    } else if (!is(format, "none") && !is(format, "bullet")) {
        oa__layout_mark(layout, "0", is(format, "decimalZero") && number >= 0 && number < 10);
        oa__layout_mark_number(layout, number, '1');
    }
}

/* In a pattern such as "%1.%2", each %N stands for the number at level N, counted from 1. */
static void mark_pattern(const item *self, int64_t level, const char *pattern, oa__layout *layout) {
    const char *legal = level_fact(self, level, "isLgl");
    bool in_digits = legal && !is(legal, "0") && !is(legal, "false");
    while (*pattern) {
        bool is_number = *pattern == '%' && pattern[1] >= '1' && pattern[1] <= '9';
        size_t length = is_number ? 2 : 1 + strcspn(pattern + 1, "%");
        const char *format = is_number ? level_fact(self, pattern[1] - '1', "numFmt") : NULL;
        if (is_number)
            mark_number(oa_value_int(count_of(self, pattern[1] - '1')),
                        in_digits && !is(format, "decimalZero") ? NULL : format, layout);
        else
            oa__layout_mark(layout, pattern, length);
        pattern += length;
    }
    if (*layout->marker)
        oa__layout_mark(layout, " ", 1);
}

oa_status oa__numbering_mark(oa__numbering *self, const oa__docx_paragraph *paragraph,
                             oa__layout *layout, oa_error **err) {
    const char *list =
        *paragraph->list ? paragraph->list : style_fact(self, paragraph->style, "numId");
    if (!list || is(list, "0") || paragraph->is_deleted)
        return OA_OK;
    int64_t level = oa__layout_number(
        *paragraph->level ? paragraph->level : style_fact(self, paragraph->style, "ilvl"), 0);
    item current = {self, list, definition_of(self, list)};
    bool is_defined = current.definition && level >= 0 && level < LEVELS;
    if (is_defined)
        OA_TRY(count_item(&current, level, err));
    const char *pattern = is_defined ? level_fact(&current, level, "lvlText") : NULL;
    *layout->marker = '\0';
    if (pattern && !is(level_fact(&current, level, "numFmt"), "bullet"))
        mark_pattern(&current, level, pattern, layout);
    else
        oa__layout_mark(layout, OA__BULLET, strlen(OA__BULLET));
    return OA_OK;
}
