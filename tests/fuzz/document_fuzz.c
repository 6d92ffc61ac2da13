/* The first line chooses a document's name and the size of its chunks. The rest is its file, the
 * parts of a DOCX, or a `data:` URL. After a PDF's first line come the outputs of poppler's
 * programs, each ended by a tilde. Its text is cut into chunks, and those into search words. */
#include "fuzz.h"

#include "base/memory.h"
#include "base/process.h"
#include "document/document.h"
#include "document/files.h"
#include "index/words.h"

/* The places of digits in the first line. */
enum {
    NAME,
    SIZE,
    OVERLAP
};

enum {
    DATA_URL = 8,
    DOCX = 9
};

static fuzz_input outputs;

oa_status oa__process_run(const oa__process_job *job, oa__buffer *output, oa_error **err) {
    fuzz_input printed = take_until(&outputs, '~');
    oa__buffer_append(output, printed.bytes, printed.length);
    return OA_OK;
}

static size_t count_characters(const oa_value *text) {
    size_t count = 0;
    for (size_t i = 0; i < oa_value_count(text); i++)
        count += (oa_value_string(text)[i] & 0xC0) != 0x80;
    return count;
}

/* Without an overlap, the chunks have each of the text's letters once. */
static size_t count_letters(const oa_value *text) {
    size_t count = 0;
    for (size_t i = 0; i < oa_value_count(text); i++)
        count += oa_value_string(text)[i] > ' ' && oa_value_string(text)[i] <= '~';
    return count;
}

static void cut(const oa_value *text, fuzz_input choices) {
    size_t size = 1 + digit_at(choices, SIZE) * digit_at(choices, SIZE);
    size_t overlap = digit_at(choices, OVERLAP) % size;
    OA_AUTO(oa_value) chunks = NULL;
    OA_AUTO(oa_value) words = NULL;
    REQUIRE(!oa__document_chunks(text, size, overlap, &chunks, ERR));
    size_t letters = 0;
    for (size_t i = 0; i < oa_value_count(chunks); i++) {
        const oa_value *chunk = oa_value_get(oa_value_at(chunks, i), "text");
        REQUIRE(oa_value_count(chunk) > 0 && count_characters(chunk) <= size);
        letters += count_letters(chunk);
    }
    REQUIRE(overlap ? letters >= count_letters(text) : letters == count_letters(text));
    REQUIRE(oa__words_of(text, &words, ERR) == OA_OK);
}

static oa_value *text_of_url(fuzz_input url) {
    OA__FILES(files);
    OA_AUTO(oa_value) file = text_of(url);
    oa_value *text = NULL;
    if (accepted(oa__files_admit(&file, &files, ERR)))
        accepted(oa__file_derive((oa__file_access){&files}, file, OA__FILE_TEXT, &text, ERR));
    return text;
}

static oa_value *text_of_file(size_t choice, fuzz_input input) {
    static const char *const names[] = {"a", "a.txt", "a.html", "a.pdf", "a.docx", "a.csv"};
    static const char *const parts[] = {"word/document.xml",
                                        "word/n.xml",
                                        "word/s.xml",
                                        "word/f.xml",
                                        "word/_rels/document.xml.rels",
                                        NULL};
    OA__BUFFER(bytes);
    if (choice == DOCX)
        REQUIRE(oa__document_read(write_archive("a.docx", parts, input), &bytes, ERR) == OA_OK);
    else
        oa__buffer_append(&bytes, input.bytes, input.length);
    oa_value *text = NULL;
    OA_AUTO(oa_value) omission = NULL;
    accepted(oa__document_text(oa__buffer_text(&bytes), bytes.length,
                               names[choice % OA__COUNT(names)], NULL, &text, &omission, ERR));
    return text;
}

void fuzz(fuzz_input input) {
    fuzz_input choices = take_line(&input);
    outputs = input;
    take_line(&outputs);
    size_t choice = digit_at(choices, NAME);
    OA_AUTO(oa_value) text = choice == DATA_URL ? text_of_url(input) : text_of_file(choice, input);
    if (text)
        cut(text, choices);
}
