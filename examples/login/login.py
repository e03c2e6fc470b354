#!/usr/bin/env python3
"""Logs in each user of a CSV file, and prints a CSV of users and their tokens.

Usage: login.py BASE_URL USERS.csv
"""

import csv
import json
import sys
import urllib.request


def log_in(base_url: str, user: str, password: str) -> str:
    """Change this function to fit your service."""
    request = urllib.request.Request(
        base_url.rstrip("/") + "/login",
        data=json.dumps({"user": user, "password": password}).encode(),
        headers={"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=10) as response:
        return str(json.load(response)["token"])


def main(base_url: str, users_path: str) -> None:
    tokens = csv.writer(sys.stdout)
    tokens.writerow(["user", "token"])
    with open(users_path, encoding="utf-8-sig", newline="") as users:
        for row in csv.DictReader(users):
            try:
                tokens.writerow([row["user"], log_in(base_url, row["user"], row["password"])])
            except (OSError, KeyError, ValueError) as failure:
                sys.exit(f"login.py: cannot log in {row.get('user')}: {failure!r}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
