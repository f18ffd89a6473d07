"""The shop's routes."""

from django.urls import path

from shop import views

urlpatterns = [path("orders", views.place), path("orders/<int:number>/payment", views.pay)]
