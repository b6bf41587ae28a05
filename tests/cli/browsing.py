"""Fetches pages and facts without a browser."""

import json
import urllib.error
import urllib.request
from html.parser import HTMLParser

# Proxies that the environment names are no way to this machine's own ports.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# Markup, both quotes, a line break, an entity, what Knox looks for, and what has a meaning in a URL or a format.
ODD_NAME = "<script>alert(1)</script> \"><img src=x> '\n&amp; é /KNOX-BASE/ {a}?b=c#d %s"


def web_port(server):
    return server.info["bound_http_addresses"][0]["port"]


def site_of(server):
    return f"http://127.0.0.1:{web_port(server)}"


def fetch(url, headers=None, body=None):
    """Returns the status, the headers and the text."""
    try:
        reply = OPENER.open(urllib.request.Request(url, body, headers or {}), timeout=120)
    except urllib.error.HTTPError as failure:
        reply = failure
    with reply:
        return reply.status, reply.headers, reply.read().decode()


def facts(server, topic):
    status, _, text = fetch(f"{site_of(server)}/api/{topic}")
    assert status == 200, text
    return json.loads(text)


def create_odd_table(run_sql, replicas):
    """Its name, a column's, a default and a comment are all ODD_NAME."""
    text = ODD_NAME.replace("'", "''")
    run_sql(
        f"create table `{ODD_NAME}` (k string primary key, `{ODD_NAME}` string default '{text}' comment '{text}') "
        f"partition by range (k) (partition values < '{text}', partition '{text}' <= values) comment '{text}' "
        f"stored as kudu tblproperties ('kudu.num_tablet_replicas' = '{replicas}')"
    )


class Document(HTMLParser):
    """`rows` has the text of each cell of each table's body."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text, self.is_in_cell = set(), [], [], "", False
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
            self.is_in_cell = True

    def handle_endtag(self, tag):
        self.is_in_cell &= tag != "td"
        if tag == "thead":
            self.rows.pop()

    def handle_data(self, data):
        self.text += data
        if self.is_in_cell:
            self.rows[-1][-1] += data

    @property
    def urls(self):
        return [value for name, value in self.attributes if name in ("href", "src", "action")]


def read_page(server, path, headers=None):
    status, _, text = fetch(site_of(server) + path, headers)
    assert status == 200, text
    return Document(text)
