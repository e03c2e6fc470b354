"""Small mistakes and odd inputs, which must lose no file and change no load unseen."""

import socket
import sys

import pytest

from harness import causes, response, run, tactus, wait_until


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("old", ["GET /a\nGET /b\n", "1\n2\n", "Latency was bad on Monday.\n"])
def test_a_text_report_backs_up_any_text_but_an_earlier_report(mock, folder, old):
    server = mock()
    (folder / "mine.txt").write_text(old)
    for count in (2, 3):
        tactus("-n", count, "-c1", "-o", "mine.txt", server.url)
    assert sorted(path.name for path in folder.iterdir()) == ["mine.txt", "mine.txt.~1~"]
    assert (folder / "mine.txt.~1~").read_text() == old


@pytest.mark.parametrize("name, old", [
    ("index.html", "<html>How we use tactus</html>"), ("a.json", '{"schema": 1, "mine": true}')])
def test_a_file_that_only_resembles_an_output_gets_a_backup(mock, folder, name, old):
    (folder / name).write_text(old)
    tactus("-n2", "-c1", "-o", name, mock().url)
    assert (folder / f"{name}.~1~").read_text() == old


@pytest.mark.parametrize("words", [["--list"], ["--show", "echo-10k"]])
@pytest.mark.parametrize("name", ["a.json", "a.html", "a.csv"])
def test_profiles_are_not_written_under_another_formats_name(folder, words, name):
    tactus("bench", *words, "-o", name, code=2)
    assert not list(folder.iterdir())


def test_showing_a_profile_spares_an_edited_one(folder):
    tactus("bench", "--show", "echo-10k", "-o", "mine.ini")
    edited = (folder / "mine.ini").read_text().replace("runs = 3", "runs = 5")
    (folder / "mine.ini").write_text(edited)
    tactus("bench", "--show", "echo-10k", "-o", "mine.ini", code=2)
    assert (folder / "mine.ini").read_text() == edited


def test_a_search_tells_the_notes_of_its_answer(mock, spawn):
    parent = spawn(sys.executable, "-c", "import signal; signal.signal(signal.SIGCHLD, "
                   "signal.SIG_IGN); print('ready', flush=True); signal.pause()")
    wait_until(lambda: parent.stdout, "the process to measure")
    done = tactus("find", "-q", "--slo-p99", "20s", "-R", "10:11", "-d", "300ms",
                  "--server-pid", parent.pid, mock().url, code=(0, 3))
    assert f"note: Process {parent.pid} ignores SIGCHLD" in done.stderr


@pytest.mark.parametrize("tag, meant", [
    ("@wieght 2", "@weight"), ("@Weigth 2", "@weight"), ("@weights 2", "@weight"),
    ("@exepct 404", "@expect"), ("@expect-body ok", "@expect"), ("@expectStatus 404", "@expect")])
def test_a_misspelt_directive_is_refused(mock, folder, tag, meant):
    (folder / "a.http").write_text(f"# {tag}\nGET /\n")
    done = tactus("--mix", "a.http", mock().url, code=2)
    assert "a.http:1: " in done.stderr and f"did you mean {meant}?" in done.stderr


def test_a_column_may_say_close(mock, folder):
    server = mock()
    (folder / "a.csv").write_text("then\nkeep-alive\nclose\n")
    run("-c1", "-n6", "--data", "a.csv", "-H", "Connection: {CSV:then}", server.url)
    assert [len(one.requests) for one in server.connections if one.requests] == [2, 2, 2]


def test_a_random_json_number_has_no_leading_zeros(mock):
    server = mock()
    run("-c1", "-n1", "-b", '{"a": {RAND:7:007}, "b": ["x,{RAND:7:007}",1.{RAND:7:007}]}',
        server.url)
    assert server.requests[0].body == b'{"a": 7, "b": ["x,007",1.007]}'


def test_a_status_above_599_is_a_bad_response(mock):
    server = mock(lambda connection, _: connection.send(b"HTTP/1.1 999 No\r\n"
                                                        b"Content-Length: 0\r\n\r\n"))
    assert causes(run("-c1", "-n3", server.url)) == {"status": 3}


def test_a_delay_outlasts_the_close_of_an_idle_connection(mock, folder):
    def answer_and_hang_up(connection, _request):
        connection.send(response())
        connection.socket.shutdown(socket.SHUT_WR)

    server = mock(answer_and_hang_up)
    (folder / "a.lua").write_text("function delay() return 1000 end")
    run("-c1", "-n3", "-s", "a.lua", server.url)
    times = [request.arrived for request in server.requests]
    assert len(times) == 3 and times[2] - times[0] >= 1.5


@pytest.mark.parametrize("words, needs", [
    (["--deadline", "1s"], "-R"), (["--tls-resume"], "https")])
def test_an_option_without_effect_is_refused(mock, words, needs):
    assert needs in tactus(*words, mock().url, code=2).stderr
