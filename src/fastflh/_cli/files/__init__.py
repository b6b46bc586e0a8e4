"""Reading a user's table as chunks of numbers in time order, and writing results.

`source` opens a file with the reader of its format (`text`, `excel`, `parquet`) as a `Table`.
`header` and `grid` find the table among titles and footers. `columns` and `time_columns` give each
column its role, `numbers` and `dates` read cells, `times` reads the time, `order` follows it, and
`stream` joins them.

A table can be read again and again. So a spelling that the first rows leave open is settled by
reading on, never by a guess, and memory does not grow with the file.
"""

from .output import write_csv
from .source import open_table
from .stream import TableStream
from .table import Chunk, Settings

__all__ = ["Chunk", "Settings", "TableStream", "open_table", "write_csv"]
