"""The failure that is not the user's mistake."""


class ServiceError(Exception):
    """The work could not be finished: a broker, a worker or a disk let it down."""
