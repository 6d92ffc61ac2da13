/* Gives a PDF's text, its scanned pages and its number of pages, by running poppler's programs.
 * document.c and files.c call it. A process of its own keeps a damaged PDF from harming ours, and
 * poppler's licence from reaching the library. */
#include "document/formats.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 300000,
    /* A logo is smaller, and a till's receipt is larger. */
    MIN_SCAN_SQUARE_INCHES = 8,
    MAX_NAMED_PAGES = 10
};

/* The program's own words are dropped, since they may quote the file. */
static oa_status explain(const oa_error *failure, oa_error **err) {
    const char *said = oa_value_string(oa_error_message(failure));
    if (said && strstr(said, "Incorrect password"))
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_ENCRYPTED,
                                 "it is encrypted: save it without a password");
    if (said)
        return OA__DOCUMENT_FAIL(err, OA__DOCUMENT_BROKEN, "it is damaged, cut off or not a PDF");
    oa_status status = oa__fail_again(err, failure);
    if (status == OA_ERR_CANCELLED || status == OA_ERR_NOMEM)
        return status;
    return oa_error_wrap(err, status, "reading it with poppler-utils");
}

/* Takes the command. */
static oa_status run(oa_value *command, const oa__document *pdf, oa__buffer *out, oa_error **err) {
    OA_AUTO(oa_value) taken = command;
    OA_TRY(oa__made(taken, err));
    oa__process_job job = {.command = taken,
                           .input = pdf->bytes,
                           .input_length = pdf->length,
                           .timeout_ms = TIMEOUT_MS,
                           .max_output_bytes = OA__DOCUMENT_MAX_BYTES,
                           .cancel = pdf->cancel};
    OA_AUTO(oa_error) failure = NULL;
    return oa__process_run(&job, out, &failure) ? explain(failure, err) : OA_OK;
}

oa_status oa__pdf_text(const oa__document *pdf, oa__buffer *out, oa_error **err) {
    return run(oa_value_pack("[s, s?, s, s, s, s]", "pdftotext",
                             pdf->keeps_layout ? "-layout" : NULL, "-enc", "UTF-8", "-", "-"),
               pdf, out, err);
}

oa_status oa__pdf_page_count(const oa__document *pdf, int64_t *out, oa_error **err) {
    static const char label[] = "\nPages:";
    OA__BUFFER(facts);
    OA_TRY(run(oa_value_pack("[s, s]", "pdfinfo", "-"), pdf, &facts, err));
    *out = 1;
    /* The last, since a title comes first and may hold anything. */
    for (const char *at = oa__buffer_text(&facts); (at = strstr(at, label)); at++)
        *out = strtoll(at + strlen(label), NULL, 10);
    return OA_OK;
}

/* Reads the lines of one page from `*lines`, which is what is left of `pdfimages -list`. A scanner
 * may cut a page into strips, so its pictures are added up. */
static double picture_square_inches(const char **lines, long page) {
    enum {
        PAGE = 0,
        WIDTH = 3,
        HEIGHT = 4,
        X_PER_INCH = 12,
        Y_PER_INCH = 13,
        COLUMNS
    };
    double area = 0;
    while (**lines && strtol(*lines, NULL, 10) <= page) {
        double figures[COLUMNS] = {0};
        const char *end = strchrnul(*lines, '\n');
        const char *at = *lines;
        for (size_t i = 0; i < COLUMNS && (at += strspn(at, " ")) < end; i++) {
            figures[i] = (double)strtol(at, NULL, 10);
            /* This stands for the two numbers of an object. */
            i += !strncmp(at, "[inline]", strlen("[inline]"));
            at += strcspn(at, " \n");
        }
        if ((long)figures[PAGE] == page && figures[X_PER_INCH] > 0 && figures[Y_PER_INCH] > 0)
            area += figures[WIDTH] / figures[X_PER_INCH] * figures[HEIGHT] / figures[Y_PER_INCH];
        *lines = end + (*end != '\0');
    }
    return area;
}

oa_status oa__pdf_find_scans(const oa__document *pdf, const oa_value *text, oa_value **out,
                             oa_error **err) {
    OA__BUFFER(pictures);
    OA__BUFFER(numbers);
    const char *lines = NULL;
    const char *start = oa_value_string(text);
    const char *stop = start + oa_value_count(text);
    size_t count = 0;
    long page = 1;
    for (const char *end = NULL; (end = memchr(start, '\f', (size_t)(stop - start)));
         start = end + 1, page++) {
        if (!oa__text_is_blank(start, (size_t)(end - start)))
            continue;
        if (!lines) {
            OA_TRY(run(oa_value_pack("[s, s, s]", "pdfimages", "-list", "-"), pdf, &pictures, err));
            lines = oa__buffer_text(&pictures);
        }
        if (picture_square_inches(&lines, page) >= MIN_SCAN_SQUARE_INCHES &&
            ++count <= MAX_NAMED_PAGES)
            oa__buffer_format(&numbers, "%s%ld", count > 1 ? ", " : "", page);
    }
    if (count == 0)
        return OA_OK;
    OA_TRY(oa__buffer_check(&numbers, err));
    OA__BUFFER(sentence);
    oa__buffer_format(&sentence, "it has only a picture, such as a scan, on page%s %s%s",
                      count > 1 ? "s" : "", numbers.bytes,
                      count > MAX_NAMED_PAGES ? " and more" : "");
    return oa__buffer_to_value(&sentence, out, err);
}
