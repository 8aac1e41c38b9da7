"""The sizes past which a file is refused, each far above what real tables need."""

MAX_COLUMNS = 200_000
MAX_LINE_BYTES = 32 << 20
MAX_JSON_DEPTH = 32
# A table that is read whole, counted after decompression. Prediction reads in blocks and has no such limit.
MAX_TABLE_BYTES = 16 << 30
MAX_WORKBOOK_BYTES = 2 << 30
MAX_CLASSES = 2_000
