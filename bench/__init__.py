"""Measures Tensmith against other runtimes. Start with `python -m bench --help`."""
