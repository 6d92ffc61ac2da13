/* The `text` filter, and `chunks` for a file. builtin.c and retrieval_builtins.c call them. They
 * read only the files of the run that the calling thread works for. */
#include "template/builtin.h"

#include "document/files.h"

static oa_status read_text(oa__rendering *r, const oa_value *file, oa__file_view view,
                           oa_value **out) {
    OA_TRY(oa__file_derive(oa__current_files, file, view, out, r->err));
    return oa__jinja_spend_on(r, *out);
}

static oa_status text(const oa__builtin_call *call, const oa_value *subject, oa_value **out) {
    if (!oa__is_file(subject))
        return oa__jinja_fail(call->r, "`text` takes a value of the type file, not %s",
                              oa__jinja_type(subject));
    unsigned view = (oa__builtin_flag(call, 0) ? OA__FILE_AS_LAID_OUT : OA__FILE_TEXT) |
                    (oa__builtin_flag(call, 1) ? OA__FILE_WITHOUT_SCANS : OA__FILE_TEXT);
    return read_text(call->r, subject, (oa__file_view)view, out);
}

oa_status oa__jinja_chunk_file(oa__rendering *r, const oa_value *file, size_t size, size_t overlap,
                               bool skips_scans, oa_value **out) {
    OA_AUTO(oa_value) whole = NULL;
    OA_TRY(read_text(r, file, skips_scans ? OA__FILE_WITHOUT_SCANS : OA__FILE_TEXT, &whole));
    /* A large overlap repeats the text many times, so that is paid for first. */
    size_t count = oa_value_count(whole) / (size - overlap);
    size_t each = size < oa_value_count(whole) ? size : oa_value_count(whole);
    OA_TRY(oa__jinja_spend(r, count * (each / OA__JINJA_BYTES_PER_STEP + 1)));
    return oa__document_chunks(whole, size, overlap, out, r->err);
}

const oa__builtin oa__jinja_file_builtins[] = {
    {"text", OA__BUILTIN_FILTER, OA__SUBJECT_ANY, text, "aa", {"layout", "skip_scans"}},
    {0},
};
