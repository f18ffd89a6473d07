"""Products and orders. Amounts are in cents."""

from django.db import models


class Product(models.Model):
    name = models.SlugField(primary_key=True)
    price = models.PositiveIntegerField()
    stock = models.PositiveIntegerField()


class Order(models.Model):
    product = models.ForeignKey(Product, on_delete=models.PROTECT)
    amount = models.PositiveIntegerField()
    card = models.SlugField()  # The provider's token for the card.
    charge = models.TextField(blank=True)  # The provider's id, once the order is paid.
