import json
import pickle
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feeds.access_logs import parse as parsing
from feeds.access_logs.formats import JSON_FORMATS, TEXT_FORMATS
from feeds.access_logs.parse import parse
from feeds.access_logs.requests import MACHINE, PAGE, Block, Rules
from feeds.access_logs.sniff import how_to_read, looks_like_log
from feeds.batch import NO_ZONE
from feeds.errors import FeedError
from feeds.options import FeedOptions
from tests.feeds.access_logs.hits import FIREFOX, HITS, RIGHT, START, Hit, at, counts, first, parsed, readable, text


def caddy(hit, **more):
    request = {"remote_ip": hit.client, "method": hit.method, "uri": hit.path, "headers": {"User-Agent": [hit.agent]}}
    line = {"level": "info", "ts": hit.time.timestamp() + 0.25, "logger": "http.log.access.log0"}
    return json.dumps(line | {"msg": "handled request", "request": request, "status": hit.status} | more)


def docker(line):
    return json.dumps({"log": line, "stream": "stdout", "time": "2031-01-01T00:00:00Z"}, separators=(",", ":"))


def port(hit):
    return f"{hit.client}:{4000 + hit.time.minute}"


def iis(hit):
    stem, _, query = hit.path.partition("?")
    return (
        f"{hit.time:%Y-%m-%d %H:%M:%S} 10.0.0.1 {hit.method} {stem} {query or '-'} 443 - {hit.client} "
        f"{hit.agent.replace(' ', '+')} - {hit.status} 0 0 15"
    )


def cloudfront(hit):
    fields = (hit.time.date(), hit.time.time(), "DFW3", 553, hit.client, hit.method, "d1.example.net")
    return "\t".join(map(str, (*fields, hit.path.partition("?")[0], hit.status, "-", quote(quote(hit.agent)), "-")))


IIS_FIELDS = (
    "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) "
    "sc-status sc-substatus sc-win32-status time-taken"
)
FORMATS = {
    "combined": str,
    "virtual host": lambda h: f"example.com:443 {h}",
    "forwarded list": lambda h: str(h._replace(client=f"{h.client}, 10.0.0.{h.time.minute}")),
    "quoted list first": lambda h: f'"{h.client}, 10.1.1.1" {h._replace(client=f"10.0.0.{h.time.minute}")}',
    "host name": lambda h: str(h._replace(client=f"dsl-{h.client[-1]}.example.net")),
    "user name": lambda h: str(h).replace(" - - ", f" - user{h.time.minute} "),
    "fields after": lambda h: f'{h} "-" rt=0.004 uct="0.001"',
    "traefik": lambda h: f'{h} 262 "web@docker" "http://172.19.0.3:5601" 2ms',
    "host after time": lambda h: str(h).replace('] "', '] example.com "'),
    "quoted host after time": lambda h: str(h).replace('] "', '] "example.com" "'),
    "duration before status": lambda h: str(h).replace('1.1" ', '1.1" 0.250 '),
    "quoted status": lambda h: str(h).replace(f" {h.status} ", f' "{h.status}" '),
    "host before referrer": lambda h: f'{h.common} "example.com" "https://example.com/" "{h.agent}"',
    "cache before agent": lambda h: f'{h.common} "-" "HIT" "{h.agent}"',
    "agent alone": lambda h: f'{h.common} "{h.agent}"',
    "iso time": lambda h: str(h).replace(h.stamp, h.iso + "+00:00"),
    "bare iso time": lambda h: f'{h.iso}.123Z {h.client} "{h.request}" {h.status} 512 "-" "{h.agent}"',
    "client after time": lambda h: f'bucket [{h.stamp}] {h.client} - 3E57 "{h.request}" {h.status} - 5 "-" "{h.agent}"',
    "apache json": lambda h: json.dumps(
        {"time": f"[{h.stamp}]", "remoteIP": h.client, "request": h.path, "method": h.method}
        | {"status": str(h.status), "userAgent": h.agent}
    ),
    "milliseconds": lambda h: str(h).replace(" +0000", ".123 +0000"),
    "escaped quotes": lambda h: str(h._replace(referrer='http://x/\\"a\\" \\\\', path=h.path + '?q=\\"')),
    "raw quote": lambda h: str(h._replace(path=h.path + '?q="')),
    "space in path": lambda h: str(h._replace(path="/annual report" + h.path)),
    "latin-1": lambda h: str(h._replace(path="/caf\udce9" + h.path, agent=h.agent + "\udcff")),
    "line in agent": lambda h: str(h._replace(agent=h.agent + ' [01/Jan/3764:00:00:00 +0000] \\"GET /\\" 500 1')),
    "http/2": lambda h: str(h).replace("HTTP/1.1", "HTTP/2"),
    "whole url": lambda h: str(h._replace(path="http://example.io" + h.path.removesuffix("/"))),
    "long": lambda h: str(h._replace(path=h.path + "?" + "a" * 70_000)),
    "load balancer": lambda h: (
        f"h2 {h.iso}.186641Z app/web/50dc {port(h)} - -1 -1 -1 {h.status} - 34 366 "
        f'"{h.method} https://example.com:443{h.path} HTTP/2.0" "{h.agent}" - - - "Root=1-58" "example.com"'
    ),
    "haproxy": lambda h: (
        f"haproxy[41]: {port(h)} [{h.stamp[:-6]}.655] front~ back/s1 10/0/-1/69/+109 {h.status} 2750 "
        f'- - ---- 1/1/1/1/0 0/0 {{example.com|{h.agent}}} {{}} "{h.request}"'
    ),
    "envoy": lambda h: f'[{h.iso}.310Z] "{h.request}" {h.status} - 0 512 22 - "{h.client}" "{h.agent}" "cc" "a.b" "-"',
    "istio": lambda h: (
        f'[{h.iso}.310Z] "{h.request}" {h.status} UF,URX via_upstream - "-" 0 135 4 4 "{h.client}" '
        f'"{h.agent}" "84961386" "web:8000" "10.44.1.27:80" inbound|8000|| 127.0.0.1:41854 - default'
    ),
    "proxy manager": lambda h: (
        f'[{h.stamp}] - 200 {h.status} - {h.method} https example.com "{h.path}" '
        f'[Client {h.client}] [Length 5] [Gzip -] [Sent-to web] "{h.agent}" "-"'
    ),
    "s3": lambda h: (
        f'0a1b site [{h.stamp}] {h.client} - 2C3D REST.{h.method}.OBJECT key "{h.request}" {h.status} - 512 512 250 9 '
        f'"{h.referrer}" "{h.agent}" - aWQ= SigV4 ECDHE AuthHeader site.s3.example.com TLSv1.2 - -'
    ),
    "caddy": caddy,
    "caddy console": lambda h: (
        f"{h.time:%Y/%m/%d %H:%M:%S}.123\tINFO\thttp.log.access.log0\thandled request\t"
        + json.dumps({key: json.loads(caddy(h))[key] for key in ("request", "status")})
    ),
    "caddy console, common time": lambda h: f"{h.stamp}\t" + FORMATS["caddy console"](h).partition("\t")[2],
    "traefik json": lambda h: json.dumps(
        {"ClientAddr": port(h), "DownstreamStatus": h.status, "OriginStatus": 0, "RequestMethod": h.method}
        | {"RequestPath": h.path, "StartUTC": h.iso + ".123456789Z", "request_User-Agent": h.agent, "msg": ""}
    ),
    "cloudflare": lambda h: json.dumps(
        {"ClientIP": h.client, "ClientRequestMethod": h.method, "ClientRequestURI": h.path}
        | {"ClientRequestUserAgent": h.agent, "EdgeResponseStatus": h.status}
        | {"EdgeStartTimestamp": int(h.time.timestamp()) * 10**9}
    ),
    "nginx json": lambda h: (
        f'{{ "time_local": "{h.stamp}", "remote_addr": "{h.client}", "request": "{h.request}", '
        f'"uri": "/index.php", "status": "{h.status}", "http_user_agent": "{h.agent} \\x22\udce9" }}'
    ),
    "escaped slashes": lambda h: json.dumps(
        {"msec": f"{h.time.timestamp():.3f}", "ip": h.client, "method": h.method, "uri": h.path}
        | {"status": h.status, "userAgent": h.agent}
    ).replace("/", "\\/"),
    "google cloud": lambda h: json.dumps(
        {
            "httpRequest": {"requestMethod": h.method, "requestUrl": "https://example.com" + h.path}
            | {"status": h.status, "userAgent": h.agent, "remoteIp": h.client},
            "timestamp": h.iso + "Z",
        }
    ),
    "api gateway": lambda h: json.dumps(
        {"ip": h.client, "requestTime": h.stamp, "httpMethod": h.method, "path": h.path}
        | {"status": str(h.status), "userAgent": h.agent}
    ),
    "filebeat": lambda h: json.dumps(
        {"@timestamp": h.iso + "Z", "log": {"file": {"path": "/var/log/nginx/access.log"}}, "host": {"name": "web1"}}
        | {
            "http": {"request": {"method": h.method}, "response": {"status_code": h.status}},
            "url": {"original": h.path},
        }
        | {"source": {"ip": h.client}, "user_agent": {"original": h.agent}, "message": str(h)}
    ),
    "opentelemetry": lambda h: json.dumps(
        {"timestamp": h.iso + "Z", "http.request.method": h.method, "http.response.status_code": h.status}
        | {"client.address": h.client, "url.path": h.path, "user_agent.original": h.agent}
    ),
    "fluentd": lambda h: json.dumps(
        {"time": h.iso + "+00:00", "remote": h.client, "host": "-", "method": h.method, "path": h.path}
        | {"code": str(h.status), "agent": h.agent}
    ),
    "pino": lambda h: json.dumps(
        {"level": 30, "time": int(h.time.timestamp()) * 1000, "res": {"statusCode": h.status}, "msg": "completed"}
        | {"req": {"method": h.method, "url": h.path, "headers": {"user-agent": h.agent}, "remoteAddress": h.client}}
    ),
    "envoy gateway": lambda h: json.dumps(
        {"start_time": h.iso + ".310Z", "method": h.method, "x-envoy-origin-path": h.path, "response_code": h.status}
        | {"downstream_remote_address": "10.0.0.1:80", "x-forwarded-for": h.client, "user-agent": h.agent}
    ),
    "cloudfront json": lambda h: json.dumps(
        {"date": h.iso[:10], "time": h.iso[11:], "c-ip": h.client, "cs-method": h.method, "sc-status": str(h.status)}
        | {"cs-uri-stem": h.path.partition("?")[0], "cs(User-Agent)": quote(h.agent, "/(;:)+")}
    ),
    "caddy with hostile headers": lambda h: caddy(h).replace(
        '"headers": {', '"headers": {"Status": ["404"], "Start-Time": ["2020-01-01T00:00:00Z"], "Count": ["1"], '
    ),
    "haproxy clf": lambda h: (
        f'{h.common} "" "" 40000 361 "f" "b" "s" 0 13 ---- 1 1 "" "" "https://a.net/" "{h.agent}" '
    ),
    "behind a proxy": lambda h: f'{h._replace(client="10.0.0.1")} "{h.client}, 10.0.0.{h.time.minute}"',
    "iis with no header": iis,
    "cloudfront with no header": cloudfront,
}
WRAPPERS = {
    "syslog": lambda line: f"Jan  7 01:02:03 192.168.4.2 nginx[812]: {line}",
    "rfc 5424": lambda line: f'<190>1 2031-01-01T00:00:00Z web1 nginx 812 - [meta id="7"] {line}',
    "compose": lambda line: f"\x1b[36mweb-1  | \x1b[0m{line}",
    "kubectl": lambda line: f"[pod/web-5d/nginx] 2031-01-01T00:00:00.123456789Z {line}",
    "kubernetes": lambda line: f"2031-01-01T00:00:00.1Z stdout F {line}",
    "kubernetes parts": lambda line: (
        f"2031-01-01T00:00:00Z stdout P {line[:60]}\n"
        f"2031-01-01T00:00:00Z stdout P {line[60:70]}\n2031-01-01T00:00:00Z stdout F {line[70:]}"
    ),
    "docker": lambda line: docker(line + "\n"),
    "journald": lambda line: json.dumps({"__REALTIME_TIMESTAMP": "1", "MESSAGE": line}),
    "windows": lambda line: line + "\r",
    "padding": lambda line: "\0" * 3000 + line,
}


# The time, status, path, client, agent, host and response time in each format's sample.
SAMPLES = {
    "common and combined": ("2000-10-10T20:55:36", 200, "/apache_pb.gif", "127.0.0.1", "Mozilla/4.08", None, None),
    "AWS load balancers": ("2018-07-02T22:23:00", 200, "/", "192.168.131.39", "curl/7.46.0", "www.example.com", 0.048),
    "HAProxy": ("2009-02-06T12:14:14", 200, "/index.html", "10.0.1.2", None, None, 0.109),
    "Istio": ("2020-11-25T21:26:18", 418, "/status/418", "10.44.1.23", "curl/7.73.0", "httpbin", 0.004),
    "Envoy": ("2016-04-15T20:17:00", 204, "/api/v1/locations", "10.0.35.28", "nsq2http", "locations", 0.226),
    "Nginx Proxy Manager": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", "example.com", None),
    "Heroku": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", None, "example.com", 0.004),
    "S3": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", "example.com", 0.004),
    "common with other fields between": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", None, None),
    "common with a bare time": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", None, None),
    "Caddy": ("2022-03-09T21:30:01", 200, "/", "127.0.0.1", "curl/7.82.0", "localhost", 0.000929675),
    "Traefik": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", None, "example.com", 0.004),
    "Cloudflare": (
        "2017-09-29T16:28:24", 200, "/static/img/a.png", "192.0.2.1", None,
        "www.example.com", None,
    ),
    "CloudFront": ("2019-12-13T22:37:02", 502, "/", "192.0.2.200", "curl/7.55.1", "www.example.com", 0.103),
    "Envoy in JSON": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", "example.com", 0.004),
    "Google Cloud": ("2026-03-17T10:01:00", 200, "/some/info", "192.168.1.1", "curl/8.5.0", "example.com", 0.004),
    "Elastic Common Schema": ("2016-12-07T10:05:07", 200, "/ocelot", "10.0.0.2", None, "example.com", None),
    "pino": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", "example.com", 0.004),
    "nginx": ("2026-03-17T10:01:00", 200, "/a", "192.0.2.1", "curl/8.5.0", "example.com", 0.004),
}  # fmt: skip


@pytest.mark.parametrize("format", TEXT_FORMATS + JSON_FORMATS, ids=lambda format: format.name)
def test_each_sample_is_read(format):
    time, *wanted = SAMPLES[format.name.partition(",")[0]]
    row = first(format.sample)
    assert row["time"] == datetime.fromisoformat(time + "Z").timestamp()
    assert [row[name] for name in ("status", "path", "peer", "agent", "host", "took")] == pytest.approx(wanted)
    assert looks_like_log(format.sample.encode(), None)


def test_cloudflares_response_time_is_in_milliseconds():
    assert first(FORMATS["cloudflare"](HITS[0])[:-1] + ', "EdgeTimeToFirstByteMs": 4}')["took"] == pytest.approx(0.004)


@pytest.mark.parametrize(
    ("forwarded", "remote", "peer"),
    [("192.0.2.7, 10.0.0.1", "10.0.0.2:80", "192.0.2.7"), ("-", "[::1]:80", "::1"), ("-", "envoy://internal/", None)],
)
def test_istios_client_is_the_forwarded_one_or_else_the_one_that_connected(forwarded, remote, peer):
    line = FORMATS["istio"](HITS[0]._replace(client=forwarded)).replace(
        " - default", f" 10.0.0.9:80 {remote} - default"
    )
    assert first(line)["peer"] == peer


@pytest.mark.parametrize("upstream", ["", "HIT - ", "- 502, 200 ", "MISS 502, 404 : 200 "])
def test_proxy_manager_may_have_tried_any_number_of_upstreams(upstream):
    assert_right(FORMATS["proxy manager"](hit).replace("] - 200 ", f"] {upstream}") for hit in HITS)


def test_cloudfront_with_no_header_gives_the_site_the_forwarded_client_and_the_response_time():
    row = first(cloudfront(HITS[0]) + "\t-\tHit\tSOX4==\twww.example.com\thttps\t23\t0.103\t192.0.2.7\tTLSv1.2")
    assert (row["host"], row["peer"], row["took"]) == ("www.example.com", "192.0.2.7", pytest.approx(0.103))


def fields(line):
    row = first(line)
    assert row["time"] == at(1).timestamp()
    return pytest.approx([row[name] for name in ("status", "path", "peer", "agent", "referrer", "host", "took")])


REFERRED = Hit(at(1), path="/a?b=1", referrer="https://a.example/x")


@pytest.mark.parametrize("start", ["{} heroku[router]:", "250 <158>1 {} host heroku router -"])
@pytest.mark.parametrize("forwarded", ['"192.0.2.1"', '"192.0.2.1, 10.0.0.1"', "192.0.2.1"])
def test_herokus_lines_may_be_drained_or_errors_and_need_no_quotes(start, forwarded):
    start = start.format("2026-03-17T03:01:00.123456-07:00")
    asked = f'method=GET path="/a?b=1" host=example.com request_id=1f fwd={forwarded}'
    served = f"{start} at=info {asked} dyno=web.1 connect=1ms service=250ms status=200 bytes=5 protocol=https tls=true"
    crashed = f'{start} at=error code=H10 desc="App crashed" {asked} dyno= connect= service= status=503 bytes='
    assert fields(served) == [200, "/a", "192.0.2.1", None, None, "example.com", 0.25]
    assert fields(crashed) == [503, "/a", "192.0.2.1", None, None, "example.com", None]
    assert first(crashed.replace("status=503", "status="))["status"] == 0
    spaced = "/a host=b.example fwd=1 service=1ms status=500 "  # Router 2.0 writes a path's spaces as they are
    assert fields(served.replace("/a?", f"{spaced}?")) == [200, spaced, "192.0.2.1", None, None, "example.com", 0.25]


def test_an_apps_own_lines_in_a_heroku_drain_are_messages():
    account = parsed(["83 <190>1 2026-03-17T10:01:00+00:00 host app worker.1 - Job done"]).account
    assert (account.unreadable, account.filtered["server messages"]) == (0, 1)


@pytest.mark.parametrize("app", ["{} app[web.1]: ", "83 <190>1 {} host app web.1 - "])
@pytest.mark.parametrize("layout", [str, caddy])
def test_a_request_that_a_heroku_app_logs_too_counts_once(app, layout):
    time = "2026-03-17T10:01:00.123456+00:00"
    router = f'{time} heroku[router]: at=info method=GET path="/" host=a.example fwd="192.0.2.1" service=4ms status=200'
    account = parsed([app.format(time) + layout(REFERRED), router] * 3).account
    assert (account.requests, account.unreadable, account.filtered.total()) == (3, 0, 3)


def test_older_ingress_nginx_has_the_client_in_brackets():
    assert first(str(REFERRED).replace("192.0.2.1 - -", "10.0.0.1 - [192.0.2.1] - -"))["peer"] == "192.0.2.1"


def test_ingress_nginx_gives_the_whole_time_and_the_last_status_of_several_upstreams():
    line = f"{REFERRED} 90 1.250 [shop-web-80] [] 10.0.0.2:80, 10.0.0.3:80 0, 512 1.000, 0.249 502, 200 c3f5"
    assert fields(line) == [200, "/a", "192.0.2.1", "Firefox/128", "a.example", None, 1.25]


def test_a_classic_load_balancer_may_time_out_or_listen_for_tcp():
    start, asked = "2026-03-17T10:01:00.945958Z web 192.0.2.1:4000", '"GET https://example.com:443/a HTTP/1.1" "curl/8"'
    served = f"{start} 10.0.0.1:80 0.001 0.25 0.002 200 200 0 512 {asked} ECDHE TLSv1.2"
    timed_out = f"{start} - -1 -1 -1 504 0 0 0 {asked} - -"
    assert fields(served) == [200, "/a", "192.0.2.1", "curl/8", None, "example.com", 0.25]
    assert fields(timed_out) == [504, "/a", "192.0.2.1", "curl/8", None, "example.com", None]
    tcp = [f'{start} 10.0.0.1:80 0.001 0.002 0.003 - - 80 300 "- - - " "-" - -']
    assert [counts(tcp, metric=metric)[0] for metric in ("requests", "pages", "errors")] == [1, 0, 0]


def test_cloudfronts_json_may_have_only_a_time_in_milliseconds():
    line = {"timestamp(ms)": "1773741660123", "c-ip": "192.0.2.1", "cs-uri-stem": "/a", "sc-status": "200"}
    line |= {"cs(Host)": "d1.example.net", "x-host-header": "example.com", "cs(Referer)": "https://a.example/x"}
    line |= {"x-forwarded-for": "-", "time-taken": "0.250"}
    assert fields(json.dumps(line)) == [200, "/a", "192.0.2.1", None, "a.example", "example.com", 0.25]


def test_s3_gives_its_total_time_and_its_host_header_if_it_has_one():
    line, wanted = FORMATS["s3"](REFERRED), [200, "/a", "192.0.2.1", "Firefox/128", "a.example"]
    assert fields(line) == [*wanted, "site.s3.example.com", 0.25]
    assert fields(line.partition(" aWQ=")[0]) == [*wanted, None, 0.25]


@pytest.mark.parametrize("none", ['"-"', "-"])
def test_the_size_of_an_object_that_s3_expired_is_not_a_status(none):
    line = f"0a1b site [{REFERRED.stamp}] - AmazonS3 2C3D S3.EXPIRE.OBJECT a {none} - - - 503 - - {none} {none} - aWQ="
    assert first(line)["status"] == 0


@pytest.mark.parametrize("answer", [{"res": {"statusCode": 200}}, {"status_code": 200}])
@pytest.mark.parametrize("header", [{"status": "500"}, {"count": "1"}, {"request": "GET /b"}, {"request-time": "9"}])
def test_a_header_among_the_usual_keys_cannot_change_or_hide_its_request(answer, header):
    request = {"url": "/a", "ip": "192.0.2.1", "headers": {"referer": "https://a.example/x"} | header}
    line = json.dumps({"time": 1773741660123, "req": request} | answer)
    assert fields(line) == [200, "/a", "192.0.2.1", None, "a.example", None, None]


def test_api_gateways_standard_fields_are_read():
    assert_right(FORMATS["api gateway"](hit).replace('"path"', '"resourcePath"') for hit in HITS)


@pytest.mark.parametrize("host", ["url.domain", "destination.domain"])
def test_elastic_keys_may_be_dotted(host):
    line = {"@timestamp": HITS[0].iso + "Z", "http.response.status_code": 200, "url.original": "/", host: "example.com"}
    row = first(json.dumps(line | {"source.address": "192.0.2.7", "http.request.referrer": "https://a.example/"}))
    assert (row["host"], row["peer"], row["referrer"]) == ("example.com", "192.0.2.7", "a.example")


def test_elastic_may_keep_the_query_apart_and_give_the_time_in_nanoseconds():
    line = {"@timestamp": HITS[0].iso + "Z", "http": {"response": {"status_code": 200}}, "event": {"duration": 4e6}}
    whole = first(json.dumps(line | {"url": {"original": "/a?b"}, "client": {"ip": "192.0.2.7"}}))
    apart = first(json.dumps(line | {"url": {"path": "/a", "query": "b"}, "client": {"address": "192.0.2.7"}}))
    assert apart == whole and whole["took"] == pytest.approx(0.004)


def assert_right(lines):
    lines = [str(line).replace("\0", "") for line in lines]
    assert {metric: counts(lines, metric=metric) for metric in RIGHT} == RIGHT
    assert counts(lines, whole_site=True) == RIGHT["pages"]
    assert parsed(lines).account.unreadable == 0
    assert looks_like_log(text(lines), None)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_counts_and_clients(name):
    assert_right(map(FORMATS[name], HITS))
    row = first(FORMATS[name](HITS[2]))
    assert row["path"].endswith("/pricing") and row["agent"] == "Firefox/128"
    assert row["peer"] == ("dsl-2.example.net" if name == "host name" else "192.0.2.2")


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["combined", "virtual host", "caddy", "envoy", "load balancer", "haproxy", "iis"])
def test_a_wrapper_changes_nothing(name, wrapper):
    lines = [IIS_FIELDS, *map(iis, HITS)] if name == "iis" else list(map(FORMATS[name], HITS))
    wrapped = [WRAPPERS[wrapper](line).replace("\0", "") for line in lines]
    assert parsed(wrapped, whole_site=True).requests.equals(parsed(lines, whole_site=True).requests)
    assert counts(wrapped) == RIGHT["pages"] and looks_like_log(text(wrapped), None)


def test_docker_parts_of_a_long_line_are_joined():
    lines = [f"{hit._replace(path=hit.path + '?' + 'a' * 20_000)}\n" for hit in HITS]
    assert_right(docker(part) for line in lines for part in (line[:16384], line[16384:]))


def test_a_kubernetes_line_that_is_cut_within_its_client_is_joined():
    prefix = "2026-03-17T10:01:00.123456789Z stdout"
    lines = [f"{prefix} {part}" for hit in HITS[:2] for part in (f"P {str(hit)[:4]}", f"F {str(hit)[4:]}")]
    assert parsed(lines, whole_site=True).requests["peer"].to_list() == ["192.0.2.1"] * 2


def test_a_repeated_message_counts_each_time_up_to_a_limit():
    lines = [f"Mar 17 10:01:51 web nginx: message repeated {times} times: [ {HITS[0]}]" for times in (4, 999_999_999)]
    forged = Hit(at(1), agent=f"{FIREFOX} message repeated 9 times: [ x]")
    assert counts([HITS[0], forged, *lines]) == [6, 0, 0]
    assert parsed(lines).account.unreadable == 1


def test_mixed_formats_give_the_rows_that_each_line_gives_alone():
    lines = [FORMATS[name](hit) for hit in HITS[:4] for name in FORMATS] + ["junk", '{"a": }', "{" * 9999 + "}"]
    alone = pl.concat(parsed([line], whole_site=True).requests for line in lines[:-3])
    together = parsed(lines, whole_site=True)
    assert together.requests.filter(pl.col("kind") <= MACHINE).equals(alone.filter(pl.col("kind") <= MACHINE))
    assert (together.requests["requests"].sum(), together.account.unreadable) == (len(lines) - 3, 3)


def test_a_number_past_64_bits_does_not_spoil_its_line():
    assert_right(caddy(hit, trace=10**38) for hit in HITS)


def test_a_tab_may_stand_before_a_number():
    assert_right(FORMATS["cloudflare"](hit).replace('Timestamp": ', 'Timestamp":\t') for hit in HITS)


def test_a_key_that_only_one_line_has_is_read():
    lines = [{"time": HITS[0].iso, "method": "GET", "uri": "/", "status": 200} for _ in range(100)]
    lines[41]["userAgent"], lines[42]["userAgent"] = "curl/8.5.0", None
    assert counts(map(json.dumps, lines)) == [98, 0, 0]


PIECE = st.sampled_from(["-", "", "a b", '\\"', "\\\\", '"', FIREFOX, "curl/8", "https://a.example/", "192.0.2.7", "é"])
TAIL = st.lists(st.sampled_from([' "-"', ' ""', " 0.123", " 27", ' "192.0.2.9"', f' "{FIREFOX}"', " 3ms", '"', " "]))
LINE = st.builds(
    '{} - - [{}] "{}" {} 512{}{}'.format,
    st.sampled_from(["192.0.2.1", "a.example:80 ::1", "Jan 1 web nginx: 10.0.0.1", '"x" 192.0.2.1', ""]),
    st.sampled_from(
        [HITS[0].stamp, "31/Feb/2026:10:00:00 +0000", "17/Mar/2026:10:61:00 -0330", HITS[1].iso + "+01:00"]
    ),
    st.one_of(st.builds("GET /{} HTTP/1.1".format, PIECE), st.sampled_from(["-", "", "POST /a.js HTTP/2"])),
    st.sampled_from(["200", "503", "-", "20", "2000"]),
    st.lists(PIECE.map(' "{}"'.format), max_size=2).map("".join),
    TAIL.map("".join),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(LINE, min_size=1, max_size=6))
def test_splitting_at_quotes_agrees_with_the_patterns(lines):
    quick = parsed(lines, whole_site=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "split_at_quotes", lambda text: None)
        slow = parsed(lines, whole_site=True)
    assert quick.account == slow.account
    rows, whole = pl.col("kind") <= MACHINE, pl.col("requests").sum()
    assert quick.requests.filter(rows).rows() == slow.requests.filter(rows).rows()
    assert quick.requests.select(whole).item() == slow.requests.select(whole).item()


VALUES = {
    "time": [HITS[0].iso + "Z", HITS[1].stamp, 1773741660.5, "soon", None],
    "status": [200, "503", "-", None, 2000, "é"],
    "method": ["GET", "POST", ""],
    "uri": ["/", "/a.js", '/"status":"500"}', "/é?\\", "", None],
    "bytes": [5, "5", [1], {"status": 500}, '"', True],
    "agent": [FIREFOX, "curl/8", "", None, f'{FIREFOX}"}}'],
    "req": [{"host": "a.example"}, {"host": None}, {}, "GET"],
    "request_time": [0.25, 1e-05, "0.1", "-", None],
}
OBJECT = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in VALUES.items()})


@settings(max_examples=200, deadline=None, derandomize=True)
@given(OBJECT, st.lists(OBJECT, max_size=5), st.booleans(), st.sampled_from([(",", ":"), (", ", ": ")]), st.integers())
def test_splitting_objects_at_quotes_agrees_with_the_parser(usual, others, escaped, separators, cut):
    lines = [json.dumps(each, ensure_ascii=escaped, separators=separators) for each in [usual] * 8 + others]
    lines += [lines[0][: cut % len(lines[0])], lines[0][:-1] + ',"x_forwarded_for":"192.0.2.7"}', lines[0] * 2]
    lines += [lines[0].replace(mark, "", 1) for mark in ",:}"]
    quick = parsed(lines, whole_site=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "split_objects", lambda text: None)
        slow = parsed(lines, whole_site=True)
    assert quick.account == slow.account
    assert quick.requests.filter(pl.col("kind") <= MACHINE).equals(slow.requests.filter(pl.col("kind") <= MACHINE))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1)), st.integers(-48, 56)), min_size=1))
def test_times_agree_with_the_standard_library(pairs):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))) for time, quarters in pairs]
    wanted = [(time.replace(microsecond=0).timestamp(), time.utcoffset().total_seconds()) for time in times]
    for lines in (map(Hit, times), (str(Hit(time)).replace(Hit(time).stamp, time.isoformat()) for time in times)):
        assert parsed(lines).requests.select("time", "offset").rows() == wanted


def test_a_time_with_no_zone_is_wall_time_unless_the_format_is_in_utc():
    offsets = {
        name: first(FORMATS[name](HITS[0]))["offset"] for name in ("haproxy", "caddy console", "cloudfront json")
    }
    assert offsets == {"haproxy": NO_ZONE, "caddy console": 0, "cloudfront json": 0}


@pytest.mark.parametrize(
    ("tail", "took"),
    [
        (" 0.057", 0.057),
        (' "-" 12.500 0.400', 12.5),
        (' "-" rt=0.004 uct="0.001"', 0.004),
        (' 262 "web@docker" "http://172.19.0.3:5601" 20ms', 0.02),
        (" 512 0.250 [web-80] [] 10.0.0.2:80 612 0.249 200 c3f5", 0.25),
        (" 1773741660.123", None),
        (" 5120", None),
    ],
)
def test_the_response_time_is_read_where_its_unit_is_certain(tail, took):
    assert first(f"{HITS[0]}{tail}")["took"] == pytest.approx(took)


def test_w3c_fields_can_change_and_a_request_cannot_change_them():
    short = [f"{h.time:%Y-%m-%d %H:%M:%S} {h.status} {h.method} {h.path} {h.client} {quote(h.agent)}" for h in HITS[5:]]
    before = list(map(iis, HITS[:5]))
    before[1] += "#Fields: date time"
    fields = "date time sc-status cs-method cs-uri c-ip cs(User-Agent)"
    assert_right(["\ufeff" + IIS_FIELDS, *before, f"#Fields: {fields}", *short])
    assert parse(Block(text(short), fields), Rules(FeedOptions())).account.counted == 3
    assert first(before[0])["took"] == pytest.approx(0.015)


def test_w3c_values_may_be_quoted_and_times_local_or_since_1970():
    quoted = (f'{h.time:%Y-%m-%d %H:%M:%S}.363 {h.method} {h.path} "{h.client}" "{h.agent}" {h.status}' for h in HITS)
    assert_right(["#Fields:  date-local time-local cs-method cs-uri-stem c-ip cs(User-Agent) sc-status", *quoted])
    epochs = (f"{h.time.timestamp():.0f}\t{h.client}\t{h.method}\t{h.path}\t{h.status}\t{quote(h.agent)}" for h in HITS)
    assert_right(["#Fields: timestamp c-ip cs-method cs-uri-stem sc-status cs(User-Agent)", *epochs])


@pytest.mark.parametrize(
    "message",
    [
        caddy(HITS[6], logger="http.log.error.log0"),
        '{"level": "info", "ts": 1773734400.0, "msg": "serving initial configuration"}',
        "2026/03/17 10:00:00 [notice] 1#1: start worker processes",
        "192.0.2.3:4001 [17/Mar/2026:10:02:29.120] fe/1: SSL handshake failure",
        "\x1b[90m2026-03-17T10:01:13Z\x1b[0m \x1b[32mINF\x1b[0m \x1b[1mStarting provider\x1b[0m",
        "2026-03-17T10:01:13+00:00 heroku[web.1]: State changed from starting to up",
    ],
)
def test_a_servers_own_messages_are_neither_requests_nor_unreadable(message):
    account = parsed([*map(caddy, HITS), message]).account
    assert (account.requests, account.filtered["server messages"], account.unreadable) == (10, 1, 0)


def test_requests_that_are_not_http_or_got_no_answer_are_requests_but_not_pages():
    lines = [f'::1 - - [{HITS[0].stamp}] "{request}" 400 0 "-" "-"' for request in ("-", "", "\\x16\\x03\\x01")]
    lines.append(str(HITS[0]).replace(" 200 512", " - -"))
    assert (counts(lines), counts(lines, metric="requests")) == ([0, 0, 0], [4, 0, 0])


def test_a_pattern_describes_any_other_format():
    lines = [f"{h.iso}|{h.client}|{h.method}|{h.path}|{h.status}|{h.agent}|Shop.example|0.25" for h in HITS]
    pattern = (
        r"^(?<time>[^|(]+)\|(?P<client>.*?)\|(?P<method>(GET|POST))\|(?P<path>.*)\|(?P<status>\d+)\|(?P<agent>.*)"
        r"\|(?P<host>.*)\|(?P<took>.*)"
    )
    assert {metric: counts(lines, metric=metric, pattern=pattern) for metric in RIGHT} == RIGHT
    assert counts(map(docker, lines), pattern=pattern) == RIGHT["pages"]
    assert counts(lines, pattern=r"^(?P<time>[^|]+)") == RIGHT["requests"]
    row = first(lines[0], pattern=pattern)
    assert (row["host"], row["took"], row["kind"]) == ("shop.example", 0.25, PAGE)
    assert looks_like_log(b"2026-03-17T10:01:00Z\n", "(?P<time>.*)")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "unclosed group"), ("(?P<path>.*)", "time"), ("(?P<time>.)(?P<url>.)", "url"), (".*", "time")],
)
def test_a_bad_pattern_is_explained(pattern, cause):
    with pytest.raises(FeedError, match=cause):
        parsed(HITS, pattern=pattern)


def test_every_line_is_accounted_for():
    account = parsed(["", *HITS, "2026/03/17 10:00:00 [notice] 1#1: start", "\x1b[2Jjunk", "more"]).account
    assert str(account) == (
        "14 lines read: 5 counted, 7 filtered (2 static assets, 1 bots and scripts, 1 headers and blank lines, "
        "1 not 2xx or 304, 1 not GET, 1 server messages), 2 unreadable; the first is  line 13: '\\x1b[2Jjunk'"
    )


def test_a_line_past_the_limit_is_unreadable():
    account = parsed([*HITS, Hit(at(5), agent=FIREFOX + "a" * (1 << 20))]).account
    assert account.counted == 5 and "line 11: longer than the limit" in str(account)


@pytest.mark.parametrize(
    "start", [b"", b"\n", b"x^", b"\x1f\x8b", b"(\xb5/\xfd", b"\xff\xfe", b'"', b"{}", b'{"log":1}']
)
def test_a_block_may_start_with_anything(start):
    rules = Rules(FeedOptions())
    assert parse(Block(start), rules).account.requests == 0
    assert parse(Block(start + b"\n" + text(HITS)), rules).account.counted == 5


@pytest.mark.parametrize(
    "line",
    [
        '192.0.2.77 - ann [17/mars/2026:10:01:51 +0000] "GET /reset?token=secret a HTTP/1.1" 200 512',
        'dsl-77.example.net - - [17/mars/2026:10:01:51 +0000] "GET /reset',
        "17-03-2026 GET /reset token=secret 2001:db8::77 2001:db8:0:0:0:0:0:77",
        '{"who": "192.0.2.77", "what": "/reset?secret"}',
    ],
)
def test_an_unreadable_line_is_quoted_without_its_address_or_query(line):
    quoted = parsed([line]).account.first_unreadable.text
    assert "/reset" in quoted and not any(part in quoted for part in ("77", "secret", "ann"))


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"time,count\n2026-03-17T10:00:00Z,200\n",
        b'"time","path","count"\n"2026-03-17 10:00:00","/",200\n',
        b"time,method,path,status,requests\n2026-03-17 10:00:00,GET,/,200,17\n",
        b'{"time":"2026-03-17T10:00:00Z","count":200}\n',
        b'{"created_at":"2026-03-17T10:00:00Z","path":"/"}\n',
        b'{"time":"2026-03-17T10:00:00Z","path":"/","status":200,"count":17}\n',
        b'{"status":"success","data":{"result":[{"metric":{"method":"GET"},"values":[[1773741600,"200"]]}]}}',
        b'2026/03/17 10:00:00 [error] 7#7: *1 open() failed, request: "GET /a HTTP/1.1", upstream: "x" 502 \n',
        b"[Tue Mar 17 10:00:00.1 2026] [core:error] [pid 200] AH00126: Invalid URI in request GET / HTTP/1.1\n",
    ],
)
def test_counts_and_error_logs_are_not_access_logs(head):
    assert not looks_like_log(head, None)


@pytest.mark.parametrize(
    ("lines", "cure"),
    [
        ([json.dumps([json.loads(FORMATS["google cloud"](HITS[0]))], indent=2)], "jq"),
        ([str(HITS[0]).replace("Mar", "mars")], "--pattern"),
        (["time,ip,path,status", "2026-03-17 10:00:00,192.0.2.1,/,200"], "--pattern"),
        (['{"time":"2026-03-17T10:00:00Z","method":"GET","page":"/","outcome":200}'], "--pattern"),
        (['{"level":"info","deploymentId":"d","timestamp":1773741673000,"statusCode":200,"path":"/"}'], "Vercel"),
        (["PAR1 cs_uri_stem sc_status"], "Parquet"),
    ],
)
def test_a_log_that_cannot_be_read_is_still_known_for_one(lines, cure):
    account = parsed(lines).account
    assert looks_like_log(text(lines), None) and cure in how_to_read(text(lines))
    assert account.requests == 0 < account.unreadable


def test_a_head_may_be_cut_and_may_open_with_chatter():
    for write in (str, caddy):
        assert looks_like_log(b"starting up\n" * 1000 + text([write(Hit(START))] * 2)[:-100], None)


def test_telling_a_log_from_counts_loads_nothing_heavy():
    script = (
        "import sys; from feeds.access_logs.sniff import looks_like_log as f;"
        f"sys.exit(not f({text(HITS)!r}, None) or f(b'17/03/2026 10:00,200', None) or 'polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_work_can_be_sent_to_another_process():
    function, block, rules = pickle.loads(pickle.dumps((parse, Block(text(HITS)), Rules(FeedOptions(), True, 7))))
    assert readable(pickle.loads(pickle.dumps(function(block, rules)))).requests.equals(parsed(HITS, True, 7).requests)


def test_public_logs_are_read_whole_and_agree_with_their_expected_results(shared):
    logs = [
        path for path in shared.glob("public-logs/*/*") if "LICENSE" not in path.name and "expected" not in path.name
    ]
    for path in logs:
        found = parse(Block(path.read_bytes()), Rules(FeedOptions(metric="requests"), whole_site=True))
        assert (found.account.lines, found.account.unreadable) == (len(path.read_bytes().splitlines()), 0), path
        if (expected := path.with_name(path.name + "-expected.json")).exists():
            times = [datetime.fromisoformat(event["@timestamp"]) for event in json.loads(expected.read_text())]
            assert found.account.counted == len(times)
            assert set(found.requests["time"] // 60) == {time.timestamp() // 60 for time in times}
    assert logs
