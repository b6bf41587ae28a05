"""Runs the benchmarks that go through Kudu's stock Java client."""

import json
import shutil
import subprocess
from pathlib import Path

from programs import BenchmarkError, run_program
from workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent

Results = dict[str, dict[str, float]]


class Java:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        kudu = run_program(["env", f"NYALA_CACHE_DIR={space.cache}", ROOT / "scripts/fetch-kudu"]).output.strip()
        classes = space.folder / "classes"
        class_path = ["-cp", f"{classes}:{kudu}/client/*"]
        sources = ["-sourcepath", ROOT / "tests/interop", *ROOT.glob("bench/*.java")]
        if subprocess.call(["javac", "-nowarn", *class_path, "-d", classes, *map(str, sources)]) != 0:
            raise BenchmarkError("the Java client's side did not compile")
        self.command = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-Duser.timezone=UTC", *class_path]
        self.command += [f"-Dkudu.home={kudu}/kudu", f"-Dnyala.bin={space.programs.nyala}"]

    def run_side(self, side: str, main: str, *arguments: object) -> Results:
        """In a new JVM. Without Kudu there is no ratio to show, so the raw results are printed."""
        folder = self.space.folder / side
        output = run_program([*self.command, main, side, folder, *map(str, arguments)]).output
        shutil.rmtree(folder)
        if not self.space.has_kudu:
            print(output, end="")
        return {result["work"]: result for result in map(json.loads, output.splitlines())}

    def run_sides(self, main: str, *arguments: object) -> list[Results]:
        """Nyala's results, and then Kudu's unless it is left out."""
        sides = ("nyala", "kudu") if self.space.has_kudu else ("nyala",)
        return [self.run_side(side, main, *arguments) for side in sides]
