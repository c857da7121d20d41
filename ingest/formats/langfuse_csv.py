"""Langfuse's batch exports as CSV, read as the rows that its JSON exports have."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from agent_reach.errors import InputError
from agent_reach.ingest.json_stream import MAX_RECORD_CHARS, Record
from agent_reach.ingest.tables import HEADER_WITHIN, column_name

_TABLES = (
    {"id", "traceid", "type", "starttime"},
    {"id", "timestamp", "input", "output", "bookmarked"},
    {"id", "timestamp", "input", "output", "sessionid", "tags"},
    {"id", "traceid", "name", "value", "datatype"},
)


def find_header(head: str) -> tuple[int, str] | None:
    """How many lines stand above the header of the observations, the traces or the scores, and its delimiter."""
    for number, line in enumerate(head[:10_000].split("\n")[:HEADER_WITHIN]):
        if "{" in line:
            return None
        for delimiter in ",;\t|":
            columns = set(map(column_name, line.split(delimiter)))
            if any(table <= columns for table in _TABLES):
                return number, delimiter
    return None


def rows(text: TextIO, above: int, delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(
        max(csv.field_size_limit(), MAX_RECORD_CHARS)
    )  # One cell holds a whole conversation.
    reader = csv.reader(islice(text, above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        header = [column.strip() for column in next(reader)]
        line = above + reader.line_num + 1
        for cells in reader:
            is_row = cells != header and any(cell.strip(" \t-=`") for cell in cells)
            if is_row and len(cells) == len(header):
                yield Record(line, _row(dict(zip(header, cells, strict=True))))
            elif is_row:
                cause = f"the row has {len(cells)} cells, and the header has {len(header)}"
                yield Record(line, delimiter.join(cells), cause)
            line = above + reader.line_num + 1
    except (csv.Error, InputError) as error:
        yield Record(line, "", f"not valid CSV, so the rest is left unread: {error}")


def _row(cells: dict[str, str]) -> dict[str, Any]:
    """Older releases of Langfuse wrote every cell as JSON, so that even an id is in quotes."""
    is_json = cells.get("id", "").startswith('"')
    row = {column: _decoded(cell) if is_json else cell for column, cell in cells.items()}
    return {"projectId": "", **{column: cell for column, cell in row.items() if cell not in ("", "null")}}


def _decoded(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell
