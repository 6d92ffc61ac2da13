/* Tells a file's media type from its first bytes and its name, for document.c and files.c. A type
 * is part of a request, and so of cache keys and recordings. That is why this is a table of the
 * types that models take, and not libmagic, whose answers change with its version. */
#include "document/media_type.h"

#include "base/memory.h"

#include <string.h>
#include <strings.h>

enum {
    HEAD_BYTES = 1024
};

#define ZIP "application/zip"

/* In a signature, `?` is any byte. The first row that fits wins. */
static const struct {
    const char *type, *extension, *signature;
} binary_types[] = {
    {"image/png", ".png", "\x89PNG"},
    {"image/jpeg", ".jpg", "\xFF\xD8\xFF"},
    {"image/gif", ".gif", "GIF8"},
    {"image/webp", ".webp", "RIFF????WEBP"},
    {"image/tiff", ".tiff", "II*"},
    {"image/tiff", ".tiff", "MM?*"},
    {"image/heic", ".heic", "????ftyphei"},
    {"image/avif", ".avif", "????ftypavif"},
    {"image/heif", ".heif", "????ftypmif1"},
    {"audio/wav", ".wav", "RIFF????WAVE"},
    {"audio/mpeg", ".mp3", "ID3"},
    {"audio/mpeg", ".mp3", "\xFF\xFB"},
    {"audio/mpeg", ".mp3", "\xFF\xFA"},
    {"audio/mpeg", ".mp3", "\xFF\xF3"},
    {"audio/mpeg", ".mp3", "\xFF\xF2"},
    {"audio/mpeg", ".mp3", "\xFF\xE3"},
    {"audio/aac", ".aac", "\xFF\xF1"},
    {"audio/aac", ".aac", "\xFF\xF9"},
    {"audio/mp4", ".m4a", "????ftypM4A"},
    {"audio/ogg", ".ogg", "OggS"},
    {"audio/flac", ".flac", "fLaC"},
    {"audio/aiff", ".aiff", "FORM????AIF"},
    {"audio/webm", ".webm", "\x1A\x45\xDF\xA3"},
    {"video/mp4", ".mp4", "????ftyp"},
    {OA__MEDIA_OLD_OFFICE, ".doc", "\xD0\xCF\x11\xE0"},
    {ZIP, ".zip", "PK\x03\x04"},
};

/* What a name promises holds even if the bytes are something else, so that an error page which was
 * saved as a PDF is a broken PDF, and is not read as the document. */
static const struct {
    const char *type, *extension;
} named_types[] = {
    {OA__MEDIA_PDF, ".pdf"},  {OA__MEDIA_DOCX, ".docx"},  {OA__MEDIA_HTML, ".html"},
    {OA__MEDIA_HTML, ".htm"}, {OA__MEDIA_HTML, ".xhtml"}, {"text/plain", ".txt"},
    {"text/markdown", ".md"}, {"text/csv", ".csv"},       {"application/json", ".json"},
};

static bool starts_with(const char *bytes, size_t length, const char *signature) {
    for (size_t i = 0; signature[i]; i++)
        if (i == length || (signature[i] != '?' && signature[i] != bytes[i]))
            return false;
    return true;
}

static bool is_text(const char *bytes, size_t length) {
    if (starts_with(bytes, length, "\xFF\xFE") || starts_with(bytes, length, "\xFE\xFF"))
        return true;
    for (size_t i = 0; i < length && i < HEAD_BYTES; i++)
        if ((unsigned char)bytes[i] < ' ' && (!bytes[i] || !strchr("\t\n\v\f\r\x1a\x1b", bytes[i])))
            return false;
    return true;
}

static bool starts_as_html(const char *bytes, size_t length) {
    static const char *const openings[] = {"<!doctype html", "<html"};
    size_t at = 0;
    while (at < length && bytes[at] && strchr(" \t\r\n\xEF\xBB\xBF", bytes[at]))
        at++;
    for (size_t i = 0; i < OA__COUNT(openings); i++)
        if (length - at >= strlen(openings[i]) &&
            !strncasecmp(bytes + at, openings[i], strlen(openings[i])))
            return true;
    return false;
}

static const char *type_by_name(const char *name) {
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < OA__COUNT(named_types); i++)
        if (!strcasecmp(extension, named_types[i].extension))
            return named_types[i].type;
    return NULL;
}

static const char *type_by_signature(const char *bytes, size_t length) {
    for (size_t i = 0; i < OA__COUNT(binary_types); i++)
        if (starts_with(bytes, length, binary_types[i].signature))
            return binary_types[i].type;
    return NULL;
}

const char *oa__media_type_of(const char *bytes, size_t length, const char *name) {
    static const char word_part[] = "word/document";
    if (starts_with(bytes, length, "%PDF-"))
        return OA__MEDIA_PDF;
    if (starts_with(bytes, length, "{\\rtf"))
        return "application/rtf";
    const char *named = type_by_name(name);
    if (is_text(bytes, length))
        return named ? named : starts_as_html(bytes, length) ? OA__MEDIA_HTML : "text/plain";
    const char *found = type_by_signature(bytes, length);
    if (oa__media_type_is(found, ZIP) && (oa__media_type_is(named, OA__MEDIA_DOCX) ||
                                          memmem(bytes, length, word_part, strlen(word_part))))
        return OA__MEDIA_DOCX;
    return found ? found : named ? named : "application/octet-stream";
}

const char *oa__media_type_extension(const char *media_type) {
    for (size_t i = 0; i < OA__COUNT(named_types); i++)
        if (!strcasecmp(media_type, named_types[i].type))
            return named_types[i].extension;
    for (size_t i = 0; i < OA__COUNT(binary_types); i++)
        if (!strcasecmp(media_type, binary_types[i].type))
            return binary_types[i].extension;
    return "";
}

bool oa__media_type_is(const char *media_type, const char *kind) {
    return media_type && !strncmp(media_type, kind, strlen(kind));
}

bool oa__media_type_is_plain(const char *media_type) {
    return oa__media_type_is(media_type, "text/") ||
           oa__media_type_is(media_type, "application/json");
}
