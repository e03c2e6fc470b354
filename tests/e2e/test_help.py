"""Help, the man page, the reference and the completions."""

import re
import shlex
import subprocess

import pytest

from harness import ROOT, tactus


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def generated(what, path):
    path.write_text(tactus("generate", what).stdout)
    return path


def test_the_version():
    assert re.fullmatch(r"tactus \d+\.\d+\.\d+\n", tactus("--version").stdout)


def test_every_command_is_listed_and_has_examples_that_parse():
    main = tactus("--help").stdout
    assert main == tactus("help").stdout
    for path in (ROOT / "src/cli/commands").glob("*.c"):
        name = path.stem
        assert name == "run" or f"\n  {name} " in main
        text = tactus(name, "-h").stdout
        assert "Usage: tactus" in text and "Examples" in text
        examples = re.findall(r"^  tactus (.*)", text, re.M)
        known = set(re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", text, re.M))
        for example in examples:
            words = shlex.split(example.partition(" -- ")[0])
            used = {word for word in words if re.fullmatch(r"-\w|--[\w-]+", word)}
            assert used <= {spelling for pair in known for spelling in pair}, example
        assert all(len(line) <= 80 for line in text.splitlines() if "tactus " not in line)


def test_the_reference_is_current():
    assert (ROOT / "docs/options.md").read_text() == tactus("generate", "markdown").stdout, (
        "run: build/tactus generate markdown > docs/options.md")


def test_the_man_page_is_clean_and_whole(tmp_path):
    page = output_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", generated("man", tmp_path / "1"))
    for option in re.findall(r"--[a-z][\w-]+", tactus("--help").stdout):
        assert option in page


COMPLETIONS = [("--conn", "--connections"), ("--format j", "json"), ("gen", "generate"),
               ("generate --h", "--help")]


@pytest.mark.parametrize("typed, offered", COMPLETIONS)
def test_bash_completes(tmp_path, typed, offered):
    script = (f"source {generated('bash', tmp_path / 'bash')}; COMP_WORDS=(tactus {typed});"
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tactus; echo "${COMPREPLY[@]}"')
    words = output_of("bash", "-c", script).split()
    assert offered in words and "--header" not in words


@pytest.mark.parametrize("typed, offered", COMPLETIONS)
def test_fish_completes(tmp_path, typed, offered):
    script = f"source {generated('fish', tmp_path / 'fish')}; complete -C 'tactus {typed}'"
    lines = output_of("fish", "--no-config", "-c", script).splitlines()
    words = [line.split("\t")[0] for line in lines]
    assert offered in words and "--header" not in words


@pytest.mark.parametrize("typed, completed", [
    ("--tls-rec", "--tls-records="), ("--format j", "--format json"), ("gen", "generate"),
    ("generate --h", "generate --help")])
def test_zsh_completes(tmp_path, typed, completed):
    generated("zsh", tmp_path / "_tactus")
    (tmp_path / ".zshrc").write_text(
        f"fpath=({tmp_path} $fpath); autoload compinit; compinit -u -D\n"
        'show() { zle complete-word; print -r -- "$BUFFER" > line; exit }\n'
        "zle -N show; bindkey '^I' show; PS1=ready\n")
    output_of("zsh", "-fc", f"""
        zmodload zsh/zpty; zpty shell TERM=xterm ZDOTDIR=. zsh -d -i; zpty -r shell seen '*ready*'
        zpty -w -n shell $'tactus {typed}\\t'; zpty -r shell >/dev/null; true""", cwd=tmp_path)
    assert (tmp_path / "line").read_text().strip() == f"tactus {completed}"
