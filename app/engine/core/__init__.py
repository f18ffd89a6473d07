"""Transactions, and the code that changes a run inside one."""
