"""The routes, a module for each family. A docstring is the route's OpenAPI description."""
