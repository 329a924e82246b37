"""A Django site in one file. Each view answers with the truth about the work that it did."""

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.template import Context, Engine
from django.urls import path
from django.views import View

from harness import work

settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="test", ALLOWED_HOSTS=["*"],
                   MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                               "django.middleware.common.CommonMiddleware"])
django.setup()
PAGE = Engine().from_string("{% for item in items %}<li>{{ item|title }}</li>{% endfor %}")


def catalogue(request):
    return JsonResponse(work(0.06, lambda: PAGE.render(Context({"items": ["a b"] * 20}))))


class Checkout(View):
    def get(self, request):
        return JsonResponse(work(0.03))


urlpatterns = [path("catalogue", catalogue), path("checkout", Checkout.as_view())]
application = get_wsgi_application()
