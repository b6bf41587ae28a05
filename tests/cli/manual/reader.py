"""Follows a page as its reader would, in one folder. It belongs in a network of its own, which has only loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from string import Template

from blocks import Example, Note, note_on
from conftest import BINARY, ROOT
from serving import wait_until

# The manual's machines.
HOSTS = {
    "127.0.0.1": "localhost a m1 m1.example.com HOST kudu-host",
    "127.0.0.2": "b m2",
    "127.0.0.3": "c m3",
}
# Commands that stay in the foreground, and what each prints once it serves.
SERVERS = {
    r"\bnyala (serve|cluster up) ": "Serving ",
    r"^(\w+=\S+ )*(\S+/)?kudu-(master|tserver) ": None,
    r"^nyala changes .* --follow": '"op"',
    r"^prometheus ": "Server is ready",
}
# A comment that quotes what the command prints.
PROMISE = re.compile(r"(?:#|--) ((?:Serving|Inserted|Upserted|Updated|Deleted) .*)")


def enter_private_network() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "examples must not reach a real network"
    hosts = Path("hosts")
    hosts.write_text("".join(f"{address} {names}\n" for address, names in HOSTS.items()))
    with hosts.open("a") as file:
        file.write(f"127.0.0.1 {socket.gethostname()}\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Reader:
    def __init__(self) -> None:
        self.environment = {**os.environ, "ROOT": str(ROOT), "BIN": str(BINARY.parent), "HERE": os.getcwd()}
        self.servers: list[subprocess.Popen[bytes]] = []
        self.log_count = 0
        self.python_names: dict[str, object] = {}  # A page's blocks are one program.

    def attempt(self, command: str | Sequence[str | Path], stdin: str = "") -> subprocess.CompletedProcess[str]:
        arguments = ["bash", "-euo", "pipefail", "-c", command] if isinstance(command, str) else command
        return subprocess.run(
            arguments,
            input=stdin,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )

    def run(self, command: str | Sequence[str | Path], stdin: str = "") -> str:
        result = self.attempt(command, stdin)
        assert result.returncode == 0, f"{command}{stdin} exited with {result.returncode}:\n{result.stdout}"
        return result.stdout

    def until(self, command: str) -> None:
        wait_until(lambda: self.attempt(command).returncode == 0, f"this succeeds: {command}")

    def start(self, command: str, ready: str | None = "Serving ", folder: str = ".") -> str:
        """As in another terminal. Returns what the server has printed by the time it serves."""
        self.log_count += 1
        log, info = Path(f"server{self.log_count}.log"), Path(f"server{self.log_count}.info").absolute()
        command = re.sub(r"\s*&?(\s+#.*)?$", "", command) + ("" if ready else f" --server_dump_info_path={info}")
        Path(folder).mkdir(exist_ok=True)
        with log.open("w") as output:
            server = subprocess.Popen(
                ["bash", "-uc", f"exec env {command}"],
                cwd=folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.servers.append(server)
        wait_until(
            lambda: server.poll() is not None or (ready in log.read_text() if ready else info.exists()),
            f"this serves: {command}",
        )
        assert server.poll() is None, f"{command} exited with {server.returncode}:\n{log.read_text()}"
        return log.read_text()

    def stop(self, how: signal.Signals = signal.SIGTERM, keep: int = 0) -> None:
        """Ends all servers but the first `keep`."""
        stopping, self.servers = self.servers[keep:], self.servers[:keep]
        for server in stopping:
            assert server.poll() is None, f"{server.args!r} has ended by itself"
            server.send_signal(how)
        for server in stopping:
            server.wait(120)

    def type(self, command: str, answers: str = "") -> str:
        """The prompt `b$` stands for the machine b, which has a folder and an address of its own."""
        folder = "."
        if prompt := re.match(r"(\w+)\$ ", command):
            folder = prompt[1]
            command = command[prompt.end() :].replace("0.0.0.0", socket.gethostbyname(folder))
        for pattern, ready in SERVERS.items():
            if re.search(pattern, command):
                return self.start(command, ready, folder)
        return self.run(f"cd {folder}\n{command}", answers)

    def do(self, step: str | Callable[["Reader"], None]) -> None:
        if callable(step):
            step(self)
        elif step:
            self.type(step)

    def check(self, example: Example, note: Note) -> None:
        text = example.text
        for old, new in note.replace.items():
            text = text.replace(old, Template(new).substitute(self.environment))
        if note.printed_by:
            pattern = ".*?".join(map(re.escape, re.split("|".join(note.varies) or "\0", text)))
            printed = self.attempt(note.printed_by).stdout
            assert re.search(pattern, printed), f"it prints:\n{printed}"
        elif example.language == "python":
            exec(text, self.python_names)
        elif not note.file:
            printed = (
                self.type(text, note.typed) if example.language == "sh" else self.run("nyala sql ${TARGET:-db}", text)
            )
            for promise in PROMISE.findall(text):
                assert promise in printed, f"it prints:\n{printed}"

    def follow(self, examples: Sequence[Example], notes: Sequence[Note], slow_too: bool) -> None:
        noted = [(example, note_on(example, notes)) for example in examples]
        for example, note in noted:
            if note.file:
                Path(note.file).write_text(example.text + "\n")
        for example, note in noted:
            if note.not_run or (note.slow and not slow_too):
                continue
            print(f"{example.place}: {example.text.splitlines()[0]}", file=sys.stderr, flush=True)
            self.do(note.before)
            self.check(example, note)
            self.do(note.after)
        self.stop(signal.SIGKILL)
