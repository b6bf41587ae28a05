"""`nyala credentials`, and one server that is secured with it. Whole clusters are in keys/."""

import shutil

import pytest
from conftest import run_nyala
from serving import serve, wait_until


@pytest.fixture(autouse=True)
def _team(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NYALA_CREDENTIALS", raising=False)
    credentials("create", "cluster.pem")
    issue("alice")


def credentials(*arguments, code=0):
    result = run_nyala("credentials", *arguments, code=code)
    return result.stderr if code else result.stdout


def issue(*arguments, code=0):
    return credentials("issue", "--credentials", "cluster.pem", *arguments, code=code)


def sql(server, file, text="select count(*) from t", code=0):
    login = ["--credentials", file] if file else []
    result = run_nyala("sql", f"kudu://{server.address}", *login, "--format=csv", text, code=code)
    return result.stderr if code else result.stdout.splitlines()[1:]


def test_files_are_private_and_never_overwritten(tmp_path):
    for name in "cluster.pem", "alice.credentials":
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    before = (tmp_path / "cluster.pem").read_bytes()
    assert "exists already" in credentials("create", "cluster.pem", code=1)
    assert "exists already" in issue("bob", "--output=cluster.pem", code=1)
    assert "rotate" in credentials("retire", "cluster.pem", code=1)
    assert (tmp_path / "cluster.pem").read_bytes() == before

    (tmp_path / "cluster.pem").chmod(0o640)
    (tmp_path / "link.pem").symlink_to("cluster.pem")
    credentials("rotate", "link.pem")
    assert (tmp_path / "cluster.pem").stat().st_mode & 0o777 == 0o640
    assert credentials("show", "cluster.pem").count("Trusts") == 2
    assert "the user alice" in credentials("show", "alice.credentials")
    public = credentials("show", "cluster.pem", "--ca")
    assert public.count("BEGIN CERTIFICATE") == 2 and "PRIVATE" not in public
    assert credentials("show", "alice.credentials", "--ca") in public


def test_bad_requests_and_files_are_named(tmp_path):
    for name in "", "a,b", "*", "a b", "{OWNER}", "x" * 256:
        assert "a user's name is" in issue(name, "--output=out", code=1)
    assert "kept for the cluster" in issue("nyala", code=1)
    assert "--output" in issue("../bob", code=2)
    for time in "0d", "12", "-1d", "1w", "9999999999d":
        assert "--valid-for" in issue("bob", f"--valid-for={time}", code=2)
    assert "expire before that" in issue("bob", "--valid-for=9999d", code=1)
    assert "needs the cluster's" in credentials("issue", "bob", "--credentials=alice.credentials", code=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alice.credentials", "cluster.pem"]

    good, bad = (tmp_path / "cluster.pem").read_text(), tmp_path / "bad"
    bad.touch(0o600)
    digit = good.index("BEGIN EC") + 50
    for text, said in [
        ("", "neither"),
        (good[:-25], "cut short"),
        (good[:digit] + ("A" if good[digit] != "A" else "B") + good[digit + 1 :], "damaged"),
        (good.replace("format 1", "format 2"), "unknown to this build"),
    ]:
        bad.write_text(text)
        assert said in credentials("show", bad, code=1)
    bad.chmod(0o644)
    for file, said in (
        (bad, "chmod 600"),
        ("absent", "No such file"),
        ("alice.credentials", "a server needs the cluster's"),
    ):
        ports = "--master-port=0", "--tserver-port=0", "--webserver_port=0"
        assert said in run_nyala("serve", "db", *ports, "--credentials", file, code=1).stderr
    assert not (tmp_path / "db").exists()


def test_a_directory_is_secured_and_its_credentials_are_replaced_while_it_runs(tmp_path):
    run_nyala("sql", "db", "create table t (id bigint primary key); insert into t values (1)")
    shutil.copy("cluster.pem", "server.pem")
    credentials("create", "other.pem")
    credentials("issue", "alice", "--credentials=other.pem", "--output=stranger")
    with serve(tmp_path / "db", "--credentials", "server.pem", "--heartbeat_interval_ms=20") as server:
        assert (tmp_path / "db").stat().st_mode & 0o077 == 0
        assert sql(server, "alice.credentials") == sql(server, "cluster.pem") == ["1"]
        assert "authenticat" in sql(server, None, code=1)
        assert "certificate" in sql(server, "stranger", code=1)
        assert "certificate" in sql(server, "other.pem", code=1)

        def roll_out(authorities):
            shutil.copy("cluster.pem", "server.pem")
            wait_until(lambda: f"in force: {authorities}" in server.log, "the server has read its file")

        (tmp_path / "server.pem").write_text("")
        wait_until(lambda: "keeps the keys that it has" in server.log, "the server has seen the damage")
        assert sql(server, "alice.credentials") == ["1"]
        credentials("rotate", "cluster.pem")
        roll_out(2)
        issue("bob")
        assert sql(server, "alice.credentials") == sql(server, "bob.credentials") == ["1"]
        shutil.copy("cluster.pem", "both.pem")
        credentials("retire", "cluster.pem")
        roll_out(1)
        wait_until(lambda: "a new certificate" in server.log, "the server has changed its certificate")
        assert sql(server, "bob.credentials") == sql(server, "cluster.pem") == ["1"]
        sql(server, "alice.credentials", code=1)
        sql(server, "both.pem", code=1)
    assert "PRIVATE" not in server.log
    assert run_nyala("sql", "db", "--format=csv", "select id from t").stdout == "id\n1\n"


def test_a_server_that_is_not_secured_is_not_taken_for_one_that_is(tmp_path):
    with serve(tmp_path / "db") as server:
        for file in "alice.credentials", "cluster.pem":
            assert "TLS" in sql(server, file, "create table t (id bigint primary key)", code=1)
        assert sql(server, None, "show tables") == []
