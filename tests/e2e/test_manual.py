"""The commands of the tutorial and the recipes, shortened, and the manual's links."""

import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from harness import ROOT, TACTUS, free_port


RECIPES = {part.split("\n")[0]: part
           for part in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]}
PAGES = {"Tutorial": (ROOT / "docs/tutorial.md").read_text(), **RECIPES}

# A gate may fail on a busy machine. Any other failure is the manual's.
PRELUDE = """
tactus() { command tactus "$@" || [ $? = 3 ]; }
"""


def shortened(page):
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    script = re.sub(r"--serve (examples/\S+)", r"--serve '\1'", script)
    script = re.sub(r"server\.py(?! --port)", "server.py --port 3000", script)
    script = script.replace("quotes.py", "quotes.py 50051")
    script = re.sub(r"tactus find( --llm mock -R \S+)?",
                    lambda found: "tactus find -R 19:20 -d 1s" + " --llm mock" * bool(found[1]),
                    script)
    script = re.sub(r"(?<=-d )\d+[smh]|\d+s(?=@)", "300ms", script)
    return script.replace("--max-tokens 32", "--max-tokens 2").replace("1 2 3", "1 2")


@pytest.mark.parametrize("name", PAGES)
def test_its_commands_run(name, tmp_path):
    shop = shutil.copytree(ROOT / "examples/shop", tmp_path / "examples/shop")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tactus").symlink_to(pathlib.Path(TACTUS).resolve())
    ports = {port: str(free_port()) for port in ("3000", "3001", "8000", "50051")}
    script, journey = (re.sub("|".join(ports), lambda found: ports[found[0]], text)
                       for text in (shortened(PAGES[name]), (shop / "shop.http").read_text()))
    (shop / "shop.http").write_text(journey)
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", PRELUDE + script], cwd=tmp_path, stdout=output, stderr=output,
            env={**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"},
            start_new_session=True)
        try:
            code = shell.wait(timeout=240)
        finally:
            if " &\n" in script or shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
    said = (tmp_path / "output").read_text()
    assert code == 0 and "Sanitizer" not in said, said
    assert "p99" in said
    for path in re.findall(r"(?:-o|--html|--junit|--timeseries) ([\w.]+)\s", script):
        assert (tmp_path / path).stat().st_size


def test_the_tutorial_shows_the_journey_that_it_runs():
    assert (ROOT / "examples/shop/shop.http").read_text() in PAGES["Tutorial"]


def test_every_link_leads_somewhere():
    def prose(path):
        return re.sub(r"^ *```.*?```", "", path.read_text(), flags=re.S | re.M)

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`.*?`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            is_page = target.suffix == ".md" and target.exists()
            headings = re.findall("^#+ (.*)", prose(target), re.M) if is_page else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {link}")
    assert not broken
