"""The API's endpoints, with one blueprint for each resource."""
