"""Fails if a file under the given folder includes a header from a layer above its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include only itself and those after it.
LAYERS = ["cli", "run", "bench", "report", "serve", "load", "request", "result/json", "analysis",
          "result", "proto", "xdp", "tcp", "net", "protobuf", "base"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def rank(path: str) -> int | None:
    """The place of the layer that holds this path under src, from the top."""
    return next((n for n, layer in enumerate(LAYERS) if path.startswith(layer + "/")), None)


def faults(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.[ch]")):
        own = rank(str(path.relative_to(root)))
        if own is None:
            yield f"{path}: not in any layer"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (".." in match[1] or rank(match[1]) in range(own)):
                yield f"{path}:{number}: {LAYERS[own]} may not include {match[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
