/* Packs parts into a zip archive, in a file that is already open. */
#ifndef OA_TABLE_XLSX_ZIP_WRITER_H
#define OA_TABLE_XLSX_ZIP_WRITER_H

#include <openarmature/value.h>

#include <zip.h>

/* It starts zeroed, and must not move once it is open. */
typedef struct oa__zip_writer {
    zip_t *archive;
    FILE *file;
    zip_error_t error;
} oa__zip_writer;

/* The file is empty and seekable, and stays yours. */
OA_CHECKED oa_status oa__zip_writer_open(oa__zip_writer *zip, FILE *file, oa_error **err);
/* The text must outlast the writer. */
OA_CHECKED oa_status oa__zip_writer_add_text(oa__zip_writer *zip, const char *name,
                                             const char *text, oa_error **err);
OA_CHECKED oa_status oa__zip_writer_take_file(oa__zip_writer *zip, const char *name, FILE **file,
                                              oa_error **err);
/* Nothing is read or written before this. */
OA_CHECKED oa_status oa__zip_writer_finish(oa__zip_writer *zip, oa_error **err);
void oa__zip_writer_clear(oa__zip_writer *zip);

#endif
