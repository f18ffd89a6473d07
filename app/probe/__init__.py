"""Tests a real destination against the contract that its adapter declares."""
