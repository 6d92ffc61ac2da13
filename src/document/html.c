/* Gives the text of an HTML page, without its scripts, styles and markup. document.c calls it.
 * libxml2 parses the page. It is loaded on first use, since it brings ICU and the C++ library,
 * which would add a seventh to the start of every program. */
#include "document/formats.h"

#include "base/format/zip.h"
#include "base/memory.h"
#include "base/text.h"
#include "document/layout.h"

#include <libxml/HTMLparser.h>

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY (LIBXML_VERSION >= 21400 ? "libxml2.so.16" : "libxml2.so.2")

enum {
    MAX_HEAD_BYTES = 4096, /* in which a page states its encoding */
    MAX_ENCODING_BYTES = 40
};

static struct {
    __typeof__(xmlInitParser) *xmlInitParser;
    __typeof__(htmlNewParserCtxt) *htmlNewParserCtxt;
    __typeof__(htmlCtxtReadMemory) *htmlCtxtReadMemory;
    __typeof__(xmlStopParser) *xmlStopParser;
    __typeof__(htmlFreeParserCtxt) *htmlFreeParserCtxt;
    bool is_loaded;
} xml;

#define FIND(library, function) (*(void **)&xml.function = dlsym(library, #function))

static void load_library(void) {
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    xml.is_loaded = library && FIND(library, xmlInitParser) && FIND(library, htmlNewParserCtxt) &&
                    FIND(library, htmlCtxtReadMemory) && FIND(library, xmlStopParser) &&
                    FIND(library, htmlFreeParserCtxt);
    if (xml.is_loaded)
        xml.xmlInitParser();
}

typedef struct list {
    int64_t next;
    int step; /* 0 if its items have no numbers */
    char style;
} list;

typedef struct reading {
    oa__layout layout;
    size_t depth;
    size_t skipped_depth; /* inside an element that is left out */
    size_t open_pres;
    size_t span;                       /* of the open cell */
    list lists[OA__XML_MAX_DEPTH + 1]; /* the first is for an item outside any list */
    size_t open_lists;
    bool is_too_deep;
} reading;

/* `names` has a space before and after each. */
static bool is_one_of(const xmlChar *name, const char *names) {
    size_t length = strlen((const char *)name);
    for (const char *at = names; length && (at = strstr(at + 1, (const char *)name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static oa__gap gap_around(const xmlChar *name) {
    if (is_one_of(name, " p h1 h2 h3 h4 h5 h6 title ul ol dl table pre blockquote hr section "
                        "article header footer nav aside main figure form fieldset "))
        return OA__GAP_PARAGRAPH;
    if (is_one_of(name, " div br li dt dd caption figcaption address details summary legend option "
                        "center "))
        return OA__GAP_LINE;
    return OA__NO_GAP;
}

static const char *attribute(const xmlChar **attributes, const char *name) {
    for (; attributes && *attributes; attributes += 2)
        if (!strcmp((const char *)*attributes, name))
            return attributes[1] ? (const char *)attributes[1] : "";
    return NULL;
}

/* A list that counts down from its length, which is not known yet, gets no numbers. */
static list ordered_list(const xmlChar **attributes) {
    const char *type = attribute(attributes, "type");
    const char *first = attribute(attributes, "start");
    int downward = first ? -1 : 0;
    return (list){oa__layout_number(first, 1), attribute(attributes, "reversed") ? downward : 1,
                  *(type ? type : "1")};
}

static void begin_item(reading *self, const xmlChar **attributes) {
    list *open = &self->lists[self->open_lists];
    if (open->step == 0) {
        oa__layout_mark(&self->layout, OA__BULLET, strlen(OA__BULLET));
        return;
    }
    int64_t number = oa__layout_number(attribute(attributes, "value"), open->next);
    open->next = number + open->step;
    oa__layout_mark_number(&self->layout, number, open->style);
    oa__layout_mark(&self->layout, ". ", 2);
}

static void start(void *parser, const xmlChar *name, const xmlChar **attributes) {
    reading *self = ((htmlParserCtxt *)parser)->_private;
    /* An end tag that matches nothing costs the parser a look at every open element. */
    if (++self->depth > OA__XML_MAX_DEPTH) {
        self->is_too_deep = true;
        xml.xmlStopParser(parser);
        return;
    }
    if (self->skipped_depth > 0 || is_one_of(name, " script style template noscript svg rt ")) {
        self->skipped_depth++;
        return;
    }
    if (gap_around(name))
        oa__layout_gap(&self->layout, gap_around(name));
    self->layout.is_raised |= is_one_of(name, " sup ");
    self->open_pres += is_one_of(name, " pre ");
    if (is_one_of(name, " ol ul menu ") && self->open_lists < OA__XML_MAX_DEPTH)
        self->lists[++self->open_lists] =
            is_one_of(name, " ol ") ? ordered_list(attributes) : (list){0};
    if (is_one_of(name, " li "))
        begin_item(self, attributes);
    if (is_one_of(name, " td th ")) {
        oa__layout_begin_cell(&self->layout);
        self->span = oa__layout_span(attribute(attributes, "colspan"));
    }
}

static void end(void *parser, const xmlChar *name) {
    reading *self = ((htmlParserCtxt *)parser)->_private;
    self->depth -= self->depth > 0;
    if (self->skipped_depth > 0) {
        self->skipped_depth--;
        return;
    }
    self->open_pres -= self->open_pres > 0 && is_one_of(name, " pre ");
    self->layout.is_raised &= !is_one_of(name, " sup ");
    self->open_lists -= self->open_lists > 0 && is_one_of(name, " ol ul menu ");
    if (is_one_of(name, " li "))
        *self->layout.marker = '\0';
    if (is_one_of(name, " td th ") && self->layout.open_cells > 0)
        oa__layout_end_cell(&self->layout, self->span);
    if (is_one_of(name, " tr table "))
        oa__layout_end_row(&self->layout);
    if (gap_around(name))
        oa__layout_gap(&self->layout, gap_around(name));
}

static void characters(void *parser, const xmlChar *bytes, int length) {
    reading *self = ((htmlParserCtxt *)parser)->_private;
    const char *text = (const char *)bytes;
    for (int at = 0, word = 0; self->skipped_depth == 0 && at <= length; at++) {
        if (at < length && (self->open_pres > 0 || bytes[at] > ' '))
            continue;
        oa__layout_text(&self->layout, text + word, (size_t)(at - word));
        if (at < length)
            oa__layout_gap(&self->layout, OA__GAP_SPACE);
        word = at + 1;
    }
}

/* Many pages in UTF-8 claim to be in something else, and no other text is valid UTF-8 by chance. */
static const char *stated_encoding(const oa__document *html, char name[MAX_ENCODING_BYTES]) {
    if (oa__utf8_valid_length(html->bytes, html->length) == html->length)
        return NULL;
    char head[MAX_HEAD_BYTES] = "";
    memcpy(head, html->bytes, html->length < sizeof head ? html->length : sizeof head - 1);
    const char *key = strcasestr(head, "charset=");
    if (!key)
        return NULL;
    key += strlen("charset=");
    if (sscanf(key + strspn(key, "\"' "), "%39[-_A-Za-z0-9]", name) != 1)
        return NULL;
    return strcasecmp(name, "iso-8859-1") ? name : "windows-1252"; /* as browsers read it */
}

static oa_status parse(const oa__buffer *page, reading *self, oa_error **err) {
    htmlParserCtxt *parser = xml.htmlNewParserCtxt();
    OA_TRY(oa__made(parser, err));
    *parser->sax = (xmlSAXHandler){.startElement = start,
                                   .endElement = end,
                                   .characters = characters,
                                   .ignorableWhitespace = characters};
    parser->_private = self;
    xml.htmlCtxtReadMemory(parser, page->bytes, (int)page->length, NULL, "UTF-8",
                           HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                               HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | XML_PARSE_HUGE);
    bool lacked_memory = parser->errNo == XML_ERR_NO_MEMORY;
    xml.htmlFreeParserCtxt(parser);
    if (self->is_too_deep)
        return oa_fail(err, OA_ERR_LIMIT, "its HTML is nested more than %d deep",
                       OA__XML_MAX_DEPTH);
    return lacked_memory ? oa__nomem(err) : OA_OK;
}

oa_status oa__html_text(const oa__document *html, oa__buffer *out, oa_error **err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!xml.is_loaded)
        return oa_fail(err, OA_ERR_UNSUPPORTED, "reading HTML needs %s: install libxml2", LIBRARY);
    char name[MAX_ENCODING_BYTES];
    OA__BUFFER(page);
    page.max_bytes = OA__DOCUMENT_MAX_BYTES;
    OA_TRY(oa__plain_text(html, stated_encoding(html, name), &page, err));
    return page.length ? parse(&page, &(reading){.layout = {out}}, err) : OA_OK;
}
