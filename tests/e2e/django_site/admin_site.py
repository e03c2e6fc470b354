"""Django's admin, with an account for each row of a CSV file. It prints its port, and then a JSON
line for each request. Usage: admin_site.py DATABASE USERS.csv
"""

import csv
import json
import sys
import wsgiref.simple_server

import django
from django.conf import settings

CONTRIB = "django.contrib."
settings.configure(
    SECRET_KEY="for tests", ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__, STATIC_URL="/s/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    PASSWORD_HASHERS=[CONTRIB + "auth.hashers.MD5PasswordHasher"],  # the default takes 0.1 s
    INSTALLED_APPS=[CONTRIB + name
                    for name in ("admin", "auth", "contenttypes", "sessions", "messages")],
    MIDDLEWARE=[CONTRIB + "sessions.middleware.SessionMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware",
                CONTRIB + "auth.middleware.AuthenticationMiddleware",
                CONTRIB + "messages.middleware.MessageMiddleware", __name__ + ".log_requests"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
                "OPTIONS": {"context_processors": [
                    "django.template.context_processors.request",
                    CONTRIB + "auth.context_processors.auth",
                    CONTRIB + "messages.context_processors.messages"]}}])
django.setup()

from django.contrib import admin  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.urls import path  # noqa: E402

urlpatterns = [path("admin/", admin.site.urls)]


def log_requests(get_response):
    def middleware(request):
        response = get_response(request)
        print(json.dumps({
            "method": request.method, "path": request.path, "status": response.status_code,
            "agent": request.headers["User-Agent"], "user": request.user.get_username(),
            "session": request.session.session_key}), flush=True)
        return response
    return middleware


class Server(wsgiref.simple_server.WSGIServer):
    request_queue_size = 128


call_command("migrate", verbosity=0)
with open(sys.argv[2], encoding="utf-8", newline="") as rows:
    for row in csv.DictReader(rows):
        User.objects.create_superuser(row["user"], password=row["password"])
server = wsgiref.simple_server.make_server("127.0.0.1", 0, get_wsgi_application(), Server)
print(server.server_port, flush=True)
server.serve_forever()
