"""`merge` and `compare` keep only part of each file in memory, and lose no figure by that."""

from harness import ROOT, parse_result, strict_json, tactus

SAVED = ROOT / "tests/fixtures/schema-1"


def test_merge_takes_json_and_a_title():
    merged = parse_result(tactus("merge", "--json", "--title=Both", SAVED / "shard-0.json",
                                 SAVED / "shard-1.json").stdout)
    assert (merged["title"], merged["merge_faults"]) == ("Both", [])


def test_entries_add_up_whichever_shards_are_left_out(mock, tmp_path):
    (tmp_path / "m.http").write_text("### good\nGET /good\n\n### other\nGET /other\n")
    url = mock().url
    for name, shard, count in ("a", 0, 40), ("b", 1, 40), ("foreign", 1, 60):
        tactus(f"-n{count}", f"--shard={shard}/2", "--seed=1", "--mix=m.http", "--json",
               f"--tag=file={name}", "--tag=all=x", "-o", name, url, cwd=tmp_path)
    for files in "a b", "b foreign a b a", "foreign a b":
        merged = parse_result(
            tactus("merge", "--json", *files.split(), cwd=tmp_path, code=(0, 3)).stdout)
        assert sum(entry["requests"] for entry in merged["entries"]) == merged["requests"] == 40
        assert merged["tags"] == {"all": "x"}
    gate = "--max-regression=good:first_byte.p50=10%"
    changes = strict_json(tactus("compare", "a", "b", gate, "--json", cwd=tmp_path,
                                 code=(0, 3)).stdout)["gates"]["checks"]
    assert changes[0]["value"] is not None
