"""The schemas of requests and responses. The OpenAPI description is generated from them."""
