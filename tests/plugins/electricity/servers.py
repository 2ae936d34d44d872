"""Stand-ins on loopback for the grids' APIs, with the limits and errors that those document."""

import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

KEY = "a-test-key/1234"
HOUR = timedelta(hours=1)


class Api:
    """`demand` and `forecast` map the starts of intervals to megawatts."""

    def __init__(self):
        self.demand, self.forecast = {}, {}
        self.queries, self.url = [], None
        # A status, a body and headers to give in place of any answer.
        self.fault = None

    @contextmanager
    def serving(self):
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                api.queries.append(query := dict(parse_qsl(url.query)))
                status, body, headers = api.fault or api.answer(url.path, query)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body.replace("REQUEST", f"{self.path} {query}").encode())

            def log_message(self, *_):
                pass

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


class EiaApi(Api):
    units = "megawatthours"

    def answer(self, path, query):
        if query.get("api_key") != KEY:
            return 403, json.dumps({"error": {"code": "API_KEY_INVALID"}}), {}
        if path != "/electricity/rto/region-data/data/" or query["frequency"] != "hourly":
            return 404, json.dumps({"error": "not found", "code": 404}), {}
        values = {"D": self.demand, "DF": self.forecast}[query["facets[type][]"]]
        rows = [
            {"period": period, "value": value and str(value), "value-units": self.units}
            for start, value in sorted(values.items(), reverse=query["sort[0][direction]"] != "asc")
            if query["start"] <= (period := f"{start + HOUR:%Y-%m-%dT%H}") <= query["end"]
            and query["facets[respondent][]"] == "ERCO"
        ]
        page = rows[int(query["offset"]) :][: min(int(query["length"]), 5000)]
        return 200, json.dumps({"response": {"total": str(len(rows)), "data": page}}), {}


class RteApi(Api):
    def __init__(self):
        super().__init__()
        self.further_rows = []

    def answer(self, path, query):
        where = re.fullmatch(
            r"date_heure >= date'(.+)' and date_heure < date'(.+)'", query["where"]
        )
        if path != "/catalog/datasets/eco2mix-national-tr/exports/json" or not where:
            return 400, json.dumps({"error_code": "ODSQLError", "message": "bad query"}), {}
        first, last = map(datetime.fromisoformat, where.groups())
        rows = [
            {
                "nature": "Données temps réel",
                "date": f"{start.astimezone(ZoneInfo('Europe/Paris')):%Y-%m-%d}",
                "heure": f"{start.astimezone(ZoneInfo('Europe/Paris')):%H:%M}",
                "date_heure": start.isoformat(),
                "consommation": self.demand.get(start),
                "prevision_j1": self.forecast.get(start),
            }
            for start in self.demand.keys() | self.forecast.keys()
            if first <= start < last
        ]
        chosen = query["select"].split(",")
        rows = [{name: row[name] for name in chosen} for row in rows + self.further_rows]
        return 200, json.dumps(rows), {}


class EntsoeApi(Api):
    units = "MAW"
    # The demand is in quarter hours from here on.
    finer_from = datetime.max.replace(tzinfo=UTC)

    def answer(self, path, query):
        if query.get("securityToken") != KEY:
            return 401, "<html><body>Unauthorized.</body></html>", {}
        first, last = (
            datetime.strptime(query[name] + "Z", "%Y%m%d%H%M%z")
            for name in ("periodStart", "periodEnd")
        )
        if last - first > timedelta(days=28):
            return self._notice(400, "Provided time interval is larger than maximum allowed period")
        values = {"A16": self.demand, "A01": self.forecast}[query["processType"]]
        starts = sorted(start for start in values if first <= start < last)
        asked = query["documentType"], query["outBiddingZone_Domain"]
        if not starts or asked != ("A65", "10YES-REE------0"):
            return self._notice(200, "No matching data found for Data item")
        finer = [s for s in starts if s >= self.finer_from and values is self.demand]
        parts = (starts[: len(starts) - len(finer)], 60), (finer, 15)
        series = "".join(self._series(values, *part) for part in parts if part[0])
        space = "urn:iec62325.351:tc57wg16:451-6:generationloaddocument:3:0"
        body = f'<GL_MarketDocument xmlns="{space}">{series}</GL_MarketDocument>'
        return 200, body, {"Content-Type": "text/xml"}

    def _series(self, values, starts, minutes):
        step = timedelta(minutes=minutes)
        # A curve of type A03 leaves out a point that repeats the one before.
        points = "".join(
            f"<Point><position>{(start - starts[0]) // step + 1}</position>"
            f"<quantity>{values[start]}</quantity></Point>"
            for start in starts
            if start == starts[0] or values[start] != values.get(start - step)
        )
        return (
            f"<TimeSeries><quantity_Measure_Unit.name>{self.units}</quantity_Measure_Unit.name>"
            "<curveType>A03</curveType><Period><timeInterval>"
            f"<start>{starts[0]:%Y-%m-%dT%H:%MZ}</start>"
            f"<end>{starts[-1] + step:%Y-%m-%dT%H:%MZ}</end>"
            f"</timeInterval><resolution>PT{minutes}M</resolution>{points}</Period></TimeSeries>"
        )

    def _notice(self, status, text):
        reason = f"<Reason><code>999</code><text>{text}</text></Reason>"
        body = f"<Acknowledgement_MarketDocument>{reason}</Acknowledgement_MarketDocument>"
        return status, body, {"Content-Type": "text/xml"}
