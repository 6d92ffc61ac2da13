/* Gives a PDF's text and its number of pages, by running poppler's programs.
 * document.c and files.c call it. A process of its own keeps a damaged PDF from harming ours, and
 * poppler's licence from reaching the library. */
#include "document/formats.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"

#include <stdlib.h>
#include <string.h>

#define TIMEOUT_MS 300000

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

oa_status oa__pdf_run(oa_value *command, const oa__document *pdf, oa__buffer *out, oa_error **err) {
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
    return oa__pdf_run(oa_value_pack("[s, s?, s, s, s, s]", "pdftotext",
                                     pdf->keeps_layout ? "-layout" : NULL, "-enc", "UTF-8", "-",
                                     "-"),
                       pdf, out, err);
}

oa_status oa__pdf_page_count(const oa__document *pdf, int64_t *out, oa_error **err) {
    static const char label[] = "\nPages:";
    OA__BUFFER(facts);
    OA_TRY(oa__pdf_run(oa_value_pack("[s, s]", "pdfinfo", "-"), pdf, &facts, err));
    *out = 1;
    /* The last, since a title comes first and may hold anything. */
    for (const char *at = oa__buffer_text(&facts); (at = strstr(at, label)); at++)
        *out = strtoll(at + strlen(label), NULL, 10);
    return OA_OK;
}
