"""Apache Knox, on a loopback port, in front of loopback ports."""

import contextlib
import subprocess
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

from conftest import ROOT
from ports import free_ports
from serving import wait_until

SECRET = "only-for-tests"
PACKAGE = "org.apache.knox.gateway"
TOPOLOGY = """<topology>
  <gateway>
    <provider><role>authentication</role><name>Anonymous</name><enabled>true</enabled></provider>
    <provider><role>identity-assertion</role><name>Default</name><enabled>true</enabled></provider>
  </gateway>
  <service><role>KUDUUI</role><version>1.0.0</version><url>{url}</url>{dispatch}</service>
</topology>
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure(home, jars, port, backend, dispatch, more_settings):
    settings = {
        "gateway.host": "127.0.0.1",
        "gateway.port": port,
        "ssl.enabled": "false",
        "gateway.dispatch.whitelist": r"^https?://127\.0\.0\.1:[0-9]+.*$",
        **more_settings,
    }
    properties = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    write(home / "conf/gateway-site.xml", f"<configuration>{properties}</configuration>")
    write(home / "conf/topologies/test.xml", TOPOLOGY.format(url=backend, dispatch=dispatch))
    services = f"{PACKAGE}.services"
    write(home / f"classes/META-INF/services/{services}.GatewayServices", f"{services}.DefaultGatewayServices\n")
    for folder in ("conf/descriptors", "conf/shared-providers", "data/security/keystores"):
        (home / folder).mkdir(parents=True)
    with zipfile.ZipFile(next(jars.glob("gateway-service-definitions-*.jar"))) as jar:
        jar.extractall(home / "data", [name for name in jar.namelist() if name.startswith("services/kuduui/")])


def make_identity(home):
    """Knox's own generator fails on Java 17."""
    store = ["-keystore", home / "data/security/keystores/gateway.jks", "-storetype", "JKS", "-storepass", SECRET]
    key = ["-alias", "gateway-identity", "-keyalg", "RSA", "-dname", "CN=localhost", "-keypass", SECRET]
    subprocess.run(["keytool", "-genkeypair", *store, *key], check=True, capture_output=True)


def answers(url):
    with contextlib.suppress(urllib.error.URLError, ConnectionError), urllib.request.urlopen(url, timeout=60):
        return True
    return False


@contextlib.contextmanager
def run_knox(home, backend_port, scheme="http", dispatch="", settings=None, java_options=()):
    """Yields the URL of the service, to which a path and the parameters scheme, host and port are added."""
    jars = Path(subprocess.check_output([ROOT / "scripts/fetch-knox"], text=True).strip())
    (port,) = free_ports(1)
    configure(home, jars, port, f"{scheme}://127.0.0.1:{backend_port}", dispatch, settings or {})
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-DGATEWAY_HOME={home}"]
    java += ["-Dcom.sun.xml.bind.v2.bytecode.ClassTailor.noOptimize=true", *java_options]
    java += ["--add-opens", "java.base/java.lang=ALL-UNNAMED", "-cp", f"{home}/classes:{jars}/*"]
    service = f"http://127.0.0.1:{port}/gateway/test/kuduui"
    probe = f"{service}/healthz?scheme={scheme}&host=127.0.0.1&port={backend_port}"
    with (home / "log").open("w") as log:
        options = {"cwd": home, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        subprocess.run([*java, f"{PACKAGE}.util.KnoxCLI", "create-master", "--master", SECRET], check=True, **options)
        make_identity(home)
        with subprocess.Popen([*java, f"{PACKAGE}.GatewayServer"], **options) as process:
            try:
                wait_until(lambda: process.poll() is not None or answers(probe), "Knox passes requests on")
                assert process.poll() is None, (home / "log").read_text()
                yield service
            finally:
                process.kill()
