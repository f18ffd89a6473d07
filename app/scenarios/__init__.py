"""Scenario mode: the real engine against a scripted destination, on a virtual clock."""
