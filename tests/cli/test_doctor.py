"""`nyala doctor` as a command. monitoring/test_causes.py produces each cause."""

import time

from conftest import run_nyala
from diagnosing import diagnose
from ports import free_ports
from scraping import AWKWARD_NAME, create, quoted
from serving import serve


def test_it_says_the_same_of_a_directory_and_of_its_server(db):
    db.sql(create(AWKWARD_NAME) + f"insert into {quoted(AWKWARD_NAME)} values (1, 1)")
    assert db.run("doctor").stdout == "All is well\n"

    def hold(consumer, days):
        position = int((time.time() - days * 86400) * 1e6) << 12
        feed = quoted(AWKWARD_NAME + "$changes")
        return f"alter table {feed} set tblproperties ('nyala.consumer.{consumer}' = '{position}');"

    db.sql(hold("lazy", 8) + hold("within-the-week", 6))

    def check():
        (finding,) = diagnose(db)
        assert (finding["cause"], finding["table"], finding["consumer"]) == ("pinned-history", AWKWARD_NAME, "lazy")
        problem, remedy, _, verdict = db.run("doctor", "--seconds=0", code=1).stdout.splitlines()
        assert problem.startswith("warning, pinned-history: Consumer 'lazy' is 192.0 hours behind on table '<script>")
        assert "DROP CONSUMER" in remedy and verdict == "Found 1 problem"

    check()
    with serve(db.path):
        check()
    with serve(db.path, "--tablet_history_max_age_sec=-1"):
        assert diagnose(db) == []
    db.sql(f"drop consumer lazy on {quoted(AWKWARD_NAME)}")
    assert diagnose(db) == []


def test_a_target_that_does_not_answer_is_a_finding():
    address = f"127.0.0.1:{free_ports(1)[0]}"
    found = [(each["severity"], each["cause"], each["server"]) for each in diagnose(f"kudu://{address}", 600)]
    assert found == [("critical", "no-leading-master", None), ("warning", "dead-server", address)]


def test_bad_command_lines_are_explained(db):
    assert str(db) in db.run("doctor", code=1).stderr and not db.path.exists()
    assert "--seconds must be from 0 to 3600" in db.run("doctor", "--seconds=-1", code=2).stderr
    assert "unknown kind of target" in run_nyala("doctor", "http://127.0.0.1", code=2).stderr
    assert "without a path" in run_nyala("doctor", "kudu://127.0.0.1/t", code=1).stderr
