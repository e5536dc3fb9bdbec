"""Showing results: as Markdown, as a web page, and in the manual. It needs no other package."""
