"""The formats that are read, as data. Each has a sample, which runs as a test. docs/log-formats.md has the sources.

A format names where a line holds each of `FIELDS`. It needs a time, a status, and a request or a path. The common
layouts give `head` and `rest` instead of most others, and `common_log` looks for them there.
"""

from dataclasses import dataclass

FIELDS = ("time", "request", "method", "path", "status", "client", "agent", "referrer", "host", "took")
# Formats, but not --pattern, may also give:
#   date       where `time` is only the time of day
#   query      where `path` lacks it
#   forwarded  the X-Forwarded-For list
#   purpose    the header by which a browser marks a prefetch
#   skip       anything, in a line that is not a request of its own


@dataclass(frozen=True)
class Format:
    name: str
    sample: str
    pattern: str = ""  # a regular expression whose groups are the fields
    sign: str = '"'  # what all its lines hold, which is quicker to look for
    paths: tuple[tuple[str, str], ...] = ()  # or for each field its JSON paths, best first, with / between keys
    parts: tuple[tuple[str, str], ...] = ()  # for a group that holds more than its field, a pattern for that part
    tick: float = 1  # the seconds in one unit of `took`
    has_agent: bool = False  # every agent is logged, so a line with none had none
    utc: bool = False  # its times are, even if they do not say so


def _paths(**paths: str) -> tuple[tuple[str, str], ...]:
    return tuple(paths.items())


_ZONE = r"(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?"
_COMMON_TIME = rf"\d\d/[A-Za-z]{{3}}/\d{{4}}[: ]\d\d:\d\d:\d\d(?:[.,]\d+)?{_ZONE}"
_ISO_TIME = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?{_ZONE}"
_NGINX_ISO_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d"
TIME = rf"(?P<time>{_COMMON_TIME}|{_ISO_TIME})"
QUOTED = r'[^"\\]*(?:\\.[^"\\]*)*'
_STATUS = r"(?P<status>[1-9]\d\d|-1?|0(?:\d\d)?)"
_REQUEST = rf'"(?P<request>{QUOTED})"'
# A request with a raw quote in it ends at its protocol.
_REQUEST_THEN_STATUS = (
    rf'"(?P<request>[A-Z]{{3,10}} (?:{QUOTED}|.*? HTTP/[\d.]+)|-?)"'
    rf'(?:[^"]*?[ \t|=])??"?(?P<status>[1-5]\d\d|0|000)(?:"|[ \t|,;]|$)(?P<rest>.*)'
)
_BRACKETED = r"\[(?P<time>\d[^\[\]]*)\]"
_BEFORE_PORT = r"^(.+):\d+$"
_ENVOY_START = rf"{_BRACKETED} {_REQUEST} {_STATUS} [A-Z,-]+ "
_ENVOY_MIDDLE = rf'(?:[\d-]+ ){{2}}(?P<took>[\d-]+) [\d-]+ "(?P<forwarded>[^"]*)" "(?P<agent>{QUOTED})"'
_ENVOY_HOST = r' "[^"]*" "(?P<host>[^"]*)"'

# A pattern is several times as quick if at each character there is only one way to go on.
TEXT_FORMATS = (
    Format(
        "common and combined",
        '127.0.0.1 - frank [10/Oct/2000:13:55:36 -0700] "GET /apache_pb.gif HTTP/1.0" 200 2326 '
        '"http://www.example.com/start.html" "Mozilla/4.08 [en] (Win98; I ;Nav)"',
        rf'^(?P<head>[^"]*(?:"[^"]*"[^"]*)*?)\[(?P<time>{_COMMON_TIME}|{_NGINX_ISO_TIME})\] {_REQUEST} '
        r"(?P<status>\d{3}|-)(?: (?P<rest>.*))?$",
        sign='] "',
    ),
    Format(
        "AWS load balancers",
        "https 2018-07-02T22:23:00.186641Z app/my-loadbalancer/50dc6c495c0c9188 192.168.131.39:2817 10.0.0.1:80 "
        '0.086 0.048 0.037 200 200 0 57 "GET https://www.example.com:443/ HTTP/1.1" "curl/7.46.0"',
        r"(?P<time>\d{4}-\d\d-\d\dT[\d:.]+Z) \S+ (?P<client>\S+) \S+ [\d.-]+ (?P<took>[\d.-]+) [\d.-]+ "
        rf'{_STATUS} \S+ \d+ \d+ "(?P<request>[^ "\\]*(?: (?P<host>[^ "\\]*)(?:(?: |\\.){QUOTED})?)?)"'
        rf'(?: "(?P<agent>{QUOTED})")?',
        sign="Z ",
        parts=_paths(client=_BEFORE_PORT),
    ),
    Format(
        "HAProxy",
        "haproxy[14389]: 10.0.1.2:33317 [06/Feb/2009:12:14:14.655] http-in static/srv1 10/0/30/69/109 200 2750 "
        '- - ---- 1/1/1/1/0 0/0 {1wt.eu} {} "GET /index.html HTTP/1.1"',
        rf'(?P<client>\S+) {_BRACKETED} \S+ \S+ (?:[-+]?\d+/){{4}}\+?(?P<took>-?\d+) {_STATUS} [^{{"]*'
        r'(?:\{(?P<agent>[^}"]*)\}[^"]*)?"(?P<request>[^"]*)',
        sign="] ",
        parts=_paths(client=_BEFORE_PORT, agent=r"(?:^|\|)([A-Za-z][\w .-]*/\d[^|]*)"),  # among the captured headers
        tick=1e-3,
    ),
    Format(
        "Envoy",
        '[2016-04-15T20:17:00.310Z] "POST /api/v1/locations HTTP/2" 204 - 154 0 226 100 "10.0.35.28" "nsq2http" '
        '"cc21d9b0-cf5c-432b-8c7e-98aeb7988cd2" "locations" "tcp://10.0.2.1:80"',
        f"{_ENVOY_START}{_ENVOY_MIDDLE}(?:{_ENVOY_HOST})?",
        sign='] "',
        tick=1e-3,
    ),
    Format(
        "Istio",
        '[2020-11-25T21:26:18.409Z] "GET /status/418 HTTP/1.1" 418 - via_upstream - "-" 0 135 4 4 "-" '
        '"curl/7.73.0-DEV" "84961386-6d84-929d-98bd-c5aee93b5c88" "httpbin:8000" "10.44.1.27:80" '
        "outbound|8000||httpbin.foo.svc.cluster.local 10.44.1.23:37652 10.0.45.184:8000 10.44.1.23:46520 - default",
        rf'{_ENVOY_START}[^"]*"[^"]*" {_ENVOY_MIDDLE}'
        rf'(?:{_ENVOY_HOST}(?: "[^"]*" \S+ \S+ \S+ (?P<client>[\d\[]\S*))?)?',
        sign='] "',
        tick=1e-3,
    ),
    Format(
        "Nginx Proxy Manager",
        '[17/Mar/2026:10:01:00 +0000] - 200 200 - GET https example.com "/a" [Client 192.0.2.1] [Length 5] '
        '[Gzip -] [Sent-to web] "curl/8.5.0" "-"',
        rf'\[{TIME}\] (?:\S+ [\d,: -]+ )??{_STATUS} - (?P<method>\S+) https? (?P<host>\S+) "(?P<path>[^"]*)" '
        r'\[Client (?P<client>[^\]]*)\][^"]*"(?P<agent>[^"]*)" "(?P<referrer>[^"]*)"',
        sign="[Client ",
    ),
    Format(
        "Heroku",
        '2026-03-17T10:01:00.123456+00:00 heroku[router]: at=info method=GET path="/a" host=example.com request_id=1f '
        'fwd="192.0.2.1" dyno=web.1 connect=1ms service=4ms status=200 bytes=512 protocol=http2.0 tls=true',
        rf'{TIME} .*?at=.*?method=(?P<method>\S+) path="?(?P<path>[^"]*)"? host=(?P<host>\S+) '
        rf'.*?fwd="?(?P<client>[^" ]*).*? service=(?P<took>\d*)\w* status=(?P<status>\d{{3}}|)(?: |$)',
        sign=" fwd=",
        tick=1e-3,
    ),
    Format(
        "S3",
        '0a1b site [17/Mar/2026:10:01:00 +0000] 192.0.2.1 - 2C3D WEBSITE.GET.OBJECT a "GET /a HTTP/1.1" 200 - 512 512 '
        '4 3 "-" "curl/8.5.0" - aWQ= - - - example.com -',
        rf'\[{TIME}\] (?P<client>\S+) \S+ \S+ [A-Z3]+\.\S+ \S+ "?(?P<request>-|{QUOTED})"? {_STATUS} (?:\S+ ){{3}}'
        rf'(?P<took>\S+) \S+ "?(?P<referrer>-|{QUOTED})"? "?(?P<agent>-|{QUOTED})"? (?:(?:\S+ ){{5}}(?P<host>\S+))?',
        sign="] ",
        tick=1e-3,
    ),
    Format(
        "common with other fields between",
        '[17/Mar/2026:10:01:00 +0000] 192.0.2.1 TLSv1.3 "GET /a HTTP/1.1" 200 512 "-" "curl/8.5.0"',
        rf"^(?P<head>.*?\[{TIME}\].*?){_REQUEST_THEN_STATUS}",
    ),
    Format(
        "common with a bare time",
        '2026-03-17T10:01:00+00:00 192.0.2.1 "GET /a HTTP/1.1" 200 512 "-" "curl/8.5.0"',
        rf'^(?P<head>(?:[^"]*[^\d"])?{TIME}.*?){_REQUEST_THEN_STATUS}',
    ),
)

# The names that a W3C header gives the fields. CloudFront uses them as JSON keys too.
W3C_NAMES = _paths(
    date="date date-local",
    time="time time-local timestamp timestamp(ms)",
    status="sc-status",
    method="cs-method",
    path="cs-uri-stem cs-uri",
    query="cs-uri-query",
    client="c-ip",
    forwarded="x-forwarded-for cs(X-Forwarded-For)",
    agent="cs(User-Agent)",
    referrer="cs(Referer) cs(Referrer)",
    host="x-host-header cs-host cs(Host)",
    took="time-taken",
    purpose="cs(Sec-Purpose)",
)
_EDGE_START = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(host) cs-uri-stem sc-status cs(referer) cs(user-agent)"
)
# For a log that has lost its header, as through `tail`: what IIS and CloudFront write by default.
W3C_DEFAULTS = (
    "date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(user-agent) cs(referer) sc-status "
    "sc-substatus sc-win32-status time-taken",
    f"{_EDGE_START} cs-uri-query cs(cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol "
    "cs-bytes time-taken x-forwarded-for",
    _EDGE_START,
)

# What nginx's and Apache's users, and the common logging libraries, call the fields.
_USUAL_KEYS = _paths(
    time="time_iso8601 time_local start_time ts @timestamp timestamp msec request_time_epoch time datetime date "
    "requestTime",
    date="date",
    status="status status_code response_code response_status http_status http_status_code http.response.status_code "
    "http.status_code code response",
    request="request request_line",
    method="request_method method http_method verb http.request.method http.method",
    path="request_uri request_path uri path request_url url url.original url.path http.target resourcePath",
    query="args query_string url.query",
    client="client_ip remote_ip remote_addr remote_address client remote_host ip remote client.ip client.address "
    "source.ip source.address source_ip",
    forwarded="http_x_forwarded_for x_forwarded_for",
    agent="http_user_agent user_agent useragent agent ua user_agent.original http.user_agent",
    referrer="http_referer http_referrer referer referrer http.request.referrer",
    host="http_host authority server_name vhost host server.address url.domain destination.domain",
    took="request_time",
    purpose="http_sec_purpose sec_purpose http_purpose",
    skip="count visits views pageviews deploymentId",  # a row of totals, or one of Vercel's several for a request
)
_USUAL_PARENTS = "request/ req/ response/ res/ http/ properties/ attributes/ fields/"
_HEADERS = ("forwarded", "agent", "referrer", "host", "purpose")  # a visitor can send any, so no other field may be one


def _spellings(key: str) -> list[str]:
    """`user_agent` is also written userAgent, UserAgent, user-agent and User-Agent."""
    first, *others = words = key.split("_")
    titles = [word.upper() if word == "ip" else word.title() for word in words]
    camel = first + "".join(word.title() for word in others)
    return [key, camel, first + "".join(titles[1:]), "".join(titles), "-".join(words), "-".join(titles)]


def _usual(field: str, keys: str) -> str:
    parents = _USUAL_PARENTS + " request/headers/ req/headers/" * (field in _HEADERS)
    spelled = dict.fromkeys(spelling for key in keys.split() for spelling in _spellings(key))
    return " ".join(parent + key for parent in ["", *parents.split()] for key in spelled)


_USUAL_PATHS = {field: _usual(field, keys) for field, keys in _USUAL_KEYS}

# A line belongs to the first of these whose time, status and path it has.
JSON_FORMATS = (
    Format(
        "Caddy",
        '{"level":"info","ts":1646861401.5241024,"logger":"http.log.access","msg":"handled request","request":'
        '{"remote_ip":"127.0.0.1","method":"GET","host":"localhost","uri":"/","headers":{"User-Agent":["curl/7.82.0"]}},'
        '"duration":0.000929675,"status":200}',
        paths=_paths(
            time="ts prefix",  # its console format has the time before the object
            status="status",
            method="request/method",
            path="request/uri",
            client="request/client_ip request/remote_ip request/remote_addr",
            forwarded="request/headers/X-Forwarded-For",
            agent="request/headers/User-Agent",
            referrer="request/headers/Referer",
            host="request/host",
            took="duration",
            purpose="request/headers/Sec-Purpose request/headers/Purpose request/headers/Next-Router-Prefetch",
        ),
        has_agent=True,
        utc=True,
    ),
    Format(
        "Traefik",
        '{"ClientHost":"192.0.2.1","DownstreamStatus":200,"Duration":4000000,"RequestHost":"example.com",'
        '"RequestMethod":"GET","RequestPath":"/a","StartUTC":"2026-03-17T10:01:00.123456789Z"}',
        paths=_paths(
            time="StartLocal StartUTC time",
            status="DownstreamStatus",
            method="RequestMethod",
            path="RequestPath",
            client="ClientHost ClientAddr",
            forwarded="request_X-Forwarded-For",
            agent="request_User-Agent",
            referrer="request_Referer",
            host="RequestHost",
            took="Duration",
            purpose="request_Sec-Purpose",
        ),
        tick=1e-9,
    ),
    Format(
        "Cloudflare",
        '{"ClientIP":"192.0.2.1","ClientRequestHost":"www.example.com","ClientRequestMethod":"GET",'
        '"ClientRequestURI":"/static/img/a.png","EdgeResponseBytes":69045,"EdgeResponseStatus":200,'
        '"EdgeStartTimestamp":1506702504433000200,"RayID":"3a6050bcbe121a87"}',
        paths=_paths(
            time="EdgeStartTimestamp EdgeEndTimestamp",
            status="EdgeResponseStatus",
            method="ClientRequestMethod",
            path="ClientRequestURI ClientRequestPath",
            client="ClientIP",
            agent="ClientRequestUserAgent",
            referrer="ClientRequestReferer",
            host="ClientRequestHost",
            took="EdgeTimeToFirstByteMs",
        ),
        tick=1e-3,
    ),
    Format(
        "CloudFront",
        '{"date":"2019-12-13","time":"22:37:02","c-ip":"192.0.2.200","cs-method":"GET","cs-uri-stem":"/",'
        '"sc-status":"502","cs(User-Agent)":"curl/7.55.1","x-host-header":"www.example.com","time-taken":"0.103"}',
        paths=W3C_NAMES,
        utc=True,
    ),
    Format(
        "Envoy in JSON",
        '{"start_time":"2026-03-17T10:01:00.310Z","method":"GET","x-envoy-origin-path":"/a","response_code":200,'
        '"duration":4,"x-forwarded-for":"192.0.2.1","user-agent":"curl/8.5.0",":authority":"example.com"}',
        paths=_paths(
            time="start_time",
            status="response_code",
            method="method",
            path="x-envoy-origin-path path",
            client="downstream_remote_address",
            forwarded="x-forwarded-for x_forwarded_for",
            agent="user-agent user_agent",
            referrer="referer",
            host=":authority authority",
            took="duration",
        ),
        tick=1e-3,
    ),
    Format(
        "Google Cloud",
        '{"httpRequest":{"latency":"0.004s","remoteIp":"192.168.1.1","requestMethod":"GET","status":200,"requestUrl":'
        '"http://example.com/some/info?color=red","userAgent":"curl/8.5.0"},"timestamp":"2026-03-17T10:01:00.9Z"}',
        paths=_paths(
            time="timestamp time",
            status="httpRequest/status",
            method="httpRequest/requestMethod",
            path="httpRequest/requestUrl",
            client="httpRequest/remoteIp",
            agent="httpRequest/userAgent",
            referrer="httpRequest/referer",
            host="httpRequest/requestUrl",
            took="httpRequest/latency",
        ),
        has_agent=True,
    ),
    Format(
        "Elastic Common Schema",
        '{"@timestamp":"2016-12-07T10:05:07.000Z","destination":{"domain":"example.com"},"http":{"request":'
        '{"method":"GET"},"response":{"status_code":200}},"source":{"ip":"10.0.0.2"},"url":{"original":"/ocelot"}}',
        paths=_paths(
            time="@timestamp",
            status="http/response/status_code",
            method="http/request/method",
            path="url/original url/path",
            query="url/query",
            client="client/ip client/address source/ip source/address",
            agent="user_agent/original",
            referrer="http/request/referrer",
            host="url/domain destination/domain",
            took="event/duration",
        ),
        tick=1e-9,
    ),
    Format(
        "pino",
        '{"level":30,"time":1773741660123,"req":{"method":"GET","url":"/a","headers":{"host":"example.com",'
        '"user-agent":"curl/8.5.0"},"remoteAddress":"192.0.2.1"},"res":{"statusCode":200},"responseTime":4}',
        paths=_paths(**_USUAL_PATHS | {"status": "res/statusCode", "took": "responseTime"}),  # users reshape `req`
        tick=1e-3,
    ),
    Format(
        "nginx, OpenTelemetry and others",
        '{"time_iso8601":"2026-03-17T10:01:00+00:00","remote_addr":"192.0.2.1","request":"GET /a HTTP/2.0",'
        '"status":"200","http_user_agent":"curl/8.5.0","http_host":"example.com","request_time":"0.004"}',
        paths=_paths(**_USUAL_PATHS),
    ),
)
