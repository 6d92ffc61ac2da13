/* The bytes of a table's file, unpacked if it is under gzip. It may be a pipe. */
#ifndef OA_TABLE_SOURCE_H
#define OA_TABLE_SOURCE_H

#include <openarmature/value.h>

#include <zlib.h>

#define OA__SOURCE_CHUNK_BYTES 16384

typedef struct oa__table_source {
    char bytes[OA__SOURCE_CHUNK_BYTES]; /* the next ones; fewer than that only at the end */
    size_t length;
    FILE *file;
    bool is_gzip, is_between_members;
    z_stream stream;
    unsigned char packed[OA__SOURCE_CHUNK_BYTES];
    uint64_t packed_size, unpacked_size; /* so far */
} oa__table_source;

/* `path` may be "-". Close it even if this fails. */
OA_CHECKED oa_status oa__table_source_open(oa__table_source *source, const char *path,
                                           oa_error **err);
void oa__table_source_close(oa__table_source *source);
/* Drops the first `count` of `bytes`, and reads more. */
OA_CHECKED oa_status oa__table_source_advance(oa__table_source *source, size_t count,
                                              oa_error **err);
bool oa__table_source_starts_with(const oa__table_source *source, const char *bytes, size_t length);

#endif
