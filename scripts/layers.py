"""Checks that each folder of src/ includes only folders before it in cmake/Layers.cmake, and that no two
files define the same public function: the linker would silently take whichever it met first."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
DEFINITION = re.compile(r"^(?!static)\w[^(;=\n]*\b(ny_\w+)\([^;{]*\) \{$", re.MULTILINE)
# Libraries that only one folder may use.
CONFINED = {"duckdb": "sql/duckdb", "uv.h": "os/real"}


def read_layers() -> list[str]:
    found = re.search(r"set\(NYALA_LAYERS\s([^)]*)\)", (ROOT / "cmake/Layers.cmake").read_text())
    if not found:
        sys.exit("cmake/Layers.cmake does not set NYALA_LAYERS")
    return found[1].split()


def fault_of(file: Path, included: str, layers: list[str]) -> str | None:
    layer, target = file.parts[0], included.split("/")[0]
    if ".." in included.split("/"):
        return "includes are written from src/"
    if target in layers and layers.index(target) > layers.index(layer):
        return f"{layer} may not include {target}, which comes after it"
    for prefix, folder in CONFINED.items():
        if included.startswith(prefix) and not file.is_relative_to(folder):
            return f"only src/{folder} may include it"
    return None


def find_faults(layers: list[str]) -> Iterator[str]:
    for path in sorted(SOURCE.rglob("*")):
        if path.suffix not in (".c", ".h", ".cpp", ".hpp"):
            continue
        file = path.relative_to(SOURCE)
        if file.parts[0] not in layers:
            yield f"src/{file}: its folder is not in NYALA_LAYERS"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (include := INCLUDE.match(line)) and (fault := fault_of(file, include[1], layers)):
                yield f"src/{file}:{number}: {include[1]}: {fault}"


def find_clashes() -> Iterator[str]:
    homes: dict[str, Path] = {}
    for path in sorted(SOURCE.rglob("*.c")):
        for name in DEFINITION.findall(path.read_text(encoding="utf-8")):
            if homes.setdefault(name, path) != path:
                yield f"{path.relative_to(ROOT)}: {name} is also defined in {homes[name].relative_to(ROOT)}"


def main() -> int:
    faults = [*find_faults(read_layers()), *find_clashes()]
    print("\n".join(faults) or "Every folder includes only folders before it.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
