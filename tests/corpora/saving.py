"""Writing invented content in each format."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook


def lines(*objects):
    return "".join(json.dumps(value) + "\n" for value in objects)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def as_workbook(rows):
    workbook, content = Workbook(), io.BytesIO()
    sheet = workbook.create_sheet("second")
    for row in rows:
        sheet.append(row)
    workbook.save(content)
    return content.getvalue()


def as_parquet(objects):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(objects), content)
    return content.getvalue()


def as_rows(objects):
    return [list(objects[0]), *(list(each.values()) for each in objects)]


FORMATS = {
    "csv": lambda objects: as_csv(as_rows(objects)),
    "tsv": lambda objects: as_csv(as_rows(objects), "\t"),
    "xlsx": lambda objects: as_workbook(as_rows(objects)),
    "json": lambda objects: json.dumps(objects, indent=2),
    "jsonl": lambda objects: lines(*objects),
    "parquet": as_parquet,
}
