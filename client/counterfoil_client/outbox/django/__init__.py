"""A Django app with the outbox's table and the command `manage.py counterfoil_outbox`."""
