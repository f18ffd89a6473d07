"""Makes an HTTP or command call, and reads its reply by the contract's expressions."""
