#!/usr/bin/python3
"""Remakes dashboard.png and report.png from one real ramp against a toy server.

usage: docs/images/remake.py [build/tactus]        needs tmux, chromium and fonts-dejavu-core
"""

import asyncio
import contextlib
import html
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import threading
import time

HERE = pathlib.Path(__file__).resolve().parent
COLUMNS, ROWS = 120, 30
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 17, 12
COLOURS = {"0": "#e1e5ec", "39": "#e1e5ec", "31": "#ff7670", "32": "#4cc585", "33": "#e5b04a",
           "35": "#d08cf0", "36": "#56c2e6"}
WEIGHTS = {"0": "", "1": "font-weight:bold", "2": "opacity:.5"}


def start_server() -> int:
    """Twelve workers, about 10 ms a request and a rare 503. Returns the port."""
    workers = asyncio.Semaphore(12)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                async with workers:
                    await asyncio.sleep(random.lognormvariate(-4.7, 0.5))
                status = b"503 Busy" if random.random() < 0.002 else b"200 OK"
                writer.write(b"HTTP/1.1 " + status + b"\r\nContent-Length: 2\r\n\r\n[]")

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return int(server.sockets[0].getsockname()[1])


def screen_page(capture: str) -> str:
    """What `tmux capture-pane -e` printed, as a page with a box for each cell."""
    cells, colour, weight = [], COLOURS["0"], ""
    for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.|\n)", capture):
        for code in codes.split(";") if codes else ():
            colour, weight = COLOURS.get(code, colour), WEIGHTS.get(code, weight)
        if character == "\n":
            cells.append("<br clear=all>")
        elif character:
            cells.append(f'<span style="color:{colour};{weight}">{html.escape(character)}</span>')
    return (f"<meta charset=utf-8><style>body{{background:#12151b;margin:{MARGIN}px;"
            f"font:15px/{CELL_HEIGHT}px 'DejaVu Sans Mono','DejaVu Sans'}}span{{float:left;"
            f"width:{CELL_WIDTH}px;height:{CELL_HEIGHT}px}}</style>{''.join(cells)}")


def photograph(page: pathlib.Path, picture: pathlib.Path, width: int, height: int) -> None:
    subprocess.run(["chromium", "--headless", "--no-sandbox", "--hide-scrollbars",
                    "--disable-lcd-text", "--disable-background-networking",
                    "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page}.profile",
                    f"--window-size={width},{height}", f"--screenshot={picture}", page.as_uri()],
                   check=True, capture_output=True, timeout=120)


def main(folder: pathlib.Path) -> None:
    program = pathlib.Path(sys.argv[1] if sys.argv[1:] else "build/tactus").resolve()
    page, screen = folder / "report.html", folder / "screen.html"
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux")]
    subprocess.run([*tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(program),
                    "-R", "100:1500", "-d", "30s", "--interval", "500ms",
                    "--html", str(page), f"http://127.0.0.1:{start_server()}/search?q=tea"],
                   check=True)
    capture = ""
    while "28s of 30s" not in capture:
        time.sleep(0.2)
        raw = subprocess.check_output([*tmux, "capture-pane", "-p", "-e"], encoding="utf-8")
        capture = re.sub(r"\x1b\[[\d;]*m", "", raw)
    while subprocess.run([*tmux, "has-session"], capture_output=True).returncode == 0:
        time.sleep(0.2)
    screen.write_text(screen_page(raw), encoding="utf-8")
    photograph(screen, HERE / "dashboard.png", COLUMNS * CELL_WIDTH + 2 * MARGIN,
               ROWS * CELL_HEIGHT + 2 * MARGIN)
    photograph(page, HERE / "report.png", 1104, 1080)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(pathlib.Path(scratch))
