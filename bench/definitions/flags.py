"""Reading flags, and filling in what they leave open until they are used."""

import re
from collections.abc import Iterable

from bench.records import FieldError, unknown

_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")


def value_of(flags: Iterable[str], name: str) -> str | None:
    """That of the last flag so named."""
    values = [flag.partition("=")[2] for flag in flags if flag.partition("=")[0] == name]
    return values[-1] if values else None


def check_flags(field: str, flags: Iterable[str], *placeholders: str) -> None:
    """Refuses a word that is no flag, and any placeholder but those that these flags may have."""
    for flag in flags:
        if not flag.startswith("-"):
            raise FieldError(field, f"expected --NAME or --NAME=VALUE, got {flag!r}")
        for name in _PLACEHOLDER.findall(flag):
            if name not in placeholders:
                raise FieldError(field, unknown("placeholder here named", name, placeholders))
        if re.search(r"[^=]\$\{MODULE_DIR\}|\$\{MODULE_DIR\}[^/]", flag):
            raise FieldError(field, f"${{MODULE_DIR}} must be the first part of a path in {flag!r}")


def fill(flags: Iterable[str], **values: str) -> list[str]:
    """In one pass, so that a value which looks like a placeholder stays as it is."""
    return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), flag) for flag in flags]
