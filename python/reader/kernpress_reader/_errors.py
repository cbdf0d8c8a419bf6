"""The exceptions."""


class Error(Exception):
    """The base of kernpress's exceptions."""


class NotFoundError(Error, LookupError):
    """No entry has that name or runs on that GPU, or several do and the GPU does not say which."""


class DamagedError(Error):
    """The bytes are not an archive, are cut short, or fail a checksum."""
