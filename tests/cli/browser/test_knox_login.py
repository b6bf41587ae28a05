"""Apache Knox logs in to a secured web port, in the two ways that docs/security.md gives."""

import os
import subprocess

from browsing import Document, fetch, web_port
from conftest import BINARY
from kerberos import REALM, Kdc
from knox import SECRET, run_knox
from securing import Credentials, visit
from serving import Server, serve

DISPATCH = """<dispatch>
  <classname>org.apache.knox.gateway.dispatch.ConfigurableDispatch</classname>
  <param><name>requestAppendHeaders</name><value>Authorization:Bearer {token}</value></param>
</dispatch>"""
# Knox finds its principal only at the start of a line.
LOGIN = """com.sun.security.jgss.initiate {{
  com.sun.security.auth.module.Krb5LoginModule required
  principal="knox@{realm}"
  useKeyTab=true keyTab="{keytab}" doNotPrompt=true storeKey=true;
}};"""


def check_pages(service, scheme, server):
    where = f"?scheme={scheme}&host=127.0.0.1&port={web_port(server)}"
    status, _, text = fetch(f"{service}/varz{where}")
    assert status == 200 and "webserver_acl" in Document(text).text, text
    dashboard = b'{"name": "Mine", "charts": [{"title": "Rows", "series": [{"name": "rows_inserted"}]}]}'
    status, _, text = fetch(f"{service}/api/save-dashboard{where}", {"Content-Type": "application/json"}, dashboard)
    assert status == 200, text


def test_knox_logs_in_with_a_token_over_https(tmp_path):
    credentials, store = Credentials(tmp_path), tmp_path / "trusted.jks"
    options = ["-keystore", store, "-storetype", "JKS", "-storepass", SECRET, "-file", credentials.authority]
    subprocess.run(["keytool", "-importcert", "-noprompt", *options], check=True, capture_output=True)
    trust = [f"-Djavax.net.ssl.trustStore={store}", f"-Djavax.net.ssl.trustStorePassword={SECRET}"]
    dispatch = DISPATCH.format(token=credentials.bearer("knox"))
    with (
        serve(tmp_path / "db", f"--credentials={credentials.path}", "--webserver_acl=knox") as server,
        run_knox(tmp_path / "knox", web_port(server), "https", dispatch, java_options=trust) as service,
    ):
        assert visit(server, "/varz", credentials.trusting())[0] == 401
        check_pages(service, "https", server)


def test_knox_logs_in_by_spnego(tmp_path):
    with Kdc(tmp_path / "kdc") as kdc:
        (tmp_path / "login.conf").write_text(LOGIN.format(keytab=kdc.keytab("knox"), realm=REALM))
        settings = {
            "gateway.hadoop.kerberos.secured": "true",
            "java.security.krb5.conf": kdc.environment["KRB5_CONFIG"],
            "java.security.auth.login.config": tmp_path / "login.conf",
        }
        command = [BINARY, "serve", tmp_path / "db", "--master-port=0", "--tserver-port=0", *kdc.server_flags()]
        # Java asks for the name that it finds for the address.
        command += [f"--spnego_keytab_file={kdc.keytab('HTTP/localhost')}", "--webserver_require_spnego"]
        with (
            Server([*command, "--webserver_acl=knox"], tmp_path / "db", {**os.environ, **kdc.environment}) as server,
            run_knox(tmp_path / "knox", web_port(server), settings=settings) as service,
        ):
            assert visit(server, "/varz")[0] == 401
            check_pages(service, "http", server)
