"""Fails if a file under the given folder includes a header from a layer above its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include only itself and those after it.
LAYERS = ["cli", "bench", "report", "serve", "load", "request", "stats", "proto", "net", "base"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def faults(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.[ch]")):
        layer = path.relative_to(root).parts[0]
        if layer not in LAYERS:
            yield f"{path}: not in any layer"
            continue
        forbidden = ["..", *LAYERS[:LAYERS.index(layer)]]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (match := INCLUDE.match(line)) and set(Path(match[1]).parts[:-1]) & set(forbidden):
                yield f"{path}:{number}: {layer} may not include {match[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
