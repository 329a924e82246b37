"""A Django site whose views answer with how long they took."""

import time

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

from harness import burn

settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="test", ALLOWED_HOSTS=["*"])
django.setup()


def checkout(request):
    burn(0.05)
    time.sleep(0.25)
    return HttpResponse(b"x" * 50000 + request.body)


def browse(request):
    burn(0.003)
    time.sleep(0.005)
    return HttpResponse("many")


urlpatterns = [path("checkout", checkout), path("browse", browse)]
django_application = get_wsgi_application()


def application(environ, start_response):
    began = time.monotonic()

    def timed_start(status, headers):
        return start_response(status, [*headers, ("X-Seconds", str(time.monotonic() - began))])

    return django_application(environ, timed_start)
