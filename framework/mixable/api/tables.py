"""The table readers, for feeds that read files. Importing this loads polars."""

from mixable.analysis.tables.files import read_file
from mixable.analysis.tables.numbers import read_numbers
from mixable.analysis.tables.options import TableOptions
from mixable.analysis.tables.read import read_table
from mixable.analysis.tables.sheet import Reading, Sheet
from mixable.analysis.tables.table import Table

__all__ = ["Reading", "Sheet", "Table", "TableOptions", "read_file", "read_numbers", "read_table"]
