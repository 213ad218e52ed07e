"""Google's real client over a mock of its REST interface. It opens no socket, and ZetaSQL runs the
queries. The mock keeps the tables, and applies BigQuery's rule that a view names each dataset."""

import io
import json
import re
import uuid

import pyarrow as pa
import requests
import sqlglot
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from pyarrow import parquet
from sqlglot import exp

DATASET = "ml"
_TYPES = {"STRING": pa.string(), "INT64": pa.int64(), "FLOAT64": pa.float64()}
_KINDS = {"TYPE_INT64": "INTEGER", "TYPE_DOUBLE": "FLOAT", "TYPE_BOOL": "BOOLEAN"}
_NAME = rf"`?{DATASET}`?\.`?(\w+)`?"
_MARK = r"(?: OPTIONS \(description = '(.*?)'\))"


class Service:
    is_mtls = False

    def __init__(self, engine):
        self.engine, self.loads = engine, 0
        self.tables, self.views, self.comments, self._relations = {}, {}, {}, {}

    def client(self):
        options = {"api_endpoint": "http://127.0.0.1"}
        return bigquery.Client(
            "project", AnonymousCredentials(), _http=self, client_options=options
        )

    def store(self, name, rows):
        self.tables[name] = rows
        self._relations[name] = self._relation(rows)

    def _relation(self, rows):
        """ZetaSQL cannot hold a table without rows."""
        if len(rows):
            return self.engine.load(rows)
        blank = pa.Table.from_pylist([{}], rows.schema)
        return f"(SELECT * FROM {self.engine.load(blank)} WHERE FALSE)"

    def _catalog(self, view):
        names = [*self.tables, *self.views]
        columns = {
            "TABLES": {
                "table_schema": [DATASET] * len(names),
                "table_name": names,
                "table_type": ["VIEW" if name in self.views else "BASE TABLE" for name in names],
            },
            "TABLE_OPTIONS": {
                "table_name": list(self.comments),
                "option_name": ["description"] * len(self.comments),
                "option_value": list(self.comments.values()),
            },
            "VIEWS": {"table_name": list(self.views), "view_definition": list(self.views.values())},
        }[view]
        return self._relation(pa.table({n: pa.array(v, pa.string()) for n, v in columns.items()}))

    def _flat(self, text):
        def table(found):
            name = found[1]
            return (
                f"({self._flat(self.views[name])})" if name in self.views else self._relations[name]
            )

        text = re.sub(
            rf"`?{DATASET}`?\.INFORMATION_SCHEMA\.(\w+)", lambda m: self._catalog(m[1]), text
        )
        text = re.sub(rf"(?<=FROM )({'|'.join(self.tables)})\b", rf"{DATASET}.\1", text)
        text = text.replace("raw.flights", f"{DATASET}.flights")  # all datasets are one here
        text = re.sub(r"@@(dataset_)?project_id", "'project'", text)
        return re.sub(_NAME, table, text.replace("@@dataset_id", f"'{DATASET}'"))

    def _query(self, text):
        columns, rows = self.engine.con.described(self._flat(text))
        fields = [
            {
                "name": name,
                "type": _KINDS.get(kind, "STRING"),
                "mode": "REPEATED" if kind == "TYPE_ARRAY" else "NULLABLE",
            }
            for name, kind in columns
        ]
        return fields, rows

    def _arrow(self, text):
        fields, rows = self._query(text)
        types = {"INTEGER": pa.int64(), "FLOAT": pa.float64()}
        columns = [
            pa.array([row[at] for row in rows], types.get(own["type"], pa.string()))
            for at, own in enumerate(fields)
        ]
        return pa.table(columns, names=[own["name"] for own in fields])

    def _drop(self, name):
        for held in (self.tables, self.views, self.comments):
            held.pop(name, None)

    def _run(self, text):
        if made := re.match(rf"CREATE (OR REPLACE )?(\w+) {_NAME}{_MARK} AS\s(.*)", text, re.S):
            replaces, kind, name, comment, select = made.groups()
            assert replaces or name not in self.tables | self.views
            rows, tree = self._arrow(select), sqlglot.parse_one(select, read="bigquery")
            if kind == "VIEW":
                steps = {cte.alias for cte in tree.find_all(exp.CTE)}
                for table in tree.find_all(exp.Table):
                    assert table.db or table.name in steps, f"{table.name} has no dataset"
                self.views[name] = select
            else:
                self.store(name, rows)
            self.comments[name] = comment
        elif made := re.fullmatch(rf"CREATE TABLE {_NAME} \((.*)\)", text):
            columns = (own.split() for own in made[2].split(", "))
            self.store(
                made[1], pa.schema((n.strip("`"), _TYPES[t]) for n, t in columns).empty_table()
            )
        elif made := re.match(rf"INSERT INTO {_NAME}\s(.*)", text, re.S):
            self._append(made[1], self._arrow(made[2]))
        elif made := re.fullmatch(rf"ALTER TABLE {_NAME} RENAME TO (\w+)", text):
            self.store(made[2], self.tables[made[1]])
            self.comments[made[2]] = self.comments[made[1]]
            self._drop(made[1])
        elif made := re.fullmatch(rf"DROP \w+ (?:IF EXISTS )?{_NAME}", text):
            self._drop(made[1])
        else:
            return self._query(text)
        return [], []

    def _append(self, name, rows):
        old = self.tables[name]
        rows = rows.rename_columns(old.column_names).cast(old.schema)
        self.store(name, pa.concat_tables([old, rows]))

    def _answer(self, url, data):
        job = {"projectId": "project", "jobId": uuid.uuid4().hex, "location": "US"}
        if "uploadType=resumable" in url:
            self._loading = json.loads(data)
            return {}
        if url.endswith("/uploading"):
            table = self._loading["configuration"]["load"]["destinationTable"]
            self._append(table["tableId"], parquet.read_table(io.BytesIO(data)))
            self.loads += 1
            return self._loading | {"status": {"state": "DONE"}}
        fields, rows = self._run(json.loads(data)["query"])

        def cell(value):
            if isinstance(value, list):
                return {"v": list(map(cell, value))}
            return {
                "v": None
                if value is None
                else str(value).lower()
                if isinstance(value, bool)
                else str(value)
            }

        found = {"rows": [{"f": list(map(cell, row))} for row in rows], "totalRows": len(rows)}
        return {"jobReference": job, "jobComplete": True, "schema": {"fields": fields}, **found}

    def request(self, method, url, data=None, **options):
        response = requests.Response()
        response.request = requests.Request(method, url).prepare()
        response.headers["location"] = "http://127.0.0.1/uploading"
        try:
            response.status_code, body = 200, self._answer(url, data)
        except Exception as error:
            response.status_code, body = 400, {"error": {"message": str(error)}}
        response.raw = io.BytesIO(json.dumps(body).encode())
        return response
