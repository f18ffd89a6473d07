"""Settings for trying the shop on your own machine. It has no sign-in."""

import os
from pathlib import Path

ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "shop.urls"
INSTALLED_APPS = ["shop", "counterfoil_client.outbox.django"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parents[1] / "shop.db",
        "OPTIONS": {"transaction_mode": "IMMEDIATE"},  # The relay is a second writer.
    }
}

COUNTERFOIL_URL = os.environ["COUNTERFOIL_URL"]
COUNTERFOIL_TOKEN = os.environ["COUNTERFOIL_TOKEN"]
PAYMENTS_URL = os.environ.get("PAYMENTS_URL", "http://127.0.0.1:8001")
