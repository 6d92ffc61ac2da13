/* A streamed answer while it is being put together: its outer fields, and a list of pieces, such as
 * blocks or tool calls, whose text arrives a little at a time. */
#ifndef OA_LLM_WIRES_STREAM_ASSEMBLER_H
#define OA_LLM_WIRES_STREAM_ASSEMBLER_H

#include "llm/wires/wire.h"

/* How many blocks or tool calls one streamed answer may have. */
#define OA__LLM_MAX_STREAM_PIECES 4096

typedef struct oa__piece {
    oa_value *record; /* what is known besides the text; NULL once memory has run out */
    oa__buffer text;
    int64_t index; /* the number that the server gave it */
} oa__piece;

typedef struct oa__stream_assembler {
    const oa__wire_call *call;
    oa_value *outer;  /* the answer's own fields; NULL once memory has run out */
    oa_value *choice; /* likewise for its one choice or candidate */
    oa__piece *pieces;
    size_t count, capacity;
} oa__stream_assembler;

#define OA__STREAM_ASSEMBLER(name, wire_call)            \
    __attribute__((cleanup(oa__stream_assembler_clear))) \
    oa__stream_assembler name = {wire_call, oa_value_new_map(), oa_value_new_map()}
void oa__stream_assembler_clear(oa__stream_assembler *assembler);

/* Adds a piece, which is the last until the next is added. `record` is a map. */
OA_CHECKED oa_status oa__stream_assembler_add(oa__stream_assembler *assembler, int64_t index,
                                              const oa_value *record, oa__piece **out,
                                              oa_error **err);
/* Each gives NULL if there is no such piece. */
oa__piece *oa__stream_assembler_last(const oa__stream_assembler *assembler);
oa__piece *oa__stream_assembler_find(const oa__stream_assembler *assembler, int64_t index);
/* The list of what `finish` makes of each piece. NULL if memory ran out. */
oa_value *oa__stream_assembler_pieces(const oa__stream_assembler *assembler,
                                      oa_value *(*finish)(const oa__piece *piece));

/* Copies the entries of `more` that are neither null nor "", apart from the one called `except`. */
void oa__stream_assembler_merge(oa_value **map, const oa_value *more, const char *except);

#endif
