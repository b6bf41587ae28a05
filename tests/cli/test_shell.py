"""The interactive shell, through a pseudo-terminal."""

import fcntl
import os
import pty
import select
import subprocess
import termios

import pytest


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Shell:
    def __init__(self, binary, db, history):
        self.terminal, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 200))
        self.process = subprocess.Popen(
            [binary, "sql", db.path],
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            env={**os.environ, "TERM": "xterm", "NYALA_HISTORY": str(history), "EDITRC": os.devnull},
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(theirs)
        self.unread = b""
        self.wait_for("nyala> ")

    def wait_for(self, text):
        """Returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.terminal], [], [], 120)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def type(self, keys, until="nyala> "):
        os.write(self.terminal, keys.encode())
        return self.wait_for(until)

    def leave(self, keys):
        # Until the editor has the terminal in raw mode, the kernel would take a Ctrl-D for itself.
        self.type("x", until="x")
        os.write(self.terminal, b"\x7f" + keys.encode())
        return self.process.wait(120)


@pytest.fixture
def start_shell(binary, db, tmp_path):
    shells = []

    def start():
        shells.append(Shell(binary, db, tmp_path / "history"))
        return shells[-1]

    yield start
    for shell in shells:
        shell.process.kill()
        shell.process.wait()
        os.close(shell.terminal)


def test_statements_span_lines_and_errors_do_not_end_the_shell(start_shell, db):
    shell = start_shell()
    assert "semicolon" in shell.type("help\n")
    shell.type("create table t (id int primary key,\n", until="  ...> ")
    assert "Created table t" in shell.type("s string);\n")
    assert "line 1, column 1: syntax error" in shell.type("selec 1; drop table t;\n")
    shell.type("insert into t values (1, 'é;\n", until="  ...> ")
    assert "Inserted 1 row" in shell.type("exit');\n")
    assert "| é;\\nexit |" in shell.type("select s from t;\n")
    shell.type("create database d; use d;\n", until="d> ")
    assert shell.leave("\x04") == 0
    assert db.rows("from t") == [(1, "é;\nexit")]


def test_ctrl_c_drops_typed_text_and_stops_a_query(start_shell):
    shell = start_shell()
    shell.type("select 'unfinished\n", until="  ...> ")
    shell.type("more", until="more")
    shell.type("\x03")
    shell.type("select 6 * 7; select max(hash(i)) from range(1000000000000) r(i);\n", until="1 row")
    assert "interrupted" in shell.type("\x03")
    assert " 56 |" in shell.type("select 7 * 8;\n")
    assert shell.leave("exit\n") == 0


def test_history_outlives_the_shell(start_shell, tmp_path):
    shell = start_shell()
    shell.type("select 1000 +\n", until="  ...> ")
    shell.type("234;\n")
    assert shell.leave("quit;\n") == 0
    assert (tmp_path / "history").stat().st_mode & 0o077 == 0
    shell = start_shell()
    shell.type("\x1b[A\n", until=" 1234 |")
