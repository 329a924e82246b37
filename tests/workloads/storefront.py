"""A Django site that does everyday work: queries, templates and forms. Run, it is a batch job."""

import difflib
import time
from decimal import Decimal

import django
from django import forms
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import JsonResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="test", ALLOWED_HOSTS=["*"], USE_I18N=False,
                   DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3",
                                          "NAME": ":memory:"}})
django.setup()
PAGE = Engine().from_string("{% for p in products %}{{ p.name|title }} {{ p.price }}{% endfor %}")


class Product(models.Model):
    name = models.CharField(max_length=80)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "storefront"


class Address(forms.Form):
    email = forms.EmailField()
    street = forms.CharField(max_length=80)


def best_discount(prices):
    best = 0
    for first in prices:
        for second in prices:
            best = max(best, min(first, second) / 2)
    return best


def catalogue(request):
    return JsonResponse({"page": PAGE.render(Context({"products": Product.objects.all()}))})


def checkout(request):
    prices = [Product.objects.get(pk=key).price for key in range(1, 25)]
    address = Address({"email": "buyer@example.com", "street": "1 High Street"})
    return JsonResponse({"valid": address.is_valid(), "discount": best_discount(prices * 5)})


def find_duplicates(names):
    return [difflib.get_close_matches(name, names) for name in names]


with connection.schema_editor() as editor:
    editor.create_model(Product)
Product.objects.bulk_create(Product(name=f"blue teapot {n}", price=Decimal(n)) for n in range(200))
urlpatterns = [path("catalogue", catalogue), path("checkout", checkout)]
application = get_wsgi_application()

while __name__ == "__main__":
    find_duplicates([product.name for product in Product.objects.all()[:60]])
    time.sleep(1.2)
