"""Runs `nyala doctor`, and reads traces."""

import base64
import json
import subprocess

from conftest import BINARY
from serving import wait_until

WRITE_STAGES = ["decode", "admission", "log", "replication", "apply queue", "apply"]


def diagnose(target, seconds=0):
    """The findings, once the exit code is seen to agree with them."""
    command = [BINARY, "doctor", str(target), "--json", f"--seconds={seconds}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert report["healthy"] == (report["findings"] == []) == (result.returncode == 0) and result.returncode <= 1
    assert all(finding["text"] and finding["remedy"] for finding in report["findings"])
    return report["findings"]


def named(target, cause, seconds=0):
    """Waits until the doctor names the cause, and returns those findings."""
    return wait_until(lambda: [f for f in diagnose(target, seconds) if f["cause"] == cause], f"{cause} is named")


def await_all_well(target, seconds=0):
    wait_until(lambda: diagnose(target, seconds) == [], "all is well")


def encoded(**options):
    return base64.b64encode(json.dumps(options).encode()).decode()


def passages(events):
    """Each call and followed entry as its last event, with its `start` and the microseconds of its `stages`."""
    found, begun = [], {}
    for event in (event for event in events if event["ph"] in "SF"):
        whole = begun.setdefault(event["id"], {"name": event["name"], "start": event["ts"], "stages": {}})
        if event["ph"] == "S":
            whole["mark"] = event["ts"]
        elif event["name"] == whole["name"]:
            found.append(begun.pop(event["id"]) | event)
        else:
            whole["stages"][event["name"]] = event["ts"] - whole["mark"]
    assert not begun
    return found


def writes_in(events):
    return [each for each in passages(events) if each["args"].get("method") == "Write"]
