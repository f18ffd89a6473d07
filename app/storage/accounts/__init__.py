"""Accounts, sign-ins and the audit list."""
