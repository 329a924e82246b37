"""Django renders a page without rest, so that a deep stack changes all the time."""

import django
from django.conf import settings
from django.http import HttpResponse
from django.template import Context, Engine
from django.test import Client
from django.urls import path

from harness import report


def view(_request):
    template = Engine().from_string("{% for i in numbers %}{{ i|add:1 }}{% endfor %}")
    return HttpResponse(template.render(Context({"numbers": range(50)})))


urlpatterns = [path("", view)]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
django.setup()
client = Client()
report(status=client.get("/").status_code)
while True:
    client.get("/")
