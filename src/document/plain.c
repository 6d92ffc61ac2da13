/* Turns the bytes of a text file into UTF-8 with one kind of line end, for document.c and the HTML
 * reader. It guesses no encoding: the file must state one, or be UTF-8. */
#include "document/formats.h"

#include "base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static oa_status convert(const oa__document *plain, const char *encoding, oa__buffer *out,
                         oa_error **err) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return oa_fail(err, OA_ERR_INVALID, "its encoding is unknown: save the file as UTF-8");
    char *in = (char *)plain->bytes;
    size_t left = plain->length;
    for (bool has_more = true; has_more;) {
        char piece[BUFSIZ];
        char *end = piece;
        size_t room = sizeof piece;
        has_more = iconv(converter, &in, &left, &end, &room) == (size_t)-1 && errno == E2BIG;
        oa__buffer_append(out, piece, sizeof piece - room);
    }
    iconv_close(converter);
    if (left > 0)
        return oa_fail(err, OA_ERR_INVALID, "its byte %zu is not valid %s: save the file as UTF-8",
                       plain->length - left + 1, encoding);
    return oa__buffer_check(out, err);
}

static bool starts_with(const oa__document *plain, const char *mark) {
    return plain->length >= strlen(mark) && !memcmp(plain->bytes, mark, strlen(mark));
}

oa_status oa__plain_text(const oa__document *plain, const char *encoding, oa__buffer *out,
                         oa_error **err) {
    if (starts_with(plain, "\xFF\xFE") || starts_with(plain, "\xFE\xFF"))
        encoding = "UTF-16";
    if (!encoding)
        return oa__text_of_file(plain->bytes, plain->length, out, err);
    OA__BUFFER(converted);
    OA_TRY(convert(plain, encoding, &converted, err));
    return oa__text_of_file(oa__buffer_text(&converted), converted.length, out, err);
}
