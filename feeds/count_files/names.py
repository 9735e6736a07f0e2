"""What the names of columns, and the labels of rows, mean."""

import re
import unicodedata
from functools import lru_cache

# In order of preference. Plurals only: a column called `session` holds ids.
_COUNTS = (
    r"doc|counts?|star|anzahl|cnt",
    r"visits|besuche|visites|visitas|visite|bezoeken|besok|wizyty|odwiedziny",
    r"sessions|sitzungen|sesiones|sessioni|sessoes|sessies|sessioner|sesje",
    r"(screen )?page ?views?|views|(seiten)?aufrufe|seitenansichten|(pages )?vues|(paginas )?vistas"
    r"|visualizzazioni( pagina)?|visualizacoes( pagina)?|(pagina)?weergaven",
    r"hits|requests|zugriffe",
    r"(\w+ )?(visitors|users|besucher|nutzer|visiteurs|events|clicks)|value|y|",
)
LIKELY = len(_COUNTS) - 1  # the rank of a name that suits a count, but does not choose it among others
UNNAMED = len(_COUNTS)
_FILLER = {"ga", "nb", "n", "num", "number", "of", "total", "sum", "hourly", "daily", "de", "di", "der", "nombre"}
_NO_COUNT = re.compile(
    r"\b(id|index|idx|unnamed|row|table|rank|status|code|port|version|bytes|size|duration|latency|ms|seconds|rate|ratio|"
    r"percent|percentage|pct|avg|average|mean|per(?! (hour|day|minute))|year|month|week|weekday|day of|dow|quarter)\b"
    r"|^(session|visit|visitor|user|uid)$"
)
_TIME = re.compile(
    r"\b(time|timestamp|datetime|date|datehour|day|hour|minute|week|month|ts|t|dt|ds|at|when|period|bucket|epoch|"
    r"unix|start|zeit|zeitpunkt|zeitstempel|datum|uhrzeit|stunde|tag|heure|jour|fecha|hora|dia|data|ora|tijd|uur)\b"
)
_PARTS = {
    "year": r"year|yr|jahr|annee|ano|anno|jaar",
    "month": r"month|monat|mois|mes|mese|maand",
    "week": r"week|woche|semaine|semana|settimana",
    "day": r"day|tag|jour|dia|giorno|dag",
    "hour": r"hour|hr|h|stunden?|heure|hora|ora|uur",
    "minute": r"minute|min|minuto|minuut",
}
_ORDINAL = re.compile(r"inde[xk]|indice|\bnth\b|\bn ?te[rs]?\b|ieme\b|esim[oa]\b")
END = re.compile(r"\b(end|ended|stop|until|to|updated|modified|exported|last)\b")
DURATION = re.compile(r"\b(duration|dauer|duree|duracion|length|avg|average|on (page|site))\b")
METRIC = re.compile(r"(metric|measure|measurement|variable|field|kennzahl)( name)?")
EVENT = re.compile(r"(event|hit|action)( (name|type))?|type")
FILTER = re.compile(f"{METRIC.pattern}|{EVENT.pattern}|bot")  # a column that says whether its row counts
TOTAL = re.compile(
    r"((grand|sub|overall) ?)?(totals?|totale|totaal|totalt|totaux)( general[e]?)?|sum|summe|summa|suma|somme|"
    r"(ins)?gesamt(summe|ergebnis)?|all( users)?|overall|average|mean|razem|итого|合計|总计"
)


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Lower-case words without accents or punctuation: `ga:dateHour` is `ga date hour`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    letters = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", letters.lower()))


@lru_cache(maxsize=1024)
def count_rank(name: str) -> int:
    """0 for the likeliest name of a count, and UNNAMED for one that promises none."""
    core = " ".join(word for word in plain(name).split() if word not in _FILLER)
    core = re.sub(r" per (hour|day|minute)$|^(count|anzahl) ", "", core)
    forms = (core, core.removesuffix(" count"), re.sub(" count$", "s", core)) if plain(name) else ()
    return next((rank for rank, names in enumerate(_COUNTS) for form in forms if re.fullmatch(names, form)), UNNAMED)


def is_no_count(name: str) -> bool:
    return "%" in name or bool(_NO_COUNT.search(plain(name)) or time_part(name))


def is_time(name: str) -> bool:
    return count_rank(name) >= LIKELY and bool(_TIME.search(plain(name)) or index_unit(name))


def time_part(name: str) -> str | None:
    """`hour` for a column of the hours of the day, and so on."""
    core = re.sub(r"^ga | (of (the )?(day|month|year)|utc|local|des tages|del dia|de la journee)$", "", plain(name))
    return next((part for part, names in _PARTS.items() if re.fullmatch(names, core)), None)


def index_unit(name: str) -> str | None:
    """`hour` for `Hour Index` or `Nth hour`, and so on."""
    words = plain(name) if _ORDINAL.search(plain(name)) else ""
    return next((part for part, names in _PARTS.items() if re.search(rf"\b({names})(e?s?(index)?)\b", words)), None)
