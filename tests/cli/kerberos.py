"""A real KDC for tests, on a free loopback port, with all its files in one folder."""

import os
import shutil
import socket
import subprocess

from ports import free_ports
from serving import wait_until

REALM = "NYALA.TEST"

SETTINGS = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
ignore_acceptor_hostname = true

[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}

[realms]
{realm} = {{
    kdc = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    supported_enctypes = aes256-cts:normal
    auth_to_local = RULE:[2:$1/$2](.*/etl)s/.*/loader/
    auth_to_local = DEFAULT
}}

[logging]
kdc = FILE:{folder}/kdc.log
"""


class Kdc:
    """Use it in `with`. A process needs `environment` to find it. The principals NAME/etl are the user `loader`."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, (self.port,) = folder, free_ports(1)
        settings = folder / "krb5.conf"
        settings.write_text(SETTINGS.format(realm=REALM, port=self.port, folder=folder))
        self.environment = {
            "KRB5_CONFIG": str(settings),
            "KRB5_KDC_PROFILE": str(settings),
            "KRB5CCNAME": str(folder / "no-tickets"),
            "KRB5RCACHEDIR": str(folder),
        }
        self.run("kdb5_util", "create", "-s", "-P", "master key")
        self.start()

    def spawn(self, program, *arguments, **environment):
        found = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
        assert found, f"{program} is missing: run scripts/setup kdc"
        return subprocess.Popen(
            [found, *map(str, arguments)],
            env={**os.environ, **self.environment, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, program, *arguments, **environment):
        process = self.spawn(program, *arguments, **environment)
        output, _ = process.communicate()
        assert process.returncode == 0, output

    def start(self):
        self.process = self.spawn("krb5kdc", "-n")

        def listens():
            assert self.process.poll() is None, self.process.stdout.read()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "the KDC listens")

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def keytab(self, *principals, life="1d"):
        """A file with the keys of these principals, which are made on first use."""
        path = self.folder / ("+".join(principals).replace("/", "_") + ".keytab")
        for principal in [] if path.exists() else principals:
            self.run("kadmin.local", "-q", f"addprinc -randkey -maxlife {life} {principal}")
            self.run("kadmin.local", "ktadd", "-norandkey", "-k", path, principal)
        return path

    def server_flags(self, service="kudu", **options):
        """For a server on 127.0.0.1, Nyala's or Kudu's. The keytab serves for SPNEGO too."""
        keytab = self.keytab(f"{service}/127.0.0.1", "HTTP/127.0.0.1", **options)
        return [f"--keytab_file={keytab}", f"--principal={service}/127.0.0.1"]

    def kinit(self, principal, life="1d"):
        """Returns the environment of a process that has a ticket of that principal."""
        cache = {"KRB5CCNAME": str(self.folder / (principal.replace("/", "_") + ".tickets"))}
        self.run("kinit", "-l", life, "-k", "-t", self.keytab(principal), principal, **cache)
        return {**self.environment, **cache}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()
