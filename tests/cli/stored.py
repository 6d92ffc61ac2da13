"""Reads what a store holds, without the library. docs/durability.md describes the format."""
import ctypes
import sqlite3
from contextlib import closing

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
zstd.ZSTD_getFrameContentSize.restype = ctypes.c_longlong
zstd.ZSTD_decompress_usingDict.restype = zstd.ZSTD_compress.restype = ctypes.c_ssize_t
CONTEXT = ctypes.c_void_p(zstd.ZSTD_createDCtx())


def sized(data):
    return data, ctypes.c_size_t(len(data))


def decompress(frame, dictionary):
    text = ctypes.create_string_buffer(zstd.ZSTD_getFrameContentSize(*sized(frame)))
    length = zstd.ZSTD_decompress_usingDict(CONTEXT, *sized(text), *sized(frame),
                                            *sized(dictionary))
    assert length == len(text), length
    return text.raw.decode()


def compress(text):
    """A frame that needs no dictionary is read with any."""
    frame = ctypes.create_string_buffer(2 * len(text.encode()) + 64)
    length = zstd.ZSTD_compress(*sized(frame), *sized(text.encode()), 1)
    assert length > 0, length
    return frame.raw[:length]


def texts(path, query):
    """The JSON in each blob that the query selects from a SQLite store."""
    with closing(sqlite3.connect(path)) as store:
        (dictionary,), = store.execute("SELECT dictionary FROM oa_format")
        return [decompress(frame, dictionary) for frame, in store.execute(query)]


def postgres_texts(ask, query):
    """The same for PostgreSQL, where `ask` runs a query as psql does."""
    def blobs(query):
        return [bytes.fromhex(line[2:]) for line in ask(query).split()]

    dictionary, = blobs("SELECT dictionary FROM oa_format")
    return [decompress(frame, dictionary) for frame in blobs(query)]
