"""The query endpoints, from the bytes of a request to the bytes of its answer."""
