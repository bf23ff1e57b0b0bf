"""Layered flow networks and their solvers. Nothing here knows about models or figures."""
