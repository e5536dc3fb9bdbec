class Error(RuntimeError):
    """A failure that none of Python's own exceptions describes, such as a damaged module."""

    __module__ = "tensmith"


class CompileError(Error):
    """The compiler refused a model or an option. The message names the place and the cause."""

    __module__ = "tensmith"
