"""The table readers, for feeds that read files. Importing this loads polars."""

from mixable.analysis.tables.files import read_file
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.analysis.tables.sheet import Sheet
from mixable.analysis.tables.table import Table

__all__ = ["Sheet", "Table", "TableOptions", "read_file", "read_table"]
