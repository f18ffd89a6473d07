"""Transactions, and the steps by which a run is changed inside one."""
