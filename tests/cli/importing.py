"""Helpers for the tests of import and export."""

import json

COUNTS = ("inserted", "updated", "deleted", "unchanged", "rejected", "ignored", "duplicates", "late")


def load(db, table, *arguments, **options):
    """Imports, checks that every row is accounted for, and returns the report."""
    report = json.loads(db.run("import", table, *arguments, "--json", **options).stdout)
    assert report["rows"] == sum(report[name] for name in COUNTS if name != "deleted" or report["mode"] == "delete"), (
        report
    )
    return report


def load_text(db, table, text, *arguments, **options):
    return load(db, table, "-", *arguments, stdin=text, **options)


def refusal(db, table, text, *arguments, **options):
    """What an import that must fail prints."""
    result = db.run("import", table, "-", *arguments, stdin=text, code=1, **options)
    assert result.stdout == ""
    return result.stderr


def counts(report):
    """The counts that are not zero."""
    return {name: report[name] for name in COUNTS if report[name]}


def types(report):
    return {column["name"]: column["type"] for column in report["columns"]}


def key(report):
    return [column["name"] for column in report["columns"] if column["key"]]


def tables(db):
    return [row[0] for row in db.rows("show tables")]


def write_parquet(db, path, query):
    db.sql(f"copy ({query}) to '{path}' (format parquet)")
    return path
