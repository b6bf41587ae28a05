"""Each way to install with pip gives the module and the command, which then work away from the checkout."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT

VERSION = re.search(r"project\(nyala VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
JOB = """
import sys, nyala
assert nyala.__file__.startswith(sys.prefix)
assert all(sys.prefix in line for line in open("/proc/self/maps") if "libnyala" in line)
with nyala.connect("db") as db:
    db.table("prices").upsert({"item": 3, "price": 5})
    print(nyala.__version__, db.sql("SELECT sum(price) FROM prices").value(), len(db.sql("FROM prices$changes")))
"""


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=3600, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def pip(venv, *arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(venv / "bin/pip", "--disable-pip-version-check", *arguments, env=environment, **options)


def make_venv(folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    return folder / "venv"


def check_the_main_job(venv, folder):
    away = {"cwd": folder, "env": {"PATH": str(venv / "bin"), "HOME": str(folder)}}
    (folder / "first.csv").write_text("item,price\n1,10\n2,20\n")
    (folder / "second.csv").write_text("item,price\n1,10\n2,30\n")
    run("nyala", "import", "db", "prices", "first.csv", "--key", "item", **away)
    run("nyala", "import", "db", "prices", "second.csv", "--mode", "sync", **away)
    assert run("python", "-c", JOB, **away) == f"{VERSION} 45 5\n"
    assert run("nyala", "sql", "db", "--format=csv", "SELECT count(*) AS n FROM prices", **away).split() == ["n", "3"]


def test_installing_the_checkout(tmp_path):
    venv = make_venv(tmp_path)
    pip(venv, "install", ".", cwd=ROOT)
    check_the_main_job(venv, tmp_path)
    pip(venv, "uninstall", "--yes", "nyala")
    assert list(venv.rglob("*nyala*")) == []


def test_installing_a_built_wheel(tmp_path):
    venv = make_venv(tmp_path)
    pip(venv, "wheel", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob(f"nyala-{VERSION}-cp311-abi3-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"nyala/py.typed", "nyala/_native.pyi"} <= set(archive.namelist())
        assert b"DuckDB" in archive.read(f"nyala-{VERSION}.dist-info/licenses/copyright")
    pip(venv, "install", "--no-index", wheel)
    check_the_main_job(venv, tmp_path)
    binaries = [venv / "bin/nyala", *venv.glob("lib/*/site-packages/nyala/*.so*")]
    assert re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", run("readelf", "--dynamic", *binaries)) == ["$ORIGIN"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the checkout is not a Git repository")
def test_installing_the_last_commit(tmp_path):
    venv = make_venv(tmp_path)
    pip(venv, "install", f"git+{ROOT.as_uri()}")
    check_the_main_job(venv, tmp_path)
