"""Logs and HAR files for the tests of --replay and import."""

import datetime
import json

START = 1_700_000_000


def log_line(second, target="/", method="GET", status=200, zone_hours=0):
    zone = datetime.timezone(datetime.timedelta(hours=zone_hours))
    time = datetime.datetime.fromtimestamp(START + second, zone).strftime("%d/%b/%Y:%H:%M:%S %z")
    return f'10.0.0.1 - - [{time}] "{method} {target} HTTP/1.1" {status} 5 "-" "agent"\n'


def har_entry(second, url, method="GET", headers=(), body=None, status=200, answer_headers=(),
              **more):
    time = datetime.datetime.fromtimestamp(START + second, datetime.timezone.utc)
    request = {"method": method, "url": url,
               "headers": [{"name": name, "value": value} for name, value in headers]}
    if body is not None:
        request["postData"] = {"mimeType": dict(headers).get("Content-Type", ""), "text": body}
    response = {"status": status, "content": {"text": "x" * 40_000},
                "headers": [{"name": name, "value": value} for name, value in answer_headers]}
    return {"request": request, "response": response, "time": 20,
            "startedDateTime": time.isoformat(timespec="milliseconds"), **more}


def har(entries):
    return json.dumps({"log": {"version": "1.2", "pages": [{"id": "entries"}], "entries": entries}},
                      indent=1)
