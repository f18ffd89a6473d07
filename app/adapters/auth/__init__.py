"""Access tokens and client certificates, for an adapter's `auth`."""
