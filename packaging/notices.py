"""Writes the licence notices of all the code that is linked into the binary.

Usage: notices.py CARGO DUCKDB_LICENSE UPLOT_LICENSE OUTPUT
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = ROOT / "src/raft/core/Cargo.toml"
APACHE_MARK = "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION"


def run_cargo(cargo: str, *arguments: str) -> str:
    return subprocess.check_output([cargo, *arguments, "--locked", "--quiet", "--manifest-path", CRATE], text=True)


def crate_notices(cargo: str) -> Iterator[tuple[str, str]]:
    tree = run_cargo(cargo, "tree", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    for package in json.loads(run_cargo(cargo, "metadata", "--format-version", "1"))["packages"]:
        if not package["source"] or (package["name"], f"v{package['version']}") not in linked:
            continue
        folder = Path(package["manifest_path"]).parent
        files = sorted(path for pattern in ("LICENSE*", "COPYRIGHT*", "NOTICE*") for path in folder.glob(pattern))
        texts = [path.read_text(encoding="utf-8") for path in files]
        heading = f"Authors: {', '.join(package['authors'])}\nLicence: {package['license']}"
        # The Apache licence is given once, at the end.
        body = "\n\n".join([heading, *(text for text in texts if APACHE_MARK not in text)])
        yield f"Rust crate {package['name']} {package['version']}", body


def main(cargo: str, duckdb_license: str, uplot_license: str, output: str) -> None:
    sections = [
        ("Nyala", "Licence: Apache-2.0"),
        ("DuckDB", Path(duckdb_license).read_text(encoding="utf-8")),
        ("uPlot", Path(uplot_license).read_text(encoding="utf-8")),
        ("Other linked code", (ROOT / "packaging/bundled.txt").read_text(encoding="utf-8")),
        *crate_notices(cargo),
        ("The Apache License, version 2.0", (ROOT / "LICENSE").read_text(encoding="utf-8")),
    ]
    text = "\n\n".join(f"{title}\n{'=' * len(title)}\n\n{body.rstrip()}\n" for title, body in sections)
    Path(output).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
